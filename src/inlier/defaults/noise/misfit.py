"""A form that is a little wrong, which a robust fit would mend by giving up a stretch of rows.

Outliers begin and end with a jump. Where the form fails, the rows drift away from the fit.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.defaults.initial_fits import least_squares
from inlier.defaults.noise.kind import Base, Departure
from inlier.defaults.noise.skew import skewed
from inlier.model.constants import (
    BEND_HELD,
    BEND_ROWS,
    BEND_SHARE,
    DRIFT_ROWS,
    DRIFT_STEP,
    MISFIT_DISTANCE,
)
from inlier.model.contamination.row_kinds import in_stretches
from inlier.model.initial_fits import InitialFits
from inlier.model.leverage import predictor_columns
from inlier.model.robust import median, median_filter, ranks

_MOST_PREDICTORS = 8
_WAVES = 4
_STEP = np.repeat([1, -1], 4) / 4  # the mean of four rows, less that of the four before them
_LEAST_JUMP, _JUMP_OVER_STEPS = 1.5, 4.5  # in standard deviations, and in median steps
_LEAST_PLACES = 2  # one set of replicates is no drift
_MISSED = 2.8  # standard deviations, as the search has it
_NOISY_STEP = 2.0  # between running medians of three, in standard deviations


def smooth_misfit(base: Base) -> Departure | None:
    """Uneven scatter would only describe the misfit, and rest the fit on the quiet rows."""
    questions, initial = base.candidate.questions, base.initial
    may_drift = questions.spread and questions.correlation and not base.candidate.kinds
    if not may_drift or initial.observations.response.side[initial.rows].any():
        return None
    best = initial.best
    noise = np.hypot(initial.sd[initial.rows], best.scatter)
    z = initial.fitter.residuals(best.fit[None])[0] / noise
    columns = [uses[0] for uses in predictor_columns(initial.observations.design)]
    along = {j: initial.observations.x[initial.rows, j] for j in columns[:_MOST_PREDICTORS]}
    runs: list[tuple[int, Ints]] = []
    if np.count_nonzero(~best.inliers) >= DRIFT_ROWS:
        runs = [(j, run) for j, x in along.items() for run in _drifts(x, z)]
    # Far rows can turn a fit to themselves, and leave a bend in the others.
    far = base.candidate.choices.contamination.far_cluster(initial.observations)
    if not (runs or far.any()) and best.inliers.mean() > BEND_HELD:
        runs = [(j, run) for j, x in along.items() for run in _bends(x, z, best.inliers)]
    if runs and (held := _holding(initial, runs, (noise / best.scatter) ** 2)):
        return Departure("a smooth misfit", lambda: base.with_initial(held), leaves=(skewed,))
    return None


def _holding(
    initial: InitialFits, runs: list[tuple[int, Ints]], factors: Floats
) -> InitialFits | None:
    """Centred on least squares, if that can hold these runs of rows, each along its column."""
    best, observations = initial.best, initial.observations
    x, y = observations.x[initial.rows], observations.response.y[initial.rows]
    stretches = np.array(
        [[j, x[run, j].min(), x[run, j].max(), y[run].min(), y[run].max()] for j, run in runs]
    )
    good = best.inliers | in_stretches(stretches, x, y)
    rough = least_squares(initial.fitter, best, good, factors)
    sizes = np.abs(initial.fitter.residuals(rough.fit[None])[0]) / factors**0.5
    if not sizes[good].max() < MISFIT_DISTANCE * rough.scatter:
        return None
    precisions = good / (factors * rough.scatter**2)
    return replace(initial, fits=[rough], precisions=precisions, stretches=stretches)


def _bends(along: Floats, z: Floats, held: Mask) -> list[Ints]:
    """The held rows in runs, if slow waves explain much of their variance and none jumps."""
    rows = np.flatnonzero(held)
    if len(rows) < BEND_ROWS:
        return []
    rows = rows[along[rows].argsort(stable=True)]
    z = z[rows] - z[rows].mean()
    waves = np.cos(np.outer(ranks(along[rows]), np.pi / len(rows) * np.arange(_WAVES + 1)))
    left = z - waves @ np.linalg.lstsq(waves, z, 1e-6)[0]
    by_chance = 2 * _WAVES / len(rows)
    if not left @ left < (1 - BEND_SHARE - by_chance) * (z @ z):
        return []
    steps = np.abs(np.convolve(z, _STEP, "valid"))
    if steps.max() > max(_LEAST_JUMP, _JUMP_OVER_STEPS * median(steps)):
        return []
    return np.array_split(rows, 2 * _WAVES)


def _drifts(along: Floats, z: Floats) -> Iterator[Ints]:
    """The runs of neighbours that the fit misses on one side, and that have no jump."""
    order = np.lexsort((np.random.default_rng(0).random(len(z)), along))
    smooth = median_filter(z[order], 3, "edge")  # a lone outlier does not break a run
    sides = np.sign(smooth) * (np.abs(smooth) > _MISSED)
    edges = np.r_[0, np.flatnonzero(np.diff(sides)) + 1, len(z)]
    for at in np.flatnonzero((np.diff(edges) >= DRIFT_ROWS) & (sides[edges[:-1]] != 0)):
        start, end = edges[at : at + 2]
        peak = np.abs(smooth[start:end]).max()
        longest = max(DRIFT_STEP * peak, _NOISY_STEP)
        run = order[start:end]
        gradual = np.abs(np.diff(smooth[max(start - 1, 0) : end + 1])).max() < longest
        if gradual and len(np.unique(along[run])) >= _LEAST_PLACES:
            yield run[np.abs(z[run] - smooth[start:end]) < 2 * longest]
