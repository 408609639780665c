"""A value has a density and a limit has a tail probability. Laws are written once for both.

Methods that return two lanes (e, f) mean f exp(e).
"""

from __future__ import annotations

import math
from typing import NamedTuple

from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, sqrt
from inlier.simd.special import cauchy_cdf, normal_cdf, student4_cdf, student_cdf

_NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)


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


Reading = Value | Limit
