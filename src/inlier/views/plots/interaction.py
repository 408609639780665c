"""The relation along one predictor in each level of a category, so that their interaction shows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from inlier.arrays import Floats
from inlier.data.design import Design
from inlier.data.expression import names_in
from inlier.results.result import Result
from inlier.views.plots.along import relation_along
from inlier.views.plots.canvas import LEVEL_BAND, halo, plain, series_style
from inlier.views.plots.overlay import MOST_NAMED
from inlier.views.plots.points import Points
from inlier.views.plots.predictors import Predictor, adjusted_response, stored_values

_WIDTH = 0.72  # the share of a level's place on the axis that its points take


def with_splits(result: Result, along: list[Predictor]) -> list[Predictor]:
    """One category splits the panels of the predictors that it interacts with, and needs none."""
    design = result.observations.design
    partners = {
        name: found
        for name, levels in design.categories.items()
        if len(levels) <= MOST_NAMED and (found := _partners(design, name))
    }
    if not partners:
        return along
    split = min(reversed(partners), key=lambda name: len(design.categories[name]))
    levels = design.categories[split]
    codes = np.array([*map(levels.index, stored_values(result.observations, split))])

    def split_up(predictor: Predictor) -> Predictor:
        if predictor.variable not in partners[split]:
            return predictor
        x = predictor.x
        if predictor.levels:  # side by side, each with its share of the jitter
            x = x.round() + _offsets(len(levels))[codes] + (x - x.round()) * 0.8 / len(levels)
        return replace(predictor, x=x, split=split)

    return [split_up(each) for each in along if each.variable != split]


def _partners(design: Design, category: str) -> set[str]:
    """Two categories alone are always drawn together: parallel lines show what was assumed."""
    found = (
        set(design.categories) if len(design.variables) == len(design.categories) == 2 else set()
    )
    for column in (each for each in design.columns if category in dict(each.levels)):
        found.update(dict(column.levels), *map(names_in, column.numeric))
    return found - {category}


def _offsets(count: int) -> Floats:
    return ((np.arange(count) + 0.5) / count - 0.5) * _WIDTH


@dataclass(frozen=True)
class Interaction:
    result: Result
    predictor: Predictor

    def adjusted_response(self) -> Floats:
        return adjusted_response(self.result, self.predictor)

    def draw(self, ax: Axes, points: Points, solution: int) -> dict[str, Any]:
        """Gives the legend. The points are ringed in their level's colour."""
        observations, predictor = self.result.observations, self.predictor
        split = str(predictor.split)
        levels, of_row = observations.design.categories[split], stored_values(observations, split)
        legend = {}
        for number, (level, offset) in enumerate(zip(levels, _offsets(len(levels)), strict=True)):
            style, own = series_style(number), np.flatnonzero(of_row == level)
            view = predictor.x[own].min(), predictor.x[own].max()
            grid, (mean, lower, upper, *_) = relation_along(
                self.result, predictor, observations, view, solution, {split: level}
            )
            if predictor.levels:  # each has a flat stretch of three places
                grid, half = np.arange(len(predictor.levels)) + offset, 0.42 * _WIDTH / len(levels)
                mean, lower, upper = mean[::3], lower[::3], upper[::3]
                band = to_rgba(style["color"], 1.6 * LEVEL_BAND)
                ax.bar(grid, upper - lower, 2 * half, lower, color=band, linewidth=0, zorder=2.6)
                ax.hlines(mean, grid - half, grid + half, style["color"], zorder=2.8)
            else:
                band = to_rgba(style["color"], LEVEL_BAND)
                ax.fill_between(grid, lower, upper, facecolor=band, linewidth=0, zorder=2.6)
            ax.plot(grid, mean, zorder=2.8, path_effects=halo(self.result.n), **style)
            points.ring(ax, own, style["color"])
            legend[plain(f"{split}: {level}", 50)] = Line2D([], [], **style)
        return legend
