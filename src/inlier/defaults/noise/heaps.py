"""Yes or no, scores, and heaps of one value such as zero. None of these is an outlier."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.observations import Observations
from inlier.defaults.noise.gaps import beyond_a_gap
from inlier.model.constants import (
    HEAP_GAP_DISTANCE,
    HEAP_ROWS,
    HEAP_SHARE,
    MAX_SCORES,
    ROWS_FOR_A_SCORE,
    SCALE_GAP,
)
from inlier.model.initial_fits import InitialFits
from inlier.model.scaling import distinct_values

_REPEATS = 3


class Heaps(NamedTuple):
    values: Floats
    on_scale: Mask  # the rows on the response's own scale, which leaves out stand-ins and typos
    label: str
    hold_all: bool  # of the rows on that scale, whose law then has nothing to decide


def find_heaps(
    observations: Observations, search: Callable[[], InitialFits] | None = None
) -> Heaps | None:
    """Gross errors make no heap or scale. `search` finds them, and is run only if need be."""
    response = observations.response
    if response.sd.any():  # error bars say how far off a value may be
        return None
    y, rows = response.y, response.side == 0
    count = np.count_nonzero(rows)
    least = max(np.clip(count / 2, HEAP_ROWS - 1, HEAP_ROWS), HEAP_SHARE * count)
    if distinct_values(y[rows])[1].max() < least:
        return None
    gross = beyond_a_gap(search(), HEAP_GAP_DISTANCE) if search else np.zeros_like(rows)
    values, counts, which = distinct_values(y[rows & ~gross])
    kept = _own_scale(values, counts)
    common = counts[kept] >= least
    if not common.any() or len(common) < 2 or _is_stand_in(values[kept], common):
        return None
    if _are_lone_strays(values[kept], counts[kept]):
        return None
    hold_all = len(common) <= np.clip(len(which) / ROWS_FOR_A_SCORE, *MAX_SCORES)
    positions = np.arange(len(values))[kept]
    scale, heaps = (
        np.unique(y[rows & ~gross][np.isin(which, each)])
        for each in (positions, positions[common | hold_all])
    )
    on_scale = (y >= scale[0]) & (y <= scale[-1]) & (~gross | np.isin(y, heaps))
    label = "yes or no" if len(common) == 2 else "scores" if hold_all else "heaps of one value"
    return Heaps(heaps, on_scale, label, bool(hold_all))


def _is_stand_in(values: Floats, common: Mask) -> bool:
    """A floor or a ceiling adjoins the other values. Only zero may stand apart from them."""
    heap, others = values[common], values[~common]
    if len(heap) > 1 or heap[0] == 0 or len(others) < HEAP_ROWS:
        return False
    return bool(np.abs(others - heap).min() > np.ptp(others) / 2)


def _are_lone_strays(values: Floats, counts: Ints) -> bool:
    """Beside one value, a row or two make a scale only as events: off zero, or a whole step on."""
    heap, few = values[counts.argmax()], counts.sum() - counts.max() < _REPEATS
    return bool(few and heap != 0 and values[0] != 0 and (np.diff(values) != 1).any())


def _own_scale(values: Floats, counts: Ints) -> slice:
    """The distinct values that no wide gap parts from the median."""
    middle = int(counts.cumsum().searchsorted(counts.sum() / 2))
    # Wild values on one side hide a gap on the other, so both sides are first looked at as one.
    distances = np.abs(values - values[middle])
    folded, which = np.unique(distances, return_inverse=True)
    reach = folded[_before_a_gap(folded, np.bincount(which, counts).astype(np.int64), 0) - 1]
    near = np.flatnonzero(distances <= reach)
    low, high = int(near[0]), int(near[-1]) + 1
    high = low + _before_a_gap(values[low:high], counts[low:high], middle - low)
    downwards = -values[low:high][::-1], counts[low:high][::-1]
    return slice(high - _before_a_gap(*downwards, high - 1 - middle), high)


def _before_a_gap(values: Floats, counts: Ints, middle: int) -> int:
    """How many of the rising values come before the first wide gap above the middle one."""
    if len(values) < 3:
        return len(values)
    with np.errstate(all="ignore"):
        offsets, rows = values - values[middle], counts.cumsum()
        means, squares = ((counts * offsets**power).cumsum() / rows for power in (1, 2))
        spread = np.sqrt(np.fmax(squares - means**2, 0.0))
    gaps, span = np.diff(values), values - values[0]
    # The more rows lie beyond a gap, the wider it must be to disown them.
    spans = np.minimum(0.25 + 10 * (1 - rows / rows[-1]), 2.0)
    wide = gaps > np.maximum(SCALE_GAP * spread, spans * span)[:-1]
    wide &= gaps > 1.02 * np.minimum.accumulate(gaps)  # or it is the next step of the scale
    # One heap has no width, so the rows beside it must show the scale: by repeats, or by majority.
    others = np.where(np.arange(len(counts)) == counts.argmax(), 0, counts)
    repeats = np.maximum.accumulate(others) >= _REPEATS
    wide &= (repeats | (others.cumsum() >= np.minimum(2 * (rows[-1] - rows), rows / 2)))[:-1]
    wide[:middle] = False
    wide &= 2 * rows[:-1] >= rows[-1]  # the scale holds most of the rows
    return int(wide.argmax()) + 1 if wide.any() else len(values)
