"""A response of two words, such as Yes and No, as ones and zeros."""

from __future__ import annotations

from collections import Counter

import numpy as np

from inlier.arrays import Floats
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.text import listing, printable, quoted

Outcomes = tuple[str, str]  # the word for zero, and the word for the event

_DENIALS = frozenset(
    [
        "no",
        "n",
        "false",
        "none",
        "absent",
        "negative",
        "neg",
        "fail",
        "failed",
        "failure",
        "control",
        "incorrect",
        "wrong",
    ]
)
_DENYING_PREFIXES = "no ", "not ", "not_", "non", "non-", "un", "in"


def outcomes_in(table: Table, name: str) -> Outcomes | None:
    """The column's two words, whatever their case. None if it does not hold words.

    The event is the one that is no denial, else the second level, else the later in the alphabet.
    """
    try:
        column = table.column(name)
    except InputError:  # it holds limits or a bad number
        return None
    counts = Counter(filter(None, column.values.tolist())) if column.kind == "category" else None
    if not counts or not all(any(map(str.isalpha, word)) for word in counts):
        return None
    spellings: dict[str, str] = {}
    for word, _ in counts.most_common():
        spellings.setdefault(word.casefold(), word)
    if len(spellings) == 1:
        raise InputError(
            f"{quoted(name)} is {listing([*spellings.values()])} in every row, so there is "
            "nothing to fit."
        )
    if len(spellings) > 2:
        rarest = counts.most_common()[-1][0]
        row = table.row_name(int(np.argmax(column.values == rarest)))
        raise InputError(
            f"In {row} of column {quoted(name)}, {quoted(rarest)} is not a number. A response "
            f"holds numbers or two words, and this one has {len(spellings):,} words."
        )
    order = [level.casefold() for level in column.levels or ()] or sorted(spellings)
    first, second = sorted(spellings, key=order.index)
    if _denies(second, first) and not _denies(first, second):
        first, second = second, first
    return spellings[first], spellings[second]


def events(table: Table, name: str, outcomes: Outcomes) -> Floats:
    """One where the column has the event, zero for the other word, and NaN where it is empty."""
    words, folded = table.categories(name).values.tolist(), [each.casefold() for each in outcomes]
    codes = {None: np.nan}
    for word in filter(None, dict.fromkeys(words)):
        if word.casefold() not in folded:
            row = table.row_name(words.index(word))
            raise InputError(
                printable(
                    f"In {row} of column {quoted(name)}, {quoted(word)} is an outcome that the "
                    f"fit has not seen. It knows {listing(outcomes)}."
                )
            )
        codes[word] = folded.index(word.casefold())
    return np.array([codes[word] for word in words], dtype=float)


def _denies(word: str, other: str) -> bool:
    return word in _DENIALS or any(word == prefix + other for prefix in _DENYING_PREFIXES)
