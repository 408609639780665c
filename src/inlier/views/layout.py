"""Laying out plain text."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from inlier.text import printable

WIDTH = 80
NONE = "–"  # a cell with no value
Rows = list[list[str]]  # the first is the heading


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [("  " + "   ".join(map(str.ljust, row, widths))).rstrip() for row in cells]


def wrap(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        printable(text), WIDTH, initial_indent=indent, subsequent_indent=indent + "  "
    )
