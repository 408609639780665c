"""Many groups' values in one table that a person can read."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inlier.arrays import Floats, Ints
from inlier.text import shortened
from inlier.views.layout import table
from inlier.views.numbers import Precision
from inlier.views.rows import NONE

if TYPE_CHECKING:
    import pandas as pd

_NAME_WIDTH = 28
_GAP = 3


@dataclass(frozen=True)
class Screen:
    groups: pd.DataFrame  # as `GroupFits.groups`
    names: list[str]
    # (group, name, 3): the median and the 95% interval. An unbounded one has no median.
    values: Floats

    def __len__(self) -> int:
        return len(self.groups)

    def take(self, groups: Ints) -> Screen:
        return Screen(self.groups.iloc[groups], self.names, self.values[groups])

    @property
    def titles(self) -> list[str]:
        return [str(each) for each in self.groups["group"]]

    @property
    def cells(self) -> list[list[str]]:
        return [[value_text(*each) for each in row] for row in self.values.tolist()]

    @property
    def notes(self) -> list[str]:
        """For each group, what makes its numbers doubtful or absent."""
        rows = self.groups[["n", "converged", "solutions"]].itertuples(index=False)
        return [
            "not fitted"
            if not n
            else ", ".join(["NOT CONVERGED"] * (not done) + [f"{count} solutions"] * (count > 1))
            for n, done, count in rows
        ]


def value_text(median: float, lower: float, upper: float, digits: int = 3) -> str:
    """`digits` are those of a limit."""
    if math.isnan(lower):
        return NONE
    if math.isnan(median):
        if math.isinf(lower) and math.isinf(upper):
            return "unbounded"
        return f"< {rounded(upper, digits)}" if math.isinf(lower) else f"> {rounded(lower, digits)}"
    if lower * upper > 0 and not 0.2 < lower / upper < 5:  # no one precision suits both ends
        return f"{_two_digits(median)} ({_two_digits(lower)} to {_two_digits(upper)})"
    precision = Precision.of(median, (upper - lower) / 2)
    return f"{precision(median)} ({precision(lower)} to {precision(upper)})"


def rounded(value: float, digits: int = 3) -> str:
    """To so many digits, with no exponent for a number of ordinary size."""
    return f"{float(f'{value:.{digits}g}'):.{max(digits, 6)}g}"


def _two_digits(value: float) -> str:
    return Precision.of(value, abs(value))(value)


def screen_text(screen: Screen, width: int) -> str:
    """Values that do not fit in `width` characters go on in further tables."""
    titles = ["group", *(shortened(each, _NAME_WIDTH) for each in screen.titles)]
    columns = [[name, *cells] for name, *cells in zip(screen.names, *screen.cells, strict=True)]
    if screen.groups["outliers"].any():
        columns.append(["outliers", *(str(each or "") for each in screen.groups["outliers"])])
    if any(notes := screen.notes):
        columns.append(["", *notes])
    blocks: list[list[list[str]]] = []
    for column in columns:
        if not blocks or sum(max(map(len, c)) + _GAP for c in (*blocks[-1], column)) > width:
            blocks.append([titles])
        blocks[-1].append(column)
    rows = ([row for row in zip(*block, strict=True) if any(row[1:])] for block in blocks)
    return "\n\n".join("\n".join(table(each)) for each in rows)
