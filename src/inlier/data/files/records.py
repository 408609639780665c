"""JSON records: an object on each line, or an array of objects."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from inlier.data.files.reading import UNKNOWN_FORMAT, check_shape
from inlier.errors import InputError

_NOT_SPACE = re.compile(r"\S")


def read_records(text: str) -> pd.DataFrame:
    """A column for each key. Those of a nested object are named as in ``fit.slope``."""
    start = text.lstrip()[:1]
    if start not in "[{":
        raise InputError(UNKNOWN_FORMAT)
    check_shape(text.count("\n") if start == "{" else 0, 1)
    records = list(_values(text))
    if len(records) == 1:  # one object is a document of some other kind
        records = records[0] if start == "[" else [None]
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{UNKNOWN_FORMAT} JSON needs an object for each row.")
    rows = [dict(_flattened(record)) for record in records]
    names = dict.fromkeys(name for row in rows for name in row)
    check_shape(len(rows), len(names))
    return pd.DataFrame({name: _column([row.get(name) for row in rows]) for name in names})


def _values(text: str) -> Iterator[Any]:
    decode, at = json.JSONDecoder().raw_decode, 0
    while start := _NOT_SPACE.search(text, at):
        try:
            value, at = decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"It is not readable JSON: {error}.") from None
        yield value


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value) if isinstance(value, list) else value


def _column(values: list[Any]) -> pd.Series[Any]:
    # pandas would turn integers with a null into floats, and so round long keys.
    if {*map(type, values)} == {int, type(None)}:
        fits = all(abs(value) < 2**63 for value in values if value is not None)
        return pd.Series(values, dtype="Int64" if fits else object)
    return pd.Series(values)
