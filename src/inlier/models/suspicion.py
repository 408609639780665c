"""From the residuals of a rough fit to a form of uneven scatter that is worth a try."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.data.observations import Observations
from inlier.models.mean import Mean
from inlier.models.row_kinds import MIN_LEVEL_ROWS
from inlier.models.scatter import LEAST_RATIO, UnevenScatter, relation_at
from inlier.models.search import RoughFit
from inlier.models.unevenness import Trend, trends_of_noise

MOST_LEVELS = 11
_FALSE_ALARM = 0.04  # lenient, since the evidence has the last word


class Suspicion:
    """Trends in the noise about a rough fit. Outliers may be their true cause."""

    def __init__(self, observations: Observations, mean: Mean, rough: RoughFit) -> None:
        self._observations, self._mean, self._scatter = observations, mean, rough.scatter
        response, scale = observations.response, mean.y_unit.scale
        self._relation = mean.to_data(mean.values_of_fits(rough.fit[:, None]))[:, 0]
        self._fitted = fitted = relation_at(observations.x, mean, self._relation)
        self._variance = (response.sd / scale) ** 2
        z = (response.y - fitted) / scale / np.sqrt(self._variance + rough.scatter**2)
        rows = np.flatnonzero(np.isfinite(z) & _clear_of_limits(response.side, fitted))
        enough = len(rows) > max(3 * len(rough.fit), 7)
        self.trends = trends_of_noise(observations, rows, z, fitted, _FALSE_ALARM) if enough else []

    def rival(self) -> tuple[UnevenScatter, float] | None:
        """The form for the clearest trend that has one, and the log evidence that it must gain."""
        for trend in self.trends:
            form = self._by_level(trend.category) if trend.category else self._ramp(trend)
            if len(form.names) > 1:
                weights = form.weights(self._observations.x, self._mean)[trend.rows]
                variance = self._variance[trend.rows]
                noise = trend.noise * np.sqrt(variance + self._scatter**2)
                first = _estimate(weights, noise, variance, self._scatter)
                # A stretch of outliers gains too, by telling where they are.
                least_gain = 1 + 0.25 * len(self._fitted) * trend.abrupt
                return replace(form, ratios=(first / first[0]).clip(2 * LEAST_RATIO)), least_gain
        return None

    def _ramp(self, trend: Trend) -> UnevenScatter:
        columns = np.array([] if trend.column is None else [trend.column], np.int64)
        along, name = self._fitted, ""
        if trend.column is not None:
            along = self._observations.x[:, trend.column]
            name = self._observations.design.names[trend.column]
        margin = len(trend.rows) // 100
        knots = np.unique(along[trend.rows[[margin, len(trend.rows) // 2, -2 - margin]]])
        names = ("scatter", "scatter_high")[: len(knots)]
        if len(knots) == 3:
            names, knots = ("scatter", "scatter_low", "scatter_high"), knots[[1, 0, 2]]
        return UnevenScatter(names, name, columns, self._relation, knots, np.ones(len(knots)))

    def _by_level(self, category: str) -> UnevenScatter:
        """`scatter` is that of the reference level and of the small ones."""
        counts = np.count_nonzero(self._observations.x, axis=0)
        columns = {
            level: position
            for position, column in enumerate(self._observations.design.columns)
            for name, level in column.levels
            if name == category and len(column.levels) == 1 and not column.numeric
            if counts[position] >= MIN_LEVEL_ROWS
        }
        odd = {trend.level for trend in self.trends}
        levels = sorted(columns, key=lambda level: level not in odd)[:MOST_LEVELS]
        if len(self._fitted) - sum(counts[columns[level]] for level in levels) < MIN_LEVEL_ROWS:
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
        scatters = scatters.clip(LEAST_RATIO * start)
    return scatters
