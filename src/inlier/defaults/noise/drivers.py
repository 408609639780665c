"""What an uneven scatter may follow, and the shapes in which it may do so."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.observations import Observations
from inlier.defaults.noise.counts import are_counts
from inlier.defaults.noise.kind import Base
from inlier.defaults.noise.screening import RoughResiduals
from inlier.model.constants import (
    COUNTS_ODDS,
    LEAST_SCATTER_ROWS,
    MANY_LIMITS,
    MAX_SCATTER_LEVELS,
    USUAL_SPAN,
    WIDEST_SPAN,
)
from inlier.model.initial_fits import InitialFits
from inlier.model.leverage import predictor_columns
from inlier.model.relations import Relation
from inlier.model.robust import quantiles
from inlier.model.scatter import UnevenScatter

LEVEL_PENALTY = 0.5  # in log evidence, for a scatter that is estimated from the same rows
_MOST_DRIVERS = 8  # predictors, and as many categories
# Shapes to try, as the scatter at a driver's least, median and greatest value.
_SHAPES = np.array(
    [[0.6, 1, 1.8], [0.25, 1, 4], [1.8, 1, 0.6], [4, 1, 0.25], [2.5, 1, 2.5], [0.4, 1, 0.4]]
)
_POWERS = np.array([1.0, 0.5])  # of a driver of one sign: relative noise, and that of counts
_POWER_SHARE = 0.6  # of that driver's prior
_LEAST_MIDDLE = 1e-6  # of its greatest size; a lesser median is a zero that a rough fit just misses
_UNEVEN_COUNTS = 1.8  # the least ratio of their mean's quartiles


class Driver(NamedTuple):
    form: UnevenScatter
    along: Floats  # each row's place
    profiles: Floats  # (shape, row): the scatter over the median row's
    ratios: Floats  # (shape, parameter)
    log_priors: Floats


def drivers_of(base: Base) -> list[Driver]:
    return [*_ramps(base), *_levels(base.initial, base.candidate.choices.relation, base.sample)]


def _ramps(base: Base) -> Iterator[Driver]:
    """Along each predictor, and along the fitted value if that is not one of them."""
    initial, contamination = base.initial, base.candidate.choices.contamination
    observations, rows, design = initial.observations, base.sample.rows, initial.observations.design
    columns = [[uses[0]] for uses in predictor_columns(design)[:_MOST_DRIVERS]]
    few_far = contamination.far_cluster(observations) & ~contamination.far_crowd(observations)
    sparse = contamination.sparse_rows(observations)
    # Where one of two duplicates is a gross error, their fitted value may be either's.
    in_doubt = sparse.any() and (sparse & base.gross).any()
    if (len(design.columns) > 1 + design.intercept or observations.is_curve) and not in_doubt:
        columns.append([])
    fitted = initial.scaling.to_data(initial.fitted[rows])
    for column in columns:
        along = observations.x[rows, column[0]] if column else fitted
        at = along.argsort()[[len(rows) // 100, len(rows) // 2, -1 - len(rows) // 100]]
        if (knots := along[at])[0] == knots[2]:
            continue
        # A few far rows that are tighter than the others must not win the relation by that.
        no_tighter = few_far[rows[at]] | _cut_ends(initial, column)
        shapes = _SHAPES[(_SHAPES[:, no_tighter] >= 1).all(axis=1)]
        # A lone predictor stands for the signal too.
        signals = [along, fitted] if len(columns) == 1 else [along]
        ratios, log_priors = _with_powers(base, shapes, signals, at)
        order, names = [1, 0, 2], ("scatter", "scatter_low", "scatter_high")
        if knots[1] in (knots[0], knots[2]):
            order = [0, 2]
        ratios = ratios[:, order] / ratios[:, order[:1]]
        form = UnevenScatter(
            names if len(order) == len(names) else names[::2],
            design.names[column[0]] if column else "",
            np.array(column, dtype=np.int64),
            initial.best.fit,
            knots[order],
            np.ones(len(order)),
        )
        yield Driver(form, along, ratios @ form.interpolation(along).T, ratios, log_priors)


def _with_powers(
    base: Base, shapes: Floats, signals: list[Floats], at: Ints
) -> tuple[Floats, Floats]:
    """`shapes` and the powers of each signal of one sign at the knots, with their log priors."""
    signals = [
        np.abs(each / each[at[1]])
        for each in signals
        if abs(each[at[1]]) > _LEAST_MIDDLE * np.abs(each[at]).max()
        if each[at].min() * each[at].max() > -0.02 * each[at[1]] ** 2
    ]
    log_priors = np.full(len(shapes), -math.log(len(shapes)))
    if not signals:
        return shapes, log_priors
    powers = np.vstack(
        [each[at].clip(0.01 * (each[at].min() < 1e-3)) ** _POWERS[:, None] for each in signals]
    )
    favours = np.ravel([_favours(base, each) for each in signals])
    of_powers = np.log(_POWER_SHARE / len(powers) * favours)
    return np.vstack([shapes, powers]), np.r_[log_priors + math.log(1 - _POWER_SHARE), of_powers]


def _favours(base: Base, signal: Floats) -> list[float]:
    """The factors on the prior odds of each power of a signal. They grow with its decades."""
    initial, response = base.initial, base.initial.observations.response
    if response.sd.any():  # error bars would follow the signal themselves
        return [1.0, 1.0]
    low, high = quantiles(signal[None], (0.25, 0.75))[:, 0]
    span = float(np.clip(high / low / USUAL_SPAN, 1, WIDEST_SPAN)) if low > 0 else 1.0
    variance = (2 * initial.best.scatter * initial.scaling.scale) ** 2  # at its greatest
    # Counts of nearly one mean are nearly even, and a rival would gain nothing.
    counts = high > _UNEVEN_COUNTS * low and are_counts(response.y[base.sample.rows], variance)
    return [span, span * (COUNTS_ODDS if counts else 1.0)]


def _cut_ends(initial: InitialFits, column: list[int]) -> Mask:
    """For each knot, whether so many rows are limits there that the measured ones look tight."""
    limits = initial.observations.response.side != 0
    if not limits.any():
        return np.zeros(3, dtype=bool)
    along = initial.observations.x[:, column[0]] if column else initial.fitted
    thirds = np.array_split(limits[along.argsort()], 3)
    return np.array([thirds[0].mean() > MANY_LIMITS, False, thirds[2].mean() > MANY_LIMITS])


def _levels(initial: InitialFits, relation: Relation, sample: RoughResiduals) -> Iterator[Driver]:
    observations = initial.observations
    for category in list(observations.design.categories)[:_MOST_DRIVERS]:
        form = _by_level(observations, category)
        members = form.weights(observations.x[sample.rows], relation).T > 0
        counts = members.sum(axis=1)
        if len(counts) > 1 and counts.min() > 1:
            sizes = np.array(
                [np.quantile(np.abs(sample.residuals[each]), 0.65) for each in members]
            )
            sizes = sizes.clip(sizes.max() / 100 + initial.scatter_floor + 1e-300)
            ratios = (sizes / sizes[0])[None]
            penalty = np.log(counts[1:] / 2).sum() / 2 + LEVEL_PENALTY * (len(counts) - 1)
            yield Driver(form, np.empty(0), ratios @ members, ratios, -np.array([penalty]))


def _by_level(observations: Observations, category: str) -> UnevenScatter:
    """`scatter` is that of the reference level and of the small ones."""
    counts = np.count_nonzero(observations.x, axis=0)
    columns = {
        level: position
        for position, column in enumerate(observations.design.columns)
        for name, level in column.levels
        if name == category and len(column.levels) == 1 and not column.numeric
        if counts[position] >= LEAST_SCATTER_ROWS
    }
    levels = sorted(columns, key=lambda level: -counts[columns[level]])[:MAX_SCATTER_LEVELS]
    if len(observations) - sum(counts[columns[level]] for level in levels) < LEAST_SCATTER_ROWS:
        levels = levels[:-1]
    levels.sort(key=columns.__getitem__)
    names = ("scatter", *(f"scatter[{level}]" for level in levels))
    positions, none = np.array([columns[level] for level in levels], np.int64), np.empty(0)
    return UnevenScatter(names, category, positions, none, none, np.ones(len(names)))
