"""Numbers as people write them: decimal commas, grouped thousands, real minus signs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

LIMIT_SIDES = {"<": 1, "<=": 1, "≤": 1, "⩽": 1, ">": -1, ">=": -1, "≥": -1, "⩾": -1}

_OTHER_MARK = {".": ",", ",": "."}
_TYPOGRAPHY = str.maketrans(
    "−–‐‑－\u00a0\u2009\u202f’０１２３４５６７８９．", "-----   '0123456789."
)
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?P<gap>[{other} '])(?:\d{{2,3}}(?P=gap))*\d{{3}})"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+|d[-+]\d+)?|[-+]?inf(?:inity)?",
        re.IGNORECASE | re.ASCII,
    )
    for mark, other in _OTHER_MARK.items()
}
_PLAIN = re.compile(r"-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?", re.ASCII)
_EITHER_WAY = re.compile(r"[-+−–]?[1-9]\d{0,2}[.,]\d{3}")
_LIMIT = re.compile(r"([<>]=?|[≤≥⩽⩾])?\s*(.*)", re.DOTALL)
_PLUS_MINUS = re.compile(r"±|\+/[-−]|\+-|\\pm")
_CURRENCY_CODES = (
    "AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JPY "
    "KRW MXN MYR NGN NOK NZD PEN PHP PKR PLN RMB RON RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR"
)
_CURRENCY = (
    rf"[A-Z]{{0,2}}\$|[¢-¥\u20a0-\u20c0]|kr\.?|Rs\.?|zł|Kč|{_CURRENCY_CODES.replace(' ', '|')}"
)
_WITH_SYMBOL = re.compile(
    rf"(?P<sign>[-+−–]?)(?P<before>{_CURRENCY})?\s?(?P<debt>\()?(?P<numeral>[-+−–]?[.,]?\d.*?)"
    rf"(?(debt)\))\s?(?(before)|(?P<after>[%‰]|{_CURRENCY}))"
)
_DECIMAL_POINT_CURRENCIES = ("$", "US$", "USD", "£", "GBP")


class NumberParts(NamedTuple):
    """The parts of a cell such as ``<0.5``, ``$12`` or ``1.2 ± 0.3``. Any may be empty."""

    limit: str
    numeral: str
    symbol: str
    error: str


def read_number(text: str, mark: str = ".") -> float | None:
    """The number that the text spells with this decimal mark, if it spells one."""
    text = text if text.isascii() else text.translate(_TYPOGRAPHY)
    match = _NUMBER[mark].fullmatch(text)
    if match is None:
        return None
    digits = text.replace(match["gap"], "") if match["gap"] else text
    return float(digits.replace(mark, ".").lower().replace("d", "e"))


def is_number(text: str) -> bool:
    """Whether the text is a number under either decimal mark."""
    return bool(_PLAIN.fullmatch(text)) or any(read_number(text, mark) is not None for mark in ".,")


def split_number(text: str) -> NumberParts:
    """The parts of a cell. What is not understood stays in the numeral."""
    if _PLAIN.fullmatch(text):  # most cells, and much the quickest
        return NumberParts("", text, "", "")
    match = _LIMIT.fullmatch(text)
    assert match is not None
    limit, rest = match[1] or "", match[2]
    value, *others = _PLUS_MINUS.split(rest, maxsplit=1)
    numeral, symbol = _split_symbol(value.strip())
    if not others:
        return NumberParts(limit, numeral, symbol, "")
    error, its_symbol = _split_symbol(others[0].strip())
    # In "12 ± 3%" the error may be 3 points or a share of 12.
    agree = its_symbol in ("", symbol) or not (symbol or its_symbol in "%‰")
    if agree and is_number(numeral) and is_number(error):
        return NumberParts(limit, numeral, symbol or its_symbol, error)
    return NumberParts(limit, rest, "", "")


def _split_symbol(text: str) -> tuple[str, str]:
    """Part a number from its currency or percent sign. Accountants put a debt in brackets."""
    signed = f"-{text[1:-1]}" if text[:1] + text[-1:] == "()" else text
    if len(text) > 60 or not (match := _WITH_SYMBOL.fullmatch(signed)):
        return text, ""
    sign = match["sign"] + "-" * bool(match["debt"])
    return sign + match["numeral"], match["before"] or match["after"]


def common_symbol(cells: Collection[NumberParts]) -> tuple[str, NumberParts | None]:
    """A column's currency or percent sign, and a cell that has another if there is one."""
    symbols = Counter(cell.symbol for cell in cells if cell.symbol)
    symbol = max(symbols, key=symbols.__getitem__, default="")
    for cell in cells if symbol else ():
        # Among percentages, a bare 0.5 may be a half.
        may_be_bare = symbol not in "%‰" or cell.limit or not cell.numeral.strip("0.,")
        if cell.symbol != symbol and (cell.symbol or not may_be_bare) and is_number(cell.numeral):
            return symbol, cell
    return symbol, None


def numerals_in(cells: Iterable[NumberParts]) -> list[str]:
    return [numeral for cell in cells for numeral in (cell.numeral, cell.error) if numeral]


def mark_of_currency(symbol: str) -> str | None:
    return "." if symbol in _DECIMAL_POINT_CURRENCIES else None


def proven_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark of most of the cells that can be read in only one way."""
    votes = Counter(
        mark
        for text in texts
        if ("." in text or "," in text) and not _EITHER_WAY.fullmatch(text)
        for mark in ".,"
        if read_number(text, mark) is not None
    )
    return max(".,", key=votes.__getitem__) if votes else None


def choose_mark(texts: Collection[str], usual: str | None = None) -> tuple[str, str | None]:
    """A column's decimal mark, and a cell such as ``1,234`` if one is left in doubt.

    `usual` is the mark that the rest of the file has.
    """
    if usual != "," and not any("," in text for text in texts):
        return ".", None
    proven = proven_mark(texts)
    mark = proven or usual or "."
    other = _OTHER_MARK[mark]
    grouped = [text for text in texts if other in text and read_number(text, mark) is not None]
    # Among 1.5 and 2.25, a lone 1,234 is as likely a slip as a thousand.
    if (usual and not proven) or not all(map(_EITHER_WAY.fullmatch, grouped)):
        return mark, None
    return mark, next(iter(grouped), None)


def doubt_about(text: str) -> str:
    """Why a cell such as ``1,234`` is refused, and the remedy."""
    return (
        f"could be {read_number(text, '.'):g} or {read_number(text, ','):g}. Name the file's "
        "decimal mark (--decimal, or decimal= in read_table), or remove thousands separators"
    )
