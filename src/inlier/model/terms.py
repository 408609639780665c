"""What the parts of the likelihood hand to each other."""

from __future__ import annotations

from typing import Any, TypeAlias

from inlier.simd.jit import inline
from inlier.simd.lanes import Lanes, absolute, at_least, if_less
from inlier.simd.special import exp

# (z, inverse_sd): a unit distribution's density at z, times inverse_sd, is the density of y.
Residual: TypeAlias = tuple[Lanes, Lanes]

# (exponent, factor): a density, or a limit's probability, is factor exp(exponent).
Density: TypeAlias = tuple[Lanes, Lanes]
# The variance about the relation from scatter and errors in x; that from scatter alone; and the
# factor on the variance of the error bars.
Spread: TypeAlias = tuple[Lanes, Lanes, Lanes]
# (exponent, inlier, outlier): a row's density is exp(exponent) (inlier + outlier).
Term: TypeAlias = tuple[Lanes, Lanes, Lanes]


@inline
def common_exponent(first: Lanes, second: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """(e, a, b) with exp(first) = a exp(e) and exp(second) = b exp(e), for the cost of one exp."""
    smaller = exp(-absolute(first - second))
    return (
        at_least(first, second),
        if_less(first, second, smaller, 1.0),
        if_less(first, second, 1.0, smaller),
    )


@inline
def mixed(
    contamination: Any,
    reading: Any,
    inlier: Density,
    centre: Lanes,
    inverse_sd: Lanes,
    row: int,
    at: int,
) -> Term:
    """The term of a row with no error bar, whose outliers are scaled by `inverse_sd`."""
    residual = (reading.y - centre) * inverse_sd, inverse_sd
    variance = 1.0 / (inverse_sd * inverse_sd)
    term: Term = contamination.mix(reading, inlier, centre, residual, variance, row, at)
    return term
