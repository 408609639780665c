"""Elementary and special functions on lanes, where Numba has only scalar ones.

Each is a Chebyshev interpolant computed at import, good to about 1e-10 unless it says otherwise.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from inlier.simd.jit import inline
from inlier.simd.lanes import (
    Lanes,
    absolute,
    at_least,
    at_most,
    binary_exponent,
    by_precision,
    if_less,
    mantissa,
    nearest_integer,
    polynomial,
    power_of_two,
    splat,
    sqrt,
)

LOG_2 = math.log(2)


def _interpolate(
    function: Callable[[float], float], low: float, high: float, degree: int
) -> tuple[float, ...]:
    angles = np.pi * (np.arange(degree + 1) + 0.5) / (degree + 1)
    nodes = (low + high) / 2 + (high - low) / 2 * np.cos(angles)
    return tuple(np.linalg.solve(np.vander(nodes), [function(x) for x in nodes]).tolist())


def _scaled_normal_tail(u: float) -> float:
    """Φ(−z) exp(z²/2) / t, where t = 4 / (4 + z) = (u + 1) / 2."""
    t = (u + 1) / 2
    z = 4 / t - 4
    if z < 20:
        return math.erfc(z / math.sqrt(2)) / 2 * math.exp(z * z / 2) / t
    laplace_fraction = z
    for k in range(20, 0, -1):
        laplace_fraction = z + k / laplace_fraction
    return 1 / (laplace_fraction * math.sqrt(2 * math.pi) * t)


def _scaled_stirling_error(u: float) -> float:
    """x times the error of Stirling's formula for log Γ(x), where u = 6 / (x + 2) − 1."""
    x = 6 / (u + 1) - 2
    if x > 30:
        return 1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * x * x)) / (x * x)) / (x * x)
    return x * (math.lgamma(x) - (x - 0.5) * math.log(x) + x - 0.5 * math.log(2 * math.pi))


_EXP2 = _interpolate(lambda x: 2**x, -0.5, 0.5, 7)
EXACT = _interpolate(lambda x: 2**x, -0.5, 0.5, 11)  # makes `exp` good to rounding error
_ATANH = _interpolate(lambda u: 2 * math.atanh(u**0.5) / u**0.5, 0, 1 / 9, 6)
_NARROW_EXP2 = _interpolate(lambda x: 2**x, -0.5, 0.5, 5)
_NARROW_ATANH = _interpolate(lambda u: 2 * math.atanh(u**0.5) / u**0.5, 0, 1 / 9, 3)
_ATAN = _interpolate(lambda u: math.atan(u**0.5) / u**0.5, 0, 1, 14)
_COSINE = _interpolate(lambda u: math.cos(math.pi * u**0.5), 0, 1, 7)
_SINE = _interpolate(lambda u: math.sin(math.pi * u**0.5) / u**0.5, 0, 1, 7)
_NORMAL_TAIL = _interpolate(_scaled_normal_tail, -1, 1, 17)
_STIRLING = _interpolate(_scaled_stirling_error, -1, 1, 10)


@inline
def exp(x: Lanes, series: tuple[float, ...] = _EXP2) -> Lanes:
    """e^x, held within 2^±800 or 2^±80, so that products with it stay clear of slow subnormals."""
    most = by_precision(x, 800.0, 80.0)
    binary = at_most(at_least(x * (1 / LOG_2), -most), most)
    whole = nearest_integer(binary)
    return polynomial(binary - whole, by_precision(x, series, _NARROW_EXP2)) * power_of_two(whole)


@inline
def log(x: Lanes) -> Lanes:
    fraction = mantissa(x)
    ratio = (fraction - 1.0) / (fraction + 1.0)
    series = by_precision(x, _ATANH, _NARROW_ATANH)
    return binary_exponent(x) * LOG_2 + ratio * polynomial(ratio * ratio, series)


@inline
def log_ratio(top: Lanes, bottom: Lanes, difference: Lanes) -> Lanes:
    """log(top / bottom). Given top − bottom, it keeps its relative accuracy near zero."""
    total, gap = top + bottom, 3.0 * absolute(difference)
    first, second = mantissa(top), mantissa(bottom)
    twos = if_less(gap, total, 0.0, binary_exponent(top) - binary_exponent(bottom))
    ratio = if_less(gap, total, difference, first - second) / if_less(
        gap, total, total, first + second
    )
    return twos * LOG_2 + ratio * polynomial(ratio * ratio, _ATANH)


