"""What a column's stored cells mean: numbers, dates, categories, limits or flags."""

from __future__ import annotations

import datetime as dt
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from inlier.arrays import Floats, Ints, Mask
from inlier.data import dates
from inlier.data.numerals import LIMIT_SIDES, choose_mark, doubt_about, read_number, split_limit

Kind = Literal["number", "date", "category"]

_NO_LEVEL = frozenset(("", "n/a", "#n/a", "#na", "<na>", "null", "\\n", "?", ".", "...", "…"))
_DASHES = frozenset(("-", "--", "---", "–", "—", "−"))
# In a column of words these may be levels: no treatment, sodium, a negative test.
_NO_NUMBER = frozenset(("na", "n.a.", "nan", "-nan", "nat", "none", "missing", "\\nodata"))
MISSING = _NO_LEVEL | _DASHES | _NO_NUMBER
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?", re.ASCII)

_TRUTH = {"true": 1, "t": 1, "yes": 1, "y": 1, "false": 0, "f": 0, "no": 0, "n": 0, "=": 0}
_STARTS_AS_NUMBER = re.compile(r"[<>≤≥⩽⩾=~≈('$€£¥\s]*[-+−–]?[$€£¥\s]*[.,]?\d")
_RANGE_OR_ORDINAL = re.compile(r"\d+ ?[-–] ?\d+|\d+(st|nd|rd|th|\+)")


class CellError(Exception):
    """A cell that cannot be used. The table adds the names of its row and column."""

    def __init__(self, position: int, problem: str) -> None:
        self.position, self.problem = position, problem


@dataclass(frozen=True)
class Cells:
    """A column as it is stored."""

    values: NDArray[Any]
    masked: Mask | None = None
    unit: str | None = None
    levels: tuple[str, ...] | None = None

    def take(self, rows: Ints) -> Cells:
        masked = None if self.masked is None else self.masked[rows]
        return Cells(self.values[rows], masked, self.unit, self.levels)

    def native(self) -> NDArray[Any]:
        """The values in this machine's byte order, and text in place of bytes, unlike FITS's."""
        if self.values.dtype.kind == "S":
            return np.strings.strip(np.strings.decode(self.values, "utf-8", "replace"))
        dtype = self.values.dtype
        return self.values if dtype.isnative else self.values.astype(dtype.newbyteorder("="))


class _Distinct:
    """A column's distinct cells as text, so that each is read only once."""

    def __init__(self, cells: Cells) -> None:
        seen: dict[str, int] = {}
        if cells.values.dtype.kind in "biufM":
            unique, inverse = np.unique(cells.values, return_inverse=True)
            stored = unique.astype("M8[us]") if unique.dtype.kind == "M" else unique
        else:
            stored, inverse = cells.values, None
        codes = [seen.setdefault(as_text(cell), len(seen)) for cell in stored.tolist()]
        self.codes: Ints = np.array(codes, dtype=np.int64)
        if inverse is not None:
            self.codes = self.codes[inverse]
        if cells.masked is not None:
            self.codes[cells.masked] = seen.setdefault("", len(seen))
        used = np.bincount(self.codes, minlength=len(seen)).tolist()
        self.texts = [text if count else "" for text, count in zip(seen, used, strict=True)]
        self.filled = [text for text in self.texts if text.lower() not in MISSING]
        self._counts = dict(zip(seen, used, strict=True))

    def are_most(self, texts: list[str]) -> bool:
        """Whether these make up half or more of the cells that hold something."""
        return 2 * sum(map(self._counts.__getitem__, texts)) >= sum(
            map(self._counts.__getitem__, self.filled)
        )

    def spread(self, meanings: dict[str, Any], missing: Any, dtype: Any) -> NDArray[Any]:
        """Each row's meaning."""
        return np.array([meanings.get(text, missing) for text in self.texts], dtype)[self.codes]

    def error(self, text: str, problem: str) -> CellError:
        return CellError(int(np.argmax(self.codes == self.texts.index(text))), problem)


