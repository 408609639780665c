"""A table and a specification in; one checked, immutable set of observations out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.covariance import Covariance, covariance_at, error_bars_of, read_covariance
from inlier.data.covariates import Covariates, LevelRows
from inlier.data.design import Design
from inlier.data.expression import Call, Expression, Name, names_in
from inlier.data.formula import Formula, parse_scatter
from inlier.data.grouping import PooledGroup, learn_groupings
from inlier.data.measurements import Response, StoredResponse
from inlier.data.names import matches
from inlier.data.relation import level_columns, parse_relation
from inlier.data.series import Series, StoredSeries
from inlier.data.spec import Spec
from inlier.data.table import Table
from inlier.data.units import check_units
from inlier.data.x_errors import StoredXErrors, XErrors
from inlier.errors import InputError
from inlier.text import counted, printable


@dataclass(frozen=True)
class Observations:
    """The rows that can be fitted, in the data's units."""

    table: Table  # every input row
    kept: Ints  # positions in it of the rows here
    formula: Formula  # for a curve, its variables as plain terms
    is_curve: bool
    curve: Expression | None  # unless it is a Python function
    design: Design
    x: Floats  # (row, column of the design)
    x_errors: XErrors | None
    response: Response
    labels: Sequence[Any]  # of every input row
    notes: tuple[str, ...]
    scatter_design: Design
    scatter_x: Floats
    groupings: tuple[PooledGroup, ...] = ()  # that are pooled
    levels: tuple[LevelRows, ...] = ()  # for each of those
    series: Series | None = None
    stated_covariance: Floats | None = None  # of the stored response, at every input row
    covariance: Covariance | None = None

    def __len__(self) -> int:
        return len(self.kept)

    @property
    def covariates(self) -> Covariates:
        return Covariates(self.x, self.scatter_x, self.response.size, self.levels)

    @property
    def are_dependent(self) -> bool:
        return bool(self.groupings or self.series or self.covariance)

    @property
    def group_levels(self) -> dict[str, tuple[str, ...]]:
        """Of the columns that the pooled terms take as categories."""
        found: dict[str, tuple[str, ...]] = {}
        for grouping in self.groupings:
            found |= grouping.by_column
            for design in grouping.designs:
                found |= design.categories
        return found

    @property
    def variables(self) -> tuple[str, ...]:
        """The stored columns that the relation or the scatter follows."""
        return tuple(dict.fromkeys(self.design.variables + self.scatter_design.variables))

    @property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """The levels of those that are taken as categories."""
        return self.scatter_design.categories | self.design.categories

    @property
    def pairs_methods(self) -> bool:
        """Whether y and one predictor, both as stored, could be two measures of one quantity."""
        columns, response = [each for each in self.design.columns if each.numeric], self.response
        plain = [each.name for each in columns] == list(self.design.variables)
        is_count = response.size is not None or response.outcomes is not None
        return (
            plain and len(columns) == 1 and isinstance(self.formula.response, Name) and not is_count
        )

    def require_two_methods(self) -> None:
        if not self.pairs_methods:
            raise InputError(
                "A bias is that of y against one predictor that measures the same quantity, as "
                "in 'new ~ old', with no transform of either."
            )

    def covariates_of(self, table: Table) -> Covariates:
        """Of new rows. Without the scatter's columns, the relation can still be predicted."""
        design = self.scatter_design
        known = all(matches(name, table.names) for name in design.variables)
        names = [
            name for each in self.groupings for name in each.variables if matches(name, table.names)
        ]
        names += self.variables if known else self.design.variables
        table = table.in_units_of(self.table, names)
        unknown = np.full((len(table), len(design.columns)), np.nan)
        return Covariates(
            self.design.matrix(table),
            design.matrix(table) if known else unknown,
            levels=tuple(each.rows_of(table) for each in self.groupings),
        )

    def name_rows(self, rows: Ints) -> str:
        """Name some of the kept rows."""
        return name_rows(self.table, self.kept[rows])

    def for_every_input_row(self, values: Floats) -> Floats:
        """Spread values along the last axis over the input rows, with NaN where one was dropped."""
        spread = np.full((*values.shape[:-1], len(self.table)), np.nan)
        spread[..., self.kept] = values
        return spread


