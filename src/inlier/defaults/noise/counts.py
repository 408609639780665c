"""Counts, whose variance is at least their mean and grows with it."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats

_MOST = 0.85  # of the rows; the others may be gross errors
_LEAST_DISPERSION = 0.8  # variance over mean; scores and rounded measurements have less


def are_counts(y: Floats, variance: float) -> bool:
    whole = y[(y >= 0) & (y % 1 == 0)]
    return len(whole) >= _MOST * len(y) and variance > _LEAST_DISPERSION * float(np.median(whole))
