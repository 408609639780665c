"""What a picture has along its axis, and the relation along it with all else held fixed."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from inlier.arrays import Floats, Ints
from inlier.data.covariates import Covariates
from inlier.data.expression import names_in
from inlier.data.observations import Observations
from inlier.data.table import as_table
from inlier.errors import InputError
from inlier.model.robust import median_filter
from inlier.results.bands import bands
from inlier.results.residuals import measurement_variance
from inlier.results.result import BLOCK_FLOATS, Result
from inlier.views.plots.canvas import plain, with_unit
from inlier.views.plots.scales import AxisScale

MOST_PANELS = 11
_GRID, _FINEST_GRID = 200, 200_000
_FOR_A_SWING = 12  # more places on the grid, each time that a curve crosses its own range
_BAND_FLOATS = 2e7  # a fine grid gets fewer draws
_DRAWS, _FEW_DRAWS = 4000, 400  # few, for a Python function that takes one call for each
_LEVEL_WIDTH = 0.35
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
        jitter = (np.arange(len(stored)) * 0.618034 % 1 - 0.5) * 1.5 * _LEVEL_WIDTH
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


def _design_at(observations: Observations, variable: str | None, values: Any) -> Floats:
    return _covariates_at(observations, variable, values).x


def _covariates_at(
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
    x = _covariates_at(observations, predictor.variable, values, held).x
    return observations.response.y - result.fitted + result.relation_at(x)


def can_hold_fixed(result: Result) -> bool:
    """Whether the relation has a value where one predictor moves and the others do not."""
    observations = result.observations
    try:
        for name in observations.design.variables[:MOST_PANELS]:
            if name not in observations.design.categories:
                stored = stored_values(observations, name)
                _design_at(observations, name, [stored.min(), stored.max()])
    except InputError:  # as in log(a − b)
        return False
    return result.model.relation.row_by_row


def relation_along(
    result: Result,
    predictor: Predictor,
    shown: Observations,
    view: tuple[float, float],
    solution: int | None,
    held: Mapping[str, str] = {},
) -> tuple[Floats, Floats]:
    """Places along a predictor of the data `shown`, and the rows of `bands` at them."""
    observations = result.observations
    x, pick = observations.covariates, _rows_along(predictor)
    grid, draws = predictor.x[pick], min(_FEW_DRAWS, max(BLOCK_FLOATS // result.n, 1))
    if result.model.relation.row_by_row:
        with suppress(InputError):  # where a term is not finite between the rows, they must do
            places, values, which = _grid(result, predictor, shown, view)
            x, grid, pick = (
                _covariates_at(observations, predictor.variable, values, held),
                places,
                which,
            )
            draws = _DRAWS if result.model.relation.thread_safe else _FEW_DRAWS
            draws = min(draws, max(int(_BAND_FLOATS / len(grid)), 40))
    sd = np.full(len(x), _typical_error(result))
    found = bands(result, x, sd, solution=solution, most_draws=draws)[:, pick]
    if result.model.distribution.natural != "identity" and not predictor.levels:
        # Each place draws its own new responses, which would leave the edges ragged.
        found[3:] = [median_filter(end, 9, "edge") for end in found[3:]]
    return grid, found


def _rows_along(predictor: Predictor, most: int = 2000) -> Ints:
    """In order, from the first to the last."""
    x = predictor.x
    rows = np.unique(np.r_[x.argmin(), 0 : len(x) : 1 + len(x) // most, x.argmax()])
    return np.asarray(rows[x[rows].argsort()])


def _grid(
    result: Result, predictor: Predictor, shown: Observations, view: tuple[float, float]
) -> tuple[Floats, Any, Any]:
    """Places on the axis, values of the variable, and which value belongs to each place."""
    if predictor.levels:
        codes = np.arange(len(predictor.levels))
        ends = np.array([-_LEVEL_WIDTH, _LEVEL_WIDTH, np.nan])
        return (codes[:, None] + ends).ravel(), predictor.levels, codes.repeat(3)
    if predictor.variable is None:
        return np.array(view), view, slice(None)
    order, stored = _rows_along(predictor, 20_000), stored_values(shown, predictor.variable)
    scale, period = predictor.scale, predictor.period
    low, high = max(view[0], predictor.x.min()), min(view[1], predictor.x.max())

    def at(count: int) -> tuple[Floats, Floats]:
        if period:  # the cycle in the middle of the data
            phases = np.linspace(0, 1, count)
            return phases, period * (np.median(stored) // period + phases)
        places = scale.value(np.linspace(scale.position(low), scale.position(high), count))
        return places, np.interp(places, predictor.x[order], stored[order])

    grid, values = at(_GRID)
    if not (relation := result.model.relation).linear:
        lengths = [] if period else relation.cycle_lengths(result.relation_draws(solution=0))
        cycles = np.ptp(stored) / min(lengths, default=np.inf)
        count = max(20_000 if relation.thread_safe else 1000, int(40 * cycles))
        grid, values = at(min(count, 2 * _FINEST_GRID))
        kept = _telling(
            typical_curve(result, _design_at(result.observations, predictor.variable, values))
        )
        grid, values = grid[kept], values[kept]
    if predictor.column is not None:
        grid = _design_at(shown, predictor.variable, values)[:, predictor.column]
    return grid, values, slice(None)


def typical_curve(result: Result, x: Floats) -> Floats:
    """At rows of the design, for the likeliest solution's most central draw."""
    values = result.values.relation[:, result.solutions[0].positions[:500]]
    offsets = np.abs(values - np.median(values, axis=1, keepdims=True))
    central = (offsets / (offsets.mean(axis=1, keepdims=True) + 1e-300)).sum(axis=0).argmin()
    with np.errstate(all="ignore"):
        return result.model.relation.predict(values[:, [central]], x)[:, 0]


def _telling(curve: Floats) -> Ints:
    """Enough of a finely drawn curve's places to keep each of its peaks and swings."""
    finite = np.isfinite(curve)
    swings = np.abs(np.diff(np.where(finite, curve, 0.0))) / (np.ptp(curve[finite]) or 1.0)
    # The square root gives more to the turns, where the curve itself changes little.
    shares = np.sqrt(swings) / (np.sqrt(swings).sum() or 1.0)
    wanted = min(_GRID / 2 + _FOR_A_SWING * swings.sum(), _FINEST_GRID)
    progress = np.cumsum(np.r_[0.0, wanted * shares + _GRID / len(swings)])
    return np.union1d(np.unique(progress // 1, return_index=True)[1], [len(curve) - 1])


def _typical_error(result: Result) -> float:
    """The median row's measurement error, that of x included, in the units of y."""
    return float(result.model.scaling.scale * np.sqrt(np.median(measurement_variance(result))))
