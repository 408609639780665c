"""Where the good rows lie: a linear formula, a curve, or a plane with no response."""

from __future__ import annotations

from inlier.arrays import Mask
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.relations.base import Relation
from inlier.model.relations.linear import LinearRelation
from inlier.model.relations.plane import Plane
from inlier.model.scaling import Scaling

__all__ = ["Plane", "Relation", "coefficient_count", "relation_for"]


# The many modules of curves are imported only by a fit that has one.


def coefficient_count(spec: Spec, observations: Observations) -> int:
    if not observations.is_curve:
        return len(observations.design.columns)
    from inlier.model.relations.curves.choice import free_count

    return free_count(spec, observations)


def relation_for(
    spec: Spec, observations: Observations, scaling: Scaling, far: Mask, *, robust: bool
) -> Relation:
    if not observations.is_curve:
        return LinearRelation.on_design(spec, observations, scaling, far, robust=robust)
    from inlier.model.relations.curves.choice import curve_relation

    return curve_relation(spec, observations, scaling)
