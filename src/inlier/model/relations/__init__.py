"""Where the good rows lie: a linear formula, or a curve."""

from __future__ import annotations

from inlier.arrays import Mask
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.relations.base import Relation
from inlier.model.relations.curves.curve import CurveRelation
from inlier.model.relations.curves.request import fitted_names
from inlier.model.relations.linear import LinearRelation
from inlier.model.scaling import Scaling

__all__ = ["Relation", "coefficient_count", "relation_for"]


def coefficient_count(spec: Spec, observations: Observations) -> int:
    return len(
        fitted_names(spec, observations) if observations.is_curve else observations.design.columns
    )


def relation_for(
    spec: Spec, observations: Observations, scaling: Scaling, far: Mask, *, robust: bool
) -> Relation:
    if observations.is_curve:
        return CurveRelation.asked_for(spec, observations, scaling)
    return LinearRelation.on_design(spec, observations, scaling, far, robust=robust)
