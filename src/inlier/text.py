"""Users' text on its way out: it stays text in a terminal and in a spreadsheet."""

from __future__ import annotations

import codecs
import re
import sys
from collections.abc import Container
from os import PathLike
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

# Control characters, line separators, direction marks and overrides, and lone surrogates.
_HIDDEN = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]"
)
_RUNS = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

# An error handler for a stream or for `str.encode`, where the encoding lacks a character.
SPELLED_OUT = "inlier.spelled_out"
_SYMBOLS = {"±": "+/-", "−": "-", "–": "-", "≥": ">=", "≤": "<=", "≈": "~", "×": "x", "…": "..."}
_SYMBOLS |= {"√": "sqrt ", "²": "^2", "σ": "sigma", "χ": "chi", "∝": "proportional to"}


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    return _SYMBOLS.get(character, ascii(character)[1:-1]), error.start + 1


codecs.register_error(SPELLED_OUT, _spell_out)


def encodable(text: str) -> str:
    """The text as standard output can take it: "σ" becomes "sigma" if its encoding has none."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, SPELLED_OUT).decode(encoding)


def printable(text: object) -> str:
    """The text with every character that a terminal would act on spelled out, as in ``\\x1b``."""
    return _HIDDEN.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def quoted(text: object, width: int = 60) -> str:
    """A name or a cell for a message: printable, in quotes, and cut short if it is long."""
    return f"'{printable(shortened(str(text), width))}'"


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unused_name(name: str, taken: Container[str]) -> str:
    """A name of ours gives way to the user's, by growing underscores."""
    while name in taken:
        name += "_"
    return name


def listing(items: tuple[str, ...] | list[str], most: int = 12) -> str:
    """The first few items, quoted, for a message."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + rest


def write_csv(
    frame: pd.DataFrame, path_or_stream: str | PathLike[str] | IO[Any], *, index: bool | None = None
) -> None:
    """Write a frame as UTF-8 CSV in which no text can run as a spreadsheet formula.

    By default the index is written unless it only counts the rows.
    """
    import pandas as pd

    if index is None:
        index = frame.index.name is not None or not isinstance(frame.index, pd.RangeIndex)
    safe = frame.reset_index(allow_duplicates=True) if index else frame.copy(deep=False)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind not in "biufmM":
            cells = [_inert(cell) for cell in safe.iloc[:, position]]
            safe.isetitem(position, pd.array(cells, dtype=object))
    header = [str(_inert(name)) for name in safe.columns]
    safe.to_csv(path_or_stream, index=False, header=header, lineterminator="\n")


def _inert(cell: object) -> object:
    if not isinstance(cell, str) or _SIGNED_NUMBER.fullmatch(cell):
        return cell
    # The file may be sent to a terminal as well, so escape codes go too.
    return ("'" if _RUNS.match(cell) else "") + printable(cell)
