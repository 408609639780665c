"""Cutting text into cells, at whichever separator makes a table of it."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from inlier.data import limits
from inlier.data.files.alignment import find_alignment, spaces_would_shift
from inlier.data.files.grid import (
    Grid,
    Row,
    extent,
    has_values,
    is_rule,
    is_value,
    is_word,
    valued_rows,
)
from inlier.data.files.reading import ReadOptions, check_shape
from inlier.errors import InputError

_SPACES, _WIDE_SPACES, _NONE = " ", "  ", ""
# Of two that do equally well the earlier wins: a comma may be a decimal mark, a space anything.
_SEPARATORS = ("\t", ";", "|", "&", ",", _SPACES, _WIDE_SPACES, _NONE)
_CELL = {
    _SPACES: re.compile(
        r'"([^"]*)"(?!\S)|([^ \t]+(?: [(\[][^()\[\]]*[)\]](?!\S)| +(?:±|\+/-) *\d[^ \t]*)?)'
    ),
    _WIDE_SPACES: re.compile(r'"([^"]*)"(?!\S)|([^ \t]+(?: [^ \t]+)*)'),
    _NONE: re.compile(r'"(.*)"$|(.+)'),
}
_COMMENT = re.compile(r"[ \t]*#+(?!#|N/A|[A-Z/0]+[!?])[ \t]*", re.ASCII)  # unlike #DIV/0!
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t ]*\n')
_HEAD, _TAIL = 500, 100  # the lines of a long file that are looked at one by one


def split_text(text: str, options: ReadOptions) -> Grid:
    """The text's rows. Lines end in a line feed."""
    count = text.count("\n")
    # Titles and notes are not rows; the exact count is checked later.
    limits.check_limit(count, limits.MAX_ROWS + _HEAD + _TAIL, "It", "lines")
    hint = _EXCEL_HINT.match(text)
    titles = options.header - 1 if isinstance(options.header, int) and not options.block else 0
    is_long = count > 2 * (_HEAD + _TAIL) and titles < _HEAD - 20
    head, middle, tail = _ends(text) if is_long else (text, "", "")
    lines = (head + tail).split("\n")
    if hint:
        lines[0] = ""
    lines[:titles] = [""] * min(titles, len(lines))
    longest = max(lines, key=len)
    widest = max(longest.count(mark) for mark in "\t;|&,") + 1
    limits.check_limit(widest, limits.MAX_COLUMNS, "It", "columns")
    separator = hint[1] if hint else _choose_separator(lines)
    rows = _with_other_tables(list(_rows(lines, separator)), lines)
    valued = valued_rows(rows)
    width = len(valued[0].cells) if valued else 1
    check_shape(min(count, limits.MAX_ROWS), width)
    grid = Grid(rows, separator)
    if middle:
        in_body = sum(_HEAD - 20 < row.line <= _HEAD + 20 for row in valued) > 20
        whole = head.count('"') % 2 == 0 and tail.count('"') % 2 == 0
        bulk = _read_bulk(middle, separator, width) if in_body and whole else None
        if bulk is not None and _holds_header(bulk, valued[len(valued) // 2]):
            bulk = None
        if bulk is None or len(bulk) != count + 1 - len(lines):  # each line must be one row
            lines[_HEAD:_HEAD] = middle.split("\n")[:-1]
            grid = Grid(_with_other_tables(list(_rows(lines, separator)), lines), separator)
        else:
            rows = [r._replace(line=r.line + len(bulk)) if r.line > _HEAD else r for r in rows]
            grid = Grid(rows, separator, bulk, _HEAD)
    _check_quotes(grid, width)
    return grid


def _ends(text: str) -> tuple[str, str, str]:
    start, end = 0, len(text)
    for _ in range(_HEAD):
        start = text.index("\n", start) + 1
    for _ in range(_TAIL):
        end = text.rindex("\n", 0, end)
    return text[:start], text[start : end + 1], text[end + 1 :]


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    hashes_are_labels = _hashes_are_labels(lines)
    alignment = find_alignment(lines) if separator == _WIDE_SPACES else None
    numbered = enumerate(lines, start=1)
    after_gap = False
    for number, line in numbered:
        comment = None if hashes_are_labels else _COMMENT.match(line)
        aligned = alignment and alignment.cells(line.replace("#", " ", bool(comment)))
        line = line[comment.end() :] if comment else line
        if separator == "&":
            line = line.rstrip().removesuffix("\\\\")  # a row of a LaTeX table
        if aligned:
            cells = aligned
        elif separator in _CELL:
            cells = [first or second for first, second in _CELL[separator].findall(line)]
        elif '"' in line:
            cells = _quoted_cells(number, line, iter(()) if comment else numbered, separator)
        else:
            cells = line.split(separator)
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield Row(number, cells, after_gap, comment is not None, line.startswith('"'))
        after_gap = not any(cells)


def _hashes_are_labels(lines: list[str]) -> bool:
    """Whether rows are labelled #1, #2 and so on, so that # starts no comment."""
    rows = [line for line in islice(lines, _HEAD) if line.strip()]
    return 2 * sum(bool(re.match(r"#\w*\d", line)) for line in rows) > len(rows)


def _quoted_cells(
    number: int, line: str, following: Iterator[tuple[int, str]], separator: str
) -> list[str]:
    def source() -> Iterator[str]:  # a quoted cell may run on over several lines
        yield line + "\n"
        for _, more in following:
            yield more + "\n"

    try:
        return next(csv.reader(source(), delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise _unclosed_quote(number) from None


def _unclosed_quote(line: int) -> InputError:
    return InputError(f"A quotation mark on line {line} is not closed.")


def _check_quotes(grid: Grid, width: int) -> None:
    """Refuse a quoted cell that has swallowed rows of data."""
    for row in grid.rows:
        for line in "".join(row.cells).split("\n")[1:]:
            cells = line.split(grid.separator)
            if len(cells) >= max(width, 2) and any(is_value(cell.strip()) for cell in cells):
                raise _unclosed_quote(row.line)


def _choose_separator(lines: list[str]) -> str:
    text = "\n".join(lines)
    scores = {
        separator: _score(lines, separator)
        for separator in _SEPARATORS
        if separator in text or (separator == _SPACES and "\t" in text)
    }
    if scores.get(_WIDE_SPACES, (False,))[0] and _needs_wide_spaces(lines):
        scores.pop(_SPACES)  # its names could fit the rows only by chance
    most = max(count for _, count in scores.values())
    if most == 0:  # no numbers at all
        return next((mark for mark in scores if text.count(mark) >= len(lines) - 1), _NONE)
    # Between near equals the header decides, so that one bad row cannot change the separator.
    near = min(0.8 * most, most - 1)
    return max((mark for mark in scores if scores[mark][1] >= max(near, 1)), key=scores.__getitem__)


def _needs_wide_spaces(lines: list[str]) -> bool:
    rows = [row for row in _rows(lines, _WIDE_SPACES) if not is_rule(row)]
    valued = valued_rows(rows)
    width, middle = len(valued[0].cells), valued[len(valued) // 2].line
    above = [r for r in rows if r.line < middle and len(r.cells) == width and not has_values(r)]
    return any(spaces_would_shift(row.cells, [r.cells for r in valued]) for row in above[-2:])


def _with_other_tables(rows: list[Row], lines: list[str]) -> list[Row]:
    """Lines that seem mere words may be a table with another separator."""
    plain = {
        row.line for row in rows if len(row.cells) == 1 and not (row.comment or has_values(row))
    }
    if len(plain) < 3:
        return rows
    others = [line if number in plain else "" for number, line in enumerate(lines, start=1)]
    recut = {row.line: row for row in _rows(others, _choose_separator(others))}
    found = [row.line for row in recut.values() if sum(map(is_value, row.cells)) > 1]
    if len(found) < 3:
        return rows
    return [
        row._replace(cells=recut[row.line].cells)
        if found[0] - 1 <= row.line <= found[-1] and row.line in recut
        else row
        for row in rows
    ]


def _score(lines: list[str], separator: str) -> tuple[bool, int]:
    """Whether a header fits the rows of data, and how many rows have one width."""
    try:
        rows = [row for row in _rows(lines, separator) if not is_rule(row)]
    except InputError:
        return False, 0
    valued = valued_rows(rows)
    if not valued or (len(valued[0].cells) < 2 and separator != _NONE):
        return False, 0
    widths = {len(valued[0].cells), max(extent(row.cells) for row in rows if has_values(row))}
    first = valued[len(valued) // 2].line
    headers = [r.cells for r in rows if r.line < first and not any(map(is_value, r.cells))]
    if separator == _NONE:  # under "x,y", the line 1,5 is two cells
        return bool(headers) and "," not in headers[-1][0], len(valued)
    return any(widths & {len(cells), extent(cells)} for cells in headers[-3:]), len(valued)


def _read_bulk(text: str, separator: str, width: int) -> Any:
    """The lines as columns of strings, at pyarrow's speed, or None if they need more care."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv as arrow_csv

    if separator == _WIDE_SPACES or (separator == "&" and "\\" in text):
        return None
    if ("#" in text and re.search(r"(?m)^[ \t]*#", text)) or ('"' in text and ' "' in text):
        return None
    content = text.encode()
    if separator == _SPACES:
        lines = pc.replace_substring_regex(pa.array([text], pa.large_string()), r"[ \t]+", " ")
        content = lines[0].as_buffer().to_pybytes().replace(b" \n", b"\n").replace(b"\n ", b"\n")
        content = content.lstrip(b" ")
    names = [str(position) for position in range(width)]
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=names),
            arrow_csv.ParseOptions(delimiter=separator or "\x1f", ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except ValueError:
        return None


def _holds_header(bulk: Any, typical: Row) -> bool:
    """Whether a line has words where a typical row has its first two values."""
    import pyarrow.compute as pc

    columns = [bulk.column(at) for at, cell in enumerate(typical.cells) if is_value(cell)][:2]
    for at in range(len(columns)):
        words = pc.match_substring_regex(columns[at], r"^\s*\pL")
        columns = [column.filter(words) for column in columns]
    cells = zip(*(column.to_pylist() for column in columns), strict=True)
    return any(all(map(is_word, map(str.strip, row))) for row in cells)
