"""From a grid of text to columns of numbers, dates and text.

A column that cannot be converted as a whole stays text, and is refused only if it is used.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from inlier.arrays import Floats, Ints, Mask
from inlier.data import dates, numerals
from inlier.data.cells import ISO_DATE, MISSING, as_text
from inlier.data.files.blocks import choose_block
from inlier.data.files.grid import Grid, Row
from inlier.data.files.layout import TextLayout, find_layout
from inlier.data.files.reading import ReadOptions, notify
from inlier.data.files.summaries import Numbers, find_summaries
from inlier.data.files.text_columns import LongColumn, ShortColumn, TextColumn
from inlier.data.numerals import (
    choose_mark,
    doubt_about,
    is_number,
    numerals_in,
    proven_mark,
    read_number,
    split_number,
)
from inlier.errors import InputError
from inlier.text import quoted

if TYPE_CHECKING:
    import pandas as pd

_SAMPLE = 200
_INTEGER = re.compile(r"-?\d+")


class TypedColumns(NamedTuple):
    names: list[str]
    columns: list[Any]
    units: dict[str, str]

    @property
    def shape(self) -> tuple[int, int]:
        return max(map(len, self.columns), default=0), len(self.columns)

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        frame = pd.DataFrame(dict(enumerate(self.columns)), copy=False)
        frame.columns = pd.Index(self.names)  # which may repeat
        frame.attrs["units"] = self.units
        return frame


def typed_columns(grid: Grid, options: ReadOptions) -> TypedColumns:
    """The grid's table."""
    grid = choose_block(grid, options)
    layout = find_layout(grid, options)
    stored, lines, after_gap = _text_columns(grid, layout)
    names, columns = [], []
    units: dict[str, str] = {}
    for position, texts in enumerate(stored):
        name, unit = layout.names[position], layout.units[position]
        if options.missing:
            texts = texts.blanked(texts.matches(_one_of(options.missing)))
        if name or texts.matches("(?s).").any():
            names.append(" ".join(name.split()) or f"col{position + 1}")
            columns.append(texts)
            units |= {names[-1]: unit} if unit else {}
    samples = [_sample(texts) for texts in columns]
    usual = options.decimal or _usual_mark(grid.separator, names, samples)
    certain = options.decimal is not None
    typed = [
        _convert(texts, sample, usual, certain)
        for texts, sample in zip(columns, samples, strict=True)
    ]

    labels, numbers = columns[:1], []
    for texts, sample, (column, _) in zip(columns, samples, typed, strict=True):
        if column.dtype.kind in "if" or _are_numbers(sample):
            numbers.append(Numbers(_readable_numbers(column), texts))
        elif texts is not columns[0]:
            labels.append(texts)
    summaries = find_summaries(labels[:4], numbers, after_gap)
    if summaries.any():
        place, more = grid.place(Row(lines[summaries][0], [])), summaries.sum() - 1
        notify(
            f"The summary on {place}, which holds sums or statistics of other rows, was left out"
            + (f", as were {more:,} more." if more else ".")
        )
        columns = [texts.only(~summaries) for texts in columns]
        typed = [_convert(texts, _sample(texts), usual, certain) for texts in columns]
    units |= {name: symbol for name, (_, symbol) in zip(names, typed, strict=True) if symbol}
    return TypedColumns(names, [column for column, _ in typed], units)


def _text_columns(grid: Grid, layout: TextLayout) -> tuple[list[TextColumn], Ints, Mask]:
    """The columns, each row's line, and whether an empty line comes before it."""
    cells = [row.cells for row in layout.rows]
    columns = [[row[at] for row in cells] for at in range(len(layout.names))]
    lines = np.array([row.line for row in layout.rows], np.int64)
    after_gap = np.array([row.after_gap for row in layout.rows], np.bool_)
    if grid.bulk is None:
        return [ShortColumn(column) for column in columns], lines, after_gap
    import pyarrow as pa
    import pyarrow.compute as pc

    before = int((lines <= grid.bulk_after).sum())
    bulk = [pc.utf8_trim_whitespace(column) for column in grid.bulk.columns]
    filled = reduce(pc.or_, [pc.not_equal(column, "") for column in bulk]).to_numpy()
    if not filled.all():
        bulk = [column.filter(filled) for column in bulk]
    bulk += [pa.chunked_array([pa.repeat("", len(bulk[0]))])] * (len(columns) - len(bulk))
    kept = np.flatnonzero(filled)
    return (
        [
            LongColumn.joined(ends[:before], middle, ends[before:])
            for ends, middle in zip(columns, bulk, strict=True)
        ],
        np.concatenate([lines[:before], kept + grid.bulk_after + 1, lines[before:]]),
        np.concatenate([after_gap[:before], np.diff(kept, prepend=-1) > 1, after_gap[before:]]),
    )


