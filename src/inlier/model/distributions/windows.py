"""The probability that a row of a location and scale law lies in a window: its tails as limits."""

from __future__ import annotations

from typing import Any, NamedTuple

from inlier.arrays import Floats, Mask
from inlier.model.readings import Limit
from inlier.model.terms import Spread, Term, common_exponent
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, at_least, if_less, splat
from inlier.simd.special import exp

# Of the larger of two tails. A smaller difference is rounding, and as a divisor would be a spike.
_RESOLUTION = 1e-13


class SplitLimit(NamedTuple):
    """A limit on a split distribution, whose halves do not hold equal shares."""

    y: float
    variance: Lanes
    side: Lanes
    share: Lanes  # twice that of the half in which y lies

    @method
    def in_halves(self, z: Lanes, probability: Lanes) -> Lanes:
        return self.share * probability + if_less(0.0, self.side * z, 1.0 - self.share, 0.0)

    @method
    def normal(self, z: Lanes, inverse_sd: Lanes) -> tuple[Lanes, Lanes]:
        return Limit(self.y, self.variance, self.side).normal(z, inverse_sd)

    @method
    def cauchy(self, z: Lanes, inverse_sd: Lanes) -> Lanes:
        return self.in_halves(z, Limit(self.y, self.variance, self.side).cauchy(z, inverse_sd))

    @method
    def student4(self, offset: Lanes, variance: Lanes) -> Lanes:
        return Limit(self.y, self.variance, self.side).student4(offset, variance)


class WindowRows(NamedTuple):
    shape: Any
    low: Any  # error bars, on rows that are moved to that end
    high: Any
    has_low: Mask
    has_high: Mask
    variance: Floats
    is_split: bool

    @method
    def density_at(
        self, contamination: Any, centre: Lanes, spread: Spread, row: int, at: int
    ) -> Term:
        both = self.has_low[row] and self.has_high[row]
        side = splat(-1.0 if self.has_low[row] else 1.0)
        if both:  # the tails on the side away from the relation have all their digits
            side = if_less(2.0 * centre, self.low.y[row] + self.high.y[row], -1.0, 1.0)
        exponent, inlier, outlier = splat(0.0), splat(1.0), splat(0.0)
        for end in range(2 if both else 1 if self.has_low[row] or self.has_high[row] else 0):
            error_bars = self.low if end == 0 and self.has_low[row] else self.high
            tail = self.tail_at(error_bars, side, contamination, centre, spread, row, at)
            if end == 0:
                exponent, inlier, outlier = tail
            else:
                exponent, old, new = common_exponent(exponent, tail[0])
                inlier = at_least(side * (new * tail[1] - old * inlier), _RESOLUTION * old * inlier)
                least = _RESOLUTION * old * outlier
                outlier = at_least(side * (new * tail[2] - old * outlier), least)
        return exponent, inlier, outlier

    @method
    def tail_at(
        self,
        error_bars: Any,
        side: Lanes,
        contamination: Any,
        centre: Lanes,
        spread: Spread,
        row: int,
        at: int,
    ) -> Term:
        residual, share = error_bars.crossing(row, centre, spread[0], spread[2])
        y, variance = error_bars.y[row], self.variance[row] * spread[2]
        inlier = self.shape.inlier(Limit(y, variance, side), residual, at)
        limit = SplitLimit(y, variance, side, share)
        if self.is_split:
            small = side * residual[0]
            whole = inlier[1] * if_less(0.0, small, exp(inlier[0]), 1.0)
            inlier = if_less(0.0, small, 0.0, inlier[0]), limit.in_halves(residual[0], whole)
        term: Term = contamination.mix(limit, inlier, centre, residual, spread[1], row, at)
        return term


class ValuesOrWindows(NamedTuple):
    """A limit in a truncated table lies between itself and a threshold."""

    measured: Any
    windows: Any
    side: Floats

    @method
    def density_at(
        self, contamination: Any, centre: Lanes, spread: Spread, row: int, at: int
    ) -> Term:
        term: Term = (
            self.measured.density_at(contamination, centre, spread, row, at)
            if self.side[row] == 0
            else self.windows.density_at(contamination, centre, spread, row, at)
        )
        return term
