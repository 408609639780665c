"""Joining an unknown's replicates, of which one may be wild."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from inlier.arrays import Floats, Ints, Mask
from inlier.model.distributions.base import Law
from inlier.model.layout import Values
from inlier.results.inversion.calibration import MANY_STANDARDS, Calibration
from inlier.results.inversion.interpolation import solve_many
from inlier.results.inversion.intervals import ABOVE, AMBIGUOUS, BELOW, READINGS_AT_ONCE, Inversions
from inlier.results.inversion.readings import Readings

# A replicate is wild if the fitted noise would put it so far from the others' median this seldom.
_WILD_BY_CHANCE = 0.002
_SHIFTS = np.linspace(-3, 3, 25)  # of a mean from the replicates' median, in standard deviations
_FURTHEST = 4.0  # a reading with a larger score has no more say in that mean


def solve_replicates(
    calibration: Calibration, readings: Readings, *, beyond: bool = False
) -> tuple[Inversions, Ints]:
    """Also how many of each unknown's readings were left out as wild."""
    wild = np.zeros(len(readings.y), dtype=bool)
    if not calibration.exact:
        replicated = np.flatnonzero(readings.counts > 1)
        for some, these in readings.batches(replicated, READINGS_AT_ONCE // 4):
            wild[readings.rows_of(replicated[some])] = _are_wild(calibration, these)
    agreed = readings.means(1.0 * wild) < 0.5
    found, of_reading = Inversions.missing(len(agreed)), agreed[readings.unknown]
    kept = readings.take(np.flatnonzero(of_reading & ~wild))
    found.put(np.flatnonzero(agreed), solve_many(calibration, kept, beyond=beyond))
    if not agreed.all():
        found.put(
            np.flatnonzero(~agreed), _spanning(calibration, readings.of(np.flatnonzero(~agreed)))
        )
    return found, np.bincount(readings.unknown[wild & of_reading], minlength=len(agreed))


def _spanning(calibration: Calibration, readings: Readings) -> Inversions:
    """With no majority, any of the readings may be the right one."""
    each = np.arange(len(readings.y))
    alone = solve_many(calibration, readings.take(each, each))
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
    means = calibration.means_along(readings, grid)
    gaps = y[:, None] - means
    nearest = np.nan_to_num(np.abs(readings.medians(gaps)), nan=np.inf).argmin(axis=1)
    # Replicates may lie on different curves, as on two plates.
    at = each, nearest[readings.unknown]
    expected = means[at] + readings.medians(gaps[at])[readings.unknown]
    many = calibration.result.n > MANY_STANDARDS
    values, x = calibration.few_values if many else calibration.values, grid[nearest]
    with np.errstate(all="ignore"):
        if not (symmetric := calibration.result.model.distribution.symmetric):
            expected = _likeliest_mean(calibration, readings, x, expected)
        law = _law_about(calibration, readings, x, expected, values)
        measure = law.residuals if symmetric else law.normal_scores
        z = np.nan_to_num(measure(readings.y[:, None])).clip(-1e6, 1e6)
    z = z - readings.medians(z)[readings.unknown]
    counts = readings.counts[readings.unknown, None]
    z /= np.sqrt(np.where(counts == 2, 0.5, 1 + 1 / counts))  # its sd about a median
    # A limit is no outlier for lying short of where the others are.
    z = np.where(readings.side[:, None] * z > 0, 0.0, z)
    return np.asarray(2 * ndtr(-np.abs(z)).mean(axis=1) < _WILD_BY_CHANCE)


def _likeliest_mean(
    calibration: Calibration, readings: Readings, x: Floats, near: Floats
) -> Floats:
    """Under skewed noise, a mean at the replicates' median could put the lowest out of reach."""
    link, values = calibration.result.model.link, calibration.fewest_values
    sd = np.median(_law_about(calibration, readings, x, near, values).sd, axis=1)
    tried = np.array([link.from_natural(link.to_natural(near) + each * sd) for each in _SHIFTS])
    losses = []
    for mean in tried:
        z = _law_about(calibration, readings, x, mean, values).normal_scores(readings.y[:, None])
        losses.append(readings.means(np.fmin(z**2, _FURTHEST**2).mean(axis=1)))
    return np.asarray(tried[np.argmin(losses, axis=0)[readings.unknown], np.arange(len(near))])


def _law_about(
    calibration: Calibration, readings: Readings, x: Floats, mean: Floats, values: Values
) -> Law:
    inside = calibration.result.model.link.inside(mean)
    return calibration.law(readings, x, values, np.repeat(inside[:, None], values.size, axis=1))
