"""What the readers of all formats share."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

from inlier.data import limits
from inlier.data.cells import as_text
from inlier.data.names import resolve
from inlier.errors import FitWarning, InputError
from inlier.text import listing, quoted

# The options, as messages name them to users of either the command or the library.
HEADER = "--header N (header=N in read_table)"
NO_HEADER = "--header none (header=None)"
BLOCK = "--block N (block=N in read_table)"

UNKNOWN_FORMAT = "It is not a table in a known format. Save it as CSV in UTF-8, xlsx or Parquet."


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said of a file. `read_table` explains each."""

    sheet: str | None
    decimal: str | None
    header: int | Literal["auto"] | None
    missing: frozenset[str]
    block: int | None

    @staticmethod
    def of(
        sheet: Any = None,
        decimal: Any = None,
        header: Any = "auto",
        missing: Any = None,
        block: Any = None,
    ) -> ReadOptions:
        several = isinstance(missing, Iterable) and not isinstance(missing, str)
        spellings = frozenset(map(as_text, missing if several else [missing])) - {""}
        return ReadOptions(None if sheet is None else str(sheet), decimal, header, spellings, block)

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {quoted(self.decimal)}.")
        for name, words in ("header", (None, "auto")), ("block", (None,)):
            if (value := getattr(self, name)) in words:
                continue
            if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
                raise InputError(f"{name} must be None or a number from 1 up, not {quoted(value)}.")
            object.__setattr__(self, name, int(value))  # it may be NumPy's


def notify(message: str) -> None:
    """Tell the user of a choice that was made in reading."""
    warnings.warn(message, FitWarning, stacklevel=2)


def check_shape(rows: int, columns: int) -> None:
    limits.check_limit(rows, limits.MAX_ROWS, "It", "rows")
    limits.check_limit(columns, limits.MAX_COLUMNS, "It", "columns")
    limits.check_limit(rows * columns, limits.MAX_FILE_CELLS, "It", "cells")


@contextmanager
def unreadable(kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into an InputError, and quiet its advice."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.filterwarnings("ignore", module="astropy")
            yield
    except (InputError, FitWarning, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"It is not a readable {kind} file: {quoted(error, 200)}.") from error


def choose(names: list[str], wanted: str | None, noun: str) -> int:
    """The position of the wanted sheet or table, which is the first unless one is named."""
    if not names:
        raise InputError(f"It has no {noun} with data.")
    if wanted is not None:
        return names.index(resolve(wanted, names, noun=noun))
    if len(names) > 1:
        notify(
            f"The {noun} {quoted(names[0])} was read. The file also has {listing(names[1:])}: "
            "choose with --sheet, or sheet= in read_table."
        )
    return 0
