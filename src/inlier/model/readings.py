"""A value has a density, and a limit or an interval a probability. Laws are written once for all.

Methods that return two lanes (e, f) mean f exp(e).
"""

from __future__ import annotations

import math
from typing import NamedTuple

from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, absolute, at_least, if_less, sqrt
from inlier.simd.special import cauchy_cdf, exp, normal_cdf, student4_cdf, student_cdf

_NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)
FAR = 1e13  # the length of an interval that is open at one end; narrow lanes can square it


class Value(NamedTuple):
    y: float
    variance: Lanes  # of the error bar

    @method
    def normal(self, z: Lanes, inverse_sd: Lanes) -> tuple[Lanes, Lanes]:
        return -0.5 * z * z, _NORMAL_PEAK * inverse_sd

    @method
    def student(
        self, z: Lanes, inverse_sd: Lanes, nu: Lanes, log_density: Lanes
    ) -> tuple[Lanes, Lanes]:
        return log_density, inverse_sd

    @method
    def cauchy(self, z: Lanes, inverse_sd: Lanes) -> Lanes:
        return inverse_sd / (math.pi + math.pi * z * z)

    @method
    def student4(self, offset: Lanes, variance: Lanes) -> Lanes:
        widened = variance + 0.25 * offset * offset
        return 0.375 * variance * variance / (widened * widened * sqrt(widened))


class Limit(NamedTuple):
    y: float
    variance: Lanes  # of the error bar
    side: float  # +1 where the response is below y, −1 where above

    @method
    def normal(self, z: Lanes, inverse_sd: Lanes) -> tuple[Lanes, Lanes]:
        return normal_cdf(self.side * z)

    @method
    def student(
        self, z: Lanes, inverse_sd: Lanes, nu: Lanes, log_density: Lanes
    ) -> tuple[Lanes, Lanes]:
        return student_cdf(self.side * z, nu, log_density)

    @method
    def cauchy(self, z: Lanes, inverse_sd: Lanes) -> Lanes:
        return cauchy_cdf(self.side * z)

    @method
    def student4(self, offset: Lanes, variance: Lanes) -> Lanes:
        return student4_cdf(self.side * offset / sqrt(variance))


class Interval(NamedTuple):
    """All that is rounded to one count: from `below` under y to `above` over it."""

    y: float
    variance: Lanes  # of the error bar
    below: float
    above: float

    @method
    def normal(self, z: Lanes, inverse_sd: Lanes) -> tuple[Lanes, Lanes]:
        low, high = z - self.below * inverse_sd, z + self.above * inverse_sd
        middle, width = 0.5 * (low + high), (self.below + self.above) * inverse_sd
        # Mirrored into the lower tail, where the distribution function has all its digits.
        outer = normal_cdf(if_less(middle, 0.0, low, -high))
        inner = normal_cdf(if_less(middle, 0.0, high, -low))
        difference = at_least(inner[1] - outer[1] * exp(outer[0] - inner[0]), 1e-300)
        narrow = width * (1.0 + absolute(middle))
        return (
            if_less(narrow, 3e-3, -0.5 * middle * middle, inner[0]),
            if_less(narrow, 3e-3, _NORMAL_PEAK * width, difference),
        )

    @method
    def cauchy(self, z: Lanes, inverse_sd: Lanes) -> Lanes:
        """The difference of two arctangents, as one."""
        low, high = z - self.below * inverse_sd, z + self.above * inverse_sd
        return cauchy_cdf(-(1.0 + low * high) / ((self.below + self.above) * inverse_sd))

    @method
    def student4(self, offset: Lanes, variance: Lanes) -> Lanes:
        """The distribution function is a cubic in r = z / √(4 + z²), so its difference factors."""
        low, high, four = offset - self.below, offset + self.above, 4.0 * variance
        of_low, of_high = sqrt(four + low * low), sqrt(four + high * high)
        both = 1.0 / (of_low * of_high)
        per_low, per_high = both * of_high, both * of_low
        first, second = low * per_low, high * per_high
        of_squares = four * ((self.below + self.above) * both) * ((low + high) * both)
        rise = if_less(0.0, first * second, of_squares / (first + second), second - first)
        return rise * (
            0.375 * four * (per_low * per_low + per_high * per_high) + 0.125 * rise * rise
        )


Reading = Value | Limit | Interval
