"""Which kind of relation holds a curve."""

from __future__ import annotations

from inlier.data.observations import Observations
from inlier.data.relation import level_columns
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.model.relations.curves.curve import CurveRelation
from inlier.model.relations.curves.levels.expansion import Expansion
from inlier.model.relations.curves.levels.hidden import HiddenLevelRelation
from inlier.model.relations.curves.levels.relation import LevelledRelation
from inlier.model.relations.curves.levels.request import LevelRequest
from inlier.model.relations.curves.request import fitted_names
from inlier.model.scaling import Scaling
from inlier.text import quoted

_MANY_VALUES = 24  # beyond this, moving a curve's levels one by one is the faster


def free_count(spec: Spec, observations: Observations) -> int:
    names = fitted_names(spec, observations)
    return Expansion.of(spec, observations, names).free_count if level_columns(spec) else len(names)


def curve_relation(spec: Spec, observations: Observations, scaling: Scaling) -> CurveRelation:
    if not level_columns(spec):
        return CurveRelation.asked_for(spec, observations, scaling)
    asked = LevelRequest.of(spec, observations)
    # Correlated noise ties the levels together.
    if spec.pool and observations.are_dependent:
        raise InputError("pool cannot be combined with serial or ycov. Use per in its place.")
    _require_replicates(spec, observations, asked.expansion)
    many = len(asked.every.names) > _MANY_VALUES and not observations.are_dependent
    return (HiddenLevelRelation if spec.pool or many else LevelledRelation).of(asked, scaling)


def _require_replicates(spec: Spec, observations: Observations, expansion: Expansion) -> None:
    if spec.of_counts or not spec.scatter or observations.response.sd.any():
        return
    for category in {expansion.category_of[j] for j in expansion.pooled}:
        if len(expansion.levels[category]) == len(observations):
            raise InputError(
                f"Each level of {quoted(expansion.categories[category])} has one row, so the "
                "levels' spread cannot be told from the scatter. Give yerr, or leave out pool."
            )
