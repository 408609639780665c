"""Yes or no, scores, small counts, and heaps of one value, none of which is an outlier."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.observations import Observations
from inlier.defaults.noise.counts import are_counts
from inlier.defaults.noise.gaps import beyond_a_gap
from inlier.defaults.noise.scales import own_scale, reach, top_of_a_ladder
from inlier.model.constants import (
    HEAP_GAP_DISTANCE,
    HEAP_ROWS,
    HEAP_SHARE,
    LARGE_HEAP_SHARE,
    MAX_SCORES,
    ROWS_FOR_A_SCORE,
)
from inlier.model.initial_fits import InitialFits
from inlier.model.robust import MAD_TO_SD, median, quantiles
from inlier.model.scaling import distinct_values

_COUNTS = "counts"
_LEAST_EVENTS = 3
_STRONG = 2.0  # the range of a relation, in the spread of the rows beside the heaps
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
    top = top_of_a_ladder(values, counts >= max(HEAP_SHARE * count, 2))
    # Where every value is a common one, as in a series of dilutions, none is an accident.
    initial = search() if search and counts.min() < least else None
    gross = beyond_a_gap(initial, HEAP_GAP_DISTANCE) if initial else np.zeros_like(rows)
    gross &= (y < 0) | (y > top)
    values, counts, which = distinct_values(y[rows & ~gross])
    kept = own_scale(values, counts)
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
    at_heaps = np.isin(y, values[kept][common])
    large = at_heaps[rows].mean() > LARGE_HEAP_SHARE
    large = large and not (initial and _follows_the_rows(initial, rows & on_scale & ~at_heaps))
    if large and (label == _COUNTS or not hold_all):  # scores end where their scale does
        heap, among = float(values[kept][counts[kept].argmax()]), (on_scale[rows], gross[rows])
        low, high = (side * reach(side * y[rows], side * heap, *among) for side in (-1, 1))
        trusted = np.vstack([[low, high], trusted[(heaps < low) | (heaps > high)]])
        on_scale |= (y >= low) & (y <= high)
    return Heaps(heaps, trusted, on_scale, label, bool(hold_all or large))


def _follows_the_rows(initial: InitialFits, others: Mask) -> bool:
    """Whether the relation says much of the rows beside the heaps, so that it can judge them."""
    if not others.any():
        return False
    low, high = quantiles(initial.fitted[None], (0.1, 0.9))[:, 0]
    misses = np.abs(initial.y - initial.fitted)[others]
    return bool(high - low > _STRONG * MAD_TO_SD * median(misses))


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
