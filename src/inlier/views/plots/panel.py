"""One panel of data along a predictor, and the relations over it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from inlier.arrays import Floats, Mask
from inlier.model.links import LINKS
from inlier.results.outliers import checked_threshold
from inlier.results.residuals import standardised_residuals, unit_means
from inlier.results.result import Result
from inlier.views.levels import level_name
from inlier.views.plots import canvas
from inlier.views.plots.along import relation_along
from inlier.views.plots.canvas import BAND, GREY, NEW_BAND, plain, series_style
from inlier.views.plots.framing import Framing
from inlier.views.plots.interaction import Interaction, with_splits
from inlier.views.plots.levels import MOST_NAMED, draw_level_lines
from inlier.views.plots.overlay import Overlay, code_columns, varying_within_levels
from inlier.views.plots.points import Points, response_label
from inlier.views.plots.predictors import (
    Predictor,
    adjusted_response,
    can_hold_fixed,
    predictors,
    row_numbers,
)
from inlier.views.plots.steep import is_drawn_sideways, sideways_bands
from inlier.views.rows import row_names

Legend = dict[str, Any]  # label: handle


def points_of(result: Result, predictor: Predictor, threshold: float) -> Points:
    points = Points.of(result.observations, predictor)
    return replace(points, p=result.record.p_outlier, threshold=checked_threshold(threshold))


class Panel:
    """The data along one predictor, or with `None` along the fitted value, ready for relations."""

    def __init__(
        self,
        ax: Axes,
        result: Result,
        predictor: Predictor | None,
        threshold: float,
        framing: Framing | None = None,
    ) -> None:
        observations, framing = result.observations, framing or Framing()
        predictor = predictor and framing.along(result, predictor)
        self.ax, self.result, self.predictor = ax, result, predictor or fitted_values(result)
        self.diagonal, self.forest = predictor is None, not observations.design.variables
        points = points_of(result, self.predictor, threshold)
        self.overlay: Overlay | Interaction | None = None
        if predictor and (predictor.split or code_columns(observations)):
            self.overlay = (Interaction if predictor.split else Overlay)(result, predictor)
            adjusted = self.overlay.adjusted_response()
        else:
            adjusted = adjusted_response(result, self.predictor)
        heights = _heights(result, adjusted)
        self._adjusted = adjusted is not observations.response.y
        scale = framing.of_response(result, heights, trusted_rows(result))
        points = replace(
            points.at_heights(heights, result.model.link.natural),
            scales=(scale if self.diagonal else self.predictor.scale, scale),
        )
        self.points = points = points.sideways() if self.forest else points
        self.view = points.view(trusted_rows(result))
        if predictor and not (self.forest or self._adjusted or result.model.relation.is_steep):
            self._widen_to_the_relation()
        points.draw(ax, self.view)

        rows = points.notable(self.view)
        label = response_label(observations, title=(result.spec.axis_titles or {}).get("y"))
        if self.forest:
            ax.set(xlabel=label, ylim=self.view[1, ::-1])
            if self._name_lines():
                low, high = self.view[0]
                rows = rows[(points.at[rows, 0] < low) | (points.at[rows, 0] > high)]
        else:
            is_moved = self._adjusted and not result.model.distribution.two_valued
            ax.set_ylabel(f"{label}, adjusted" if is_moved else label)
            self.predictor.describe(ax)
        points.label(ax, self.view, rows, row_names(result, observations.kept[rows]))

    def _name_lines(self) -> bool:
        """Name the levels or rows down the side of a forest plot. True if each row is named."""
        ax, result = self.ax, self.result
        if result.observations.groupings:
            levels = result.levels[0]
            named = range(len(levels.labels) if len(levels.labels) <= MOST_NAMED else 0)
            ax.set_yticks(named, [plain(level_name(levels, at)) for at in named], fontsize="small")
            ax.set_ylabel(plain(levels.group))
            return False
        if result.n > MOST_NAMED:
            ax.set_ylabel("row")
            return False
        names = map(plain, row_names(result, result.observations.kept))
        ax.set_yticks(self.predictor.x, names, fontsize="small")
        return True

    def _widen_to_the_relation(self) -> None:
        """It may pass beyond the rows, as below their limits, but must not squeeze them."""
        scale, x, (left, right) = self.points.scales[1], self.predictor.x, self.view[0]
        line = scale.position(unit_means(self.result)[(x >= left) & (x <= right)])
        low, high = scale.position(self.view[1])
        line = line[(line > 2 * low - high) & (line < 2 * high - low)]
        margin = 0.03 * (high - low)
        ends = (line - margin).min(initial=low), (line + margin).max(initial=high)
        self.view[1] = scale.value(np.array(ends))

    def draw_solutions(self) -> Legend:
        if self.diagonal:
            ends = self.view[0]
            return {"relation": self.ax.plot(ends, ends, **series_style(0))[0]} | self.key()
        if self.overlay:
            return self.overlay.draw(self.ax, self.points, 0) | self.key()
        legend, solutions = {}, self.result.solutions
        # The others have periods of their own.
        for number, solution in enumerate(solutions[:1] if self.predictor.period else solutions):
            title = f"solution {number + 1} ({solution.probability:.0%})"
            title = title if len(solutions) > 1 else "relation"
            # A new yes or no may be either, almost anywhere.
            predictive = not self.result.model.distribution.two_valued
            band, new = self.relation(self.result, number, number, predictive=predictive)
            legend[plain(f"{title}, 95% band")] = band
            if predictive:
                legend.setdefault(plain("95% of new inliers"), new)
        if self.result.observations.groupings and not self._adjusted:
            legend |= draw_level_lines(self.ax, self.result, self.predictor.x, sideways=self.forest)
        return legend | self.key()

    def key(self) -> Legend:
        return {str(handle.get_label()): handle for handle in self.points.legend()}

    def relation(
        self, result: Result, solution: int, number: int, *, predictive: bool = False
    ) -> tuple[Any, Any]:
        """Draw one relation in the style `number`. Gives the keys to it and to its wider band."""
        ax, style = self.ax, series_style(number)
        if code_columns(result.observations):
            (key,) = Overlay(result, self.predictor).draw(ax, None, solution, style).values()
            return key, key
        view = tuple(self.view[int(self.forest)])
        sideways = self.forest or is_drawn_sideways(result)
        grid, (mean, *ends) = (
            sideways_bands(result, solution)
            if is_drawn_sideways(result)
            else relation_along(result, self.predictor, self.result.observations, view, solution)
        )
        fill = ax.fill_betweenx if sideways else ax.fill_between
        narrow, wide = (to_rgba(style["color"], alpha) for alpha in (BAND, NEW_BAND))
        if predictive:
            fill(grid, ends[2], ends[3], facecolor=wide, linewidth=0)
        edge = {"edgecolor": style["color"], "linewidth": 0.0 if predictive else 0.4}
        fill(grid, ends[0], ends[1], facecolor=narrow, zorder=2.7 - number / 100, **edge)
        style["path_effects"] = canvas.halo(result.n)
        ax.plot(*((mean, grid) if sideways else (grid, mean)), zorder=2.8, **style)
        line = Line2D([], [], **series_style(number))
        return (Patch(facecolor=narrow, linewidth=0), line), Patch(facecolor=wide, linewidth=0)

    def background(self, mean: float, sd: float) -> Any:
        """Shade a population of outliers, given in standardised units."""
        model = self.result.model
        ends = model.link.from_natural(model.scaling.to_data(mean + np.array([-sd, sd])))
        span = self.ax.axvspan if self.forest else self.ax.axhspan
        return span(ends[0], ends[1], facecolor=to_rgba(GREY, 0.13), linewidth=0, zorder=0.5)


def panel_predictors(result: Result, *, split: bool = True) -> list[Predictor | None]:
    along = predictors(result.observations) or [row_numbers(result.observations)]
    if result.observations.groupings and not result.observations.design.variables:
        return [Predictor("level", result.observations.levels[0].codes.astype(float))]
    if code_columns(result.observations):
        along = varying_within_levels(result.observations, along)
        return [*along] if along and result.model.relation.row_by_row else [None]
    if len(along) > 1 and not can_hold_fixed(result):
        return [None]
    return [*(with_splits(result, along) if split else along)]


def fitted_values(result: Result) -> Predictor:
    return Predictor(response_label(result.observations, "fitted "), unit_means(result))


def _heights(result: Result, adjusted: Floats) -> Floats:
    """Each row as it would be with the other predictors held fixed, moved on the natural scale."""
    link, response = result.model.link, result.observations.response
    if link.natural == "identity":
        return adjusted
    if adjusted is response.y:
        return response.per_unit
    held = adjusted - response.y + result.fitted
    move = link.to_natural(held) - link.to_natural(unit_means(result))
    with np.errstate(divide="ignore"):
        return link.from_natural(LINKS[link.natural].of_mean(response.per_unit) + move)


def trusted_rows(result: Result) -> Mask:
    """The rows that must be in view, because the relation rests on them."""
    measured = result.observations.response.side == 0
    if result.has_outliers:
        return np.asarray(measured & (result.record.p_outlier < 0.5))
    furthest = 5 if result.model.robust else np.inf
    return np.asarray(measured & (np.abs(standardised_residuals(result)[0]) < furthest))


def inner_legend(ax: Axes, result: Result, legend: Legend) -> None:
    place: Any = "upper left" if result.n > canvas.DENSE else "best"  # which is slow to find
    ax.legend(legend.values(), legend, loc=place, fontsize="small")
