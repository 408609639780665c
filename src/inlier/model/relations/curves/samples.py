"""Some of a table's rows, which keep its narrow features."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.model.robust import median_filter

_EXTREME = 12  # rows at each end


def order_along(x: Floats) -> Ints:
    """Along the first predictor of `x`, which is (predictor, row)."""
    return x[0].argsort(kind="stable") if len(x) else np.arange(x.shape[1])


def running_median(y: Floats, order: Ints) -> Floats:
    """It passes over lone outliers."""
    smooth = np.empty(len(y))
    smooth[order] = median_filter(y[order], 3 if len(y) < 40 else 5, "reflect")
    return smooth


def extreme_rows(smooth: Floats) -> Ints:
    """Those on the highest peak and in the deepest dip, however narrow."""
    order = smooth.argsort()
    return np.unique(np.concatenate([order[:_EXTREME], order[-_EXTREME:]]))


def sample_of_rows(order: Ints, smooth: Floats, most: int) -> Ints:
    """About `most`, spaced unevenly so that the sample has no aliases of its own."""
    if len(order) <= 1.3 * most:
        return np.arange(len(order))
    places = np.arange(most) + np.random.default_rng(most).random(most)
    return np.union1d(order[(places * len(order) / most).astype(np.int64)], extreme_rows(smooth))
