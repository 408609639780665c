"""A curve for each level, over the rows of all of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from inlier.arrays import Floats, Ints
from inlier.data.numerals import read_number
from inlier.data.observations import Observations
from inlier.results.bands import bands
from inlier.results.result import Result
from inlier.views.plots.canvas import LEVEL_BAND, plain, series_style
from inlier.views.plots.points import Points
from inlier.views.plots.predictors import Predictor

MOST_NAMED = 12  # levels, which is as many as there are styles
_MOST_BANDS = 6
_GRID = 300  # places along each level's curve
_PLACES_FOR_A_CYCLE = 30
_MOST_PLACES = 300_000  # for all levels together
_DRAWS = 1000
_FEW_DRAWS = 100  # for curves without bands


def code_columns(observations: Observations) -> list[int]:
    """The columns of the design that hold a curve's levels."""
    return [position for position, each in enumerate(observations.design.columns) if each.code]


def varying_within_levels(observations: Observations, along: list[Predictor]) -> list[Predictor]:
    """One that only differs between the levels, as a subject's dose does, needs no panel."""
    x, codes = observations.x, code_columns(observations)
    numeric = [each for each in along if each.column is not None]
    cells = len(np.unique(x[:, codes], axis=0))
    varying = [p for p in numeric if len(np.unique(x[:, [*codes, p.column or 0]], axis=0)) > cells]
    return varying or numeric


@dataclass(frozen=True)
class Overlay:
    """Each level holds the other predictors at its own median."""

    result: Result
    predictor: Predictor

    @cached_property
    def _column(self) -> int:
        return self.result.observations.design.names.index(self.predictor.variable)

    @cached_property
    def _members(self) -> list[Ints]:
        """The rows of each level, or of each combination of levels."""
        observations = self.result.observations
        cells = np.unique(
            observations.x[:, code_columns(observations)], axis=0, return_inverse=True
        )
        order = cells[1].argsort(kind="stable")
        return np.split(order, np.bincount(cells[1]).cumsum()[:-1])

    def _at(self, rows: Ints, values: Floats) -> Floats:
        """Rows of the design, for the level of `rows`."""
        x = np.tile(np.median(self.result.observations.x[rows], axis=0), (len(values), 1))
        x[:, self._column] = values
        return x

    def adjusted_response(self) -> Floats:
        """Each row as it would be on its level's curve."""
        observations = self.result.observations
        x = observations.x.copy()
        for rows in self._members:
            x[rows] = self._at(rows, x[rows, self._column])
        if np.array_equal(x, observations.x):
            return observations.response.y
        return observations.response.y - self.result.fitted + self.result.relation_at(x)

    def draw(
        self, ax: Axes, points: Points | None, solution: int, style: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """Gives the legend. The points are ringed in their level's colour, unless all curves have
        one `style`."""
        grids = [self._grid(rows) for rows in self._members]
        if style or len(grids) > MOST_NAMED:
            return self._draw_alike(ax, grids, solution, style or series_style(0))
        legend: dict[str, Any] = {}
        for number, (rows, (places, values)) in enumerate(zip(self._members, grids, strict=True)):
            own = series_style(number)
            mean, lower, upper = self._bands([rows], [values], solution, _DRAWS)
            if len(grids) <= _MOST_BANDS:
                band = to_rgba(own["color"], LEVEL_BAND)
                ax.fill_between(places, lower, upper, facecolor=band, linewidth=0, zorder=2.6)
            ax.plot(places, mean, zorder=2.8, **own)
            if points is not None:
                points.ring(ax, rows, own["color"])
            legend[self._label(rows[0], legend)] = Line2D([], [], **own)
        return legend

    def _draw_alike(
        self, ax: Axes, grids: list[tuple[Floats, Floats]], solution: int, style: dict[str, Any]
    ) -> dict[str, Any]:
        means = self._bands(self._members, [values for _, values in grids], solution, _FEW_DRAWS)[0]
        means = np.split(means, np.cumsum([len(places) for places, _ in grids])[:-1])
        lines = [np.column_stack([g[0], mean]) for g, mean in zip(grids, means, strict=True)]
        faint = {"alpha": float(np.clip(4 / len(lines) ** 0.5, 0.15, 1.0)), "linewidth": 0.9}
        ax.add_collection(LineCollection(lines, zorder=2.8, **style, **faint), autolim=False)
        columns = " and ".join(self.result.observations.design.categories)
        return {plain(f"each of {len(lines):,} levels of {columns}"): Line2D([], [], **style)}

    def _bands(self, members: list[Ints], values: list[Floats], solution: int, draws: int) -> Any:
        """The mean and its interval, for one level after another."""
        pairs = list(zip(members, values, strict=True))
        like = np.concatenate([np.full(len(own), rows[0]) for rows, own in pairs])
        x = np.vstack([self._at(rows, own) for rows, own in pairs])
        covariates = replace(self.result.observations.covariates.take(like), x=x)
        draws = draws if self.result.model.relation.thread_safe else draws // 10
        return bands(self.result, covariates, solution=solution, most_draws=draws)[:3]

    def _grid(self, rows: Ints) -> tuple[Floats, Floats]:
        """Places on the axis across a level's rows, and the predictor's values there."""
        scale, stored = self.predictor.scale, self.result.observations.x[rows, self._column]
        if period := self.predictor.period:
            phases = np.linspace(0, 1, _GRID)
            return phases, period * (np.median(stored) // period + phases)
        wanted = max(_GRID, _PLACES_FOR_A_CYCLE * np.ptp(stored) / self._shortest_cycle)
        count = int(min(wanted, _MOST_PLACES / len(self._members)))
        low, high = scale.position(np.array([stored.min(), stored.max()]))
        even = scale.value(np.linspace(low, high, count))
        # The rows' own places keep a narrow peak.
        places = np.union1d(
            even.clip(stored.min(), stored.max()), stored[:: 1 + len(rows) // count]
        )
        return places, places

    @cached_property
    def _shortest_cycle(self) -> float:
        lengths = self.result.model.relation.cycle_lengths(self.result.relation_draws(solution=0))
        return min(lengths, default=np.inf)

    def _label(self, row: int, taken: dict[str, Any]) -> str:
        observations = self.result.observations
        pairs = zip(observations.design.categories.items(), code_columns(observations), strict=True)
        named = [(name, levels[int(observations.x[row, j])]) for (name, levels), j in pairs]
        # A level that is a number, or one of several, needs its column's name.
        bare = len(named) == 1 and read_number(named[0][1]) is None
        label = ", ".join(plain(level if bare else f"{name} {level}", 36) for name, level in named)
        return label + " " * sum(each.rstrip() == label for each in taken)
