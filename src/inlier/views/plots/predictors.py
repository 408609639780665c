"""What a picture has along its axis, and the rows with the other predictors held fixed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from inlier.arrays import Floats
from inlier.data.covariates import Covariates
from inlier.data.expression import names_in
from inlier.data.observations import Observations
from inlier.data.table import as_table
from inlier.errors import InputError
from inlier.results.result import Result
from inlier.views.plots.canvas import plain, with_unit
from inlier.views.plots.scales import AxisScale

MOST_PANELS = 11
LEVEL_WIDTH = 0.35
_MOST_TICKS = 30


@dataclass(frozen=True)
class Predictor:
    """A variable, or the row's number, as an axis shows it."""

    label: str
    x: Floats  # of each kept row
    variable: str | None = None
    column: int | None = None  # of the design, where `x` is one
    levels: tuple[str, ...] = ()
    is_date: bool = False
    scale: AxisScale = AxisScale()  # noqa: RUF009 (it is frozen)
    period: float | None = None  # if so, `x` is the phase, from 0 to 1
    split: str | None = None  # a category, each of whose levels has a relation of its own

    def describe(self, ax: Axes) -> None:
        ax.set_xlabel(self.label)
        if self.is_date:
            locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        elif self.levels:
            ticks = range(0, len(self.levels), 1 + len(self.levels) // _MOST_TICKS)
            names = [plain(self.levels[tick], 16) for tick in ticks]
            ax.set_xticks(ticks, names, rotation=90 * (sum(map(len, names)) > 24))
            ax.set_xlim(-0.5, len(self.levels) - 0.5)


def predictors(observations: Observations) -> list[Predictor]:
    return [_predictor(observations, name) for name in observations.design.variables[:MOST_PANELS]]


def row_numbers(observations: Observations) -> Predictor:
    return Predictor("row", (observations.kept + 1).astype(float))


def _predictor(observations: Observations, name: str) -> Predictor:
    design, stored = observations.design, stored_values(observations, name)
    if levels := design.categories.get(name):
        codes = {level: code for code, level in enumerate(levels)}
        jitter = (np.arange(len(stored)) * 0.618034 % 1 - 0.5) * 1.5 * LEVEL_WIDTH
        return Predictor(plain(name), [codes[each] for each in stored] + jitter, name, None, levels)
    source = observations.table.column(name)
    users = design.columns_using(name)
    if len(users) == 1:
        term, x = design.columns[users[0]], observations.x[:, users[0]]
        if np.array_equal(x, stored):
            label = with_unit(name, source.unit)
            return Predictor(label, x, name, users[0], is_date=source.kind == "date")
        alone = not term.levels and all(names_in(each) == (name,) for each in term.numeric)
        steps = np.diff(x[stored.argsort()])
        if alone and ((steps >= 0).all() or (steps <= 0).all()):
            return Predictor(plain(term.name), x, name, users[0])  # where the relation is straight
    return Predictor(with_unit(name, source.unit), stored, name, is_date=source.kind == "date")


def stored_values(observations: Observations, name: str) -> Any:
    table, categorical = observations.table, name in observations.categories
    return (table.categories(name).values if categorical else table.numbers(name))[
        observations.kept
    ]


def design_at(observations: Observations, variable: str | None, values: Any) -> Floats:
    return covariates_at(observations, variable, values).x


def covariates_at(
    observations: Observations, variable: str | None, values: Any, held: Mapping[str, Any] = {}
) -> Covariates:
    """Rows with every other variable as `held`, or else at its median or its commonest level."""
    columns = {}
    for name in observations.variables:
        if name == variable:
            columns[name] = np.asarray(values)
        elif name in held:
            columns[name] = np.full(len(values), held[name], dtype=object)
        elif name in observations.categories:
            levels, counts = np.unique(
                stored_values(observations, name).astype(str), return_counts=True
            )
            columns[name] = np.full(len(values), levels[counts.argmax()])
        else:
            columns[name] = np.full(len(values), np.median(stored_values(observations, name)))
    return observations.covariates_of(as_table(columns or {"row": np.arange(len(values))}))


def adjusted_response(result: Result, predictor: Predictor) -> Floats:
    """Partial residuals: each row as it would be with the other predictors held fixed."""
    observations = result.observations
    held = (
        {predictor.split: stored_values(observations, predictor.split)} if predictor.split else {}
    )
    if predictor.variable is None or len(observations.design.variables) == 1 + len(held):
        return observations.response.y
    values = stored_values(observations, predictor.variable)
    x = covariates_at(observations, predictor.variable, values, held).x
    return observations.response.y - result.fitted + result.relation_at(x)


def can_hold_fixed(result: Result) -> bool:
    """Whether the relation has a value where one predictor moves and the others do not."""
    observations = result.observations
    try:
        for name in observations.design.variables[:MOST_PANELS]:
            if name not in observations.design.categories:
                stored = stored_values(observations, name)
                design_at(observations, name, [stored.min(), stored.max()])
    except InputError:  # as in log(a − b)
        return False
    return result.model.relation.row_by_row
