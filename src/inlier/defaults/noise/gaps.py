"""Rows that a gap in the residuals parts from the rest. They say nothing of the kind of noise.

A long tail, a scale of scores and a floor all run on from the other rows. Gross errors do not.
"""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.model.constants import GAP_DISTANCE, GAP_EVIDENCE
from inlier.model.initial_fits import InitialFits
from inlier.model.scaling import distinct_values

_LEAST_SPARE_ROWS = 6  # before a gap; fewer can lie close to a rough fit by chance
_MOST_BEYOND = 0.45  # of the rows; of two halves, either may be the good one
_LEAST_RATIO = 1.5  # of its ends; ties leave narrower gaps, however many rows lie beyond
_STEPS = 1.5  # of a rounded response; a narrower gap is only the next step


def beyond_a_gap(initial: InitialFits, distance: float = GAP_DISTANCE) -> Mask:
    """Of every row, about the first rough fit that shows a gap which ends so many sd out."""
    response, rows, best = initial.observations.response, initial.rows, initial.best
    measured = response.side[rows] == 0
    with np.errstate(all="ignore"):
        residuals = initial.fitter.residuals(np.array([each.fit for each in initial.fits]))
        for rough, own in zip(initial.fits, residuals, strict=True):
            ratio = rough.scatter / best.scatter
            noise = np.hypot(initial.sd[rows], ratio * initial.scatter_at(rows))[measured]
            y = response.y[rows][measured] / initial.scaling.scale
            sizes = np.abs(own[measured]) / noise
            if cut := _middle_of_a_gap(sizes, y, noise, len(best.fit), distance):
                fitted = initial.fitter.relation_at(rough.fit, initial.observations.x)
                noise = np.hypot(initial.sd, ratio * initial.scatter_at(np.arange(len(fitted))))
                beyond: Mask = (np.abs(initial.y - fitted) > cut * noise) & (response.side == 0)
                if beyond.mean() < _MOST_BEYOND:
                    return beyond
    return np.zeros(len(response.y), dtype=bool)


def _middle_of_a_gap(
    sizes: Floats, y: Floats, noise: Floats, coefficients: int, distance: float
) -> float | None:
    """`sizes` are of the residuals, in units of `noise`.

    In any long tail, the log ratio of one size to the next, times the number of rows beyond, is
    about exponential with a mean of one or less, as in Hill's estimator of a tail's index.
    """
    order, within = sizes.argsort(), np.arange(1, len(sizes))
    before, after = sizes[order[:-1]], sizes[order[1:]]
    spare, beyond = within - coefficients, len(sizes) - within
    spread = np.sqrt((before**2).cumsum() / spare.clip(1))
    wide = after > np.maximum(distance * spread, _LEAST_RATIO * before)
    wide &= beyond * np.log(after / before) > GAP_EVIDENCE
    for at in np.flatnonzero(wide & (spare >= _LEAST_SPARE_ROWS) & (within > beyond)):
        values, counts, _ = distinct_values(y[order[: at + 1]])
        # A fit that has collapsed onto one value leaves a gap before every other.
        if within[at] - counts.max() < min(beyond[at], within[at] / 3):
            continue
        if (after[at] - before[at]) * noise[order[at]] > _STEPS * np.diff(values).min():
            return float(before[at] + after[at]) / 2
    return None
