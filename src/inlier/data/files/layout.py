"""Finding the table in a grid: titles above, a header, units, the data, totals and notes below."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import takewhile

from inlier.data.files.footer import count_data
from inlier.data.files.grid import Grid, Row, extent, is_rule, is_value, label_of, separator_advice
from inlier.data.files.header import find_header, first_data, is_units, mismatch
from inlier.data.files.profile import Profile
from inlier.data.files.reading import notify
from inlier.errors import InputError
from inlier.text import quoted


@dataclass(frozen=True)
class Layout:
    """An unnamed column has an empty name. Every row has as many cells as there are names."""

    names: list[str]
    units: list[str]
    rows: list[Row]


def find_layout(grid: Grid) -> Layout:
    """The names, the units and the rows of data. What else is left out is told of, if in doubt."""
    if all(row.comment for row in grid.rows):
        raise InputError("It has no rows of data.")
    profile = Profile.of(grid.rows)
    at = find_header(grid, profile)
    header, rows = grid.rows[at] if at >= 0 else None, grid.rows[at + 1 :]
    units = [""] * profile.width
    if header is None:
        start = first_data(rows, profile)
        while start and is_value(label_of(rows[start - 1])) and not rows[start - 1].comment:
            start -= 1  # a short row of numbers is bad data, not a title
        rows = rows[start:]
        notify(f"The file has no header, so its columns are named col1 to col{profile.width}.")
    for row in list(takewhile(lambda row: is_rule(row) or is_units(row, profile), rows[:3])):
        if not is_rule(row) and profile.fits(row):
            units = [re.sub(r"^[(\[](.*)[)\]]$|^-+$", r"\1", cell) for cell in row.cells]
        rows = rows[1:]

    rows = _without_comments(grid, rows, profile)
    rows = rows[: count_data(grid, rows, profile)]
    names = header.cells if header else []
    width = profile.width
    if header and rows and extent(names) > width:
        raise mismatch(grid, header, width)
    for position, row in enumerate(rows):
        if len(row.cells) != width:
            if len(row.cells) < extent(names) or not profile.fits(row):
                raise _ragged(grid, row, width)
            rows[position] = row._replace(cells=_padded(row.cells, width))
    return Layout(_padded(names, width), _padded(units, width), rows)


def _padded(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def _without_comments(grid: Grid, rows: list[Row], profile: Profile) -> list[Row]:
    hidden = [r for r in rows if r.comment and profile.fits(r) and profile.values(r)]
    if hidden := [row for row in hidden if profile.words(row) == 0]:
        more = f", as were {len(hidden) - 1} more" if len(hidden) > 1 else ""
        notify(f"The data on {grid.place(hidden[0])} start with '#' and were left out{more}.")
    width = profile.width
    return [row for row in rows if not (row.comment or (len(row.cells) != width and is_rule(row)))]


def _ragged(grid: Grid, row: Row, width: int) -> InputError:
    shown = quoted((grid.separator or " ").join(row.cells))
    return InputError(
        f"Most rows have {width} cells, but {grid.place(row)} has {len(row.cells)}: {shown}."
        + separator_advice(grid)
    )
