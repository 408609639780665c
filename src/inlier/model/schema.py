"""How a model's choices are written as plain data.

Each class states its name in a file and the keys that it has there, so the format does not follow
the code. `tests/results/saved` holds the schema of each version of the format.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from inlier.arrays import Floats, Ints

Reader = Callable[[Any], Any]
Saved = TypeVar("Saved", bound=type)

SCHEMA: dict[str, tuple[type, Mapping[str, Reader]]] = {}
_TAGS: dict[type, str] = {}


def saved_as(tag: str, /, **keys: Reader) -> Callable[[Saved], Saved]:
    """Register a class. `keys` are its saved attributes, each with the function that reads it."""

    def register(kind: Saved) -> Saved:
        SCHEMA[tag], _TAGS[kind] = (kind, keys), tag
        return kind

    return register


def as_data(value: Any) -> Any:
    if isinstance(value, tuple):
        return [as_data(each) for each in value]
    if value is None or isinstance(value, str | int | float | np.generic | np.ndarray):
        return value
    tag = _TAGS[type(value)]
    return {"kind": tag} | {key: as_data(getattr(value, key)) for key in SCHEMA[tag][1]}


def from_data(data: Mapping[str, Any]) -> Any:
    kind, keys = SCHEMA[data["kind"]]
    # A key that an earlier file lacks takes the class's default.
    return kind(**{key: read(data[key]) for key, read in keys.items() if key in data})


def tuple_of(read: Reader) -> Reader:
    return lambda values: tuple(map(read, values))


def optional(read: Reader) -> Reader:
    return lambda value: None if value is None else read(value)


def floats(values: Any) -> Floats:
    return np.array(values, dtype=float).ravel()


def ints(values: Any) -> Ints:
    return np.array(values, dtype=np.int64).ravel()


def matrix(values: Any) -> Floats:
    return np.array(values, dtype=float, ndmin=2) if np.size(values) else np.empty((0, 0))