def as_text(cell: object) -> str:
    """One spelling for a cell of any type: 3 and 3.0 are both ``3``, and missing is empty."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float):
        return "" if math.isnan(cell) else repr(float(cell)).removesuffix(".0")
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    if isinstance(cell, bool | np.bool_ | int | np.integer):
        return str(cell)
    if isinstance(cell, dt.timedelta):
        return as_text(cell / dt.timedelta(days=1))
    if isinstance(cell, Real | Decimal):
        return as_text(float(cell))
    text = "" if cell is None or cell is np.ma.masked else str(cell)
    return "" if text in ("NaT", "<NA>") else text.removesuffix(" 00:00:00")


def interpret(cells: Cells) -> tuple[Kind, NDArray[Any]]:
    """The kind of a column, and its values as floats or as labels."""
    stored = cells.values.dtype.kind
    if cells.levels is not None:
        return "category", labels(cells)
    if stored in "biufmM":
        return "date" if stored == "M" else "number", _floats(cells)
    distinct = _Distinct(cells)
    filled = distinct.filled
    if filled and set(filled) <= {"True", "False"}:
        return "number", distinct.spread({"True": 1.0, "False": 0.0}, np.nan, np.float64)
    if filled and all(map(ISO_DATE.fullmatch, filled)):
        with suppress(ValueError):  # NumPy is quicker, but cannot say which cell is no date
            days = _floats(Cells(np.array(filled, "M8[us]"))).tolist()
            return "date", distinct.spread(dict(zip(filled, days, strict=True)), np.nan, np.float64)
    dated = {text: found for text in filled if (found := dates.readings(text))}
    if dated and distinct.are_most(list(dated)):
        return "date", _dates(distinct, dated)
    numeric = [
        t for t in filled if _STARTS_AS_NUMBER.match(t) and not _RANGE_OR_ORDINAL.fullmatch(t)
    ]
    if distinct.are_most(numeric):
        return "number", _numbers(distinct, {text: text for text in filled})
    return "category", _labels(distinct, verbatim=False)


def numbers(cells: Cells) -> Floats:
    """The cells as numbers, whatever most of them look like."""
    distinct = _Distinct(cells)
    return _numbers(distinct, {text: text for text in distinct.filled})


def labels(cells: Cells) -> NDArray[np.object_]:
    """The cells as the names of categories, with None for missing."""
    return _labels(_Distinct(cells), verbatim=cells.levels is not None)


def filled(cells: Cells) -> Mask:
    """Where a cell holds something, be it readable or not."""
    distinct = _Distinct(cells)
    return distinct.spread(dict.fromkeys(distinct.filled, True), False, np.bool_)


def censored(cells: Cells) -> tuple[Floats, NDArray[np.int8]]:
    """Numbers, and the side of cells such as ``<0.5``: +1 for an upper limit, -1 for a lower."""
    distinct = _Distinct(cells)
    parts = {text: split_limit(text) for text in distinct.filled}
    sides = {text: LIMIT_SIDES.get(sign, 0) for text, (sign, _) in parts.items()}
    values = _numbers(distinct, {text: rest for text, (_, rest) in parts.items()})
    return values, distinct.spread(sides, 0, np.int8)


def upper_flags(cells: Cells) -> Mask:
    return _flags(cells, LIMIT_SIDES["<"])


def lower_flags(cells: Cells) -> Mask:
    return _flags(cells, LIMIT_SIDES[">"])


def _flags(cells: Cells, side: int) -> Mask:
    """Where the cells say yes, or hold the sign of a limit on this side."""
    distinct = _Distinct(cells)
    meanings = {}
    for text in distinct.filled:
        truth = _TRUTH.get(text.lower(), read_number(text))
        if text not in LIMIT_SIDES and truth not in (0, 1):
            raise distinct.error(text, "is not a flag: use true or false, 1 or 0, < or >")
        meanings[text] = truth == 1 or LIMIT_SIDES.get(text) == side
    return distinct.spread(meanings, False, np.bool_)


def _floats(cells: Cells) -> Floats:
    values = cells.values
    if values.dtype.kind == "M":
        # Months and years have no fixed length, so they go through days.
        coarse = np.datetime_data(values.dtype)[0] in "YM"
        values = (values.astype("M8[D]") if coarse else values) - np.datetime64(0, "D")
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "D")
    floats = values.astype(np.float64, copy=False)
    return _finite(floats if cells.masked is None else np.where(cells.masked, np.nan, floats))


def _finite(values: Floats) -> Floats:
    infinite = np.isinf(values)
    if infinite.any():
        raise CellError(int(infinite.argmax()), "is infinite. Correct it, or leave the cell empty")
    return values


def _numbers(distinct: _Distinct, numerals: dict[str, str]) -> Floats:
    mark, doubtful = choose_mark(numerals.values())
    values = {}
    for text, numeral in numerals.items():
        if numeral == doubtful:
            raise distinct.error(text, doubt_about(numeral))
        values[text] = read_number(numeral, mark)
        if values[text] is None:
            sign, rest = split_limit(numeral)
            raise distinct.error(
                text,
                "is a limit, which only the response can be"
                if sign and read_number(rest, mark) is not None
                else "is not a number. Correct it or leave it empty; "
                "for a predictor that holds categories, write C(...) around its name",
            )
    return _finite(distinct.spread(values, np.nan, np.float64))


def _dates(distinct: _Distinct, dated: dict[str, dict[str, float]]) -> Floats:
    orders = dates.best_orders(dated.values())
    advice = "Write dates as year-month-day, as in 2024-03-01"
    for text in distinct.filled:
        meanings = {dated.get(text, {}).get(order) for order in orders}
        if None in meanings:
            raise distinct.error(text, f"is not a date like the others. {advice}")
        if len(meanings) > 1:
            raise distinct.error(text, f"is ambiguous: day and month could be swapped. {advice}")
    values = {text: found[orders[0]] for text, found in dated.items()}
    return distinct.spread(values, np.nan, np.float64)


def _labels(distinct: _Distinct, verbatim: bool) -> NDArray[np.object_]:
    absent = {"NA", "NaN", "nan", "NaT", *_DASHES}
    if distinct.filled and all(re.fullmatch("[A-Z]{2}", text) for text in distinct.filled):
        absent.remove("NA")  # among EU and AS it is North America
    if "+" in distinct.filled:
        absent -= _DASHES
    levels = {
        text: text
        for text in distinct.texts
        if text and (verbatim or not (text in absent or text.lower() in _NO_LEVEL))
    }
    return distinct.spread(levels, None, object)
