"""The verdict on a row, from its probability of being an outlier."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from inlier.arrays import Floats, Ints
from inlier.errors import InputError

OUTLIER = 0.95
INVESTIGATE = 0.25


def checked_threshold(threshold: float) -> float:
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold is a probability between 0 and 1, not {threshold:g}.")
    return threshold


def verdicts(p_outlier: Floats, kept: Ints, threshold: float = OUTLIER) -> NDArray[np.object_]:
    """For every input row."""
    codes = np.zeros(len(p_outlier), dtype=int)
    codes[kept] = 1
    codes[p_outlier >= INVESTIGATE] = 2
    codes[p_outlier >= checked_threshold(threshold)] = 3
    return np.array(["dropped", "inlier", "investigate", "outlier"], dtype=object)[codes]
