"""The values of a curve's levels, and each level's probability of being an outlying one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from inlier.arrays import Floats, Ints
from inlier.model.robust import INTERVAL, quantiles
from inlier.results.checks.priors import open_sides
from inlier.results.levels import GroupLevels, level_labels, with_small_levels
from inlier.results.result import Result


def all_levels(result: Result) -> list[GroupLevels]:
    """Of each pooled group of a formula, or of each column of `per` and `pool`."""
    return [*result.levels, *_curve_levels(result)]


def _curve_levels(result: Result) -> Iterator[GroupLevels]:
    """An unbounded value has no median, and its open ends are infinite."""
    relation = result.model.relation
    loose = open_sides(result) if relation.level_blocks else {}
    for number, block in enumerate(relation.level_blocks):
        positions = block.positions.T.ravel()
        codes = result.observations.x[:, block.column].astype(np.int64)
        estimates = quantiles(result.flat_draws[positions], (0.5, *INTERVAL))
        sides = np.array([loose.get(relation.names[at], (False, False)) for at in positions]).T
        estimates[0, sides.any(axis=0)] = np.nan
        estimates[1:] = np.where(sides, [[-np.inf], [np.inf]], estimates[1:])
        yield GroupLevels(
            block.category,
            level_labels(result.observations, [block.category], block.levels, codes),
            block.terms,
            estimates.reshape(3, len(block.levels), -1),
            _outlying_chances(result, number, codes),
            are_effects=False,
        )


def _outlying_chances(result: Result, number: int, codes: Ints) -> Floats:
    hidden, values = result.model.relation.hidden_levels, result.values
    if not (hidden and hidden.columns[number].population.has_outliers):
        return np.full(codes.max() + 1, np.nan)
    column = hidden.columns[number]
    population = column.column.population
    with np.errstate(all="ignore"):
        effects = column.pooled_effects(column.effects(values.relation))
        ordinary, outlying = population.log_terms(values, effects)
    chances = np.nan_to_num(expit(outlying - ordinary), nan=1.0).mean(axis=1)
    return with_small_levels(chances, population, codes, result.model, result.record.p_outlier)
