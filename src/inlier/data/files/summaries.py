"""Rows among the data that only sum up other rows: subtotals, means and the like.

A row must both stand out, by its label or by a gap, and hold what the arithmetic gives.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.files.text_columns import TextColumn

_SUMS = r"(grand |sub-? ?)?totals?|sum|summe|zwischensumme|gesamt|somme"
_MEANS = r"mean|average|avg|median|mittelwert|moyenne"
_SPREADS = r"n|count|min|max|minimum|maximum|sd|se|sem|std|std?\.? ?dev"
TOTAL = re.compile(rf"(?i)({_SUMS}|{_MEANS})( ?\(.*\))?[:.]?")
STATISTIC = re.compile(rf"(?i)({_SPREADS})[:.]?")

Statistic = Callable[[Floats], Any]
_CENTRES: tuple[Statistic, ...] = (np.sum, np.mean, np.median)
_OTHERS: tuple[Statistic, ...] = (  # which count only after a sum or a mean
    np.min,
    np.max,
    np.std,
    len,
    lambda values: np.std(values, ddof=1),
    lambda values: np.var(values, ddof=1),
    lambda values: np.std(values, ddof=1) / np.sqrt(len(values)),
)
_MOST_IN_A_ROW = 8
_MOST_MISSES = 50  # after which the labels or gaps are taken to mean something else


@dataclass(frozen=True)
class Numbers:
    """A column's values, and its cells, which show how they were rounded."""

    values: Floats
    texts: TextColumn

    def digits(self, row: int) -> int:
        mantissa = re.split("[eE]", self.texts.at(np.array([row]))[0])[0]
        return len(re.sub(r"\D", "", mantissa).lstrip("0"))

    def equals(self, row: int, statistic: Statistic, rows: Ints) -> bool:
        values, value = self.values[rows], self.values[row]
        values = values[np.isfinite(values)]
        if len(values) < 2 or not np.isfinite(value):
            return False
        with np.errstate(all="ignore"):
            miss = abs(statistic(values) - value)
        last_digit = 10 ** (np.floor(np.log10(abs(value))) + 1 - self.digits(row)) if value else 0
        return bool(miss <= 0.51 * last_digit + 1e-9 * abs(value))


@dataclass(frozen=True)
class _Cues:
    """How each row stands out."""

    named: Mask  # as a sum or a mean
    summed: Mask
    certain: Mask  # "Subtotal" is never a level
    blank: Mask  # where most rows have a label
    apart: Mask
    marked: Mask  # in any of these ways

    @classmethod
    def of(cls, labels: list[TextColumn], after_gap: Mask) -> _Cues:
        def labelled(pattern: str) -> Mask:
            return np.asarray(np.any([each.matches(f"(?i){pattern}") for each in labels], axis=0))

        named = labelled(rf"\b({_SUMS}|{_MEANS})\b")
        patterns = rf"\b({_SUMS})\b", r"^(grand |sub-? ?)totals?\b", rf"^({_SPREADS})[:.]?$"
        summed, certain, spreads = map(labelled, patterns) if named.any() else [named] * 3
        blanks = [each.matches("^$") for each in labels]
        blank = np.any([each & (each.mean() < 0.5) for each in blanks], axis=0)
        apart = _set_apart(after_gap)
        marked = named | blank | apart
        for _ in range(_MOST_IN_A_ROW):  # "SD" and "n" are common levels, unless they follow a mean
            marked[1:] |= marked[:-1] & spreads[1:]
        return cls(named, summed, certain, blank, apart, marked)


def find_summaries(labels: list[TextColumn], columns: list[Numbers], after_gap: Mask) -> Mask:
    """Which rows are summaries. `labels` are the columns of text that could say so."""
    count = len(after_gap)
    if count < 4 or not labels:
        return np.zeros(count, np.bool_)
    cues = _Cues.of(labels, after_gap)
    found, misses = cues.certain.copy(), 0
    edges = [0, *np.flatnonzero(np.diff(cues.marked, prepend=False, append=False)).tolist(), count]
    for at in range(1, len(edges) - 1, 2):
        before, start, end, after = edges[at - 1 : at + 3]
        if misses > _MOST_MISSES and end < count:
            continue
        groups = [np.arange(before, start)]
        if cues.named[start]:  # a pivot table has its totals above their rows
            groups.append(np.arange(end, after))
        if start == 0 or end == count:
            groups.append(np.flatnonzero(~cues.marked))
        for row in range(start, min(end, start + _MOST_IN_A_ROW)):
            statistics = _CENTRES + _OTHERS if found[start:row].any() else _CENTRES
            found[row] |= any(_sums_up(row, rows, columns, cues, statistics) for rows in groups)
        misses = 0 if found[start:end].any() else misses + 1
    # A level such as "average" or "total protein" is no summary, though one row may look it.
    if 2 * found[cues.named].sum() < cues.named.sum():
        found &= cues.certain | ~cues.named
    if cues.apart[-1]:  # what shares the last few rows with a mean is no data either
        last = slice(np.flatnonzero(after_gap)[-1], None)
        found[last] |= found[last].any() or cues.blank[last].all()
    if count > 4 and not found[-1]:
        above = np.flatnonzero(~found[:-1])
        sums = [c.equals(count - 1, np.sum, above) for c in columns if abs(c.values[-1]) > 0]
        found[-1] = all(sums) and len(sums) + cues.blank[-1] > 1
    return found


def _sums_up(
    row: int, rows: Ints, columns: list[Numbers], cues: _Cues, statistics: Iterable[Statistic]
) -> bool:
    filled = [column for column in columns if np.isfinite(column.values[row])]
    sums = [each for each in filled if cues.summed[row] and each.equals(row, np.sum, rows)]
    if sum(each.digits(row) for each in sums) > 1:  # other columns may hold no sum
        return True
    # With few rows or few digits, a row of data may equal the mean by chance.
    if len(rows) < 3 - cues.named[row] or sum(each.digits(row) for each in filled) < 4:
        return False
    return any(
        all(each.equals(row, statistic, rows) for each in filled) for statistic in statistics
    )


def _set_apart(after_gap: Mask) -> Mask:
    """The rows of short runs that a gap parts from a longer run."""
    sizes = np.diff(np.flatnonzero(np.append(after_gap, True)), prepend=0)
    short = (sizes <= _MOST_IN_A_ROW) & (
        sizes < np.maximum(np.append(0, sizes[:-1]), sizes.max() / 2)
    )
    short[0] = False
    return np.repeat(short, sizes)
