"""The groups' values with a row for each group, and the order in which to show them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from inlier.arrays import Ints
from inlier.data.names import resolve
from inlier.text import unused_name
from inlier.views.screen import Screen

_ENDS = ("lower", "upper")
_STATUS = ("converged", "solutions", "reason", "warnings")


def screen_of(
    groups: pd.DataFrame, parameters: pd.DataFrame, names: Sequence[str], owners: Ints
) -> Screen:
    """`owners` has the position of the group of each row of `parameters`."""
    columns = pd.Index(names).get_indexer(pd.Index(parameters["parameter"]))
    rows = np.flatnonzero(columns >= 0)
    values = np.full((len(groups), len(names), 3), np.nan)
    values[owners[rows], columns[rows]] = parameters[["median", *_ENDS]].to_numpy()[rows]
    return Screen(groups, list(names), values)


def order_of(screen: Screen, sort: str | None) -> Ints:
    """By a median, falling if the name follows a minus sign. Then come the groups that have only
    a limit, those that have not even that, and those that lack the value."""
    if sort is None:
        return np.arange(len(screen.groups))
    falling = sort.startswith("-") and sort not in screen.names
    values = screen.values[:, screen.names.index(sorted_name(screen.names, sort))]
    known = np.isfinite(values)
    first = np.where(known, values, 0.0)[np.arange(len(values)), known.argmax(axis=1)]
    return np.lexsort((-first if falling else first, np.isnan(values[:, 1]), -known.sum(axis=1)))


def sorted_name(names: Sequence[str], sort: str) -> str:
    return resolve(sort if sort in names else sort.removeprefix("-"), names, noun="parameter")


def wide_frame(screen: Screen) -> pd.DataFrame:
    groups = screen.groups
    keys = groups.columns[: list(groups.columns).index("n")]
    columns = {name: groups[name] for name in keys}
    for name, values in zip(screen.names, screen.values.transpose(1, 2, 0), strict=True):
        for suffix, column in zip(("", *(f"_{end}" for end in _ENDS)), values, strict=True):
            columns[unused_name(name + suffix, columns)] = pd.Series(column, groups.index)
    loose = np.asarray(np.isinf(screen.values).any(axis=2))
    listed = pd.Series([", ".join(compress(screen.names, each)) for each in loose], groups.index)
    own = {"unbounded": listed} | {name: groups[name] for name in ("n", "outliers", *_STATUS)}
    for name, series in own.items():
        columns[unused_name(name, columns)] = series
    return pd.DataFrame(columns)
