"""Which row of a grid names the columns, and which gives their units."""

from __future__ import annotations

import re
from itertools import pairwise

from inlier.data import dates
from inlier.data.files.grid import (
    Grid,
    Row,
    extent,
    has_values,
    is_rule,
    is_value,
    is_word,
    separator_advice,
)
from inlier.data.files.profile import SAMPLE, Profile
from inlier.data.files.reading import HEADER, NO_HEADER, notify
from inlier.data.numerals import read_number
from inlier.errors import InputError

_SYMBOL = (
    r"(?:[fpnµμumcdhkMGT]?(?:m|g|s|A|K|mol|M|Hz|N|Pa|J|W|Wh|C|V|F|Ω|[Oo]hm|S|T|[lL]|eV|Jy|pc|yr|Da"
    r"|bar|Bq|Gy|Sv|rad|mag|cal|as|a|B)|[%‰°Å$€£]|°[CF]|[Dd]eg[_ ]?[CF]?|arc(?:sec|min)|dex|erg|AU"
    r"|au|sr|pp[mbt]|psi|atm|rpm|mph|mmHg|[ML]_?sun|sol[A-Z]\w+|USD|EUR|GBP|in|ft|mi|lbs?|oz|h|d|hr"
    r"|a\.u|(?i:sec|second|min|minute|hour|day|week|year|met(?:er|re)|gram|volt|degree|count|unit)s?)"
)
_UNIT = re.compile(rf"(?:1?/)?(?:{_SYMBOL}(?:\^?[-−⁻]?[\d¹²³])?(?:[ /*·.]+|$))+")
_IN_BRACKETS = re.compile(r"[(\[].*[)\]]|-+")
_NAMES_ROWS = re.compile(r"(?i)(.*[_ .])?(id|name|label|sample|index|no\.?|#)")
_MOST_HEADER_ROWS = 4


def first_data(rows: list[Row], profile: Profile) -> int:
    """The position of the first row that could be data, be it clean or not."""
    found = (not row.comment and profile.fits(row) and profile.values(row) for row in rows)
    return next((at for at, is_found in enumerate(found) if is_found), 0)


def find_header(grid: Grid, profile: Profile) -> int | None:
    """The header's position: the last row of names before the first clean row of data."""
    rows = grid.rows
    first = first_data(rows, profile)
    has_names = first and not rows[first].after_gap and profile.could_name(rows[first - 1])
    if not has_names and numbers_are_names(rows[first], rows[first + 1 : first + 20]):
        return first
    candidates: list[int] = []
    for at, row in enumerate(rows[:SAMPLE]):
        if profile.could_name(row):
            if not profile.numeric and not row.comment:
                return at
            candidates.append(at)
            continue
        # An export's details, such as "Operator,Ann" over "Samples,3", fill too few cells.
        is_table = candidates and (profile.is_full(row) or profile.is_full(rows[candidates[-1]]))
        if is_table and profile.is_data(row):
            break
    else:  # names that no data follow are notes
        candidates = [at for at in candidates if not any(map(profile.is_data, rows[:at]))]
    exact = [at for at in candidates if profile.fits(rows[at])]
    # A comment is the header only for want of a plain one.
    plain = [at for at in exact if not rows[at].comment]
    if plain and not is_units(rows[plain[-1]], profile):
        exact = plain
    if not exact:
        return _find_odd_header(grid, profile, first)
    at = lowest = exact[-1]
    for below in range(lowest, max(lowest - _MOST_HEADER_ROWS, 0), -1):
        if rows[below].after_gap or profile.values(rows[below]):
            break
        if below - 1 in exact and _is_complete(rows[below - 1], profile):
            if _describes_columns(rows[below : below + 2], profile):
                at = below - 1
            elif at >= below:  # it may be a bad row of data
                stray = len(profile.numeric) == 1 and _is_terse(rows[below - 1], profile)
                at = below - 1 if stray or not _is_distinct(rows[at]) else at
    if (
        at == lowest
        and at - 1 in plain
        and not rows[at].after_gap
        and _is_terse(rows[at - 1], profile)
    ):
        notify(
            f"The header was taken from {grid.place(rows[at])}, not from the words above it. "
            f"Choose another with {HEADER}."
        )
    return at


def numbers_are_names(row: Row, below: list[Row]) -> bool:
    """Whether the row is a series of years, dates or even steps, as the rows below it are not."""
    return bool(below) and _is_series(row) and 2 * sum(map(_is_series, below)) < len(below)


def _is_series(row: Row) -> bool:
    cells = [cell for cell in row.cells if is_value(cell)]
    if len(cells) < 2:
        return False
    if all(map(dates.readings, cells)):
        return True
    values = [value for cell in cells if (value := read_number(cell)) is not None]
    steps = {round(after - before, 9) for before, after in pairwise(values)}
    if len(values) < len(cells) or not (min(steps) > 0 or max(steps) < 0):
        return False
    if all(re.fullmatch(r"(18|19|20|21)\d\d", cell) for cell in cells):
        return True
    return len(steps) == 1 and len(cells) > 2 and not is_value(row.cells[0])


def _is_distinct(row: Row) -> bool:
    names = [cell for cell in row.cells if cell]
    return len(set(names)) == len(names)


