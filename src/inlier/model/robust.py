"""Centres, spreads and quantiles, which a minority of wild values cannot move."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from inlier.arrays import Floats, Ints

MAD_TO_SD = 1.4826
INTERVAL = (0.025, 0.975)
ONE_SIGMA = (0.158655, 0.841345)


def median(values: Floats) -> Floats:
    """Along the first axis. `np.median` has ten times the overhead, which small fits feel."""
    ordered = np.sort(values, axis=0)
    middle: Floats = (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
    return middle


def group_medians(values: Floats, groups: Ints, counts: Ints) -> Floats:
    ordered, starts = values[np.lexsort((values, groups))], counts.cumsum() - counts
    return np.asarray(ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2


def median_filter(values: Floats, width: int, ends: Literal["edge", "reflect"]) -> Floats:
    """Over an odd `width` of neighbours. scipy.ndimage takes longer to import than a small fit."""
    padded = np.pad(values, width // 2, ends)
    return np.sort(np.lib.stride_tricks.sliding_window_view(padded, width))[:, width // 2]


def quantiles(values: Floats, levels: Sequence[float]) -> Floats:
    """(level, row) of an array (row, draw). A vectorised sort is much faster than `np.quantile`."""
    ordered = np.sort(values, axis=1)
    positions = np.asarray(levels) * (values.shape[1] - 1)
    below, above = (
        ordered[:, np.floor(positions).astype(int)],
        ordered[:, np.ceil(positions).astype(int)],
    )
    result: Floats = (below + (above - below) * (positions % 1)).T
    return result


def spread_about(values: Floats, centre: float) -> float:
    """The MAD as a standard deviation. Where most values are tied, that of the others."""
    deviations = np.abs(values - centre)
    typical = float(median(deviations))
    if typical == 0 and deviations.any():
        typical = float(median(deviations[deviations > 0]))
    return MAD_TO_SD * typical


def median_and_spread(values: Floats) -> tuple[float, float]:
    centre = float(median(values))
    return centre, spread_about(values, centre)


def even_sample(key: Floats, size: int) -> Ints:
    """At most `size` rows, evenly spaced in the order of `key`, so row order does not matter."""
    order = np.argsort(key)
    return order if len(key) <= size else order[(2 * np.arange(size) + 1) * len(key) // (2 * size)]


def ranks(values: Floats) -> Floats:
    """From 0; ties share their mean rank."""
    order, ranked = values.argsort(), np.empty(len(values))
    ordered = values[order]  # searching for sorted values is much the faster
    ranked[order] = (ordered.searchsorted(ordered) + ordered.searchsorted(ordered, "right") - 1) / 2
    return ranked
