"""A fit's options, and the columns that it used, as plain data and back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from inlier.data.cells import Cells
from inlier.data.expression import names_in
from inlier.data.extracts import Extract, used_columns
from inlier.data.functions import lows_and_highs
from inlier.data.observations import Observations
from inlier.data.sources import to_cells
from inlier.data.spec import Spec
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.family import Family
from inlier.options import OPTIONS, PER_ROW_OPTIONS

_SIGNS = np.array(["", "<", ">"], dtype=object)  # by side: 0, +1, −1


def options_as_data(spec: Spec, observations: Observations) -> dict[str, Any]:
    def stored(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {"by_predictor": {key: stored(each) for key, each in value.items()}}
        if isinstance(value, tuple):
            return tuple(map(stored, value))
        if isinstance(value, Cells) or hasattr(value, "unit") or isinstance(value, np.ndarray):
            return {"cells": vars(to_cells(value))}
        return value

    def cells_of(name: str, array: Any) -> Cells:
        return Cells(np.asarray(array)) if name == "label" else table.option_cells(array, name)

    spec, table = replace(spec, ycov=observations.stated_covariance), observations.table
    spec = spec.map_arrays(cells_of)
    names = sorted(name for name, option in OPTIONS.items() if option.saved)
    options = {name: getattr(spec, name) for name in names}
    options["bounds"] = _bounds_as_data(spec.bounds)
    if isinstance(family := spec.family, Family):
        start, bounds = dict(family.start), _bounds_as_data(family.bounds)
        options["family"] = {"name": family.name, "start": start, "bounds": bounds}
    return options | {name: stored(options[name]) for name in PER_ROW_OPTIONS}


def _bounds_as_data(bounds: Any) -> Any:
    if bounds is not None and not isinstance(bounds, Mapping):
        return tuple(np.asarray(end, dtype=float) for end in lows_and_highs(bounds))
    return {name: tuple(ends) for name, ends in bounds.items()} if bounds else None


def options_from_data(options: dict[str, Any]) -> dict[str, Any]:
    def given(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(given, value))
        if not isinstance(value, dict):
            return value
        if "by_predictor" in value:
            return {key: given(each) for key, each in value["by_predictor"].items()}
        cells = Cells(**value["cells"])
        if cells.masked is None and cells.unit is None:
            return cells.values
        array: Any = np.ma.MaskedArray(
            cells.values, False if cells.masked is None else cells.masked
        )
        array.unit = cells.unit  # as good as a Quantity here, and needs no astropy
        return array

    return options | {name: given(options[name]) for name in PER_ROW_OPTIONS if name in options}


def table_as_data(spec: Spec, observations: Observations) -> dict[str, Any]:
    table = observations.table
    extract = Extract.of(table, used_columns(spec, table.names))
    options = (spec.label, spec.upper_limit, spec.lower_limit, *spec.serial_columns[1:])
    verbatim = {table.resolve(name) for name in options if isinstance(name, str)}
    if observations.response.outcomes or (spec.of_counts and observations.response.side.any()):
        # Which word is the event, and whether a limit is strict, are read from the text.
        verbatim.add(table.resolve(names_in(observations.formula.response)[0]))
    columns = {
        name: replace(cells, values=cells.native())
        if name in verbatim or (cells.values.dtype.kind in "biufmM" and cells.levels is None)
        else _as_understood(name, cells, observations)
        for name, cells in extract.columns.items()
    }
    # An index that does not label the rows is no part of the fit.
    index = extract.index if spec.label is None else range(len(table))
    return {
        "columns": {name: vars(cells) for name, cells in columns.items()},
        "index": [index.start, index.step] if isinstance(index, range) else np.asarray(index),
    }


def table_from_data(data: dict[str, Any]) -> Table:
    columns = {name: Cells(**cells) for name, cells in data["columns"].items()}
    (rows,) = {len(cells.values) for cells in columns.values()}
    index = data["index"]
    if isinstance(index, list):
        start, step = index
        index = range(start, start + rows * step, step)
    if len(index) != rows:
        raise ValueError("its columns differ in length")
    return Extract(columns, index).table()


def _as_understood(name: str, cells: Cells, observations: Observations) -> Cells:
    """Text as this release read it, so that no later one has to guess the same."""
    table = observations.table
    levels = (observations.group_levels | observations.categories).get(name)
    if levels is None:
        values, sides = table.censored(name)
        if sides.any():
            numerals = np.array([repr(value) for value in values.tolist()], dtype=object)
            return Cells(_SIGNS[sides] + numerals, unit=cells.unit)
        if table.column(name).kind == "date":
            values = np.round(values * 86400e6).astype("M8[us]")
        return Cells(values, unit=cells.unit)
    try:
        if table.column(name).kind == "category":
            return Cells(table.categories(name).values, levels=levels)
    except InputError:
        pass
    return replace(cells, values=cells.native())  # numerals under C(), which may be numbers too
