"""From the residuals of a rough fit to a form of uneven scatter that is worth a try."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.data.observations import Observations
from inlier.defaults.heteroscedasticity import NoiseTrend, heteroscedasticity_test
from inlier.model.constants import (
    ABRUPT_GAIN_FOR_A_ROW,
    HETEROSCEDASTICITY_LEVEL,
    LEAST_SCATTER_RATIO,
    MAX_SCATTER_LEVELS,
    MIN_LEVEL_ROWS,
    UNEVEN_GAIN,
)
from inlier.model.initial_fits import InitialFits
from inlier.model.relations import Relation
from inlier.model.scatter import UnevenScatter


def noise_trends(initial: InitialFits) -> list[NoiseTrend]:
    """Trends in the noise about the best rough fit. Outliers may be their true cause."""
    observations, rough, fitted = initial.observations, initial.best, initial.fitted
    z = (initial.y - fitted) / np.sqrt(initial.sd**2 + rough.scatter**2)
    rows = np.flatnonzero(np.isfinite(z) & _clear_of_limits(observations.response.side, fitted))
    if len(rows) <= max(3 * len(rough.fit), 7):
        return []
    return heteroscedasticity_test(observations, rows, z, fitted, HETEROSCEDASTICITY_LEVEL)


def uneven_form(
    trends: list[NoiseTrend], initial: InitialFits, relation: Relation
) -> tuple[UnevenScatter, float] | None:
    """The form for the clearest trend that has one, and the log evidence that it must gain."""
    observations, scatter = initial.observations, initial.best.scatter
    for trend in trends:
        if trend.category:
            form = _by_level(observations, trend.category, {each.level for each in trends})
        else:
            form = _ramp(trend, initial)
        if len(form.names) > 1:
            weights = form.weights(observations.x, relation)[trend.rows]
            variance = initial.sd[trend.rows] ** 2
            first = _estimate(
                weights, trend.noise * np.sqrt(variance + scatter**2), variance, scatter
            )
            ratios = (first / first[0]).clip(2 * LEAST_SCATTER_RATIO)
            least_gain = UNEVEN_GAIN + ABRUPT_GAIN_FOR_A_ROW * len(observations) * trend.abrupt
            return replace(form, ratios=ratios), least_gain
    return None


def _ramp(trend: NoiseTrend, initial: InitialFits) -> UnevenScatter:
    observations = initial.observations
    columns = np.array([] if trend.column is None else [trend.column], np.int64)
    along, name = initial.scaling.to_data(initial.fitted), ""
    if trend.column is not None:
        along, name = observations.x[:, trend.column], observations.design.names[trend.column]
    margin = len(trend.rows) // 100
    knots = np.unique(along[trend.rows[[margin, len(trend.rows) // 2, -2 - margin]]])
    names = ("scatter", "scatter_high")[: len(knots)]
    if len(knots) == 3:
        names, knots = ("scatter", "scatter_low", "scatter_high"), knots[[1, 0, 2]]
    return UnevenScatter(names, name, columns, initial.best.fit, knots, np.ones(len(knots)))


def _by_level(observations: Observations, category: str, odd: set[str | None]) -> UnevenScatter:
    """`scatter` is that of the reference level and of the small ones."""
    counts = np.count_nonzero(observations.x, axis=0)
    columns = {
        level: position
        for position, column in enumerate(observations.design.columns)
        for name, level in column.levels
        if name == category and len(column.levels) == 1 and not column.numeric
        if counts[position] >= MIN_LEVEL_ROWS
    }
    levels = sorted(columns, key=lambda level: level not in odd)[:MAX_SCATTER_LEVELS]
    if len(observations) - sum(counts[columns[level]] for level in levels) < MIN_LEVEL_ROWS:
        levels = levels[:-1]
    levels.sort(key=columns.__getitem__)
    names = ("scatter", *(f"scatter[{level}]" for level in levels))
    positions, none = np.array([columns[level] for level in levels], np.int64), np.empty(0)
    return UnevenScatter(names, category, positions, none, none, np.ones(len(names)))


def _clear_of_limits(side: Floats, fitted: Floats) -> Mask:
    """Where values may give way to limits, those that are left have smaller residuals."""
    clear: Mask = side == 0
    for sign in () if clear.all() else np.unique(side[~clear]):
        clear &= sign * fitted > np.nanquantile(sign * fitted[side == sign], 0.95)
    return clear


def _estimate(weights: Floats, residuals: Floats, variance: Floats, start: float) -> Floats:
    """Fixed-point steps to the likeliest scatters, for Student-t noise of 4 degrees of freedom."""
    scatters = np.full(weights.shape[1], start)
    for _ in range(30):
        scatter = weights @ scatters
        total = variance + scatter**2
        pull = weights.T * (scatter / total)
        excess = pull @ (5 * residuals**2 / (4 * total + residuals**2))
        scatters *= ((excess + 1e-300) / (pull.sum(axis=1) + 1e-300)).clip(0.5, 2.0)
        scatters = scatters.clip(LEAST_SCATTER_RATIO * start)
    return scatters