def observe(spec: Spec, table: Table, like: Observations | None = None) -> Observations:
    """Read what `spec` names. With `like`, keep its categories and columns, for new rows."""
    formula, curve = (like.formula, like.curve) if like else parse_relation(spec, table)
    if like:
        table = table.in_units_of(like.table, [*names_in(formula.response), *like.variables])
    factors = (factor for term in formula.terms for factor in term if isinstance(factor, Call))
    for expression in formula.response, curve or formula.response, *factors:
        check_units(expression, table)
    variables = tuple(table.resolve(name) for name in formula.variables)
    stated = None
    if spec.ycov is not None:
        stated = stated_covariance(spec, table)
        spec = replace(spec, yerr=error_bars_of(stated, table), ycov=None)
    spec = _with_written_errors(spec, table, names_in(formula.response)[0], variables)
    stored = StoredResponse.read(formula.response, table, spec, like.response if like else None)
    levels = {table.resolve(name) for name in level_columns(spec).values()}
    stored_x = StoredXErrors.read(
        tuple(each for each in variables if each not in levels), table, spec
    )
    scatter_formula = parse_scatter(spec.scatter_terms, formula, table)
    variables = tuple(dict.fromkeys(variables + scatter_formula.variables))
    usable = stored.present & ~stored_x.missing()
    if series := None if like else StoredSeries.read(spec, table):
        usable &= series.present
    if like is None:  # a new row needs no level
        variables += formula.pooled_variables
    for name in variables:
        usable &= table.present(name)
    unobserved = stored.size is not None and (stored.size == 0).any()
    empty = f" or no {spec.size_option}" * bool(unobserved)
    kept, notes = (
        np.flatnonzero(usable),
        _dropped_rows(table, usable, [*stored.columns, *variables], empty),
    )
    rows = slice(None) if len(kept) == len(table) else kept
    used = table if len(kept) == len(table) else table.take(kept)

    design = like.design if like else Design.learn(formula, table, usable)
    scatter_design = like.scatter_design if like else Design.learn(scatter_formula, table, usable)
    response = stored.transformed(rows, used, notes)
    if like is None:
        uncertain = [name for name, sd in stored_x.sd.items() if sd[rows].any()]
    else:
        columns = like.x_errors.columns.tolist() if like.x_errors else []
        uncertain = [table.resolve(names_in(design.columns[i].numeric[0])[0]) for i in columns]
    x_errors = None
    if uncertain:
        x_errors = stored_x.transformed(uncertain, rows, used, design, response, notes)
    labels = _labels(spec.label, table)
    x = design.matrix(used)
    groupings = like.groupings if like else tuple(learn_groupings(formula.pooled, table, usable))
    covariance = None
    if stated is not None:  # which is carried through a transform to first order
        slope = response.slope
        covariance = Covariance(covariance_at(stated, kept, table) * slope * slope[:, None])
        response = replace(response, flux=None)
    return Observations(
        table,
        kept,
        formula,
        bool(spec.function or curve is not None),
        curve,
        design,
        x,
        x_errors,
        response,
        labels,
        tuple(notes),
        scatter_design,
        scatter_design.matrix(used),
        groupings=groupings,
        levels=tuple(each.rows_of(used) for each in groupings),
        series=series.at(kept) if series else None,
        stated_covariance=stated,
        covariance=covariance,
    )


def stated_covariance(spec: Spec, table: Table) -> Floats:
    """`ycov` as a matrix, in the square of the response's unit."""
    response = names_in(parse_relation(spec, table)[0].response)[0]
    return read_covariance(spec.ycov, table, table.unit(response))


def name_rows(table: Table, rows: Ints, most: int = 8) -> str:
    names = [table.row_name(int(row)) for row in rows[:most]]
    return ", ".join(names) + (f" and {len(rows) - most:,} more" if len(rows) > most else "")


def _with_written_errors(spec: Spec, table: Table, response: str, variables: Sequence[str]) -> Spec:
    """Cells such as ``1.2 ± 0.3`` supply the error bars that the options do not."""
    if spec.yerr is None and (written := table.written_errors(response)) is not None:
        spec = replace(spec, yerr=written)
    if spec.xerr is None:
        found = {name: sd for name in variables if (sd := table.written_errors(name)) is not None}
        spec = replace(spec, xerr=found) if found else spec
    return spec


def _dropped_rows(table: Table, usable: Mask, names: list[str], also: str) -> list[str]:
    if not usable.any():
        for name in names if len(table) else []:
            if not table.present(name).any():
                raise InputError(printable(f"Column '{name}' has no values."))
        cause = "every row lacks a value that the fit needs" if len(table) else "it has no rows"
        raise InputError(f"The table cannot be used: {cause}.")
    dropped = np.flatnonzero(~usable)
    if not len(dropped):
        return []
    count = counted(len(dropped), "row")
    return [f"Left out {count} with a missing value{also}: {name_rows(table, dropped)}."]


def _labels(label: Any, table: Table) -> Sequence[Any]:
    labels: Any = (
        table.index if label is None else table.raw(label) if isinstance(label, str) else label
    )
    if len(labels) != len(table):
        raise InputError(f"label has {len(labels)} values, but the data have {len(table)} rows.")
    return labels if isinstance(labels, range) else np.asarray(labels)  # type: ignore[return-value]
