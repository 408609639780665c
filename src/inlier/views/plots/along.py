"""The relation and its bands along one predictor, with the others held fixed."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.observations import Observations
from inlier.errors import InputError
from inlier.model.robust import median_filter
from inlier.results.bands import bands
from inlier.results.residuals import measurement_variance
from inlier.results.result import BLOCK_FLOATS, Result
from inlier.views.plots.predictors import (
    LEVEL_WIDTH,
    Predictor,
    covariates_at,
    design_at,
    stored_values,
)

_GRID = 200  # places along the axis
_FINEST_GRID = 200_000
_PLACES_FOR_A_SWING = 12  # added each time that a curve crosses its own range
_BAND_FLOATS = 2e7  # places times draws, so that a fine grid gets fewer draws
_DRAWS = 4000
_FEW_DRAWS = 400  # for a Python function that takes one call for each draw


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
            x = covariates_at(observations, predictor.variable, values, held)
            grid, pick = places, which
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
        ends = np.array([-LEVEL_WIDTH, LEVEL_WIDTH, np.nan])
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
        kept = _key_points(
            typical_curve(result, design_at(result.observations, predictor.variable, values))
        )
        grid, values = grid[kept], values[kept]
    if predictor.column is not None:
        grid = design_at(shown, predictor.variable, values)[:, predictor.column]
    return grid, values, slice(None)


def typical_curve(result: Result, x: Floats) -> Floats:
    """At rows of the design, for the likeliest solution's most central draw."""
    values = result.values.relation[:, result.solutions[0].positions[:500]]
    offsets = np.abs(values - np.median(values, axis=1, keepdims=True))
    central = (offsets / (offsets.mean(axis=1, keepdims=True) + 1e-300)).sum(axis=0).argmin()
    with np.errstate(all="ignore"):
        return result.model.relation.predict(values[:, [central]], x)[:, 0]


def _key_points(curve: Floats) -> Ints:
    """Enough of a finely drawn curve's places to keep each of its peaks and swings."""
    finite = np.isfinite(curve)
    swings = np.abs(np.diff(np.where(finite, curve, 0.0))) / (np.ptp(curve[finite]) or 1.0)
    # The square root gives more to the turns, where the curve itself changes little.
    shares = np.sqrt(swings) / (np.sqrt(swings).sum() or 1.0)
    wanted = min(_GRID / 2 + _PLACES_FOR_A_SWING * swings.sum(), _FINEST_GRID)
    progress = np.cumsum(np.r_[0.0, wanted * shares + _GRID / len(swings)])
    return np.union1d(np.unique(progress // 1, return_index=True)[1], [len(curve) - 1])


def _typical_error(result: Result) -> float:
    """The median row's measurement error, that of x included, in the units of y."""
    return float(result.model.scaling.scale * np.sqrt(np.median(measurement_variance(result))))
