"""The values of x that some readings do not rule out (Fieller 1954), and what they amount to."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from inlier.arrays import Floats, Ints
from inlier.results.inversion.calibration import Calibration
from inlier.results.inversion.readings import Readings

OK, BELOW, ABOVE, AMBIGUOUS, MISSING = "ok", "below", "above", "ambiguous", "missing"
_RULED_OUT = 4.0  # a rough score beyond this needs no closer look
_TOLERANCE = 4e-3  # of a root, in its score
_MOST_STEPS = 60
_WIGGLE = 0.02  # of a relation's range; a lesser turn is no turn
READINGS_AT_ONCE = 2000


@dataclass(frozen=True)
class Inversions:
    values: Floats  # (unknown, 3): the median, lower and upper. An open end is infinite.
    status: NDArray[np.object_]

    @staticmethod
    def missing(count: int) -> Inversions:
        return Inversions(np.full((count, 3), np.nan), np.full(count, MISSING, dtype=object))

    def put(self, unknowns: Ints, found: Inversions) -> None:
        self.values[unknowns], self.status[unknowns] = found.values, found.status


class _Root(NamedTuple):
    cell: int  # between this place of the grid and the next
    score: float


class _Verdict(NamedTuple):
    status: str
    ends: tuple[_Root | float, _Root | float, _Root | float]  # the median, lower and upper


def solve(
    calibration: Calibration, readings: Readings, level: float = 0.95, *, beyond: bool = False
) -> Inversions:
    """With `beyond`, a value outside the range counts as read if its interval has both ends, and
    one that lacks an end keeps its median."""
    count, reach = len(readings.counts), float(ndtri((1 + level) / 2))
    found = Inversions.missing(count)
    for some, these in readings.batches(np.arange(count), READINGS_AT_ONCE):
        found.put(some, _solve(calibration, these, reach, beyond))
    return found


def _solve(calibration: Calibration, readings: Readings, reach: float, beyond: bool) -> Inversions:
    grid, count = calibration.grid, len(readings.counts)
    unknowns, x = np.repeat(np.arange(count), len(grid)), np.tile(grid, count)
    means = readings.means(calibration.means_along(readings, grid))
    scores = calibration.scores(readings, unknowns, x, rough=True)
    crossing = np.diff(np.sign(scores)) != 0
    near = (np.abs(scores) < _RULED_OUT) | np.r_[crossing, False] | np.r_[False, crossing]
    near &= np.isfinite(scores)
    scores[near] = calibration.scores(readings, unknowns[near], x[near])
    scores = scores.reshape(count, -1)

    inside = grid.searchsorted([calibration.low, calibration.high])
    responses, sides = readings.means(readings.y / readings.sizes), readings.means(readings.side)
    in_range = means[:, inside[0] : inside[1] + 1]
    lowest, highest = (
        np.nan_to_num(sign * in_range, nan=np.inf).argmin(axis=1) for sign in (1, -1)
    )
    trends = calibration.surely_rises(readings, grid[inside[0] + lowest], grid[inside[0] + highest])
    profiles = zip(scores, means, trends, strict=True)
    verdicts = [
        _Profile(grid, own, mean, int(inside[0]), int(inside[1]), reach, trend).verdict(
            y, side, beyond
        )
        for (own, mean, trend), y, side in zip(profiles, responses, sides, strict=True)
    ]
    ends = [end for each in verdicts for end in each.ends]
    values = np.array([np.nan if isinstance(end, _Root) else end for end in ends])
    sought = {at: end for at, end in enumerate(ends) if isinstance(end, _Root)}
    owners = np.array([*sought], dtype=np.int64) // 3
    values[[*sought]] = _roots(calibration, readings, owners, [*sought.values()], scores)
    found = Inversions(values.reshape(count, 3), np.array([v.status for v in verdicts], object))
    _hold_limits_to_the_range(calibration, readings, found, means[:, inside[0]], reach)
    return found


def _hold_limits_to_the_range(
    calibration: Calibration, readings: Readings, found: Inversions, at_low: Floats, reach: float
) -> None:
    """The relation is not known beyond the range, so no limit is stronger than its end."""
    below, above = (np.flatnonzero(found.status == status) for status in (BELOW, ABOVE))
    found.values[above, 1] = np.minimum(found.values[above, 1], calibration.high)
    found.values[below, 2] = np.maximum(found.values[below, 2], calibration.low)
    if not (calibration.starts_at_blank and len(below)) or calibration.exact:
        return
    # A reading that falls short of the blank's says no more than one that equals it.
    these = readings.of(below)
    y = at_low[below][these.unknown] * these.sizes
    discrete = calibration.result.model.distribution.discrete
    blanks = replace(these, y=np.rint(y) if discrete else y)
    grid, each = calibration.grid, np.arange(len(below))
    scores = calibration.scores(
        blanks, each.repeat(len(grid)), np.tile(grid, len(each)), rough=True
    )
    cells = (np.abs(scores.reshape(len(each), -1)) > reach).argmax(axis=1) - 1
    scores, known = scores.reshape(len(each), -1), np.flatnonzero(cells >= 0)
    roots = [_Root(cells[k], reach * np.sign(scores[k, cells[k] + 1])) for k in known]
    limits = _roots(calibration, blanks, known, roots, scores)
    found.values[below[known], 2] = np.maximum(found.values[below[known], 2], limits)


@dataclass(frozen=True)
class _Profile:
    """One unknown's scores and relation along the grid, of which `first` to `last` is the range."""

    grid: Floats
    scores: Floats
    means: Floats
    first: int
    last: int
    reach: float
    has_trend: bool

    def verdict(self, y: float, side: float, beyond: bool) -> _Verdict:
        own = self.means[self.first : self.last + 1]
        own = own[np.isfinite(own)]
        if len(own) < 2:
            return _Verdict(MISSING, (np.nan, np.nan, np.nan))
        steady = np.abs(np.diff(own)).sum() <= np.abs(own[-1] - own[0]) + 2 * _WIGGLE * np.ptp(own)
        pieces = self._pieces()
        within = [each for each in pieces if each[1] > self.first and each[0] < self.last]
        if within or not beyond:
            pieces = within
        verdict = (
            self._of_pieces(pieces, steady, beyond) if pieces else _off_the_curve(own, y, steady)
        )
        if not self.has_trend and verdict.status != OK:  # it could be off either end
            return _Verdict(AMBIGUOUS, (np.nan, -np.inf, np.inf))
        if abs(side) < 0.5:
            return verdict
        # Most of its readings are limits, so x may lie any distance that way.
        _, lower, upper = verdict.ends
        downwards = side * (own[-1] - own[0]) > 0
        if not steady or (upper if downwards else lower) in (np.inf, -np.inf):
            return _Verdict(AMBIGUOUS, (np.nan, -np.inf, np.inf))
        return _below(upper) if downwards else _above(lower)

    def _pieces(self) -> list[tuple[int, int]]:
        """The first and last place of each stretch that holds values of x which are allowed."""
        start, stop = self._continued(self.first, -1), self._continued(self.last, 1)
        scores = self.scores[start : stop + 1]
        states = np.sign(scores) * (np.abs(scores) > self.reach)
        cells = states[:-1] * states[1:] <= 0
        joined = cells[:-1] & cells[1:] & (states[1:-1] == 0)
        firsts = np.flatnonzero(cells & np.r_[True, ~joined]) + start
        lasts = np.flatnonzero(cells & np.r_[~joined, True]) + start + 1
        return list(zip(firsts.tolist(), lasts.tolist(), strict=True))

    def _continued(self, edge: int, step: int) -> int:
        """How far the relation runs on from an end of the range without turning back."""
        steps = np.diff(self.means[edge - step :: step])
        kept = steps[1:] * np.sign(steps[0]) >= 0
        return edge + step * int(np.r_[kept, False].argmin())

    def _end(self, place: int, cell: int, beyond: float) -> _Root | float:
        score = self.scores[place]
        return _Root(cell, np.sign(score) * self.reach) if abs(score) > self.reach else beyond

    def _of_pieces(self, pieces: list[tuple[int, int]], steady: bool, beyond: bool) -> _Verdict:
        first, last = pieces[0][0], pieces[-1][1]
        lower, upper = self._end(first, first, -np.inf), self._end(last, last - 1, np.inf)
        high = self.scores[first : last + 1] > 0
        crossings = first + np.flatnonzero(high[:-1] != high[1:])
        branches = not steady and max(len(pieces), len(crossings)) > 1
        if not branches and isinstance(lower, _Root) != isinstance(upper, _Root):
            best = _Root(int(crossings[0]), 0.0) if beyond and len(crossings) else np.nan
            return _Verdict(ABOVE if isinstance(lower, _Root) else BELOW, (best, lower, upper))
        if branches or not (len(crossings) and isinstance(lower, _Root)):
            return _Verdict(AMBIGUOUS, (np.nan, lower, upper))
        cell = int(crossings[len(crossings) // 2])
        if beyond or self.first <= cell < self.last:
            return _Verdict(OK, (_Root(cell, 0.0), lower, upper))
        return _below(upper) if cell < self.first else _above(lower)


def _below(upper: _Root | float) -> _Verdict:
    return _Verdict(BELOW, (np.nan, -np.inf, upper))


def _above(lower: _Root | float) -> _Verdict:
    return _Verdict(ABOVE, (np.nan, lower, np.inf))


def _off_the_curve(means: Floats, y: float, steady: bool) -> _Verdict:
    """No x in the range gives this response. The range's own end will be the limit."""
    gaps = np.abs(means - y)
    at_low, at_high = gaps[[0, -1]] <= gaps.min() + _WIGGLE * np.ptp(means)
    if steady:
        at_low, at_high = gaps[0] < gaps[-1], gaps[0] >= gaps[-1]
    if at_low != at_high:
        return _below(-np.inf) if at_low else _above(np.inf)
    # It is over a peak, or under both of its feet, which says nothing of x.
    return _Verdict(ABOVE if y > means.mean() else BELOW, (np.nan, -np.inf, np.inf))


def _roots(
    calibration: Calibration, readings: Readings, unknowns: Ints, roots: list[_Root], scores: Floats
) -> Floats:
    """By false position, with the Illinois rule, for all at once."""
    cells = np.array([each.cell for each in roots], dtype=np.int64)
    targets = np.array([each.score for each in roots])
    a, b = calibration.grid[cells], calibration.grid[cells + 1]
    at_a, at_b = (scores[unknowns, cells + k].clip(-6, 6) - targets for k in (0, 1))
    live = np.arange(len(roots))
    for _ in range(_MOST_STEPS):
        x = b[live] - at_b[live] * (b[live] - a[live]) / (at_b[live] - at_a[live])
        at_x = calibration.scores(readings, unknowns[live], x) - targets[live]
        crossed = at_x * at_b[live] < 0
        a[live] = np.where(crossed, b[live], a[live])
        at_a[live] = np.where(crossed, at_b[live], at_a[live] / 2)
        b[live], at_b[live] = x, at_x
        live = live[(np.abs(at_x) > _TOLERANCE) & (a[live] != x)]
        if not len(live):
            break
    return np.asarray(b)
