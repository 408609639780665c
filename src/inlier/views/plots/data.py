"""The data before any fit."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from inlier.arrays import Floats, Mask
from inlier.data.observations import Observations, observe
from inlier.data.replicates import stacked
from inlier.data.spec import Spec
from inlier.data.table import as_table
from inlier.model.robust import ranks
from inlier.results.result import labels_at
from inlier.views.plots.canvas import GREY, plain, sized
from inlier.views.plots.points import MOST_LABELS, Points, response_label
from inlier.views.plots.predictors import Predictor, predictors, row_numbers

_ACROSS = 3
_MOST_RANKED = 200_000  # rows, which settle a correlation's two decimals


def plot_data(formula: str, data: Any, figure: Figure | None = None, **options: Any) -> Figure:
    """The response against each predictor, before any fit."""
    return draw_data(observe(*stacked(Spec(formula).with_options(options), as_table(data))), figure)


def draw_data(observations: Observations, figure: Figure | None) -> Figure:
    along = predictors(observations) or [row_numbers(observations)]
    across, down = min(len(along), _ACROSS), -(-len(along) // _ACROSS)
    figure = sized(figure, 0.7 + 0.35 * across, 1.1 if across == 1 else 0.75 * down)
    grid = figure.add_gridspec(
        2 * down, across + 1, height_ratios=[1, 5] * down, width_ratios=[*[6] * across, 1]
    )
    for number, predictor in enumerate(along):
        row, column = divmod(number, across)
        ax = figure.add_subplot(grid[2 * row + 1, column])
        _scatter(ax, observations, predictor)
        ax.tick_params(labelleft=not column)
        if predictor.variable:
            top = figure.add_subplot(grid[2 * row, column], sharex=ax)
            _histogram(top, predictor.x, ax.get_xlim(), len(predictor.levels), "vertical")
            if not predictor.levels:
                title = _correlations(predictor.x, observations.response.per_unit)
                top.set_title(plain(title), fontsize="small")
        if not column:
            ax.set_ylabel(response_label(observations))
            side = figure.add_subplot(grid[2 * row + 1, across], sharey=ax)
            _histogram(side, observations.response.per_unit, ax.get_ylim(), 0, "horizontal")
    return figure


def _scatter(ax: Axes, observations: Observations, predictor: Predictor) -> None:
    points = Points.of(observations, predictor)
    view = np.array([points.view(_central(points.at[:, axis]))[axis] for axis in range(2)])
    points.draw(ax, view)
    predictor.describe(ax)
    named = len(observations) <= MOST_LABELS and len(observations.design.variables) < 2
    rows = np.arange(len(observations)) if named else points.notable(view)
    labels = labels_at(observations.labels, observations.kept[rows])
    points.label(ax, view, rows, list(map(str, labels)))


def _central(values: Floats) -> Mask:
    low, high = np.quantile(values, [0.1, 0.9], method="nearest")
    return np.asarray((values >= low) & (values <= high))


def _histogram(
    ax: Axes, values: Floats, view: tuple[float, float], levels: int, orientation: Any
) -> None:
    bins = levels or int(np.clip(2 * np.sqrt(len(values)), 8, 60))
    counts, edges = np.histogram(values, bins, view)
    ax.stairs(counts, edges, orientation=orientation, fill=True, color=GREY, alpha=0.6)
    ax.set_axis_off()


def _correlations(x: Floats, y: Floats) -> str:
    """Pearson's, and Spearman's, which one wild row cannot move."""
    x, y = (each[:: 1 + len(x) // _MOST_RANKED] for each in (x, y))
    if not (np.ptp(x) and np.ptp(y)):
        return ""
    scaled = [(values - values.mean()) / np.ptp(values) for values in (x, y)]
    pearson, spearman = (np.min(np.corrcoef(pair)) for pair in (scaled, [ranks(x), ranks(y)]))
    return f"Pearson {pearson:z.2f}, Spearman {spearman:z.2f}".replace("-", "−")
