"""Joining an unknown's replicates, of which one may be wild."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from inlier.arrays import Floats, Ints, Mask
from inlier.results.inversion.calibration import Calibration
from inlier.results.inversion.interpolation import solve_many
from inlier.results.inversion.intervals import ABOVE, AMBIGUOUS, BELOW, Inversions, solve
from inlier.results.inversion.readings import Readings

# A replicate is wild if the fitted noise would put it so far from the others' median this seldom.
_WILD_BY_CHANCE = 0.002
_MANY_STANDARDS = 1000  # with more, the noise is known too well to need many draws


def solve_replicates(
    calibration: Calibration, readings: Readings, *, beyond: bool = False
) -> tuple[Inversions, Ints]:
    """Also how many of each unknown's readings were left out as wild."""
    wild = np.zeros(len(readings.y), dtype=bool)
    for some in _batches(np.flatnonzero(readings.counts > 1)) if not calibration.exact else ():
        wild[np.isin(readings.unknown, some)] = _are_wild(calibration, readings.of(some))
    agreed = readings.means(1.0 * wild) < 0.5
    found, of_reading = Inversions.missing(len(agreed)), agreed[readings.unknown]
    kept = readings.take(np.flatnonzero(of_reading & ~wild))
    found.put(np.flatnonzero(agreed), solve_many(calibration, kept, beyond=beyond))
    if not agreed.all():
        found.put(
            np.flatnonzero(~agreed), _spanning(calibration, readings.of(np.flatnonzero(~agreed)))
        )
    return found, np.bincount(readings.unknown[wild & of_reading], minlength=len(agreed))


def _batches(unknowns: Ints) -> list[Ints]:
    return [unknowns[first : first + 200] for first in range(0, len(unknowns), 200)]


def _spanning(calibration: Calibration, readings: Readings) -> Inversions:
    """With no majority, any of the readings may be the right one."""
    each = np.arange(len(readings.y))
    alone = solve(calibration, readings.take(each, each))
    lower = np.minimum.reduceat(alone.values[:, 1], readings.starts)
    upper = np.maximum.reduceat(alone.values[:, 2], readings.starts)
    status = np.full(len(lower), AMBIGUOUS, dtype=object)
    for side in BELOW, ABOVE:  # they may disagree, and yet all be off one end
        status[readings.means(1.0 * (alone.status == side)) == 1] = side
    return Inversions(np.column_stack([np.full(len(lower), np.nan), lower, upper]), status)


def _are_wild(calibration: Calibration, readings: Readings) -> Mask:
    """Each is judged at the x that suits its unknown best, since the noise may depend on x."""
    grid = calibration.grid
    grid = grid[(grid >= calibration.low) & (grid <= calibration.high)]
    each, y = np.arange(len(readings.y)), readings.y / readings.sizes
    alone = readings.take(each.repeat(len(grid)), np.arange(len(each) * len(grid)))
    means = calibration.mean(alone, np.tile(grid, len(each))).reshape(len(each), -1)
    gaps = y[:, None] - means
    nearest = np.nan_to_num(np.abs(_medians(gaps, readings)), nan=np.inf).argmin(axis=1)
    # Replicates may lie on different curves, as on two plates.
    at = each, nearest[readings.unknown]
    expected = means[at] + _medians(gaps[at], readings)[readings.unknown]
    model = calibration.result.model
    values = (
        calibration.few_values if calibration.result.n > _MANY_STANDARDS else calibration.values
    )
    with np.errstate(all="ignore"):
        relation = np.broadcast_to(model.link.inside(expected)[:, None], (len(y), values.size))
        law = calibration.law(readings, grid[nearest], values, relation)
        measure = law.residuals if model.distribution.symmetric else law.normal_scores
        z = np.nan_to_num(measure(readings.y[:, None])).clip(-1e6, 1e6)
    z = z - _medians(z, readings)[readings.unknown]
    counts = readings.counts[readings.unknown, None]
    z /= np.sqrt(np.where(counts == 2, 0.5, 1 + 1 / counts))  # its sd about a median
    # A limit is no outlier for lying short of where the others are.
    z = np.where(readings.side[:, None] * z > 0, 0.0, z)
    return np.asarray(2 * ndtr(-np.abs(z)).mean(axis=1) < _WILD_BY_CHANCE)


def _medians(values: Floats, readings: Readings) -> Floats:
    """For each unknown, along the first axis."""
    return np.array([np.median(each, axis=0) for each in np.split(values, readings.starts[1:])])
