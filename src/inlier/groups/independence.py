"""The seed and the order of rows that make a group's fit its own."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from inlier.arrays import Ints
from inlier.data.cells import Cells, as_text
from inlier.data.extracts import Extract
from inlier.data.numerals import read_number


def seed_of(key: Sequence[str], seed: int) -> int:
    """The same in every process and on every machine, unlike `hash`."""
    digest = hashlib.blake2b(json.dumps([int(seed), *key]).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def by_value(extract: Extract, sizes: Ints) -> Extract:
    """Sort each group's rows by their cells, since their order would change the draws."""
    keys = [key for cells in extract.columns.values() for key in _sort_keys(cells)]
    return extract.take(np.lexsort([*keys[::-1], np.repeat(np.arange(len(sizes)), sizes)]))


def _sort_keys(cells: Cells) -> Iterator[Any]:
    """Numerals sort as numbers, since one bad cell in another group turns a column into text."""
    if cells.values.dtype.kind in "biufmM":
        yield (
            cells.values
            if cells.masked is None
            else np.where(cells.masked, cells.values.dtype.type(), cells.values)
        )
        return
    texts, codes = np.unique([as_text(cell) for cell in cells.values.tolist()], return_inverse=True)
    numbers = np.array([read_number(text) for text in texts.tolist()], dtype=float)[codes]
    yield numbers
    yield np.where(np.isnan(numbers), codes, 0)
