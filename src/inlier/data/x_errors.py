"""Error bars on predictors, and their correlations."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.design import Design
from inlier.data.expression import names_in
from inlier.data.measurements import Response, refuse_first, refuse_negative, too_bent
from inlier.data.spec import Spec
from inlier.data.table import Table
from inlier.data.transforms import Transform, raises_to_power
from inlier.errors import InputError
from inlier.text import printable

MAX_UNCERTAIN_PREDICTORS = 8


@dataclass(frozen=True)
class XErrors:
    """For m columns of the design matrix, in the space of those columns."""

    columns: Ints  # (m,)
    sd: Floats  # (row, m)
    correlation: Floats  # (row, m + 1, m + 1); the last index is the response


@dataclass(frozen=True)
class StoredXErrors:
    """`xerr` and `rho` as the table has them, missing values too."""

    sd: dict[str, Floats]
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

        sd, rho = {}, {}
        for key, option in _by_predictor(spec.xerr, "xerr", variables, table).items():
            name = predictor(key, "xerr")
            sd[name] = table.error_bars(option, "xerr", name)
            refuse_negative(sd[name], table, "xerr", option)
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
        return StoredXErrors(sd, rho)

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
        columns, signed = [], []
        for name in names:
            column, sd = (
                _only_column(design, name),
                self.sd[name][rows] if name in self.sd else np.zeros(len(table)),
            )
            term = design.columns[column]
            transform = Transform(term.numeric[0], {name: table.numbers(name)}, name)
            carried = np.where(sd > 0, transform.slope(sd) * sd, 0.0)
            refuse_first(~np.isfinite(carried), table, f"the error bar of {term.name} is infinite")
            if transform.bent_share(sd) > 0.1:
                notes.append(too_bent(name, term.name))
            columns.append(column)
            signed.append(carried)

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
        return XErrors(np.array(columns), np.abs(np.column_stack(signed)), correlation)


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
