"""A form that is a little wrong, which a robust fit would mend by giving up a stretch of rows.

Outliers begin and end with a jump. Where the form fails, the rows drift away from the fit.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.defaults.initial_fits import least_squares
from inlier.defaults.noise.kind import Base, Departure
from inlier.model.constants import DRIFT_ROWS, DRIFT_STEP, MISFIT_DISTANCE
from inlier.model.contamination.row_kinds import in_stretches
from inlier.model.initial_fits import InitialFits
from inlier.model.leverage import predictor_columns
from inlier.model.robust import median_filter

_MOST_PREDICTORS = 8
_LEAST_PLACES = 2  # one set of replicates is no drift
_MISSED = 2.8  # standard deviations, as the search has it
_NOISY_STEP = 2.0  # between running medians of three, in standard deviations


def smooth_misfit(base: Base) -> Departure | None:
    """Other kinds of noise would only describe the misfit, and rest the fit on the quiet rows."""
    questions = base.candidate.questions
    may_drift = questions.spread and questions.correlation and not base.candidate.kinds
    if may_drift and (held := _with_drifting_rows(base.initial)):
        return Departure("a smooth misfit", lambda: base.with_initial(held), final=True)
    return None


def _with_drifting_rows(initial: InitialFits) -> InitialFits | None:
    """Centred on least squares, if some missed rows drift away and that fit can hold them."""
    best, observations, rows = initial.best, initial.observations, initial.rows
    if np.count_nonzero(~best.inliers) < DRIFT_ROWS or observations.response.side[rows].any():
        return None
    x, y = observations.x[rows], observations.response.y[rows]
    noise = np.hypot(initial.sd[rows], best.scatter)
    z = initial.fitter.residuals(best.fit[None])[0] / noise
    found = [
        [column, x[run, column].min(), x[run, column].max(), y[run].min(), y[run].max()]
        for column, *_ in predictor_columns(observations.design)[:_MOST_PREDICTORS]
        for run in _drifts(x[:, column], z)
    ]
    if not found:
        return None
    stretches, factors = np.array(found), (noise / best.scatter) ** 2
    good = best.inliers | in_stretches(stretches, x, y)
    rough = least_squares(initial.fitter, best, good, factors)
    sizes = np.abs(initial.fitter.residuals(rough.fit[None])[0]) / factors**0.5
    if not sizes[good].max() < MISFIT_DISTANCE * rough.scatter:
        return None
    precisions = good / (factors * rough.scatter**2)
    return replace(initial, fits=[rough], precisions=precisions, stretches=stretches)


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
