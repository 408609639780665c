"""Reading many unknowns that differ only in y, between some that are solved."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.results.inversion.calibration import Calibration
from inlier.results.inversion.intervals import Inversions, solve
from inlier.results.inversion.readings import Readings

_FIRST_NODES = 33
_PASSES = 2  # in succession, since a bend and a kink can cancel in one
_TOLERANCE = 0.005  # of an interval's width, which is about its Monte Carlo error


def solve_many(calibration: Calibration, readings: Readings, *, beyond: bool = False) -> Inversions:
    """As `solve`, but by interpolation among any large set that was measured alike."""
    if calibration.exact or calibration.is_gaussian:
        readings = readings.as_means()
    found = Inversions.missing(len(readings.counts))
    sets = np.where(readings.counts == 1, readings.conditions[readings.starts] + 1, 0)
    is_large = (np.bincount(sets)[sets] >= 4 * _FIRST_NODES) & (sets > 0)
    for code in np.unique(sets[is_large]):
        members = np.flatnonzero(sets == code)
        found.put(members, _interpolated(calibration, readings.of(members), beyond))
    rest = np.flatnonzero(~is_large)
    found.put(rest, solve(calibration, readings.of(rest), beyond=beyond))
    return found


def _interpolated(calibration: Calibration, readings: Readings, beyond: bool) -> Inversions:
    """A gap between solved readings is halved until its middle lies on their line."""
    y, firsts, of_reading = np.unique(readings.y, return_index=True, return_inverse=True)
    found, solved = Inversions.missing(len(y)), np.zeros(len(y), dtype=bool)

    def add(places: Ints) -> None:
        found.put(places, solve(calibration, readings.of(firsts[places]), beyond=beyond))
        solved[places] = True

    add(nodes := np.unique(np.linspace(0, len(y) - 1, _FIRST_NODES).astype(np.int64)))
    left, right, passes = nodes[:-1], nodes[1:], np.zeros(len(nodes) - 1, dtype=np.int64)
    while (gaps := (right - left > 1) & (passes < _PASSES)).any():
        left, right = left[gaps], right[gaps]
        add(middle := y.searchsorted((y[left] + y[right]) / 2).clip(left + 1, right - 1))
        passes = np.tile((passes[gaps] + 1) * _are_in_line(found, y, left, middle, right), 2)
        left, right = np.r_[left, middle], np.r_[middle, right]
    nodes, rest = np.flatnonzero(solved), np.flatnonzero(~solved)
    left, right = (nodes[nodes.searchsorted(rest) - back] for back in (1, 0))
    found.put(rest, Inversions(_between(found, y, left, rest, right), found.status[left]))
    return Inversions(found.values[of_reading], found.status[of_reading])


def _between(found: Inversions, y: Floats, left: Ints, at: Ints, right: Ints) -> Floats:
    share = ((y[at] - y[left]) / (y[right] - y[left]))[:, None]
    return np.asarray((1 - share) * found.values[left] + share * found.values[right])


def _are_in_line(found: Inversions, y: Floats, left: Ints, middle: Ints, right: Ints) -> Mask:
    own, status = found.values[middle], found.status
    with np.errstate(invalid="ignore"):
        line, width = _between(found, y, left, middle, right), own[:, 2:] - own[:, 1:2]
        # A limit has no width, and is held to its own size.
        allowed = _TOLERANCE * np.where(np.isfinite(width), width, np.abs(own))
        near = (np.abs(line - own) <= allowed) & np.isfinite(own)
    same = (near | (line == own) | (np.isnan(line) & np.isnan(own))).all(axis=1)
    same &= (status[left] == status[middle]) & (status[middle] == status[right])
    central = np.abs(2 * y[middle] - y[left] - y[right]) < (y[right] - y[left]) / 2
    return np.asarray(same & central)
