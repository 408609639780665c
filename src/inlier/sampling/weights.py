"""Importance weights."""

from __future__ import annotations

import math

import numpy as np

from inlier.arrays import Floats


def normalised(log_weights: Floats) -> Floats:
    weights: Floats = np.exp(log_weights - log_weights.max())
    return weights / float(weights.sum())


def effective_size(weights: Floats) -> float:
    return 1 / float(weights @ weights)


def efficiency_of(log_weights: Floats) -> float:
    if log_weights.max() == -np.inf:
        return 0.0
    return effective_size(normalised(log_weights)) / len(log_weights)


def truncated(log_weights: Floats) -> Floats:
    """Weights of which no few can dominate (Ionides 2008)."""
    weights = normalised(log_weights)
    for _ in range(2):
        weights = np.minimum(weights, 0.7 / math.sqrt(len(weights)))
        weights /= weights.sum()
    return weights


def flattened(log_weights: Floats, size: float) -> Floats:
    """The weights, raised to the largest power of 0.7 that leaves an effective `size`."""
    size = min(size, np.isfinite(log_weights).sum() / 2)
    while effective_size(weights := normalised(log_weights)) < size:
        log_weights = 0.7 * log_weights
    return weights
