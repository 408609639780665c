"""Where the good rows lie: a linear formula, a curve, or a plane with no response."""

from __future__ import annotations

from inlier.arrays import Mask
from inlier.data.observations import Observations
from inlier.data.relation import level_columns
from inlier.data.spec import Spec
from inlier.model.relations.base import Relation
from inlier.model.relations.curves.curve import CurveRelation
from inlier.model.relations.curves.levels.expansion import Expansion
from inlier.model.relations.curves.levels.relation import LevelledRelation
from inlier.model.relations.curves.request import fitted_names
from inlier.model.relations.linear import LinearRelation
from inlier.model.relations.plane import Plane
from inlier.model.scaling import Scaling

__all__ = ["Plane", "Relation", "coefficient_count", "relation_for"]


def coefficient_count(spec: Spec, observations: Observations) -> int:
    if not observations.is_curve:
        return len(observations.design.columns)
    names = fitted_names(spec, observations)
    return Expansion.of(spec, observations, names).free_count if level_columns(spec) else len(names)


def relation_for(
    spec: Spec, observations: Observations, scaling: Scaling, far: Mask, *, robust: bool
) -> Relation:
    if observations.is_curve:
        kind = LevelledRelation if level_columns(spec) else CurveRelation
        return kind.asked_for(spec, observations, scaling)
    return LinearRelation.on_design(spec, observations, scaling, far, robust=robust)