def _sample(texts: TextColumn) -> list[str]:
    """Cells from all along the column, but for missing ones."""
    picked = texts.at(np.arange(0, len(texts), len(texts) // _SAMPLE + 1))
    return [text for text in picked if text.lower() not in MISSING]


def _usual_mark(separator: str | None, names: list[str], samples: list[list[str]]) -> str | None:
    """The decimal mark, if the columns that show one agree on it."""
    samples = [numerals_in(map(split_number, sample)) for sample in samples]
    marks = {proven_mark(sample) for sample in samples} - {None}
    if marks == {"."}:  # but a sheet's true numbers say nothing of those typed as text
        return None if separator is None else "."
    if marks == {","} and separator == ";":
        return ","
    # 1.234 is a thousand among semicolons and decimal commas. With less to go by, it may be.
    if separator == ";" or marks == {","} or (marks and separator is None):
        for name, sample in zip(names, samples, strict=True):
            dotted = [text for text in sample if "." in text and is_number(text)]
            if dotted and not proven_mark(sample):
                where = f"In column {quoted(name)}, {quoted(dotted[0])}"
                raise InputError(f"{where} {doubt_about(dotted[0])}.")
    return "," if marks == {","} and separator != "," else None


def _are_numbers(sample: list[str]) -> bool:
    return 2 * sum(is_number(split_number(text).numeral) for text in sample) >= len(sample)


def _readable_numbers(column: Any) -> Floats:
    """NaN for a cell of text that is no number."""
    if column.dtype.kind in "if":
        return np.asarray(column, np.float64)
    return np.array([read_number(as_text(cell)) for cell in column.tolist()], np.float64)


def _convert(
    texts: TextColumn, sample: list[str], usual: str | None, certain: bool
) -> tuple[Any, str]:
    """The column in its own type, and the currency or percent sign that its cells had."""
    cast, symbol = None, ""
    if sample and all(text.lower() in ("true", "false") for text in sample):
        if texts.matches("(?i)^(true|false)$").all():
            cast = texts.matches("^[Tt]")
    elif sample and all(map(ISO_DATE.fullmatch, sample)):
        if (present := _without_missing(texts)).matches(f"^({ISO_DATE.pattern})?$").all():
            cast = present.cast("M8[us]")
    elif sample and all(dates.duration(text) is not None for text in sample):
        cast = _durations(_without_missing(texts))
    elif _are_numbers(sample):
        look_whole = all(map(_INTEGER.fullmatch, sample))
        cast = _plain_numbers(texts, usual, look_whole)
        if cast is None:  # the slow way, cell by cell
            texts, symbol = _respelled(texts, usual, certain)
            cast = _numbers(texts, look_whole)
    return _spelled_alike(texts).as_text() if cast is None else cast, symbol


def _spelled_alike(texts: TextColumn) -> TextColumn:
    """Cells that look the same must be one level, however their accents and spaces are encoded."""
    if not texts.matches(r"[^\x00-\x7f]").any():
        return texts
    distinct, codes = texts.distinct()
    plain = [unicodedata.normalize("NFC", text).replace("\xa0", " ") for text in distinct]
    return texts if plain == distinct else ShortColumn(ShortColumn(plain).at(codes))


def _plain_numbers(texts: TextColumn, usual: str | None, look_whole: bool) -> NDArray[Any] | None:
    if usual != ",":
        return _numbers(texts, look_whole)
    return None if texts.matches(r"\.").any() else _numbers(texts.with_decimal_points(), look_whole)


def _durations(texts: TextColumn) -> NDArray[Any] | None:
    distinct, codes = texts.distinct()
    spans = np.array([dates.duration(text) for text in distinct], np.float64)
    if not (spans < 1e6)[[text != "" for text in distinct]].all():
        return None
    return np.asarray(np.round(spans * 86400e6).astype("m8[us]")[codes])


def _one_of(spellings: Iterable[str]) -> str:
    return f"^(?:{'|'.join(map(re.escape, sorted(spellings)))})$"


def _without_missing(texts: TextColumn) -> TextColumn:
    return texts.blanked(texts.matches(f"(?i){_one_of(MISSING)}"))


def _numbers(texts: TextColumn, look_whole: bool) -> NDArray[Any] | None:
    """Integers or floats, or None where neither would keep what every cell says."""
    if look_whole:
        if texts.matches(r"^0(\d+$|[xX])").any():  # a label such as 007 keeps its zeros
            return None
        if (integers := texts.cast("int64")) is not None:
            return integers
        if texts.matches(r"^\d{16,}$").any():  # an identifier that a float would round
            return None
    floats = texts.cast("float64")
    return _without_missing(texts).cast("float64") if floats is None else floats


def _respelled(texts: TextColumn, usual: str | None, certain: bool) -> tuple[TextColumn, str]:
    """The column with its numbers written the plain way, unless in doubt, and their symbol."""
    originals, codes = texts.distinct()
    parts = [split_number(text) for text in originals]
    symbol, odd = numerals.common_symbol(parts)
    usual = usual or numerals.mark_of_currency(symbol)
    mark, doubtful = (usual, None) if certain and usual else choose_mark(numerals_in(parts), usual)
    if doubtful is not None or odd is not None:
        return texts, ""

    def plain(numeral: str) -> str:
        value = None if numeral.isdigit() else read_number(numeral, mark)
        return numeral if value is None else as_text(value)

    cells = [
        part.limit + " ± ".join(map(plain, numerals_in([part])))
        if is_number(part.numeral)
        else text
        for part, text in zip(parts, originals, strict=True)
    ]
    return ShortColumn(ShortColumn(cells).at(codes)), symbol
