"""The effects of a pooled group's levels, and each level's probability of being an outlying one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from inlier.arrays import Floats, Ints
from inlier.data.names import matches, resolve
from inlier.data.observations import Observations
from inlier.errors import InputError
from inlier.model.dependence import LevelPopulation
from inlier.model.layout import Values
from inlier.model.model import Model
from inlier.model.robust import INTERVAL, quantiles
from inlier.model.working_model import GroupSlots
from inlier.results.outliers import INVESTIGATE
from inlier.text import listing, quoted

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_FLOATS = 2**20


@dataclass(frozen=True)
class GroupLevels:
    """Effects are departures from the relation, in the units of its coefficients."""

    group: str
    labels: list[Any]
    terms: tuple[str, ...]
    estimates: Floats  # (3, level, term): the median and the 95% interval
    p_outlier: Floats  # of each level; NaN if the model has no outliers
    are_effects: bool = True  # or a curve's own values

    @property
    def suspects(self) -> Ints:
        """The levels to look into, the likeliest outliers first."""
        order = np.argsort(-np.nan_to_num(self.p_outlier), kind="stable")
        return order[self.p_outlier[order] >= INVESTIGATE]

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        index = pd.MultiIndex.from_product([self.labels, self.terms], names=["level", "term"])
        columns = dict(
            zip(("median", "lower", "upper"), self.estimates.reshape(3, -1), strict=True)
        )
        return pd.DataFrame(columns | {"p_outlier": self.p_outlier.repeat(len(self.terms))}, index)


def named_group(groups: list[GroupLevels], name: str | None) -> GroupLevels:
    """`name` may be left out where there is one group."""
    names = tuple(each.group for each in groups)
    if not groups:
        raise InputError(
            "This fit pools no group. Add a term such as (1 | group) to its formula, or for a "
            "curve give pool."
        )
    if name is None and len(groups) > 1:
        raise InputError(f"This fit pools {listing(names)}. Name one of them.")
    if name is not None and not matches(name, names):
        raise InputError(f"This fit does not pool {quoted(name)}, but {listing(names)}.")
    return groups[0 if name is None else names.index(resolve(name, names))]


def effect_draws(
    model: Model, values: Values, position: int, levels: slice = slice(None)
) -> Floats:
    """(level, term, vector) of one group, in the data's units."""
    populations = model.dependence.populations
    assert values.effects is not None
    own = GroupSlots.of(populations)[position].by_level(values.effects)[levels]
    return np.asarray(model.relation.scaling.scale * populations[position].to_terms @ own)


def group_levels(model: Model, values: Values, position: int, p_outlier: Floats) -> GroupLevels:
    """`p_outlier` is that of the rows."""
    populations, observations = model.dependence.populations, model.observations
    population, codes = populations[position], observations.levels[position].codes
    assert values.effects is not None
    effects, k = (
        GroupSlots.of(populations)[position].by_level(values.effects),
        len(population.terms),
    )
    estimates, chances = np.empty((3, population.size, k)), np.full(population.size, np.nan)
    step = max(1, _BLOCK_FLOATS // (k * values.size))
    for block in (slice(first, first + step) for first in range(0, population.size, step)):
        draws = effect_draws(model, values, position, block).reshape(-1, values.size)
        estimates[:, block] = quantiles(draws, (0.5, *INTERVAL)).reshape(3, -1, k)
        if population.has_outliers:
            ordinary, outlying = population.log_terms(values, effects[block].reshape(draws.shape))
            chances[block] = expit(outlying - ordinary).mean(axis=1)
    chances = with_small_levels(chances, population, codes, model, p_outlier)
    grouping = observations.groupings[position]
    labels = level_labels(observations, list(grouping.by_column), grouping.levels, codes)
    return GroupLevels(population.group, labels, population.terms, estimates, chances)


def with_small_levels(
    chances: Floats, population: LevelPopulation, codes: Ints, model: Model, p_outlier: Floats
) -> Floats:
    """The levels' probabilities, where some have too few rows to be outlying as a whole."""
    if population.has_outliers:
        chances *= population.may_stray(codes, two_valued=model.distribution.two_valued)
    alone = (np.bincount(codes) == 1)[codes]  # such a level is its row
    chances[codes[alone]] = p_outlier[alone]
    return chances


def level_labels(
    observations: Observations, columns: list[str], levels: Sequence[str], codes: Ints
) -> list[Any]:
    """Numbers stay numbers."""
    (name, *others), firsts = columns, np.unique(codes, return_index=True)[1]
    stored = observations.table.raw(name)[observations.kept[firsts]]
    return list(levels if others or stored.dtype.kind not in "biuf" else stored.tolist())
