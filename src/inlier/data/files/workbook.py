"""A sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

import datetime as dt
import io
import re
import zipfile
from functools import reduce
from operator import itemgetter
from typing import IO, Any

from inlier.data import limits
from inlier.data.cells import as_text
from inlier.data.files.grid import Grid, Row
from inlier.data.files.reading import choose, unreadable
from inlier.data.numerals import is_number

_ZIP = b"PK\x03\x04"
SIGNATURES = (_ZIP, b"\xd0\xcf\x11\xe0")

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^>]*+(?<!/)>')


def read_sheet(content: bytes, wanted: str | None) -> Grid:
    """The named sheet, or else the first visible one that holds numbers."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with unreadable("workbook"):
        can_merge = True
        if content.startswith(_ZIP):
            _check_size(archive := zipfile.ZipFile(io.BytesIO(content)))
            can_merge = "content.xml" not in archive.namelist()  # calamine reads no merges from ods
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        if wanted is None:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            names = shown if len(shown) == 1 else _likeliest_first(book, shown)
        name = names[choose(names, wanted, "sheet")]
        sheet = book.get_sheet_by_name(name, load_merged_cells=can_merge)
        limits.check_limit(sheet.height * sheet.width, limits.MAX_SHEET_CELLS, "A sheet", "cells")
        stored = sheet.to_python()
        _fill_down(stored, sheet.merged_cell_ranges if can_merge else [], sheet.start or (0, 0))
    rows: list[Row] = []
    for number, values in enumerate(stored, start=1 + (sheet.start or (0, 0))[0]):
        if any(cells := [*map(_cell_text, values)]):
            rows.append(Row(number, cells, after_gap=bool(rows) and rows[-1].line < number - 1))
    return Grid(rows)


def _fill_down(stored: list[list[Any]], merged: Any, origin: tuple[int, int]) -> None:
    """A cell that is merged over several rows holds for each of them."""
    for (top, left), (bottom, _) in merged or ():
        first, column = top - origin[0], left - origin[1]
        if 0 <= first < len(stored) and 0 <= column < len(stored[first]):
            for row in stored[first + 1 : bottom - origin[0] + 1]:
                row[column] = stored[first][column]


def _likeliest_first(book: Any, names: list[str]) -> list[str]:
    """The sheets that hold anything, with a cover sheet of mere words after the others."""
    starts = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=100)
        for name in names
    }

    def lacks_numbers(name: str) -> bool:
        return not any(is_number(as_text(value)) for row in starts[name] for value in row)

    return sorted(filter(starts.__getitem__, names), key=lacks_numbers)


def _cell_text(value: object) -> str:
    if isinstance(value, dt.timedelta) and value >= dt.timedelta():
        return str(value)  # like the times of day that may share its column
    if type(value) is not float:
        return as_text(value)
    text = repr(value).removesuffix(".0")  # as `as_text` has it, which would double a sheet's time
    # A true number must not pass for one with a point between its thousands.
    return text + "0" if text[-4:-3] == "." and "e" not in text else text


def _check_size(archive: zipfile.ZipFile) -> None:
    size = sum(member.file_size for member in archive.infolist())
    limits.check_limit(size, limits.MAX_WORKBOOK_BYTES, "Once decompressed, it", "bytes")
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            with archive.open(name) as xml:
                limits.check_limit(_area(xml), limits.MAX_SHEET_CELLS, "A sheet", "cells")


def _area(xml: IO[bytes]) -> int:
    """The cells up to a sheet's last row and column: one stray far cell makes calamine hold all."""
    letters: set[bytes] = set()
    height, text = 0, b""
    while chunk := xml.read(1 << 22):
        text = text[-200:] + chunk
        if found := _FILLED_CELL.findall(text):
            height = max(height, int(found[-1][1]))
            letters.update(map(itemgetter(0), found))
    widths = [reduce(lambda total, code: 26 * total + code - 64, name, 0) for name in letters]
    return height * max(widths, default=0)
