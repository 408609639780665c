"""The thresholds that a response had to pass for its row to be in the table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.data.spec import Spec
from inlier.data.table import Table


class Bound(NamedTuple):
    """One end of each row's window."""

    y: Floats  # in the space where the formula fits the response; infinite where it is open
    stored: Floats  # as the table would have it

    def where(self, rows: Mask, other: Bound) -> Bound:
        """With `other` at `rows`."""
        return Bound(np.where(rows, other.y, self.y), np.where(rows, other.stored, self.stored))


@dataclass(frozen=True)
class Window:
    """A range of the response for each row. It includes its ends."""

    low: Bound
    high: Bound

    @property
    def bounded(self) -> Mask:
        return np.isfinite(self.low.y) | np.isfinite(self.high.y)


def read_thresholds(table: Table, spec: Spec, name: str) -> tuple[Floats, Floats] | None:
    """In the unit of the column `name`. An empty cell is no threshold, and becomes infinite."""
    if spec.truncated_below is None and spec.truncated_above is None:
        return None

    def read(option: Any, what: str, absent: float) -> Floats:
        if option is None:
            return np.full(len(table), absent)
        cells = table.cells(option) if isinstance(option, str) else table.option_cells(option, what)
        if cells.values.dtype.kind == "f" and (cells.values == absent).any():
            option = np.where(cells.values == absent, np.nan, cells.values)
        values = table.per_row(option, what, table.unit(name))
        return np.where(np.isnan(values), absent, values)

    return (
        read(spec.truncated_below, "truncated_below", -np.inf),
        read(spec.truncated_above, "truncated_above", np.inf),
    )
