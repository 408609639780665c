"""Many groups' values in one table that a person can read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from inlier.arrays import Floats, Ints
from inlier.text import shortened
from inlier.views.layout import table
from inlier.views.numbers import value_text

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
        return [_note(*row) for row in rows]


def _note(rows: int, converged: bool, solutions: int) -> str:
    if not rows:
        return "not fitted"
    doubts = "" if converged else "NOT CONVERGED", f"{solutions} solutions" if solutions > 1 else ""
    return ", ".join(filter(None, doubts))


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
