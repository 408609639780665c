"""A user's table, whose columns are checked and converted only when they are used."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from inlier.arrays import Floats, Ints, Mask
from inlier.data import cells as readers
from inlier.data.cells import CellError, Cells, Kind
from inlier.data.conversion import conversion_factor, known_factor
from inlier.data.frame_units import EditedColumn, are_in_one_unit
from inlier.data.limits import MAX_ROWS, check_limit
from inlier.data.names import resolve
from inlier.data.sources import Source, is_a, open_source, to_cells
from inlier.errors import InputError
from inlier.text import printable, quoted

T = TypeVar("T")

WRITTEN_ERRORS = " ±"  # ends the name of a column that holds another's error bars


@dataclass(frozen=True)
class Column:
    """A converted column. Its values may be the user's own array: do not write to them.

    Numbers and dates (days since 1970-01-01) are floats, with NaN for missing. Categories are
    strings, with None for missing; `levels` is their order where the user gave one.
    """

    name: str
    kind: Kind
    values: NDArray[Any]
    unit: str | None = None
    levels: tuple[str, ...] | None = None


def as_table(data: Any) -> Table:
    """Wrap a frame, an astropy table, a dict of arrays, a structured array or a file's path."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | PathLike):
        from inlier.data.files import read_source

        return Table(read_source(data), os.path.abspath(os.path.expanduser(data)))
    source = open_source(data)
    check_limit(len(source.index), MAX_ROWS, "The table", "rows")
    return Table(source)


