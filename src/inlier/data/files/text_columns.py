"""A column of a file's cells, before it is known what they hold.

Long files need pyarrow's speed. A short one is read in less time than pyarrow and pandas take to
import, so its cells stay in a list.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inlier.arrays import Ints, Mask


@dataclass(frozen=True)
class ShortColumn:
    cells: list[str]

    def __len__(self) -> int:
        return len(self.cells)

    def at(self, rows: Ints) -> list[str]:
        return [self.cells[row] for row in rows.tolist()]

    def only(self, kept: Mask) -> ShortColumn:
        return ShortColumn(self.at(np.flatnonzero(kept)))

    def matches(self, pattern: str) -> Mask:
        search = re.compile(pattern, re.ASCII).search
        return np.array([search(cell) is not None for cell in self.cells], np.bool_)

    def blanked(self, blank: Mask) -> ShortColumn:
        return ShortColumn(np.where(blank, "", np.array(self.cells, object)).tolist())

    def with_decimal_points(self) -> ShortColumn:
        return ShortColumn([cell.replace(",", ".") for cell in self.cells])

    def distinct(self) -> tuple[list[str], Ints]:
        """The different cells, and each row's place among them."""
        seen: dict[str, int] = {}
        codes = [seen.setdefault(cell, len(seen)) for cell in self.cells]
        return list(seen), np.array(codes, np.int64)

    def cast(self, dtype: str) -> NDArray[Any] | None:
        """None if a cell is no plain value of that type. A blank is missing, if the type can be."""
        if re.search(r"[^ -^`-~]", "".join(self.cells)):  # Python would read 1_000, and ١٢
            return None
        try:
            if dtype == "float64":
                return np.array([float(cell or "nan") for cell in self.cells])
            return np.array(self.cells, dtype)
        except (ValueError, OverflowError):
            return None

    def as_text(self) -> Any:
        return np.array([cell or None for cell in self.cells], object)


@dataclass(frozen=True)
class LongColumn:
    """As `ShortColumn`, on a pyarrow ChunkedArray."""

    cells: Any

    @staticmethod
    def joined(before: list[str], middle: Any, after: list[str]) -> LongColumn:
        import pyarrow as pa

        ends = [pa.array(each, pa.string()) for each in (before, after)]
        return LongColumn(pa.chunked_array([ends[0], *middle.chunks, ends[1]]))

    def __len__(self) -> int:
        return len(self.cells)

    def at(self, rows: Ints) -> list[str]:
        return [self.cells[row].as_py() for row in rows.tolist()]

    def only(self, kept: Mask) -> LongColumn:
        return LongColumn(self.cells.filter(kept))

    def matches(self, pattern: str) -> Mask:
        return np.asarray(_compute().match_substring_regex(self.cells, pattern))

    def blanked(self, blank: Mask) -> LongColumn:
        return LongColumn(_compute().if_else(blank, "", self.cells))

    def with_decimal_points(self) -> LongColumn:
        return LongColumn(_compute().replace_substring(self.cells, ",", "."))

    def distinct(self) -> tuple[list[str], Ints]:
        found = self.cells.unique()
        return found.to_pylist(), np.asarray(_compute().index_in(self.cells, found), np.int64)

    def cast(self, dtype: str) -> NDArray[Any] | None:
        import pyarrow as pa

        cells = self.cells if dtype == "int64" else self._with_nulls()
        try:
            return np.array(cells.cast(pa.from_numpy_dtype(np.dtype(dtype))))
        except pa.ArrowInvalid:
            return None

    def as_text(self) -> Any:
        return self._with_nulls().to_pandas()

    def _with_nulls(self) -> Any:
        blank = _compute().equal(self.cells, "")
        if not _compute().any(blank).as_py():
            return self.cells
        return _compute().if_else(blank, None, self.cells)


TextColumn = ShortColumn | LongColumn


def _compute() -> Any:
    import pyarrow.compute

    return pyarrow.compute
