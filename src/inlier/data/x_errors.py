"""Error bars on predictors, and their correlations."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.design import Design
from inlier.data.expression import Name, names_in
from inlier.data.measurements import Response, read_error_bars, refuse_first, too_bent
from inlier.data.spec import Spec, as_share
from inlier.data.table import Table
from inlier.data.transforms import Transform, carried_bars, raises_to_power
from inlier.errors import InputError
from inlier.text import printable

MAX_UNCERTAIN_PREDICTORS = 8


@dataclass(frozen=True)
class XErrors:
    """For m columns of the design matrix, in the space of those columns."""

    columns: Ints  # (m,)
    lower: Floats  # (row, m)
    upper: Floats
    correlation: Floats  # (row, m + 1, m + 1); the last index is the response
    shares: Floats  # (m,): of its true value that each one's error bar is; NaN unless stated so

    @cached_property
    def sd(self) -> Floats:
        return (self.lower + self.upper) / 2

    @property
    def is_split(self) -> bool:
        return not np.array_equal(self.lower, self.upper)


@dataclass(frozen=True)
class StoredXErrors:
    """`xerr` and `rho` as the table has them, missing values too."""

    bars: dict[str, tuple[Floats, Floats]]  # lower and upper
    shares: dict[str, float | None]
    rho: dict[tuple[str, str | None], Floats]  # None stands for the response

    @staticmethod
    def read(variables: tuple[str, ...], table: Table, spec: Spec) -> StoredXErrors:
        def predictor(key: Any, what: str) -> str:
            name = table.resolve(str(key))
            if name not in variables:
                raise InputError(
                    printable(f"{what} is given for '{name}', which is not a predictor here.")
                )
            return name

        sd, shares, rho = {}, {}, {}
        for key, option in _by_predictor(spec.xerr, "xerr", variables, table).items():
            name = predictor(key, "xerr")
            is_number = table.column(name).kind != "category"
            values = table.numbers(name) if is_number else np.ones(len(table))
            sd[name] = read_error_bars(table, option, "xerr", name, values)
            shares[name] = as_share(option, table.names)
        if len(sd) > MAX_UNCERTAIN_PREDICTORS:
            raise InputError(f"At most {MAX_UNCERTAIN_PREDICTORS} predictors can have errors.")
        if spec.rho is not None and not sd:
            raise InputError("rho correlates two error bars, so it needs both xerr and yerr.")
        for key, option in _by_predictor(spec.rho, "rho", tuple(sd), table).items():
            names = [predictor(each, "rho") for each in (key if isinstance(key, tuple) else [key])]
            if not set(names) <= set(sd) or (len(names) == 1 and spec.yerr is None):
                needed = "xerr for both" if len(names) > 1 else "both its xerr and yerr"
                raise InputError(printable(f"rho for '{' and '.join(names)}' needs {needed}."))
            values = table.per_row(option, "rho")
            fault = "rho is {:g}, but a correlation must lie strictly between −1 and 1"
            refuse_first(np.abs(values) >= 1, table, fault, values)
            rho[names[0], names[1] if len(names) > 1 else None] = values
        return StoredXErrors(sd, shares, rho)

    @cached_property
    def sd(self) -> dict[str, Floats]:
        return {name: (lower + upper) / 2 for name, (lower, upper) in self.bars.items()}

    def missing(self) -> Any:
        return np.isnan(sum([*self.sd.values(), *self.rho.values()], 0.0))

    def transformed(
        self,
        names: list[str],
        rows: Ints | slice,
        table: Table,
        design: Design,
        response: Response,
        notes: list[str],
    ) -> XErrors:
        """The errors of the predictors `names` at `rows`, which `table` holds."""
        columns, signed, bars, shares = [], [], [], []
        for name in names:
            column, lower = _only_column(design, name), np.zeros(len(table))
            upper = lower
            if stored := self.bars.get(name):
                lower = stored[0][rows]
                upper = lower if stored[0] is stored[1] else stored[1][rows]
            term, values, sd = design.columns[column], table.numbers(name), (lower + upper) / 2
            transform = Transform(term.numeric[0], {name: values}, name)
            slope = transform.slope(sd)
            carried = np.where(sd > 0, slope * sd, 0.0)
            refuse_first(~np.isfinite(carried), table, f"the error bar of {term.name} is infinite")
            share = self.shares.get(name)
            exact = lower is not upper or (share is not None and transform.as_logarithm())
            if not exact and transform.bent_share(sd) > 0.1:
                notes.append(too_bent(name, term.name))
            columns.append(column)
            signed.append(carried)
            is_plain = isinstance(term.numeric[0], Name)
            ends = lower, upper
            bars.append(ends if is_plain else carried_bars(transform, values, slope, *ends))
            shares.append(share if is_plain and share is not None else np.nan)

        signs = np.sign([*signed, response.slope * response.sd]).T
        correlation = np.tile(np.eye(len(names) + 1), (len(signs), 1, 1))
        for pair, values in self.rho.items():
            if set(pair) <= {*names, None}:
                i, j = ([*names, None].index(each) for each in pair)
                correlation[:, i, j] = correlation[:, j, i] = (
                    values[rows] * signs[:, i] * signs[:, j]
                )
        if len(self.rho) > 1:
            impossible = np.linalg.eigvalsh(correlation)[:, 0] <= 1e-9
            refuse_first(impossible, table, "the correlations in rho cannot all hold at once")
        lower, upper = (np.column_stack(ends) for ends in zip(*bars, strict=True))
        return XErrors(np.array(columns), lower, upper, correlation, np.array(shares))


def _by_predictor(
    option: Any, what: str, names: tuple[str, ...], table: Table
) -> Mapping[Any, Any]:
    if option is None or isinstance(option, Mapping):
        return option or {}
    numeric = [name for name in names if table.column(name).kind != "category"]
    if not numeric:
        raise InputError(f"{what} is given, but the formula has no numeric predictor.")
    if len(numeric) > 1:
        raise InputError(
            printable(
                f"Say which predictor {what} belongs to: {what}={{'{numeric[0]}': ...}}, "
                f"or --{what} {numeric[0]}=COLUMN."
            )
        )
    return {numeric[0]: option}


def _only_column(design: Design, name: str) -> int:
    """The design's one column that is a plain transform of `name`."""
    users = design.columns_using(name)
    if not users:
        raise InputError(printable(f"xerr is given for '{name}', which is a category."))
    for column in (design.columns[position] for position in users[::-1]):
        factor, *others = column.numeric
        joint = others or column.levels or len(names_in(factor)) > 1
        if joint or raises_to_power(factor, name) or len(users) > 1:
            raise InputError(
                printable(
                    f"'{name}' has errors and enters through the term '{column.name}'. A predictor "
                    "with errors may stand in one term only, and not in a power or an interaction. "
                    "Write the relation as a curve, with `start`, to fit it."
                )
            )
    return users[0]