def _is_complete(row: Row, profile: Profile) -> bool:
    """Whether the row has a different name for each column, but perhaps for the first."""
    named = profile.could_name(row) and all(row.cells[at] for at in profile.filled[1:])
    return named and _is_distinct(row)


def _is_terse(row: Row, profile: Profile) -> bool:
    """Whether the row has a different single word for each column."""
    return _is_complete(row, profile) and not row.comment and " " not in "".join(row.cells)


def _find_odd_header(grid: Grid, profile: Profile, first: int) -> int | None:
    """A header with numbers among its names, with gaps, or of another width than the rows."""
    rows = grid.rows
    above = [at for at in range(first) if not is_rule(rows[at])]
    if above and not any(map(is_value, (row := rows[above[-1]]).cells)):
        in_prose = row.comment and len(above) > 1 and rows[above[-2]].comment
        if 1 < extent(row.cells) < 1.5 * profile.width + 3 and not in_prose:
            return above[-1]
    for at in (first, *above[-1:]):
        if profile.is_full(rows[at]) and profile.words(rows[at]):
            return at
    return None


def is_units(row: Row, profile: Profile) -> bool:
    cells = [cell for cell in row.cells if cell]
    if profile.values(row) or not profile.words(row):
        return set(cells) == {"-"}
    known = sum(
        len(c) < 40 and bool(_UNIT.fullmatch(c) or _IN_BRACKETS.fullmatch(c)) for c in cells
    )
    return known == len(cells) or (profile.words(row) > 1 and known >= max(2, len(cells) / 2))


def units_in_names(names: list[str]) -> dict[str, str]:
    """The units of names such as ``signal (mV)``."""
    found = {name: re.search(r"[(\[]([^()\[\]]{1,30})[)\]]$", name) for name in names}
    return {name: match[1] for name, match in found.items() if match and _UNIT.fullmatch(match[1])}


def _describes_columns(rows: list[Row], profile: Profile) -> bool:
    """Whether the first of the rows, which lie under a header, gives units or settings."""
    row, is_ruled = rows[0], any(map(is_rule, rows[1:2]))
    if row.comment or profile.values(row) or not profile.words(row):
        return is_units(row, profile)
    has_settings = profile.words(row) > 1 and has_values(row)
    return is_units(row, profile) or has_settings or (is_ruled and not row.cells[0])


def split_subheader(rows: list[Row], profile: Profile, certain: bool) -> tuple[list[str], int]:
    """The units, and how many rows between the header and the data describe the columns.

    Under a header that is `certain`, they need not look like any unit that we know.
    """
    units: list[str] = []
    for at, row in enumerate(rows[:_MOST_HEADER_ROWS]):
        if is_rule(row):
            continue
        words = profile.words(row) if not (profile.values(row) or row.comment) else 0
        described = words > 1 and (certain or units or not row.cells[0])
        if not (described or _describes_columns(rows[at : at + 2], profile)):
            return units, at
        if not units and extent(row.cells) <= profile.width and (profile.fits(row) or words):
            units = [re.sub(r"^[(\[](.*)[)\]]$|^-+$", r"\1", cell) for cell in row.cells]
    return units, min(len(rows), _MOST_HEADER_ROWS)


def with_group_names(header: Row, above: Row, profile: Profile) -> list[str]:
    """Where names repeat or are absent, the merged cells above them tell the columns apart."""
    names = header.cells
    unnamed = any(not name and at in profile.filled for at, name in enumerate(names))
    if header.after_gap or above.comment or len(above.cells) != len(names) or is_rule(above):
        return names
    if extent(above.cells) < 2 or (_is_distinct(header) and not unnamed):
        return names
    groups = list(above.cells)
    for at in range(1, len(groups)):
        groups[at] = groups[at] or groups[at - 1]
    return [
        f"{group} {name}".strip() if name and names.count(name) > 1 else name or own
        for name, own, group in zip(names, above.cells, groups, strict=True)
    ]


def lacks_name_of_row_labels(grid: Grid, header: Row, rows: list[Row], profile: Profile) -> bool:
    """Whether the header is one name short because the rows start with names, as R writes them."""
    if len(header.cells) + 1 != profile.width or _NAMES_ROWS.fullmatch(header.cells[0]):
        return False
    rows = [row for row in rows[:SAMPLE] if len(row.cells) == profile.width]
    labels = [row.cells[0] for row in rows]
    if len(set(labels)) < len(labels) or not rows:
        return False
    if all(row.starts_quoted for row in (header, *rows)):
        return True
    # Decimal commas also make one cell too many.
    if grid.separator == "," and not any("." in cell for row in rows for cell in row.cells[-2:]):
        return False
    counted = labels[:100] == [str(at + 1) for at in range(len(labels[:100]))]
    if not (counted or all(map(is_word, labels))):
        return False
    notify(
        f"The header on {grid.place(header)} is one name short, so the first column was taken "
        "for the rows' names, as R writes them. If it is not, give each column a name."
    )
    return True


def mismatch(grid: Grid, header: Row, width: int) -> InputError:
    return InputError(
        f"The header on {grid.place(header)} has {extent(header.cells)} names, but the rows have "
        f"{width} columns, so it is unclear which is which.{separator_advice(grid)} "
        f"To match names to columns from the left, give the header's number with {HEADER}; "
        f"to number the columns instead, use {NO_HEADER}."
    )
