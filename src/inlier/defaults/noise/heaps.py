"""Yes or no, scores, small counts, and heaps of one value, none of which is an outlier."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.observations import Observations
from inlier.defaults.noise.counts import are_counts
from inlier.defaults.noise.gaps import beyond_a_gap
from inlier.defaults.noise.scales import last_heap, own_scale, reach, top_of_a_ladder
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
_ALIKE = 3.0  # the most that a row may differ from its fitted value, as a factor
_SUITS, _FAR = 2.0, 5.0  # in a rough fit's scatter, and in the spread of the rows beside the heaps


class Heaps(NamedTuple):
    values: Floats
    trusted: Floats  # (range, 2): the least and greatest y of rows that are no outliers
    on_scale: Mask  # the rows on the response's own scale, which leaves out stand-ins and typos
    label: str
    hold_all: bool  # of the rows on that scale, whose law then has nothing to decide


class _Scale(NamedTuple):
    values: Floats
    counts: Ints
    common: Mask  # the heaps among those values
    scores: bool  # they are so few that each is part of the scale
    # As the rows have them, with any differences in their last digits:
    ends: Floats
    heaps: Floats  # or all of the scores

    @property
    def is_closed(self) -> bool:
        """Whether its few values repeat, and so are all that there can be."""
        return bool(self.scores and np.count_nonzero(self.counts > 1) > 1)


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
    last = last_heap(values, counts >= least)
    # Where every value is a common one, as in a series of dilutions, none is an accident.
    initial = search() if search and counts.min() < least else None
    gross = beyond_a_gap(initial, HEAP_GAP_DISTANCE) if initial else np.zeros_like(rows)
    gross &= ((y < 0) | (y > top)) & (y != last)
    gross &= ~np.isin(y, values[2 * counts >= count])  # the outliers are never most of the rows
    scale = _heaped_scale(y[rows & ~gross], least, max(top, last))
    return _on_a_scale(y, rows, gross, scale, initial) if scale else None


def _heaped_scale(y: Floats, least: float, top: float) -> _Scale | None:
    """A heap has the `least` rows or more. The scale runs at least to `top`."""
    values, counts, which = distinct_values(y)
    kept = own_scale(values, counts)
    kept = slice(kept.start, max(kept.stop, int(values.searchsorted(top, "right"))))
    common = counts[kept] >= least
    if not common.any() or len(common) < 2 or _stands_alone(values[kept], counts[kept], common):
        return None
    scores = bool(len(common) <= np.clip(len(y) / ROWS_FOR_A_SCORE, *MAX_SCORES))
    if not (scores or _is_piled_up(counts[kept], common)):
        return None
    positions = np.arange(len(values))[kept]
    every, heaps = (
        np.unique(y[np.isin(which, each)]) for each in (positions, positions[common | scores])
    )
    return _Scale(values[kept], counts[kept], common, scores, every[[0, -1]], heaps)


def _on_a_scale(
    y: Floats, rows: Mask, gross: Mask, scale: _Scale, initial: InitialFits | None
) -> Heaps:
    """Which of the rows are on it, and which of those are trusted."""
    heaps, in_heaps = scale.heaps, np.isin(y, scale.heaps)
    on_scale = (y >= scale.ends[0]) & (y <= scale.ends[1]) & (~gross | in_heaps)
    if initial and not scale.scores:
        gross = gross | _missed(initial, rows & on_scale & ~in_heaps)
        on_scale &= ~gross | in_heaps
    label, trusted = _label(y[rows & on_scale], scale.is_closed), np.column_stack([heaps, heaps])
    common = np.isin(y, scale.values[scale.common])
    large = bool(common[rows].mean() > LARGE_HEAP_SHARE)
    large = large and not (initial and _follows_the_rows(initial, rows & on_scale & ~common))
    if large and (label == _COUNTS or not scale.is_closed):
        heap, among = float(scale.values[scale.counts.argmax()]), (on_scale[rows], gross[rows])
        low, high = (side * reach(side * y[rows], side * heap, *among) for side in (-1, 1))
        trusted = np.vstack([[low, high], trusted[(heaps < low) | (heaps > high)]])
        on_scale |= (y >= low) & (y <= high)
    followed = _followed(initial, scale) & ~on_scale if initial else np.zeros_like(rows)
    hold_all = (scale.scores or large) and not followed.any()
    return Heaps(heaps, trusted, on_scale | followed, label, hold_all)


def _followed(initial: InitialFits, scale: _Scale) -> Mask:
    """The rows with which every rough fit leaves the scale, as in a level of large values."""
    ends, x = initial.scaling.from_data(scale.ends), initial.observations.x
    with np.errstate(all="ignore"):
        rises = [initial.fitter.relation_at(each.fit, x) for each in initial.fits] - ends.mean()
        alike = np.abs(np.log((initial.y - ends.mean()) / rises)) < np.log(_ALIKE)
    return np.asarray((alike & (np.abs(rises) > np.ptp(ends))).all(axis=0))


def relation_span(initial: InitialFits) -> float:
    low, high = quantiles(initial.fitted[None], (0.1, 0.9))[:, 0]
    return float(high - low)


def _follows_the_rows(initial: InitialFits, others: Mask) -> bool:
    """Whether the relation says much of the rows beside the heaps, so that it can judge them."""
    misses = np.abs(initial.y - initial.fitted)[others]
    return bool(others.any() and relation_span(initial) > _STRONG * MAD_TO_SD * median(misses))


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


def _label(y: Floats, closed: bool) -> str:
    if len(distinct_values(y)[0]) == 2:
        return "yes or no"
    if y.min() <= 0 and are_counts(y, y.var()) and np.mean(y[y != 0] % 1 == 0) > 0.5:
        return _COUNTS
    return "scores" if closed else "heaps of one value"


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
