"""How far the response's own scale runs, before the gap that parts it from typos and stand-ins."""

from __future__ import annotations

import re

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.model.constants import (
    HEAP_GAP_DISTANCE,
    SCALE_GAP,
    SCALE_SPANS,
    TAIL_GAP_CHANCE,
)

_LADDER_RATIOS = 1.9, 10.1  # of one step to the last
_MOST_SPANS = 4.0  # of the other values, from the first heap to one beyond a gap
_LONGEST_RATING = 7  # steps
# A whole number, but none of the codes with which surveys write "refused" and "does not know".
_MAY_END = re.compile(r"(?!([0789]|(\d)\2+|9+\d)$)\d+")
_LONGEST_SKIP = 9.5  # over a step that no row has; a tenfold one may be a typo


def reach(y: Floats, heap: float, on_scale: Mask, gross: Mask, shape: float = 1.0) -> float:
    """The greatest value that the rows above a heap run on to, with no wide gap or gross error.

    Beside large heaps, no one law describes the other rows, and its tail would cut theirs short.
    Their heights are taken to be no tamer than a gamma variate of that `shape`.
    """
    above = y > heap
    values = np.sort(y[on_scale | above])
    spread = _running_sd(values, np.ones(len(values), dtype=np.int64), heap)
    narrow = (np.diff(values) < HEAP_GAP_DISTANCE * spread[:-1]) | (values[1:] <= y[on_scale].max())
    narrow &= values[1:] < y[gross & above].min(initial=np.inf)
    narrow |= _chance_of_gaps((values - heap).clip(0)) ** shape > TAIL_GAP_CHANCE
    return float(values[np.append(narrow, False).argmin()])


def _chance_of_gaps(heights: Floats) -> Floats:
    """That an exponential tail leaves so wide a gap after each of the rising heights but the last.

    Its scale is known only from the heights so far, and two or three of them say little.
    """
    seen, beyond = (heights[:-1] > 0).cumsum(), np.arange(len(heights) - 1, 0, -1)
    with np.errstate(all="ignore"):
        total = heights[:-1].cumsum() + beyond * heights[:-1]
        return np.where(seen > 0, (1 + beyond * np.diff(heights) / total) ** -seen, 0.0)


def last_heap(values: Floats, heaps: Mask) -> float:
    """The greatest, if it is near enough the others, as 30 days are to 0 to 9. Or else −∞."""
    *others, last = np.flatnonzero(heaps)
    if len(others) < 2 or not _MAY_END.fullmatch(f"{values[last]:g}"):
        return -np.inf
    steps = np.diff(values[others[0] : last])
    if len(steps) < _LONGEST_RATING and np.allclose(steps, steps[0]):  # it has no gaps
        return -np.inf
    before, height = values[[last - 1, last]] - values[others[0]]
    return float(values[last]) if height <= _MOST_SPANS * before else -np.inf


def top_of_a_ladder(values: Floats, common: Mask) -> float:
    """The last step of a scale that multiplies, as titres and prices do. Without one, −∞."""
    steps = values[common & (values > 0)]
    ratios = steps[1:] / steps[:-1]
    if len(ratios) < 2 or not _LADDER_RATIOS[0] < ratios.min() <= ratios.max() < _LADDER_RATIOS[1]:
        return -np.inf
    top = float(steps[-1])
    ratios = np.append(ratios, [each for each in ratios[1:] * ratios[:-1] if each < _LONGEST_SKIP])
    while (following := np.isclose(values[:, None] / top, ratios, rtol=1e-3).any(axis=1)).any():
        top = float(values[following][0])
    return top


def own_scale(values: Floats, counts: Ints) -> slice:
    """The distinct values that no wide gap parts from the median."""
    middle = int(counts.cumsum().searchsorted(counts.sum() / 2))
    # Wild values on one side hide a gap on the other, so both sides are first looked at as one.
    distances = np.abs(values - values[middle])
    folded, which = np.unique(distances, return_inverse=True)
    furthest = folded[_before_a_gap(folded, np.bincount(which, counts).astype(np.int64), 0) - 1]
    near = np.flatnonzero(distances <= furthest)
    low, high = int(near[0]), int(near[-1]) + 1
    high = low + _before_a_gap(values[low:high], counts[low:high], middle - low)
    downwards = -values[low:high][::-1], counts[low:high][::-1]
    return slice(high - _before_a_gap(*downwards, high - 1 - middle), high)


def _before_a_gap(values: Floats, counts: Ints, middle: int) -> int:
    """How many of the rising values come before the first wide gap above the middle one."""
    if len(values) < 3:
        return len(values)
    rows, spread = counts.cumsum(), _running_sd(values, counts, values[middle])
    gaps, span = np.diff(values), values - values[0]
    # One heap has no width, so the rows beside it must show the scale, which repeats do best.
    beyond, support = rows[-1] - rows, (counts**2).cumsum() - np.maximum.accumulate(counts) ** 2
    # The more rows lie beyond a gap, the wider it must be to disown them.
    spans = np.interp(beyond / rows[-1], *SCALE_SPANS)
    spans += np.expm1(((1 + beyond) / support.clip(1e-9)).clip(max=50))
    wide = gaps > np.maximum(SCALE_GAP * spread, spans * span)[:-1]
    wide &= gaps > 1.02 * np.minimum.accumulate(gaps)  # or it is the next step of the scale
    wide[:middle] = False
    wide &= 2 * rows[:-1] >= rows[-1]  # the scale holds most of the rows
    return int(wide.argmax()) + 1 if wide.any() else len(values)


def _running_sd(values: Floats, counts: Ints, origin: float) -> Floats:
    """Of the rows up to each value. An `origin` amid them keeps the sums precise."""
    with np.errstate(all="ignore"):
        offsets, rows = values - origin, counts.cumsum()
        means, squares = ((counts * offsets**power).cumsum() / rows for power in (1, 2))
        return np.asarray(np.sqrt(np.fmax(squares - means**2, 0.0)))
