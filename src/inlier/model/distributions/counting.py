"""The probability of a count, in Loader's (2000) saddle-point form, exact from 0 to beyond 10⁹.

Differences of log gammas would lose those digits. Each function gives a `Density`.
"""

from __future__ import annotations

import math

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.data.measurements import refuse_first
from inlier.data.observations import Observations
from inlier.model.terms import Density
from inlier.simd.jit import inline
from inlier.simd.lanes import Lanes, splat, sqrt
from inlier.simd.special import log_ratio, stirling_error_from_one

LARGEST_COUNT = 1e15  # floats hold every whole number up to here


def log_peaks(counts: Floats) -> Floats:
    """The log Poisson probability of each count, were that its mean."""
    whole = np.maximum(counts, 1.0)
    peaks = -stirling_error_from_one(whole) - 0.5 * np.log(2 * math.pi * whole)
    return np.where(counts > 0, peaks, 0.0)


@inline
def poisson(count: float, mean: Lanes) -> Lanes:
    """The log probability, less `log_peaks`."""
    if count == 0:
        return -mean
    return (count - mean) - count * log_ratio(splat(count), mean, count - mean)


@inline
def negative_binomial(count: float, mean: Lanes, shape: Lanes, error: Lanes) -> Density:
    """The probability over exp(`log_peaks`), given the shape's `stirling_error`.

    Its variance is mean + mean² / shape.
    """
    total, excess = shape + count, count - mean
    exponent = shape * log_ratio(total, shape + mean, excess)
    if count == 0:
        return exponent, splat(1.0)
    exponent -= count * log_ratio(count * (shape + mean), mean * total, shape * excess)
    return exponent + stirling_error_from_one(total) - error, sqrt(shape / total)


def require_counts(values: Floats, what: str, observations: Observations, advice: str = "") -> None:
    """Refuse the first that is negative or fractional."""

    def refuse(faulty: Mask, fault: str) -> None:
        spread = observations.for_every_input_row
        text = f"{what} is {{:g}}, but {fault}"
        refuse_first(spread(faulty.astype(float)) > 0, observations.table, text, spread(values))

    refuse(values < 0, "a count cannot be negative")
    # A share times its trials is whole only to within rounding.
    fractional = np.abs(values - np.rint(values)) > 1e-9 + 1e-15 * values
    refuse(fractional, f"a count must be a whole number{advice}")
    refuse(values > LARGEST_COUNT, f"the limit for a count is {LARGEST_COUNT:g}")
