"""Rows of text cells, as a text file or a sheet has them, and what each cell looks like."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from inlier.data import dates
from inlier.data.cells import MISSING
from inlier.data.numerals import is_number, split_number

_RULE = re.compile(r"[-=_+:|*~ ]{3,}|```\w*|\\(hline|\w+rule|begin\b|end\b).*")


class Row(NamedTuple):
    line: int
    cells: list[str]
    after_gap: bool = False  # whether an empty row comes just before
    comment: bool = False
    starts_quoted: bool = False


@dataclass(frozen=True)
class Grid:
    """All rows but the empty ones.

    The middle of a long file, known to be regular, is in `bulk`: a pyarrow table of strings
    that belongs after the row on line `bulk_after`.
    """

    rows: list[Row]
    separator: str | None = None  # None for a sheet
    bulk: Any = None
    bulk_after: int = 0

    def place(self, row: Row) -> str:
        return f"{'row' if self.separator is None else 'line'} {row.line}"


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    """Whether the cell is a number, a limit, a date or a span of time."""
    if is_number(split_number(cell).numeral):
        return True
    return bool(dates.readings(cell)) or dates.duration(cell) is not None


def has_values(row: Row) -> bool:
    return not row.comment and any(map(is_value, row.cells))


def is_word(cell: str) -> bool:
    """Whether the cell is neither a value nor a spelling of missing."""
    return cell.lower() not in MISSING and not is_value(cell)


def is_rule(row: Row) -> bool:
    """Whether the row only draws a line."""
    long = [cell for cell in row.cells if len(cell) > 2 or cell.strip("-=:")]
    return bool(long) and all(map(_RULE.fullmatch, long))


def extent(cells: list[str]) -> int:
    """The number of cells, but for empty ones at the end."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1]), 0)


def valued_rows(rows: list[Row]) -> list[Row]:
    """The rows that hold a value and have the commonest width among such rows."""
    valued = list(filter(has_values, rows))
    widths = Counter(len(row.cells) for row in valued)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return [row for row in valued if len(row.cells) == width]


def label_of(row: Row) -> str:
    return next(cell for cell in row.cells if cell)


def separator_advice(grid: Grid) -> str:
    if grid.separator == ",":
        return " A cell with a comma in it, such as 1,5 or 1,000, needs quotes."
    if grid.separator == " ":
        return " Write NA for a missing value, and put quotes around a cell with a space in it."
    return ""
