"""Yes or no, scores, small counts, and heaps of one value, none of which is an outlier."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.observations import Observations
from inlier.defaults.noise.counts import are_counts
from inlier.defaults.noise.gaps import beyond_a_gap
from inlier.model.constants import (
    HEAP_GAP_DISTANCE,
    HEAP_ROWS,
    HEAP_SHARE,
    LARGE_HEAP_SHARE,
    MAX_SCORES,
    ROWS_FOR_A_SCORE,
    SCALE_GAP,
    SCALE_SPANS,
)
from inlier.model.initial_fits import InitialFits
from inlier.model.robust import MAD_TO_SD, median
from inlier.model.scaling import distinct_values

_COUNTS = "counts"
_LEAST_EVENTS = 3
_LADDER_RATIOS = 1.9, 10.1  # of one step to the last
_SUITS, _FAR = 2.0, 5.0  # in a rough fit's scatter, and in the spread of the rows beside the heaps


class Heaps(NamedTuple):
    values: Floats
    trusted: Floats  # (range, 2): the least and greatest y of rows that are no outliers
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
    values, counts, _ = distinct_values(y[rows])
    if counts.max() < least:
        return None
    top = _top_of_a_ladder(values, counts >= least)
    # Where every value is a common one, as in a series of dilutions, none is an accident.
    initial = search() if search and counts.min() < least else None
    gross = beyond_a_gap(initial, HEAP_GAP_DISTANCE) if initial else np.zeros_like(rows)
    gross &= (y < 0) | (y > top)
    values, counts, which = distinct_values(y[rows & ~gross])
    kept = _own_scale(values, counts)
    kept = slice(kept.start, max(kept.stop, int(values.searchsorted(top, "right"))))
    common = counts[kept] >= least
    if not common.any() or len(common) < 2 or _stands_alone(values[kept], counts[kept], common):
        return None
    hold_all = len(common) <= np.clip(len(which) / ROWS_FOR_A_SCORE, *MAX_SCORES)
    if not (hold_all or _is_piled_up(counts[kept], common)):
        return None
    positions = np.arange(len(values))[kept]
    scale, heaps = (
        np.unique(y[rows & ~gross][np.isin(which, each)])
        for each in (positions, positions[common | hold_all])
    )
    on_scale = (y >= scale[0]) & (y <= scale[-1]) & (~gross | np.isin(y, heaps))
    if initial and not hold_all:
        gross |= _missed(initial, rows & on_scale & ~np.isin(y, heaps))
        on_scale &= ~gross | np.isin(y, heaps)
    label, trusted = _label(y[rows & on_scale], bool(hold_all)), np.column_stack([heaps, heaps])
    large = counts[kept][common].sum() > LARGE_HEAP_SHARE * count
    if large and (label == _COUNTS or not hold_all):  # scores end where their scale does
        heap, among = float(values[kept][counts[kept].argmax()]), (on_scale[rows], gross[rows])
        low, high = (side * _reach(side * y[rows], side * heap, *among) for side in (-1, 1))
        trusted = np.vstack([[low, high], trusted[(heaps < low) | (heaps > high)]])
        on_scale |= (y >= low) & (y <= high)
    return Heaps(heaps, trusted, on_scale, label, bool(hold_all or large))


def _reach(y: Floats, heap: float, on_scale: Mask, gross: Mask) -> float:
    """The greatest value that the rows above a heap run on to, with no wide gap or gross error.

    Beside large heaps, no one law describes the other rows, and its tail would cut theirs short.
    """
    above = y > heap
    values = np.sort(y[(on_scale | above) & (y < y[gross & above].min(initial=np.inf))])
    rows = np.arange(1, len(values) + 1)
    with np.errstate(all="ignore"):
        means, squares = (((values - heap) ** power).cumsum() / rows for power in (1, 2))
        narrow = np.diff(values, append=np.inf) < HEAP_GAP_DISTANCE * np.sqrt(squares - means**2)
    narrow[:-1] |= values[1:] <= y[on_scale].max()
    return float(values[narrow.argmin()])


def heaped_rows(observations: Observations) -> Mask | None:
    """The rows on the response's scale, if most of all the rows are at its heaps."""
    heaps = find_heaps(observations)
    mostly = heaps and np.isin(observations.response.y, heaps.values).mean() > 0.5
    return heaps.on_scale if heaps and mostly else None


def _missed(initial: InitialFits, others: Mask) -> Mask:
    """Those of the rows beside the heaps that a rough fit misses by far, if it suits most of them.

    One that has collapsed onto a heap misses them all, and tells nothing.
    """
    sizes = np.abs(initial.y - initial.fitted)
    spread = MAD_TO_SD * median(sizes[others])
    return np.asarray(others & (sizes > _FAR * spread) & (spread < _SUITS * initial.best.scatter))


def _label(y: Floats, hold_all: bool) -> str:
    counts = distinct_values(y)[1]
    if len(counts) == 2:
        return "yes or no"
    if y.min() <= 0 and are_counts(y, y.var()):
        return _COUNTS
    return "scores" if hold_all and np.count_nonzero(counts > 1) > 1 else "heaps of one value"


def _is_piled_up(counts: Ints, common: Mask) -> bool:
    """At an end of the scale, or over its neighbours. Mere rounding does neither."""
    peaks = counts[1:-1] > counts[:-2] + counts[2:]
    return bool((common & np.r_[True, peaks, True]).any())


def _stands_alone(values: Floats, counts: Ints, common: Mask) -> bool:
    """Whether a lone heap is a stand-in, or a constant beside strays, and so is part of no scale.

    A floor or a ceiling adjoins the other values. Events need not: they leave zero, go a whole
    step, or keep to a few values.
    """
    heap, others = values[common], values[~common]
    if len(heap) > 1 or heap[0] == 0 or not others.any():
        return False
    if counts[~common].sum() < _LEAST_EVENTS:
        return bool((np.diff(values) != 1).any())
    return bool(len(others) >= HEAP_ROWS and np.abs(others - heap).min() > np.ptp(others) / 2)


def _top_of_a_ladder(values: Floats, common: Mask) -> float:
    """The last step of a scale that multiplies, as titres and prices do. Without one, −∞."""
    steps = values[common & (values > 0)]
    ratios = steps[1:] / steps[:-1]
    if len(ratios) < 2 or not _LADDER_RATIOS[0] < ratios.min() <= ratios.max() < _LADDER_RATIOS[1]:
        return -np.inf
    top = float(steps[-1])
    while (following := np.isclose(values[:, None] / top, ratios, rtol=1e-3).any(axis=1)).any():
        top = float(values[following][0])
    return top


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
