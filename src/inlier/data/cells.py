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
from inlier.data import dates, numerals
from inlier.data.numerals import LIMIT_SIDES, NumberParts, read_number, split_number

Kind = Literal["number", "date", "category"]

_SPREADSHEET_ERRORS = "#n/a #na #div/0! #value! #ref! #num! #name? #null! #calc! #spill! #error!"
_NO_LEVEL = frozenset(
    ("", "n/a", "<na>", "null", "\\n", "?", ".", "...", "…", *_SPREADSHEET_ERRORS.split())
)
_DASHES = frozenset(("-", "--", "---", "–", "—", "−"))
# In a column of words these may be levels: no treatment, sodium, a negative test.
_NO_NUMBER = frozenset(("na", "n.a.", "nan", "-nan", "nat", "none", "missing", "\\nodata"))
_OVERFLOWS = frozenset("*" * width for width in range(3, 25))  # as Fortran fills a field
MISSING = _NO_LEVEL | _DASHES | _NO_NUMBER | _OVERFLOWS
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?", re.ASCII)

_IF_MISSING = (
    "Correct it, or if it means a missing value, name it with --missing TEXT "
    "(missing= in read_table)"
)
_TRUTH = {"true": 1, "t": 1, "yes": 1, "y": 1, "false": 0, "f": 0, "no": 0, "n": 0, "=": 0}
_STARTS_AS_NUMBER = re.compile(r"[<>≤≥⩽⩾=~≈('$€£¥\s]*[-+−–]?[$€£¥\s]*[.,]?\d")
_WORDS = re.compile(r"[^\W\d_]+")
# Ranges, ordinals and numbered names: 18-25, (0, 10], 65+, 5 or more, 3rd class, 1. < HS Grad.
_LEVEL = re.compile(
    r"[$€£]?\d[\d,.]*[kK%]? ?(?:[-–]|to) ?[$€£]?\d[\d,.]* ?[^\d\s:./-]*(?:/[a-z]+)?"
    r"|[(\[].+,.+\]|\[.+,.+\)|[$€£]?\d[\d,]*[kK]?(?:\+\D*| (?:or|and) \D+)|\d+(?:st|nd|rd|th)\b.*"
    r"|\d+(?:[.):] |[_)]| ?[-–=:] ?(?=[^\W\d]{2})|\.(?=[^\W\d]{2})).*[^\W\d].*"
)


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
    spans = {text: span for text in filled if (span := dates.duration(text)) is not None}
    if spans and distinct.are_most(list(spans)):
        for text in [text for text in filled if text not in spans][:1]:
            raise distinct.error(text, f"is not a time like the others, in h:mm:ss. {_IF_MISSING}")
        return "number", distinct.spread(spans, np.nan, np.float64)
    if distinct.are_most(_like_numbers(filled)) and not _are_named_levels(distinct):
        return "number", numbers(cells, distinct)
    return "category", _labels(distinct, verbatim=False)


def _like_numbers(texts: list[str]) -> list[str]:
    """The cells that are meant as numbers, be they readable or not."""
    levels = {text for text in texts if len(text) < 200 and _LEVEL.fullmatch(text)}
    bounds = {text for text in texts if text[0] in LIMIT_SIDES}
    both_sides = len({LIMIT_SIDES[text[0]] for text in bounds}) == 2
    if levels or (both_sides and len(texts) == 2):  # "<18" beside "18-25", or beside ">=18"
        levels |= bounds
    return [
        text
        for text in texts
        if text not in levels and (_STARTS_AS_NUMBER.match(text) or split_number(text).symbol)
    ]


def _are_named_levels(distinct: _Distinct) -> bool:
    """Cells that repeat and differ in their words, such as "8 pregnant" and "1 virgin".

    The same word throughout may be a unit, and beside a plain number a word may be a slip.
    """
    if 2 * len(distinct.filled) > len(distinct.codes):
        return False
    wordings = set()
    for text in distinct.filled:
        words = _WORDS.findall(text.lower())
        if not words or read_number(split_number(text).numeral) is not None:
            return False
        wordings.add(tuple(words))
    return len(wordings) > 1


def numbers(cells: Cells, distinct: _Distinct | None = None) -> Floats:
    """The cells as numbers, whatever most of them look like."""
    return _measured(distinct or _Distinct(cells), allow_limits=False)[0]


def written_errors(cells: Cells) -> Floats | None:
    """The error bars of cells such as ``1.2 ± 0.3``, if any is written so. Others have NaN."""
    if cells.values.dtype.kind in "biufmM" or cells.levels is not None:
        return None
    distinct = _Distinct(cells)
    signed = (text for text in distinct.filled if "±" in text or "+" in text or "\\" in text)
    if not any(split_number(text).error for text in signed):
        return None
    return _measured(distinct, allow_limits=True)[2]


