"""Finding the table in a grid: titles above, a header, units, the data, totals and notes below."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from inlier.data.files import header as headers
from inlier.data.files.footer import count_data
from inlier.data.files.grid import Grid, Row, extent, is_rule, is_value, label_of, separator_advice
from inlier.data.files.profile import SAMPLE, Profile
from inlier.data.files.reading import HEADER, ReadOptions, notify
from inlier.errors import InputError
from inlier.text import quoted


@dataclass(frozen=True)
class TextLayout:
    """An unnamed column has an empty name. Every row has as many cells as there are names."""

    names: list[str]
    units: list[str]
    rows: list[Row]


def find_layout(grid: Grid, options: ReadOptions) -> TextLayout:
    """The names, the units and the rows of data. What else is left out is told of, if in doubt."""
    certain = isinstance(options.header, int)
    at = _given_header(grid, options.header) if isinstance(options.header, int) else None
    body = grid.rows if at is None else grid.rows[at + 1 :]
    if all(row.comment for row in body):
        raise InputError("It has no rows of data.")
    profile = Profile.of(body, options.missing)
    if options.header == "auto":
        at = headers.find_header(grid, profile)
    if at is None:
        if options.header is not None:
            notify(
                f"The file has no header, so its columns are named col1 to col{profile.width}. "
                f"If it has one, give its number with {HEADER}."
            )
        rows = _data_rows(grid, body[_start_of_data(body, profile) :], profile)
        return _squared(grid, [], [], rows, profile, certain)

    header, rows = grid.rows[at], grid.rows[at + 1 :]
    units, count = headers.split_subheader(rows, profile, certain)
    repeated = [row.cells for row in (header, *rows[:count])] if profile.numeric else []
    rows = _data_rows(grid, [row for row in rows[count:] if row.cells not in repeated], profile)
    names = headers.with_group_names(header, grid.rows[at - 1], profile) if at else header.cells
    if not certain and headers.lacks_name_of_row_labels(grid, header, rows, profile):
        names = ["", *names]
    elif rows and not certain and not profile.fits(header):
        raise headers.mismatch(grid, header, profile.width)
    units = ["" if unit == name else unit for name, unit in zip(names, units, strict=False)]
    return _squared(grid, names, units, rows, profile, certain)


def _given_header(grid: Grid, line: int) -> int:
    for at, row in enumerate(grid.rows):
        if row.line == line:
            return at
    raise InputError(f"There is no header on {grid.place(Row(line, []))}. They count from 1.")


def _start_of_data(rows: list[Row], profile: Profile) -> int:
    start = headers.first_data(rows, profile)
    while start and is_value(label_of(rows[start - 1])) and not rows[start - 1].comment:
        start -= 1  # a short row of numbers is bad data, not a title
    return start


def _data_rows(grid: Grid, rows: list[Row], profile: Profile) -> list[Row]:
    """The rows but for comments, ruled lines, and the notes and totals at the end."""
    hidden = [r for r in rows if r.comment and profile.fits(r) and profile.values(r)]
    if hidden := [row for row in hidden if profile.words(row) == 0]:
        more = f", as were {len(hidden) - 1} more" if len(hidden) > 1 else ""
        notify(f"The data on {grid.place(hidden[0])} start with '#' and were left out{more}.")
    width = profile.width
    rows = [row for row in rows if not (row.comment or (len(row.cells) != width and is_rule(row)))]
    return rows[: count_data(grid, rows, profile)]


def _squared(
    grid: Grid, names: list[str], units: list[str], rows: list[Row], profile: Profile, certain: bool
) -> TextLayout:
    """Rows may stop short where it is clear that they lack their last cells and no others."""
    lengths = Counter(len(row.cells) for row in rows)
    width = max(profile.width, extent(names))
    needed = max(extent(names), profile.filled[-1] + 1)
    # A last column of words, such as remarks, may be left off any row.
    essential = 1 + max(
        (at for row in rows[:SAMPLE] for at, cell in enumerate(row.cells) if is_value(cell)),
        default=width,
    )
    end = max((at for at, row in enumerate(rows) if len(row.cells) > 1), default=0)
    for at, row in enumerate(rows):
        if (length := len(row.cells)) == width:
            continue
        habit = grid.separator != " " and lengths[length] >= max(2, len(rows) / 4)
        may_be_short = (
            certain or habit or at > end or (length >= essential and profile.words(row) == 0)
        )
        if extent(row.cells) > width or (length < needed and not may_be_short):
            raise _ragged(grid, row, width)
        rows[at] = row._replace(cells=_padded(row.cells, width))
    return TextLayout(_padded(names, width), _padded(units, width), rows)


def _padded(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def _ragged(grid: Grid, row: Row, width: int) -> InputError:
    shown = quoted((grid.separator or " ").join(row.cells))
    remedy = f" If it lacks only its last cells, give the header's number with {HEADER}."
    return InputError(
        f"The table has {width} columns, but {grid.place(row)} has {len(row.cells)}: {shown}."
        + separator_advice(grid)
        + (remedy if len(row.cells) < width else "")
    )
