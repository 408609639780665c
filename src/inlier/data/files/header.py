"""Which row of a grid names the columns, and which gives their units."""

from __future__ import annotations

import re

from inlier.data.files.grid import Grid, Row, extent, is_rule, is_value, separator_advice
from inlier.data.files.profile import SAMPLE, Profile
from inlier.data.files.reading import notify
from inlier.errors import InputError

_SYMBOL = (
    r"(?:[fpnµμumcdhkMGT]?(?:m|g|s|A|K|mol|M|Hz|N|Pa|J|W|Wh|C|V|F|Ω|[Oo]hm|S|T|[lL]|eV|Jy|pc|yr|Da"
    r"|bar|Bq|Gy|Sv|rad|mag|cal|as|a|B)|[%‰°Å$€£]|°[CF]|deg_?[CF]?|arc(?:sec|min)|dex|erg|AU|au|sr"
    r"|pp[mbt]|psi|atm|rpm|mph|mmHg|[ML]_?sun|sol[A-Z]\w+|USD|EUR|GBP|in|ft|mi|lbs?|oz|h|d|hr|a\.u"
    r"|(?i:sec|second|min|minute|hour|day|week|year|met(?:er|re)|gram|volt|degree|count|unit)s?)"
)
_UNIT = re.compile(rf"[(\[].*[)\]]|-+|(?:1?/)?(?:{_SYMBOL}(?:\^?[-−⁻]?[\d¹²³])?(?:[ /*·.]+|$))+")


def first_data(rows: list[Row], profile: Profile) -> int:
    """The position of the first row that could be data, be it clean or not."""
    found = (not row.comment and profile.fits(row) and profile.values(row) for row in rows)
    return next((at for at, is_found in enumerate(found) if is_found), 0)


def find_header(grid: Grid, profile: Profile) -> int:
    """The header's position, or -1: the last row of names before the first clean row of data."""
    rows = grid.rows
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
        return _find_odd_header(grid, profile)
    at = exact[-1]
    while at - 1 in exact and _is_below_header(rows[at], rows[at - 1], profile):
        at -= 1
    if at - 1 in plain and not rows[at].after_gap and _is_terse(rows[at - 1], profile):
        notify(f"The header was taken from {grid.place(rows[at])}, not from the words above it.")
    return at


def _is_terse(row: Row, profile: Profile) -> bool:
    """Whether the row has a different single word for each column."""
    names = [row.cells[at] for at in profile.filled]
    return all(names[1:]) and len(set(names)) == len(names) and " " not in "".join(names)


def _is_below_header(row: Row, above: Row, profile: Profile) -> bool:
    """Of two rows of words, whether the upper has the names and the lower units or bad data."""
    names = [above.cells[at] for at in profile.filled]
    if row.after_gap or not all(names[1:]) or len(set(names)) < len(names):
        return False
    if is_units(row, profile) or len(set(row.cells)) < len(row.cells) - row.cells.count(""):
        return True
    return len(profile.numeric) == 1 and _is_terse(above, profile) and not above.comment


def _find_odd_header(grid: Grid, profile: Profile) -> int:
    """A header with numbers among its names. One of the wrong width is refused."""
    rows = grid.rows
    first = first_data(rows, profile)
    above = [at for at in range(first) if not is_rule(rows[at])]
    if above and not any(map(is_value, (row := rows[above[-1]]).cells)):
        count = extent(row.cells)
        if count != profile.width and 1 < count < 1.5 * profile.width + 1:
            raise mismatch(grid, row, profile.width)
    for at in (first, *above[-1:]):
        if profile.is_full(rows[at]) and profile.words(rows[at]):
            return at
    return -1


def is_units(row: Row, profile: Profile) -> bool:
    cells = [cell for cell in row.cells if cell]
    if profile.values(row) or not profile.words(row):
        return set(cells) == {"-"}
    known = sum(len(cell) < 40 and bool(_UNIT.fullmatch(cell)) for cell in cells)
    return known == len(cells) or (profile.words(row) > 1 and known >= max(2, len(cells) / 2))


def mismatch(grid: Grid, header: Row, width: int) -> InputError:
    return InputError(
        f"The header on {grid.place(header)} has {extent(header.cells)} names, but the rows have "
        f"{width} columns, so it is unclear which is which. Give each column one name."
        + separator_advice(grid)
    )