def written_unit(cells: Cells) -> str | None:
    """The unit that text shows: a currency, a percent sign, or days for h:mm:ss."""
    if cells.values.dtype.kind not in "OSU" or cells.values.ndim != 1:
        return None
    sample = cells.values[:: len(cells.values) // 50 + 1].tolist()
    texts = [text for text in map(as_text, sample) if text.lower() not in MISSING]
    if any(isinstance(cell, dt.timedelta) for cell in sample) or any(map(dates.duration, texts)):
        return "d"
    return numerals.common_symbol([split_number(text) for text in texts])[0] or None


def labels(cells: Cells) -> NDArray[np.object_]:
    """The cells as the names of categories, with None for missing."""
    return _labels(_Distinct(cells), verbatim=cells.levels is not None)


def filled(cells: Cells) -> Mask:
    """Where a cell holds something, be it readable or not."""
    distinct = _Distinct(cells)
    return distinct.spread(dict.fromkeys(distinct.filled, True), False, np.bool_)


def censored(cells: Cells) -> tuple[Floats, NDArray[np.int8]]:
    """Numbers, and the side of cells such as ``<0.5``: +1 for an upper limit, -1 for a lower."""
    return _measured(_Distinct(cells), allow_limits=True)[:2]


def upper_flags(cells: Cells) -> NDArray[np.int8]:
    return _flags(cells, LIMIT_SIDES["<"])


def lower_flags(cells: Cells) -> NDArray[np.int8]:
    return _flags(cells, LIMIT_SIDES[">"])


def _flags(cells: Cells, side: int) -> NDArray[np.int8]:
    """1 where the cells flag a limit on this side, and −1 where they flag one on the other."""
    distinct = _Distinct(cells)
    meanings = {}
    for text in distinct.filled:
        truth = _TRUTH.get(text.lower(), read_number(text))
        meanings[text] = side * LIMIT_SIDES[text] if text in LIMIT_SIDES else truth
        if meanings[text] not in (-1, 0, 1):
            problem = "is not a flag: use true or false, 1 or 0, < or >, or −1 for the other side"
            raise distinct.error(text, problem)
    return distinct.spread(meanings, 0, np.int8)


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


def _measured(distinct: _Distinct, allow_limits: bool) -> tuple[Floats, NDArray[np.int8], Floats]:
    """Each row's number, the side of its limit, and its error bar."""
    parts = {text: split_number(text) for text in distinct.filled}
    symbol, odd = numerals.common_symbol(parts.values())
    usual = numerals.mark_of_currency(symbol)
    mark, doubtful = numerals.choose_mark(numerals.numerals_in(parts.values()), usual)
    values, sides, errors = {}, {}, {}
    for text, part in parts.items():
        values[text] = read_number(part.numeral, mark)
        errors[text] = read_number(part.error, mark) if part.error else np.nan
        sides[text] = LIMIT_SIDES.get(part.limit, 0)
        if doubtful in (part.numeral, part.error):
            raise distinct.error(text, numerals.doubt_about(doubtful))
        if values[text] is None or errors[text] is None:
            raise distinct.error(text, _why_no_number(part))
        if part is odd:
            raise distinct.error(text, f"is not in {symbol} like the others. Convert it")
        if part.limit and not allow_limits:
            raise distinct.error(text, "is a limit, which only the response can be")
    return (
        _finite(distinct.spread(values, np.nan, np.float64)),
        distinct.spread(sides, 0, np.int8),
        _finite(distinct.spread(errors, np.nan, np.float64)),
    )


def _why_no_number(cell: NumberParts) -> str:
    if re.fullmatch(r"\d+:\d\d([.,]\d+)?", cell.numeral):
        return "could be hours and minutes, or minutes and seconds. Write it as h:mm:ss"
    if re.fullmatch(r"[^%]+(±|\+/?-).+%", cell.numeral):
        return "could have an error in points or in percent of the value. Write both in one unit"
    return (
        f"is not a number. {_IF_MISSING}; "
        "for a predictor that holds categories, write C(...) around its name"
    )


def _dates(distinct: _Distinct, dated: dict[str, dict[str, float]]) -> Floats:
    orders = dates.best_orders(dated.values())
    advice = "Write dates as year-month-day, as in 2024-03-01"
    if dates.may_lack_year(dated):
        raise distinct.error(next(iter(dated)), f"could be a month or a day. {advice}")
    for text in distinct.filled:
        meanings = {dated.get(text, {}).get(order) for order in orders}
        if None in meanings:
            raise distinct.error(text, f"is not a date like the others. {advice}. {_IF_MISSING}")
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
