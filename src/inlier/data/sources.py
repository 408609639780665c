"""One view of the many kinds of table and array that users hold."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from inlier.arrays import Ints
from inlier.data.cells import Cells, as_text, written_unit
from inlier.data.frame_units import EditedColumn, UnitAsRead, checked, stated_units
from inlier.errors import InputError
from inlier.text import quoted

_MJD_OF_1970 = 40587


@dataclass(frozen=True)
class Source:
    """A table's names and row labels, and a way to fetch the column at a position."""

    names: tuple[str, ...]
    index: Any
    fetch: Callable[[int], Any]
    units: Mapping[str, str | EditedColumn] = field(default_factory=dict)
    labelled: bool = False  # whether the index is the user's own
    positions: Ints | None = None  # of these rows in the user's table, if it has others
    was_fitted: bool = False  # so that its units are not refused when a saved fit is opened

    def cells(self, name: str) -> tuple[Cells, EditedColumn | None]:
        """The column, and what became of its unit if the user has changed its values."""
        column = self.fetch(self.names.index(name))
        cells = to_cells(column) if name not in self.units else _with_own_unit(column)
        if cells.values.ndim != 1:
            raise InputError(
                f"Column {quoted(name)} has shape {cells.values.shape}, not one value a row."
            )
        unit = checked(self.units.get(name), column)
        if isinstance(unit, EditedColumn):
            return cells, unit
        return replace(cells, unit=unit or cells.unit), None


def is_a(thing: object, module: str, *classes: str) -> bool:
    """`isinstance`, without importing a library that the user has not imported."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(thing, tuple(getattr(loaded, c) for c in classes))


def open_source(data: Any) -> Source:
    """Look at a table without converting any of it."""
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if is_a(data, "pandas", "DataFrame"):
        names, units = tuple(map(str, data.columns)), stated_units(data)
        return Source(names, _labels(data.index), partial(_nth, data), units, labelled=True)
    if is_a(data, "astropy.table", "Table"):
        return _from_mapping(data.columns)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _from_mapping({name: data[name] for name in data.dtype.names})
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise InputError(
            "The data must be a table (pandas, polars, pyarrow or astropy), a dict of arrays, "
            f"a structured array or a file's path, not {type(data).__name__}."
        )
    return Source(tuple(frame.columns), range(len(frame)), partial(_nth_native, frame))


def to_cells(column: Any) -> Cells:
    """Any array, series or list as a NumPy array, with its mask and unit set beside it."""
    cells = _with_own_unit(column)
    # A column that was taken out of a frame still has the frame's attrs.
    stated = stated_units(column).get(column.name) if is_a(column, "pandas", "Series") else None
    unit = checked(stated, column) if isinstance(stated, UnitAsRead) else None
    return replace(cells, unit=unit) if isinstance(unit, str) else cells


def _with_own_unit(column: Any) -> Cells:
    cells = column if isinstance(column, Cells) else _unwrapped(column)
    if cells is not column:  # a fit must not change when the caller's array does
        cells = replace(cells, values=cells.values.copy())
    if cells.values.dtype.kind == "m":
        return replace(cells, unit="d")  # read as days
    return cells if cells.unit else replace(cells, unit=written_unit(cells))


def _unwrapped(column: Any) -> Cells:
    if type(column) is np.ndarray:
        return Cells(column)
    if isinstance(column, list | tuple | range):
        return _from_list(column)
    if is_a(column, "pandas", "Series", "Index", "Categorical"):
        return _from_pandas(column)
    if is_a(column, "astropy.time", "TimeDelta"):
        return to_cells(column.to("d"))
    if is_a(column, "astropy.time", "Time"):
        mjd = to_cells(column.mjd)
        ticks = np.round((mjd.values - _MJD_OF_1970) * 86400e6)
        return Cells(ticks.astype("M8[us]"), mjd.masked)
    if is_a(column, "pyarrow", "Array", "ChunkedArray"):
        return _from_pandas(column.to_pandas(integer_object_nulls=True))
    if is_a(column, "polars", "Series"):
        return _from_polars(column)
    # np.asarray drops masks and units, so they are taken first.
    mask = getattr(column, "mask", None) if isinstance(column, np.ndarray) else None
    masked = np.asarray(mask) if mask is not None and mask.any() else None
    unit = getattr(column, "unit", None)
    values = np.asarray(getattr(column, "unmasked", column))
    return Cells(values, masked, (str(unit) or None) if unit is not None else None)


def _from_mapping(data: Mapping[Any, Any]) -> Source:
    names, columns = tuple(map(str, data)), list(data.values())
    lengths = [_length(name, column) for name, column in zip(names, columns, strict=True)]
    for name, length in zip(names, lengths, strict=True):
        if length != lengths[0]:
            raise InputError(
                f"Column {quoted(name)} has {length} values, "
                f"but column {quoted(names[0])} has {lengths[0]}."
            )
    return Source(names, range(lengths[0] if lengths else 0), columns.__getitem__)


def _length(name: str, column: Any) -> int:
    try:
        if not isinstance(column, str | bytes | Mapping | set):
            return len(column)
    except TypeError:
        pass
    raise InputError(f"Column {quoted(name)} must be an array or a list, with one value a row.")


def _from_list(column: Any) -> Cells:
    if len(column) and all(is_a(cell, "astropy.units", "Quantity") for cell in column):
        try:
            return to_cells(sys.modules["astropy.units"].Quantity(column))
        except (TypeError, ValueError) as error:
            raise InputError(f"A list mixes units: {error}.") from error
    try:
        values = np.asarray(column)
        if values.dtype.kind not in "US":  # NumPy would turn the numbers among text into text
            return Cells(values)
    except (TypeError, ValueError):
        pass
    return Cells(np.fromiter(column, object, len(column)))


def _from_pandas(column: Any) -> Cells:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return Cells(column.to_numpy())
    missing = np.asarray(column.isna())
    masked = missing if missing.any() else None
    if dtype.name == "category":
        levels = tuple(dict.fromkeys(map(as_text, dtype.categories)))
        return Cells(np.asarray(column), masked, levels=levels)
    if dtype.kind == "M" and hasattr(dtype, "tz"):
        return Cells(column.to_numpy(dtype=f"M8[{dtype.unit}]"))
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        zero = dtype.numpy_dtype.type(0).item()
        return Cells(column.to_numpy(dtype=dtype.numpy_dtype, na_value=zero), masked)
    return Cells(np.asarray(column, dtype=object), masked)


def _from_polars(column: Any) -> Cells:
    masked = column.is_null().to_numpy() if column.null_count() else None
    if masked is not None and column.dtype.is_integer():
        column = column.fill_null(0)  # or the integers would become floats
    ordered = is_a(column.dtype, "polars", "Enum")
    levels = tuple(map(as_text, column.dtype.categories)) if ordered else None
    return Cells(column.to_numpy(), masked, levels=levels)


def _labels(index: Any) -> Any:
    if is_a(index, "pandas", "RangeIndex"):
        return range(index.start, index.stop, index.step)
    return index.to_numpy()


def _nth(frame: Any, position: int) -> Any:
    return frame.iloc[:, position]


def _nth_native(frame: Any, position: int) -> Any:
    return frame[:, position].to_native()
