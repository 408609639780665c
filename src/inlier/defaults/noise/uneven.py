"""Scatter that grows with the signal or a predictor, or that differs by category."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, logit

from inlier.arrays import Floats, Mask, finite
from inlier.data.observations import Observations
from inlier.defaults.noise.counts import are_counts
from inlier.defaults.noise.kind import Base, Departure
from inlier.defaults.noise.screening import RoughResiduals, normal_density, with_outliers
from inlier.model.constants import (
    COUNTS_ODDS,
    LEAST_SCATTER_RATIO,
    LEAST_SCATTER_ROWS,
    MANY_LIMITS,
    MAX_SCATTER_LEVELS,
    SAMPLED_PROBABILITY,
    UNEVEN_PRIOR,
    USUAL_SPAN,
    WIDEST_SPAN,
)
from inlier.model.initial_fits import InitialFits
from inlier.model.leverage import predictor_columns
from inlier.model.relations import Relation
from inlier.model.robust import median, quantiles
from inlier.model.scatter import UnevenScatter

_MOST_DRIVERS = 8  # predictors, and as many categories
_STEPS = 5
_WILD, _MOST_IN_A_STRETCH = 4.0, 0.28  # in standard deviations; a share of the rows
_RUN_LENGTH = 12.0  # a stretch of outliers has few good rows in it, unlike a noisy one
_LEVEL_PENALTY = 0.5  # in log evidence, for a scatter that is estimated from the same rows
# Shapes to try, as the scatter at a driver's least, median and greatest value.
_SHAPES = np.array(
    [[0.6, 1, 1.8], [0.25, 1, 4], [1.8, 1, 0.6], [4, 1, 0.25], [2.5, 1, 2.5], [0.4, 1, 0.4]]
)
_POWERS = np.array([1.0, 0.5])  # of a driver of one sign: relative noise, and that of counts
_LEAST_MIDDLE = 1e-6  # of its greatest size; a lesser median is a zero that a rough fit just misses
_POWER_SHARE = 0.6  # of that driver's prior
_UNEVEN_COUNTS = 1.8  # the least ratio of their mean's quartiles
_SIGNAL_SHARE = 3  # noise follows the signal so many times as often as another driver


class Driver(NamedTuple):
    form: UnevenScatter
    along: Floats  # each row's place
    profiles: Floats  # (shape, row): the scatter over the median row's
    ratios: Floats  # (shape, parameter)
    log_priors: Floats


def uneven(base: Base) -> Departure | None:
    """The likeliest form. It stands for all that were tried, so it has their odds."""
    if not base.candidate.questions.spread:
        return None
    initial, sample = base.initial, base.sample
    drivers = [*_ramps(base), *_levels(initial, base.candidate.choices.relation, sample)]
    if not drivers:
        return None
    profiles = np.vstack([np.ones(len(sample.rows)), *(each.profiles for each in drivers)])
    scores = _scores(sample, profiles, initial)
    shares = np.array([1 + (_SIGNAL_SHARE - 1) * (not each.form.driver) for each in drivers])
    shares = shares / shares.sum() * UNEVEN_PRIOR / (1 - UNEVEN_PRIOR)
    log_priors = np.concatenate(
        [np.log(s) + d.log_priors for s, d in zip(shares, drivers, strict=True)]
    )
    log_odds = finite(log_priors + scores[1:] - scores[0], -1e300)
    if base.censored:  # only the likelihood can tell against a profile
        log_odds = np.maximum(log_odds, log_priors)
    best, total = int(log_odds.argmax()), float(np.logaddexp.reduce(log_odds))
    driver, ratios = [(each, row) for each in drivers for row in each.ratios][best]
    prior = float(log_priors[best] + total - log_odds[best])
    if total > logit(SAMPLED_PROBABILITY) and (within := sample.within_replicates(initial)):
        # Errors that replicates share make some sets look noisy, but not the spread within them.
        scores = _scores(within, profiles, initial)
        undue = max(total - float(np.logaddexp.reduce(log_priors + scores[1:] - scores[0])), 0.0)
        prior, total = prior - undue, total - undue
    if not len(driver.form.knots):  # the levels' priors replace the quick estimate's penalty
        prior += _LEVEL_PENALTY * (len(ratios) - 1)
    elif len(np.unique(driver.along)) > 2:  # or it is a category, and a stretch a whole level
        prior -= max(_gain_of_a_stretch(driver.along, each) for each in _missed(initial, sample))
    form = replace(driver.form, ratios=ratios)
    label = f"uneven {'along' if len(form.knots) else 'by'} {form.driver or 'the fitted value'}"
    return Departure(label, lambda: base.with_scatter(form), total, prior)


def _scores(sample: RoughResiduals, profiles: Floats, initial: InitialFits) -> Floats:
    """The rough log evidence of each profile, after a few robust steps to its own fit."""
    tangent, errors, (rows, size) = sample.tangent, sample.errors, sample.tangent.shape
    outer = (tangent[:, :, None] * tangent[:, None, :]).reshape(rows, -1)
    squares, ridge = profiles**2, 1e-10 * np.eye(size)
    residuals = np.broadcast_to(sample.residuals, profiles.shape)
    least = (initial.best.scatter * LEAST_SCATTER_RATIO) ** 2 + initial.scatter_floor**2
    scales = np.fmax(
        (1.48 * median((np.abs(residuals) / profiles).T)) ** 2 - median(errors),
        initial.best.scatter**2 / 9,
    )
    freedom = rows / (rows - len(initial.best.fit))
    for _ in range(_STEPS):
        variances = errors + scales[:, None] * squares
        weights = 1.25 / (variances + residuals**2 / 4)  # those of Student's t with 4 degrees
        information = (weights @ outer).reshape(len(profiles), size, size)
        information += ridge * information.trace(axis1=1, axis2=2)[:, None, None]
        moves = np.linalg.solve(information, ((weights * residuals) @ tangent)[:, :, None])
        residuals = residuals - moves[:, :, 0] @ tangent.T
        pull = squares / variances
        excess = np.vecdot(pull, 1.25 * residuals**2 / (variances + residuals**2 / 4))
        scales = np.fmax(scales * (1.15 * freedom * excess / pull.sum(axis=1)) ** 1.5, least)
    variances = errors + scales[:, None] * squares
    z = residuals / np.sqrt(variances)
    densities = with_outliers(normal_density(z), z) - np.log(variances) / 2
    volume = np.linalg.slogdet((1 / variances @ outer).reshape(information.shape) + ridge)[1]
    return np.asarray(densities.sum(axis=1) - volume / 2)


def _ramps(base: Base) -> Iterator[Driver]:
    initial, sample, contamination = base.initial, base.sample, base.candidate.choices.contamination
    observations = initial.observations
    design, rows = observations.design, sample.rows
    columns = [[uses[0]] for uses in predictor_columns(design)[:_MOST_DRIVERS]]
    few_far = contamination.far_cluster(observations) & ~contamination.far_crowd(observations)
    sparse = contamination.sparse_rows(observations)
    # Where one of two duplicates is a gross error, their fitted value may be either's.
    in_doubt = sparse.any() and (sparse & base.gross).any()
    if (len(design.columns) > 1 + design.intercept or observations.is_curve) and not in_doubt:
        columns.append([])
    fitted = initial.scaling.to_data(initial.fitted[rows])
    variance = (2 * initial.best.scatter * initial.scaling.scale) ** 2  # at its greatest
    bare = not observations.response.sd.any()  # error bars would follow the signal themselves
    counted = bare and are_counts(observations.response.y[rows], variance)
    for column in columns:
        along = observations.x[rows, column[0]] if column else fitted
        ends = np.array([len(rows) // 100, len(rows) // 2, -1 - len(rows) // 100])
        at = along.argsort()[ends]
        # A few far rows that are tighter than the others must not win the relation by that.
        no_tighter = few_far[rows[at]] | _cut_ends(initial, column)
        knots, ratios = along[at], _SHAPES[(_SHAPES[:, no_tighter] >= 1).all(axis=1)]
        if knots[0] == knots[2]:
            continue
        # A lone predictor stands for the signal too.
        signals = [
            np.abs(each / each[at[1]])
            for each in ([along, fitted] if len(columns) == 1 else [along])
            if abs(each[at[1]]) > _LEAST_MIDDLE * np.abs(each[at]).max()
            if each[at].min() * each[at].max() > -0.02 * each[at[1]] ** 2
        ]
        favours = np.ravel(
            [_favours(each, counted=counted) if bare else [1, 1] for each in signals]
        )
        signals = [each[at] for each in signals]
        log_priors = np.full(len(ratios), -math.log(len(ratios)))
        if signals:
            powers = np.vstack(
                [each.clip(0.01 * (each.min() < 1e-3)) ** _POWERS[:, None] for each in signals]
            )
            ratios = np.vstack([ratios, powers])
            of_powers = np.log(_POWER_SHARE / len(powers) * favours)
            log_priors = np.r_[log_priors + math.log(1 - _POWER_SHARE), of_powers]
        order, names = [1, 0, 2], ["scatter", "scatter_low", "scatter_high"]
        if knots[1] in (knots[0], knots[2]):
            order, names = [0, 2], ["scatter", "scatter_high"]
        ratios = ratios[:, order] / ratios[:, order[:1]]
        form = UnevenScatter(
            tuple(names),
            design.names[column[0]] if column else "",
            np.array(column, dtype=np.int64),
            initial.best.fit,
            knots[order],
            np.ones(len(order)),
        )
        yield Driver(form, along, ratios @ form.interpolation(along).T, ratios, log_priors)


def _cut_ends(initial: InitialFits, column: list[int]) -> Mask:
    """For each knot, whether so many rows are limits there that the measured ones look tight."""
    limits = initial.observations.response.side != 0
    if not limits.any():
        return np.zeros(3, dtype=bool)
    along = initial.observations.x[:, column[0]] if column else initial.fitted
    thirds = np.array_split(limits[along.argsort()], 3)
    return np.array([thirds[0].mean() > MANY_LIMITS, False, thirds[2].mean() > MANY_LIMITS])


def _favours(signal: Floats, *, counted: bool) -> list[float]:
    """The factors on the prior odds of each power of a signal. They grow with its decades."""
    low, high = quantiles(signal[None], (0.25, 0.75))[:, 0]
    span = float(np.clip(high / low / USUAL_SPAN, 1, WIDEST_SPAN)) if low > 0 else 1.0
    # Counts of nearly one mean are nearly even, and a rival would gain nothing.
    return [span, span * (COUNTS_ODDS if counted and high > _UNEVEN_COUNTS * low else 1.0)]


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
            penalty = np.log(counts[1:] / 2).sum() / 2 + _LEVEL_PENALTY * (len(counts) - 1)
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


def _missed(initial: InitialFits, sample: RoughResiduals) -> Iterator[Mask]:
    """The wild rows on each side, and on both. Many on both sides are noise, wherever they lie."""
    z = sample.standardised(initial)
    yield z > _WILD
    yield z < -_WILD
    if np.mean(np.abs(z) > _WILD) < _MOST_IN_A_STRETCH:
        yield np.abs(z) > _WILD


def _gain_of_a_stretch(along: Floats, missed: Mask) -> float:
    """The log evidence that even noise would gain if outliers were expected to come in runs.

    Uneven scatter gains by telling where the wild rows are, which a stretch of outliers also does.
    """
    flags = missed[along.argsort(kind="stable")]

    def log_chance(some: Mask, wild_before: float = 0.5) -> float:  # under a Beta prior
        wild = int(some.sum())
        return float(betaln(wild + wild_before, len(some) - wild + 0.5) - betaln(wild_before, 0.5))

    after_wild, after_tame = flags[1:][flags[:-1]], flags[1:][~flags[:-1]]
    in_runs = log_chance(after_wild, _RUN_LENGTH) + log_chance(after_tame)
    return max(in_runs - log_chance(flags[1:]), 0.0)
