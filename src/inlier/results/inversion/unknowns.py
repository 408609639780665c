"""From a table of readings to a frame with a row for each unknown."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import zip_longest
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.expression import names_in
from inlier.data.measurements import refuse_first
from inlier.data.names import matches
from inlier.data.observations import name_rows
from inlier.data.replicates import Replicates
from inlier.data.sources import is_a
from inlier.data.table import Table, as_table
from inlier.errors import InputError
from inlier.results.inversion.calibration import Calibration, sought_variable
from inlier.results.inversion.intervals import Inversions
from inlier.results.inversion.readings import read
from inlier.results.inversion.replicates import solve_replicates
from inlier.results.result import Result
from inlier.text import counted

if TYPE_CHECKING:
    import pandas as pd

ENDS = ["median", "lower", "upper"]


class _Labelling(NamedTuple):
    labels: pd.Index  # in order of appearance
    of_row: Ints  # −1 for a row that has no label


class Unknowns(NamedTuple):
    frame: pd.DataFrame
    variable: str  # that was read
    warnings: list[str]


def invert(
    result: Result,
    y: Any,
    by: Any,
    *,
    x: str | None = None,
    within: Any = None,
    exact: bool = False,
    **of_readings: Any,
) -> Unknowns:
    """`of_readings` are any of `dilution`, `yerr`, `trials` and `exposure`."""
    table, by, of_readings = _row_for_each_reading(result, y, by, of_readings)
    calibration = Calibration(result, sought_variable(result, x, table), within, exact=exact)
    labels, of_row = _unknowns(table, by)
    factors = _dilutions(table, of_readings.get("dilution"), of_row, len(labels))
    readings, rows = read(result, table, calibration.variable, of_readings, exact=exact)
    order = np.flatnonzero(of_row[rows] >= 0)
    order = order[of_row[rows][order].argsort(kind="stable")]
    present, unknown = np.unique(of_row[rows][order], return_inverse=True)
    found, counts = Inversions.missing(len(labels)), np.zeros((2, len(labels)), dtype=np.int64)
    if len(present):
        readings = readings.take(order, unknown)
        solved, wild = solve_replicates(calibration, readings)
        found.put(present, solved)
        counts[:, present] = readings.counts - wild, wild
    frame = frame_of(calibration, found.values * factors[:, None], labels)
    frame["status"] = found.status
    if by is not None:
        frame = frame.assign(n=counts[0], left_out=counts[1])
    warnings = []
    if len(unlabelled := rows[of_row[rows] < 0]):
        which = counted(len(unlabelled), "reading"), name_rows(table, unlabelled)
        warnings.append("Left out {} with a missing value in by: {}.".format(*which))
    return Unknowns(frame, calibration.variable, warnings)


def _row_for_each_reading(
    result: Result, y: Any, by: Any, options: dict[str, Any]
) -> tuple[Table, Any, dict[str, Any]]:
    """A table, with `by` and the options for those rows."""
    name = names_in(result.observations.formula.response)[0]
    replicates = None
    if (
        isinstance(y, Table | Mapping | str | PathLike)
        or hasattr(y, "columns")
        or _is_structured(y)
    ):
        table = as_table(y)
        replicates = Replicates.standing_for(name, table.names)
    elif _has_rows(y):
        columns = y.T if isinstance(y, np.ndarray) else zip_longest(*y)
        table = as_table({f"{name} {k}": column for k, column in enumerate(columns, 1)})
        replicates = Replicates(name, table.names, "")
    else:
        table = as_table(
            y.to_frame(name)
            if is_a(y, "pandas", "Series")
            else {name: y if isinstance(y, list | tuple) or np.ndim(y) else [y]}
        )
    if replicates is None:
        return table, by, options
    rows = replicates.source_rows(table)
    labels, of_row = _unknowns(table, by)
    arrays = {
        key: table.option_cells(each, key).take(rows)
        for key, each in options.items()
        if np.ndim(each)
    }
    return replicates.stack(table), _Labelling(labels, of_row[rows]), options | arrays


def _has_rows(y: Any) -> bool:
    """Whether it is a matrix, or a list of lists of any lengths."""
    if isinstance(y, list | tuple):
        return bool(y) and all(np.ndim(each) == 1 for each in y) and any(map(len, y))
    return bool(np.ndim(y) == 2)


def _is_structured(y: Any) -> bool:
    return isinstance(y, np.ndarray) and bool(y.dtype.names)


def frame_of(calibration: Calibration, values: Floats, index: pd.Index) -> pd.DataFrame:
    import pandas as pd

    columns = dict(zip(ENDS, values.T, strict=True))
    return pd.DataFrame({end: calibration.as_stored(x) for end, x in columns.items()}, index)


def _unknowns(table: Table, by: Any) -> _Labelling:
    import pandas as pd

    if isinstance(by, _Labelling):
        return by
    if by is None:
        return _Labelling(pd.Index(table.index, tupleize_cols=False), np.arange(len(table)))
    names = [by] if isinstance(by, str) else by
    are_names = isinstance(names, list | tuple) and all(isinstance(each, str) for each in names)
    if isinstance(by, str) or (are_names and by and all(matches(n, table.names) for n in by)):
        keys = {table.resolve(name): table.raw(name) for name in names}
    else:
        if is_a(by, "pandas", "Series") and len(by) == len(table):  # its index says which row
            by = by.iloc[table.option_cells(pd.Series(range(len(by)), by.index), "by").values]
        labels = as_table({"by": by if np.ndim(by) else [by] * len(table)}).raw("by")
        if len(labels) != len(table):
            raise InputError(f"by has {len(labels):,} labels, but there are {len(table):,} rows.")
        keys = {getattr(by, "name", None) or "unknown": labels}
    frame = pd.DataFrame(keys).replace("", None)
    groups = frame.groupby(list(keys), sort=False)
    return _Labelling(groups.size().index, np.asarray(groups.ngroup().fillna(-1), dtype=np.int64))


def _dilutions(table: Table, dilution: Any, of_row: Ints, count: int) -> Floats:
    factors = np.ones(count)
    if dilution is None:
        return factors
    given, keyed = table.per_row(dilution, "dilution"), of_row >= 0
    refuse_first(keyed & ~(given > 0), table, "dilution is {:g}, but it must be positive", given)
    factors[of_row[keyed]] = given[keyed]
    if (differs := keyed & (factors[of_row] != given)).any():
        raise InputError(
            f"In {table.row_name(int(differs.argmax()))}, the dilution is not that of the other "
            "replicates. Add its column to by, to read each dilution on its own."
        )
    return factors