@inline
def stirling_error_from_one(x: Lanes) -> Lanes:
    """`stirling_error` for x of at least one."""
    inverse = 1.0 / (x * (x + 2.0))
    return polynomial(6.0 * x * inverse - 1.0, _STIRLING) * (x + 2.0) * inverse


@inline
def stirling_error(x: Lanes) -> Lanes:
    """log Γ(x) − (x − ½) log x + x − ½ log 2π, for any positive x. Good to 1e-8."""
    step = (x + 0.5) * log_ratio(x + 1.0, x, splat(1.0)) - 1.0
    return stirling_error_from_one(x + 1.0) + step


@inline
def on_circle(turn: Lanes) -> tuple[Lanes, Lanes]:
    """The cosine and sine of π `turn`, which must be between −1 and 1."""
    return polynomial(turn * turn, _COSINE), turn * polynomial(turn * turn, _SINE)


@inline
def normal_cdf(z: Lanes) -> tuple[Lanes, Lanes]:
    """Φ(z) as (e, f) with Φ = f exp(e), which cannot underflow."""
    t = 4.0 / (4.0 + absolute(z))
    tail = t * polynomial(2.0 * t - 1.0, _NORMAL_TAIL)
    exponent = -0.5 * z * z
    return if_less(z, 0.0, exponent, 0.0), if_less(z, 0.0, tail, 1.0 - tail * exp(exponent))


@inline
def cauchy_cdf(z: Lanes) -> Lanes:
    size = absolute(z)
    small = if_less(size, 1.0, size, 1.0 / size)
    turn = small * polynomial(small * small, _ATAN) * (1 / math.pi)
    tail = if_less(size, 1.0, 0.5 - turn, turn)
    return if_less(z, 0.0, tail, 1.0 - tail)


@inline
def student4_cdf(z: Lanes) -> Lanes:
    """The Student-t distribution function for four degrees of freedom."""
    root = sqrt(4.0 + z * z)
    gap = 4.0 / (root * (root + absolute(z)))  # 1 − |z| / root, without cancellation
    tail = 0.25 * gap * gap * (3.0 - gap)
    return if_less(z, 0.0, tail, 1.0 - tail)


@inline
def student_cdf(z: Lanes, nu: Lanes, log_density: Lanes) -> tuple[Lanes, Lanes]:
    """The Student-t distribution function as (e, f), given the log density at z. Good to 1e-7."""
    squared = z * z
    switch = 9.0 * nu / (nu + 6.0)
    # The incomplete beta function converges fast from the centre below `switch`, else the tail.
    a = if_less(squared, switch, 0.5, 0.5 * nu)
    b = if_less(squared, switch, 0.5 * nu, 0.5)
    x = if_less(squared, switch, squared, nu) / (nu + squared)
    share = absolute(z) * _beta_fraction(a, b, x) * 0.5 / a
    area = share * exp(log_density)
    tail = if_less(squared, switch, 0.5 - area, area)
    far_below = if_less(squared, switch, 0.0, z)
    factor = if_less(far_below, 0.0, share, if_less(z, 0.0, tail, 1.0 - tail))
    return if_less(far_below, 0.0, log_density, 0.0), factor


@inline
def _beta_fraction(a: Lanes, b: Lanes, x: Lanes) -> Lanes:
    """The continued fraction of the incomplete beta function (DLMF 8.17.22), from the bottom up."""
    top = bottom = splat(1.0)
    for step in range(12):
        m = 12.0 - step
        middle = a + (2.0 * m - 1.0)
        even = middle * (middle + 1.0)
        top, bottom = even * top + m * (b - m) * x * bottom, even * top
        odd = middle * (middle - 1.0)
        top, bottom = odd * top - (a + (m - 1.0)) * (a + b + (m - 1.0)) * x * bottom, odd * top
        top, bottom = top / bottom, splat(1.0)
    return 1.0 / top
