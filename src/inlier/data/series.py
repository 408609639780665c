"""The order of rows along the column that their noise is correlated along."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.cells import labels
from inlier.data.spec import Spec
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.text import quoted


@dataclass(frozen=True)
class Series:
    name: str
    group_name: str | None
    unit: str
    order: Ints  # of the kept rows: group by group, and along each
    gaps: Floats  # from the row before in that order; infinite at the start of a group

    @property
    def spacing(self) -> float:
        """The usual gap between distinct values."""
        return float(np.median(self.gaps[np.isfinite(self.gaps) & (self.gaps > 0)]))

    @property
    def span(self) -> float:
        """Of the longest group."""
        starts = np.isinf(self.gaps)
        return float(np.bincount(starts.cumsum(), np.where(starts, 0.0, self.gaps)).max())


@dataclass(frozen=True)
class StoredSeries:
    """Of every input row, missing values too."""

    name: str
    group_name: str | None
    unit: str
    positions: Floats
    groups: Ints  # −1 where missing

    @staticmethod
    def read(spec: Spec, table: Table) -> StoredSeries | None:
        if not spec.serial_columns:
            return None
        column, *within = spec.serial_columns
        name, unit, group_name = "serial", "", None
        groups = np.zeros(len(table), dtype=np.int64)
        if isinstance(column, str):
            name = table.resolve(column)
            unit = "day" if table.column(name).kind == "date" else table.unit(name) or ""
        for group in within:
            if isinstance(group, str):
                group_name, cells = table.resolve(group), table.categories(group).values
            else:
                group_name, cells = "group", labels(table.option_cells(group, "serial's group"))
            codes: dict[str | None, int] = {None: -1}
            groups[:] = [codes.setdefault(each, len(codes)) for each in cells.tolist()]
        return StoredSeries(name, group_name, unit, table.per_row(column, "serial"), groups)

    @property
    def present(self) -> Mask:
        return np.asarray(~np.isnan(self.positions) & (self.groups >= 0))

    def at(self, rows: Ints) -> Series:
        positions, groups = self.positions[rows], self.groups[rows]
        order = np.lexsort((positions, groups))
        gaps = np.diff(positions[order], prepend=-np.inf)
        gaps[1:][np.diff(groups[order]) != 0] = np.inf
        if not (np.isfinite(gaps) & (gaps > 0)).any():
            within = f" within any level of {quoted(self.group_name)}" if self.group_name else ""
            raise InputError(
                f"The noise cannot be correlated along {quoted(self.name)}, which does not "
                f"vary{within}. For rows that share an error, write (1 | group) in the formula."
            )
        return Series(self.name, self.group_name, self.unit, order, gaps)
