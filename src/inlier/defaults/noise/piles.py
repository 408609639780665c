"""Amounts that are piled up near zero, and proportions near either end, with no exact ties.

A robust fit would take the pile for the relation, and all of the other rows for outliers.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from inlier.arrays import Floats
from inlier.data.observations import Observations
from inlier.defaults.noise.heaps import Heaps, relation_span
from inlier.defaults.noise.scales import reach
from inlier.model.constants import LARGE_HEAP_SHARE, PILE_WIDTH
from inlier.model.initial_fits import InitialFits
from inlier.model.robust import median, quantiles

_CEILINGS = 1.0, 100.0  # of proportions and percentages
_MOST_BEYOND = 0.15  # of the rows, which are then gross errors
_LEAST_NEAR = (1 - 2 * _MOST_BEYOND) * LARGE_HEAP_SHARE
_LEAST_ROWS = 10
_NEAREST_SHARE, _NEAREST_WIDTH = 0.1, 0.5  # of the rows, and of the pile; a hump has them further
_STRONG = 6.0  # the range of a relation, in the scatter about it
_SHAPE = 0.5  # of the gamma law that is least steep among piles
_ADJOINING = 0.4  # the least height above the pile, over the median one


def find_pile(observations: Observations, search: Callable[[], InitialFits]) -> Heaps | None:
    """`search` is run only if y is piled up, which a strong relation may also cause."""
    response = observations.response
    y, rows = response.y, response.side == 0
    if response.sd.any() or np.count_nonzero(rows) < _LEAST_ROWS:
        return None
    low, high = quantiles(y[None, rows], (0.25, 0.75))[:, 0]
    width = PILE_WIDTH * (high - low)
    near = np.abs(y[rows, None] - [0, *_CEILINGS]) < width
    if np.count_nonzero(near) < _LEAST_NEAR * len(near):
        return None
    if (heights := _heights(y[rows], width)) is None:
        return None
    nearest, top = quantiles(heights[None], (_NEAREST_SHARE, LARGE_HEAP_SHARE))[:, 0]
    if not (top < width and nearest < _NEAREST_WIDTH * top):
        return None
    others = heights[heights > width]
    if not (len(others) and others.min() < max(_ADJOINING * median(others), 2 * width)):
        return None
    if relation_span(initial := search()) > _STRONG * initial.best.scatter:
        return None
    middle, no_rows = (y[rows] >= low) & (y[rows] <= high), np.zeros(rows.sum(), dtype=bool)
    centre = float(median(y[rows]))
    ends = [way * reach(way * y[rows], way * centre, middle, no_rows, _SHAPE) for way in (-1, 1)]
    on_scale = (y >= ends[0]) & (y <= ends[1])
    return Heaps(np.empty(0), np.array([ends]), on_scale, "piled up at a bound", hold_all=True)


def _heights(y: Floats, width: float) -> Floats | None:
    """From the nearest bound that the rows keep to. Noise that crosses a value shows it is none."""
    found = [
        np.where(inside >= 0, inside, np.inf)
        for inside in (y, *(ceiling - y for ceiling in _CEILINGS))
        if np.mean(inside < 0) < _MOST_BEYOND and not ((inside < 0) & (inside > -width)).any()
    ]
    if not found:
        return None
    heights = np.min(found, axis=0)
    return np.asarray(heights[heights < np.inf])
