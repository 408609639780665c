"""Which rows belong together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from inlier.arrays import Ints
from inlier.data.cells import as_text
from inlier.data.table import Table


@dataclass(frozen=True)
class Grouping:
    """Groups are numbered in the order of their keys."""

    keys: pd.DataFrame  # a row for each group, and a column for each `by` column
    of_row: Ints  # −1 where a part of the key is missing
    rows: Ints  # of the table, group after group
    starts: Ints  # of each group in `rows`, then the end of the last

    @staticmethod
    def of(table: Table, by: Sequence[str]) -> Grouping:
        columns = {name: _key_column(table.raw(name)) for name in by}
        codes = np.array([codes for codes, _ in columns.values()])
        keyed = np.flatnonzero((codes >= 0).all(axis=0))
        rows = keyed[np.lexsort(codes[::-1, keyed])]
        is_first = np.diff(codes[:, rows], prepend=-1).any(axis=0)
        of_row = np.full(len(table), -1)
        of_row[rows] = is_first.cumsum() - 1
        first = rows[is_first]
        keys = {name: values[codes[first]] for name, (codes, values) in columns.items()}
        starts = np.append(np.flatnonzero(is_first), len(rows))
        return Grouping(pd.DataFrame(keys).infer_objects(), of_row, rows, starts)

    def __len__(self) -> int:
        return len(self.keys)

    def rows_of(self, groups: Ints) -> tuple[Ints, Ints]:
        """The rows of these groups, group after group, and how many each has."""
        sizes = self.starts[groups + 1] - self.starts[groups]
        shifts = np.repeat(self.starts[groups] - (sizes.cumsum() - sizes), sizes)
        return self.rows[np.arange(len(shifts)) + shifts], sizes

    def texts(self, groups: Ints) -> list[tuple[str, ...]]:
        return key_texts(self.keys.iloc[groups])


def key_texts(keys: pd.DataFrame) -> list[tuple[str, ...]]:
    """One spelling for each key, however its columns are typed: 3 and 3.0 are the same."""
    return [tuple(map(as_text, key)) for key in keys.itertuples(index=False, name=None)]


def key_order(keys: pd.DataFrame) -> Ints:
    return np.lexsort([_key_column(keys[name].to_numpy())[0] for name in keys.columns[::-1]])


def _key_column(values: Any) -> tuple[Ints, Any]:
    """Each row's place among the distinct values, or −1 for a missing one; and those values."""
    column = pd.Series(values, dtype=object if values.dtype == object else None)
    try:
        codes, distinct = pd.factorize(column, sort=True)
    except TypeError:  # a mixture of types that have no order
        codes, distinct = pd.factorize(column.map(as_text), sort=True)
    if distinct.dtype.kind == "O":
        blank = [place for place, value in enumerate(distinct) if not as_text(value)]
        codes = np.where(np.isin(codes, blank), -1, codes)
    return codes.astype(np.int64, copy=False), distinct.to_numpy()
