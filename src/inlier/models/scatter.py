"""Scatter that differs from row to row: a weighted sum of a few parameters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.observations import Observations
from inlier.models.mean import Mean
from inlier.models.row_kinds import MIN_LEVEL_ROWS
from inlier.models.search import RoughFit
from inlier.models.unevenness import Trend, trends_of_noise

LEAST_RATIO = 1e-3  # to `scatter`. Tied values, such as blanks, would take one down to zero.
MOST_LEVELS = 11
_FALSE_ALARM = 0.04  # lenient, since the evidence has the last word


@dataclass(frozen=True)
class UnevenScatter:
    """Linear between knots along one predictor or the relation, or one for each of some levels."""

    names: tuple[str, ...]  # of the parameters, "scatter" first
    driver: str  # its name; empty for the relation
    columns: Ints  # of the design: the predictor, or the levels' indicators
    relation: Floats  # the parameters of the rough fit, if that is the driver
    knots: Floats  # where each parameter applies; empty for levels
    ratios: Floats  # a first estimate of each parameter over `scatter`

    def weights(self, x: Floats, mean: Mean) -> Floats:
        """(row, parameter), at rows of the design."""
        if not len(self.knots):
            indicators = x[:, self.columns]
            return np.column_stack([1 - indicators.sum(axis=1), indicators])
        along = x[:, self.columns[0]] if self.driver else _relation_at(x, mean, self.relation)
        order = self.knots.argsort()
        hats = np.eye(len(order))[:, order]
        weights = np.column_stack([np.interp(along, self.knots[order], hat) for hat in hats])
        # Beyond the last knot it goes on rising, but does not go on falling.
        for end, inner in order[[[0, 1], [-1, -2]]]:
            beyond = (along - self.knots[end]) / (self.knots[end] - self.knots[inner])
            weights[:, end] += beyond.clip(0) * max(1 - self.ratios[inner] / self.ratios[end], 0)
        return weights

    def describe(self, name: Callable[[str], str]) -> str:
        """A sentence, with each parameter under its public `name`."""
        if not len(self.knots):
            return (
                f"The scatter differs between levels of {self.driver}: {name('scatter')} is that "
                "of the levels with none of their own."
            )
        places = [f"{name(self.names[k])} at {self.knots[k]:.5g}" for k in self.knots.argsort()]
        return (
            f"The scatter varies with {self.driver or 'the fitted value'}, linearly between "
            f"{', '.join(places[:-1])} and {places[-1]}."
        )


class Suspicion:
    """Trends in the noise about a rough fit. Outliers may be their true cause."""

    def __init__(self, observations: Observations, mean: Mean, rough: RoughFit) -> None:
        self._observations, self._mean, self._scatter = observations, mean, rough.scatter
        response, scale = observations.response, mean.y_unit.scale
        self._relation = mean.to_data(mean.values_of_fits(rough.fit[:, None]))[:, 0]
        self._fitted = fitted = _relation_at(observations.x, mean, self._relation)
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


def _relation_at(x: Floats, mean: Mean, relation: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return mean.predict(relation[:, None], x)[:, 0]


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
