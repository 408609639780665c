"""Weighing the ways in which residuals may be correlated, in closed form.

Each adds variance along orthonormal patterns of the rows, so its restricted likelihood needs only
the projections on those patterns.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy  # which imports its parts when they are first used

from inlier.arrays import Floats, Ints, Mask, evenly
from inlier.data.observations import Observations
from inlier.model.constants import (
    BARS_ALONE_ODDS,
    FAR_SHARED_PRIOR,
    FAR_SHARED_VARIANCES,
    LEAST_SET_VARIANCE,
    LEAST_UNSTATED,
    REPLICATE_VARIANCES,
    REPLICATES_PRIOR,
    REPLICATES_PRIOR_POWERS,
    SERIAL_PRIOR,
    WIDENED_PROBABILITIES,
)
from inlier.model.leverage import predictor_columns, replicates
from inlier.results.result import Result
from inlier.results.widening.linearised import Linearised
from inlier.results.widening.spectra import spectra

INDEPENDENT = "independent"
_MOST_MULTIPLIED = 100  # rows
# With one hypothesis for each, the grid can be fine enough to carry the doubt in the variance.
_SHARED_HYPOTHESES = 24
_FAR_VARIANCES = np.geomspace(*FAR_SHARED_VARIANCES, 40)
_BINNED_FROM, _BINS = 20_000, 4096  # rows
_MOST_PREDICTORS = 8
_MOST_FINE_COLUMNS = 16
_REGULAR_SHARE = 0.75
_LEAST_SPARE_GROUPS = 2
_CLUMP_GAP, _CLUMP_WIDTH = 1.0, 8.0  # in the greatest error bar of x


class Patterns(NamedTuple):
    """Patterns come in bands, within which each has the same added variance."""

    label: str
    projections: Floats  # (pattern, column)
    starts: Ints  # of the bands
    added: Floats  # (hypothesis, band), over the independent variance
    shares: Floats  # of these patterns' prior probability, for each hypothesis
    refits: bool = False  # by generalised least squares, which turns to the other rows


@dataclass(frozen=True)
class Correlations:
    kinds: tuple[tuple[str, float], ...]
    probabilities: Floats  # of each hypothesis; what is left is that of independence
    shifts: Floats  # (hypothesis, k) of the score
    variances: Floats  # (hypothesis, k, k)

    def draw(self, rng: np.random.Generator, count: int) -> Ints:
        """A hypothesis for each draw; −1 is independence."""
        levels = (rng.permutation(count) + 0.5) / count
        heeded = np.interp(self.probabilities.sum(), WIDENED_PROBABILITIES, (0, 1))
        chosen = (heeded * self.probabilities).cumsum().searchsorted(levels)
        return np.where(chosen < len(self.probabilities), chosen, -1)


def weigh_correlations(problem: Linearised, result: Result) -> Correlations | None:
    # A long tail must not pass for a pattern, nor hide one.
    spread = math.sqrt(problem.residuals @ problem.residuals / problem.spare_rows)
    if spread < 1e-3:
        return None
    residuals = (problem.residuals / spread).clip(-4, 4)
    residuals -= problem.basis @ (problem.basis.T @ residuals)
    rivals = _rivals(result, problem, np.array([*problem.basis.T, residuals]).T)
    if not rivals:
        return None
    size, total = problem.basis.shape[1], float(residuals @ residuals)
    whole = np.diag([1.0] * size + [total])
    log_odds, shifts, variances, stated = [], [], [], float(problem.stated.mean())

    def independent_part(left: Floats) -> tuple[Floats, Floats]:
        """Its variance, which is at least that of the error bars, and the log likelihood."""
        least = max(stated / spread**2, 1e-100)
        variances = np.array([np.maximum(left, least), np.full_like(left, least)])
        free, pinned = -problem.spare_rows / 2 * (np.log(variances) + left / variances)
        return variances[0], np.logaddexp(free, pinned + math.log(BARS_ALONE_ODDS))

    without = independent_part(np.ones(1))[1]
    for (_, projections, starts, added, shares, refits), prior in rivals:
        chance = prior * max(1 - stated, LEAST_UNSTATED)
        products = _band_products(projections, starts)
        gram = whole - (added / (1 + added) @ products).reshape(-1, size + 1, size + 1)
        roots = np.linalg.cholesky(gram + 1e-10 * whole).diagonal(axis1=1, axis2=2)
        left, fit = independent_part(roots[:, -1] ** 2 / total)
        volume = np.log1p(added) @ np.diff(starts, append=len(projections)) / 2
        volume += np.log(roots[:, :-1]).sum(axis=1)
        log_odds.append(fit - without - volume + np.log(shares * chance / (1 - chance)))
        if refits:
            variance = np.linalg.inv(gram[:, :-1, :-1] + 1e-10 * np.eye(size))
            shifts.append(spread * np.vecdot(variance, gram[:, -1:, :-1]))
        else:
            variance = np.eye(size) + (added @ products).reshape(gram.shape)[:, :-1, :-1]
            shifts.append(np.zeros((len(added), size)))
        variances.append(variance * (left * spread**2)[:, None, None])
    logs = np.concatenate([*log_odds, [0.0]])
    probabilities = np.exp(logs - np.logaddexp.reduce(logs))
    by_kind = np.add.reduceat(probabilities, np.cumsum([0, *map(len, log_odds)]))
    kinds = zip([*(each.label for each, _ in rivals), INDEPENDENT], by_kind.tolist(), strict=True)
    return Correlations(
        tuple(kinds), probabilities[:-1], np.concatenate(shifts), np.concatenate(variances)
    )


def _rivals(result: Result, problem: Linearised, columns: Floats) -> list[tuple[Patterns, float]]:
    """Each with its prior probability."""
    rows, weights = problem.rows, 1 / problem.sds
    far = result.model.contamination.far_cluster(result.observations)[rows]
    serial = list(_along_predictors(result, rows, far, columns))
    rivals = [(each, SERIAL_PRIOR / len(serial)) for each in serial]
    groups, counts = replicates(result.observations.x[rows])
    # One set to spare will do for a line. Beside more terms, it is mostly an interaction.
    size = problem.basis.shape[1]
    if size + (_LEAST_SPARE_GROUPS if size > 2 else 1) <= len(counts) <= 0.8 * len(rows):
        shared = _shared(columns, weights, groups, *_prior_of_sets(len(rows) / len(counts)))
        rivals.append((Patterns("shared among replicates", *shared), REPLICATES_PRIOR))
    if (count := int(far.sum())) > 1:
        shared = _shared(columns[far], weights[far], np.zeros(count, int), _FAR_VARIANCES)
        rivals.append((Patterns("shared by the far rows", *shared, refits=True), FAR_SHARED_PRIOR))
    return rivals


def _prior_of_sets(size: float) -> tuple[Floats, float]:
    """The variances that sets of so many rows may share, and the power of their prior."""
    (low, high), (sizes, powers) = REPLICATE_VARIANCES, REPLICATES_PRIOR_POWERS
    variances = np.geomspace(min(low, LEAST_SET_VARIANCE / size), high, _SHARED_HYPOTHESES)
    return variances, float(np.interp(math.log(size), np.log(sizes), powers))


def _band_products(projections: Floats, starts: Ints) -> Floats:
    """(band, column × column)"""
    if projections.size * projections.shape[1] < 100_000:
        outer = projections[:, :, None] * projections[:, None, :]
        return np.add.reduceat(outer.reshape(len(outer), -1), starts)
    return np.array([(band.T @ band).ravel() for band in np.split(projections, starts[1:])])


def _along_predictors(result: Result, rows: Ints, far: Mask, columns: Floats) -> Iterator[Patterns]:
    """Serial noise, or a form that is a little wrong. Cosines are its patterns, in rank order."""
    design, x = result.observations.design, _nominal_predictors(result.observations)
    drivers = {
        design.names[j]: x[rows, j] for j, *_ in predictor_columns(design)[:_MOST_PREDICTORS]
    }
    if len(design.variables) > 1 and drivers:
        drivers["the fitted value"] = result.fitted[rows]
    # Rows that tie go in an order that owes nothing to the table's own, which may be y's.
    shuffle = _shuffle(len(rows))
    count = len(rows) if len(rows) < _BINNED_FROM else _BINS
    error_bars = bool(result.observations.response.sd.any())
    fine = len(rows) > _MOST_MULTIPLIED and columns.shape[1] <= _MOST_FINE_COLUMNS
    for name, along in drivers.items():
        if far.any() and not far.all():  # a trend within a far cluster must not hide its offset
            along = along.clip(along[~far].min(), along[~far].max())
        order = shuffle[along[shuffle].argsort(stable=count == len(rows))]
        gaps = np.diff(along[order])
        if np.count_nonzero(gaps) > 1 + _LEAST_SPARE_GROUPS:
            # The gaps are those of a series, bar some that missing or flagged rows leave.
            regular = bool(np.mean(np.abs(gaps / gaps.mean() - 1) < 0.3) > _REGULAR_SHARE)
            hypotheses = spectra(
                len(rows), count, error_bars=error_bars, fine=fine, regular=regular
            )
            projections = _cosine_transform(_in_bins(columns, order, count))
            yield Patterns(f"correlated along {name}", projections, *hypotheses)


def _in_bins(columns: Floats, order: Ints, count: int) -> Floats:
    """Orthonormal sums of neighbours in `order`, which keep the `count` slowest patterns.

    Only those bear on a relation's error, and the faster ones then count as independent noise.
    """
    if count == len(order):
        return columns[order]
    bins = np.empty_like(order)
    bins[order] = evenly(len(order), count)
    sums = np.column_stack([np.bincount(bins, column) for column in columns.T])
    return np.asarray(sums / np.sqrt(np.bincount(bins))[:, None])


def _cosine_transform(columns: Floats) -> Floats:
    """On few rows a product is quicker, and spares a small command the import of scipy.fft."""
    if len(columns) <= _MOST_MULTIPLIED:
        return _cosines(len(columns)) @ columns
    return np.asarray(scipy.fft.dct(columns, norm="ortho", axis=0))


@lru_cache(maxsize=16)
def _cosines(count: int) -> Floats:
    steps = np.arange(count)
    cosines = np.cos(np.pi * np.outer(steps, steps + 0.5) / count)
    return np.asarray(cosines / np.linalg.norm(cosines, axis=1, keepdims=True))


def _nominal_predictors(observations: Observations) -> Floats:
    """With one value for each clump of x that its error bars could have made of a single value.

    The order within such a clump is that of the errors in x, which the residuals follow.
    """
    if not (errors := observations.x_errors):
        return observations.x
    x = observations.x.copy()
    for column, sd in zip(errors.columns, errors.sd.max(axis=0), strict=True):
        order = x[:, column].argsort()
        along = x[order, column]
        clumps = np.r_[0, (np.diff(along) > _CLUMP_GAP * sd).cumsum()]
        first, end = clumps.searchsorted(clumps), clumps.searchsorted(clumps, "right")
        narrow = along[end - 1] - along[first] < _CLUMP_WIDTH * sd
        x[order, column] = np.where(narrow, along[first], along)
    return x


@lru_cache(maxsize=16)
def _shuffle(count: int) -> Ints:
    return np.random.default_rng(0).permutation(count)


def _shared(
    columns: Floats, weights: Floats, groups: Ints, variances: Floats, power: float = 0.0
) -> tuple[Floats, Ints, Floats, Floats]:
    """Patterns that shift each group's responses alike. `weights` are one over the rows' sd."""
    counts = np.bincount(groups)
    order = counts.argsort(kind="stable")
    sums = np.column_stack([np.bincount(groups, weights * column) for column in columns.T])
    sizes, starts = np.unique(counts[order], return_index=True)
    projections = sums / np.sqrt(np.bincount(groups, weights**2))[:, None]
    shares = variances**power / (variances**power).sum()
    return projections[order], starts, variances[:, None] * sizes, shares
