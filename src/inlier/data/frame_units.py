"""The units in a frame's `attrs`, which pandas keeps even when the user converts a column.

`read_table` notes with each unit the values that it was read with. A unit then holds only while
its column still has those values, in any order or selection.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from inlier.arrays import Floats
from inlier.data.conversion import known_factor

_MOST_VALUES = 10_000  # of a longer column, only the range is compared
_SHARE_KEPT = 0.9  # of the values, so that a few may be corrected
_POWERS_OF_TEN = [10.0**power for power in range(-24, 25)]


class UnitAsRead(str):
    """A unit's text, and the sizes of the values that were in it."""

    sizes: Floats

    def __deepcopy__(self, _: object) -> UnitAsRead:
        return self  # pandas copies attrs at every step

    def holds(self, sizes: Floats, factor: float = 1.0) -> bool:
        """Whether these are the values that were read, times the factor."""
        if not len(sizes) or not len(self.sizes):
            return not len(sizes)
        low, high = sizes / factor * (1 - 1e-6), sizes / factor * (1 + 1e-6)
        if len(self.sizes) > _MOST_VALUES:
            return bool(high[0] >= self.sizes[0] and low[-1] <= self.sizes[-1])
        found = np.searchsorted(self.sizes, low) < np.searchsorted(self.sizes, high, "right")
        return bool(found.sum() >= _SHARE_KEPT * min(len(sizes), len(self.sizes)))


@dataclass(frozen=True)
class EditedColumn:
    """A column whose values are no longer those that its unit was read with."""

    unit: UnitAsRead
    sizes: Floats

    def is_scaled_by(self, factor: float) -> bool:
        return self.unit.holds(self.sizes, factor)


def sizes_of(column: Any) -> Floats:
    """The distinct magnitudes in order; of very many, an even sample with both ends."""
    import pandas as pd

    values = pd.to_numeric(pd.Series(column), errors="coerce").to_numpy(np.float64, na_value=np.nan)
    sizes = np.unique(np.abs(values[np.isfinite(values) & (values != 0)]))
    if len(sizes) <= _MOST_VALUES:
        return sizes
    return sizes[np.linspace(0, len(sizes) - 1, _MOST_VALUES + 1).astype(np.int64)]


def note_units(frame: Any) -> None:
    """Tie each of the frame's units to its column's values."""
    units = frame.attrs.setdefault("units", {})
    for name, column in frame.items():
        if name in units:
            units[name] = UnitAsRead(units[name])
            units[name].sizes = sizes_of(column)


def stated_units(frame: Any) -> Mapping[str, Any]:
    units = frame.attrs.get("units")
    return units if isinstance(units, Mapping) else {}


def checked(unit: Any, column: Any) -> str | EditedColumn | None:
    """The unit if it still holds. One that the user has set is taken on trust."""
    if isinstance(unit, UnitAsRead):
        sizes = sizes_of(column)
        return str(unit) if unit.holds(sizes) else EditedColumn(unit, sizes)
    return unit if isinstance(unit, EditedColumn) else str(unit) if unit else None


def are_in_one_unit(errors: str | EditedColumn, values: str | EditedColumn) -> bool:
    """Of two columns, one or both edited, whether their numbers can be used as they stand."""
    units = [
        str(each.unit) if isinstance(each, EditedColumn) else each for each in (errors, values)
    ]
    factor = known_factor(*units)
    if factor is None or factor == 1:  # no conversion was due that the user could have missed
        return True

    def is_scaled_by(column: str | EditedColumn, scale: float) -> bool:
        return (
            column.is_scaled_by(scale)
            if isinstance(column, EditedColumn)
            else abs(scale - 1) < 1e-9
        )

    return any(
        is_scaled_by(values, scale) and is_scaled_by(errors, scale * factor)
        for scale in (1 / factor, *_POWERS_OF_TEN)
    )