class Table:
    """Columns by name and rows by position. Make one with `as_table`."""

    def __init__(self, source: Source, path: str | None = None) -> None:
        self.names = source.names
        self.path = path  # of the file that it was read from
        self.was_fitted = source.was_fitted
        self._source = source
        self._rows: Ints | None = None
        self._units: dict[str, str] = {}  # to give columns in, where not as stored
        self._read: dict[tuple[str, object], Any] = {}  # whole columns, shared with every `take`

    def __len__(self) -> int:
        return len(self._source.index if self._rows is None else self._rows)

    @cached_property
    def index(self) -> Any:
        """The rows' labels."""
        labels = self._source.index
        if self._rows is not None and isinstance(labels, range):
            return labels.start + labels.step * self._rows
        return self._pick(labels)

    def take(self, rows: Ints) -> Table:
        """These rows, which keep their original numbers in messages."""
        rows = np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64, copy=False)
        if len(rows) == len(self) and (rows == np.arange(len(rows))).all():
            return self
        part = Table(self._source)
        part._rows = rows if self._rows is None else self._rows[rows]
        part._read, part._units = self._read, self._units
        return part

    def in_units_of(self, other: Table, names: Iterable[str]) -> Table:
        """This table, with the columns `names` converted to the units that they have in `other`."""
        converted = copy.copy(self)
        converted._units = {
            self.resolve(name): unit
            for name in names
            if (unit := other.unit(name)) and self.unit(name) not in (None, unit)
        }
        return converted

    def row_name(self, position: int) -> str:
        """A row as a message names it: "row 5", or "row 5 (p5)" where it has a label."""
        return self._stored_row_name(int(position if self._rows is None else self._rows[position]))

    def resolve(self, name: str) -> str:
        """The stored name that `name` means, forgiving case and stray spaces."""
        return name if self.names.count(name) == 1 else resolve(str(name), self.names)

    def column(self, name: str) -> Column:
        """The column as what its cells are: numbers, dates or categories."""
        name = self.resolve(name)
        kind, values = self._convert(name, readers.interpret)
        stored = self._whole(name)
        return Column(name, kind, self._pick(values), stored.unit, stored.levels)

    def categories(self, name: str) -> Column:
        """The column as categories, even if its cells are numbers."""
        name = self.resolve(name)
        values = self._pick(self._convert(name, readers.labels))
        return Column(name, "category", values, None, self._whole(name).levels)

    def numbers(self, name: str) -> Floats:
        """The column as floats, with NaN for missing and dates in days."""
        name = self.resolve(name)
        kind, values = self._convert(name, readers.interpret)
        stored = self._convert(name, readers.numbers) if kind == "category" else values
        numbers: Floats = self._pick(stored)
        return numbers * self._factor(name) if name in self._units else numbers

    def unit(self, name: str) -> str | None:
        name = self.resolve(name)
        return self._units.get(name) or self._whole(name).unit

    def edit(self, name: str) -> EditedColumn | None:
        """The column's former unit, if the user has changed its values since they were read."""
        self._whole(name := self.resolve(name))
        edit: EditedColumn | None = self._read[name, EditedColumn]
        return edit

    def cells(self, name: str) -> Cells:
        """The column as it is stored."""
        stored = self._whole(self.resolve(name))
        return stored if self._rows is None else stored.take(self._rows)

    def raw(self, name: str) -> NDArray[Any]:
        """The cells as they are stored, for labels and group keys. A masked cell is None."""
        stored = self._whole(self.resolve(name))
        values = stored.native()
        if values.dtype.kind == "M" and np.array_equal(values, values.astype("M8[D]"), True):
            values = values.astype("M8[D]")  # so that a day prints without a time
        if stored.masked is not None:
            values = values.astype(object)
            values[stored.masked] = None
        return self._pick(values)

    def present(self, name: str) -> Mask:
        """Where the column has a value. A bad cell counts, and is refused when it is used."""
        name = self.resolve(name)
        try:
            kind, values = self._convert(name, readers.interpret)
        except InputError:
            return self._pick(self._convert(name, readers.filled))
        values = self._pick(values)
        found: Mask = values.astype(bool) if kind == "category" else ~np.isnan(values)
        return found

    def censored(self, name: str) -> tuple[Floats, NDArray[np.int8]]:
        """Numbers and their sides: +1 for an upper limit such as ``<0.5``, -1 for a lower one."""
        try:
            return self.numbers(name), np.zeros(len(self), np.int8)
        except InputError:
            values, sides = self._convert(self.resolve(name), readers.censored)
            return self._pick(values) * self._factor(self.resolve(name)), self._pick(sides)

    def per_row(self, option: Any, what: str, unit: str | None = None) -> Floats:
        """One float a row from a column's name, an array or a scalar, in `unit` if it has one."""
        if isinstance(option, str):
            values, given = self.numbers(option), self.unit(option)
        else:
            stored = self.option_cells(option, what)
            kind, values = self._checked(readers.interpret, stored, what, self.row_name)
            if kind == "category":
                values = self._checked(readers.numbers, stored, what, self.row_name)
            given = stored.unit
        if not (given and unit) or given == unit:
            return values
        if self.was_fitted:
            return values * (known_factor(given, unit) or 1.0)
        return values * conversion_factor(given, unit, what)

    def error_bars(self, option: Any, what: str, name: str) -> Floats:
        """`per_row`, for the error bars of the column `name`, and in its unit."""
        values = self.edit(name) or self.unit(name)
        if isinstance(option, str):
            errors = self.edit(option) or self.unit(option)
        else:
            errors = to_cells(option).unit
        edited = isinstance(errors, EditedColumn) or isinstance(values, EditedColumn)
        if edited and errors and values and not are_in_one_unit(errors, values):
            first, second = (getattr(each, "unit", each) for each in (errors, values))
            raise InputError(
                printable(
                    f"{what} was in {first} and {quoted(name)} in {second}, but values have been "
                    "changed since they were read, so their units are unknown. State them, as in "
                    f"frame.attrs['units'][{name!r}] = {str(second)!r}, for each changed column."
                )
            )
        # A name such as "error (%)" beside a column with no unit is the user's own choice.
        chosen = not values and isinstance(option, str) and "%" in option
        if errors == "%" != self.unit(name) and not (chosen or edited or self.was_fitted):
            raise InputError(
                f"{what} is in %, but {quoted(name)} is not, so it could be a share of each value. "
                "Give both in one unit."
            )
        return self.per_row(option, what, self.unit(name))

    def limit_flags(
        self, option: Any, side: Literal["upper", "lower"], *, opposite: bool = False
    ) -> Mask:
        """Where a column, an array or a scalar flags a limit on its side, or on the `opposite`."""
        reader = readers.upper_flags if side == "upper" else readers.lower_flags
        if isinstance(option, str):
            flags = self._pick(self._convert(self.resolve(option), reader))
        else:
            what = f"{side}_limit"
            flags = self._checked(reader, self.option_cells(option, what), what, self.row_name)
        return flags < 0 if opposite else flags > 0

    def written_errors(self, name: str) -> Floats | None:
        """The error bars that the column's own cells give, as ``1.2 ± 0.3`` does."""
        name = self.resolve(name)
        if name + WRITTEN_ERRORS in self.names:
            return self.numbers(name + WRITTEN_ERRORS)
        errors: Floats | None = self._convert(name, readers.written_errors)
        if errors is None:
            return None
        picked: Floats = self._pick(errors)
        return picked * self._factor(name)

    def option_cells(self, option: Any, what: str) -> Cells:
        """An array or a scalar as a cell for each row, in the rows' order."""
        if is_a(option, "pandas", "Series") and len(option) == len(self):
            option = self._aligned(option)
        stored = to_cells(option)
        if stored.values.ndim == 0:
            masked = None if stored.masked is None else np.ones(len(self), np.bool_)
            return replace(stored, values=np.full(len(self), stored.values), masked=masked)
        if stored.values.shape != (len(self),):
            size = " by ".join(map(str, stored.values.shape))
            raise InputError(f"{what} has {size} values, but the data have {len(self)} rows.")
        return stored

    def _factor(self, name: str) -> float:
        """What converts the column from the unit that it is stored in."""
        if name not in self._units:
            return 1.0
        stored, what = str(self._whole(name).unit), f"Column {quoted(name)}"
        return conversion_factor(stored, self._units[name], what, as_value=True)

    def _pick(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self._rows is None else values[self._rows]

    def _whole(self, name: str) -> Cells:
        if (name, Cells) not in self._read:
            self._read[name, Cells], self._read[name, EditedColumn] = self._source.cells(name)
        stored: Cells = self._read[name, Cells]
        return stored

    def _convert(self, name: str, reader: Callable[[Cells], T]) -> T:
        if (name, reader) not in self._read:
            self._read[name, reader] = self._checked(
                reader, self._whole(name), f"column {quoted(name)}", self._stored_row_name
            )
        converted: T = self._read[name, reader]
        return converted

    @staticmethod
    def _checked(
        reader: Callable[[Cells], T], stored: Cells, what: str, row_name: Callable[[int], str]
    ) -> T:
        try:
            return reader(stored)
        except CellError as error:
            cell = quoted(readers.as_text(stored.values[error.position]))
            where = f"{row_name(error.position)} of {what}"
            raise InputError(f"In {where}, {cell} {error.problem}.") from None

    def _stored_row_name(self, row: int) -> str:
        labels = self._source.index
        label = "" if isinstance(labels, range) else f" ({quoted(labels[row], 40)[1:-1]})"
        positions = self._source.positions
        return f"row {(row if positions is None else positions[row]) + 1}{label}"

    def _aligned(self, series: Any) -> Any:
        """The series in the frame's order, if it has the frame's labels in another."""
        if not self._source.labelled or not series.index.is_unique:
            return series
        order = series.index.get_indexer(self.index)
        is_permutation = (np.sort(order) == np.arange(len(order))).all()
        return series.iloc[order] if is_permutation else series
