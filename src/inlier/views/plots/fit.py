"""One fit's relation over the data, with its residuals."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from inlier.outputs import PathName
from inlier.results.outliers import OUTLIER
from inlier.results.residuals import conditional_residuals, standardised_residuals
from inlier.results.result import Result
from inlier.views.plots import canvas
from inlier.views.plots.canvas import NEW_BAND, ink, plain, series_style
from inlier.views.plots.framing import Framing
from inlier.views.plots.levels import forest_height
from inlier.views.plots.panel import (
    Panel,
    fitted_values,
    inner_legend,
    panel_predictors,
    points_of,
    trusted_rows,
)
from inlier.views.plots.predictors import Predictor

_LINEAR_SIGMAS = 2  # the residuals' axis turns logarithmic beyond this
_MOST_SIGMAS = 50


def plot_fit(
    result: Result,
    ax: Axes | None = None,
    *,
    threshold: float = OUTLIER,
    xscale: str | None = None,
    yscale: str | None = None,
    fold: bool | float | None = None,
) -> Axes:
    """The relation over the data: in a new figure with its residuals, or as one panel on `ax`."""
    framing = Framing(xscale, yscale, fold)
    if ax is None:
        return draw_fit(result, None, threshold, framing)
    along = panel_predictors(result)
    predictor = along[0] if len(along) == 1 else None
    inner_legend(ax, result, Panel(ax, result, predictor, threshold, framing).draw_solutions())
    return ax


def save_fit_plot(result: Result, path: PathName, *, threshold: float = OUTLIER) -> None:
    canvas.check_plot_suffix(path)
    figure = canvas.blank_figure()
    draw_fit(result, figure, threshold)
    canvas.save_figure(figure, path)


def draw_fit(
    result: Result, figure: Figure | None, threshold: float, framing: Framing | None = None
) -> Axes:
    """Fill a figure with the panels of `plot_fit`."""
    along = panel_predictors(result)
    if len(along) > 1:
        across = 2 if len(along) < 4 else 3
        down = len(along) // across + 1
        figure = canvas.sized(figure, 0.2 + 0.5 * across, 0.2 + 0.55 * down)
        cells = [*((j + 1, j + 1) for j in range(len(along))), (len(along) + 1, down * across)]
        axes = [figure.add_subplot(down, across, cell) for cell in cells]
    elif result.observations.design.variables:
        figure = canvas.sized(figure, 1.1, 1.2)
        axes = list(figure.subplots(2, sharex=True, height_ratios=(3, 1)))
    else:
        figure = canvas.sized(
            figure, 1.1, forest_height(len(np.unique(along[0].x)) if along[0] else result.n)
        )
        axes = [figure.add_subplot()]

    panels = [
        Panel(ax, result, each, threshold, framing) for ax, each in zip(axes, along, strict=False)
    ]
    legend = {label: key for panel in panels for label, key in panel.draw_solutions().items()}
    if len(along) > 1:
        _residuals(axes[-1], result, fitted_values(result), threshold)
    elif len(axes) > 1:
        _residuals(axes[-1], result, panels[0].predictor, threshold)
        axes[0].set_xlabel("")
        figure.align_ylabels(axes)
    figure.legend(
        legend.values(),
        legend,
        loc="outside upper center",
        ncols=2 if len(legend) < 7 else 3,
        frameon=False,
        fontsize="small",
    )
    if result.has_outliers:
        canvas.probability_bar(axes)
    return axes[0]


def _residuals(ax: Axes, result: Result, predictor: Predictor, threshold: float) -> None:
    """On a scale that turns smoothly logarithmic, so that inliers and wild rows both show."""

    def height(sigmas: Any) -> Any:
        return np.arcsinh(np.divide(sigmas, _LINEAR_SIGMAS))

    points, given_others = points_of(result, predictor, threshold), conditional_residuals(result)
    sigmas = standardised_residuals(result)[0] if given_others is None else given_others
    view = points.view(trusted_rows(result))
    ends = np.clip([sigmas.min(), sigmas.max()], [-_MOST_SIGMAS, 2.5], [-2.5, _MOST_SIGMAS])
    view[1] = height(ends) + np.array([-0.1, 0.1]) * np.ptp(height(ends))
    ticks = [-2, 2, *(float(f"{end:.0e}") for end in ends if abs(end) > 7)]
    if np.ptp(view[1]) < 5:
        ticks.append(0)
    ax.set_yticks(height(ticks), [plain(f"{tick:g}".replace("-", "−")) for tick in ticks])
    ax.axhspan(*height([-2, 2]), facecolor=to_rgba(series_style(0)["color"], NEW_BAND), lw=0)
    ax.axhline(0, color=ink(), linewidth=0.6, zorder=2.8)
    points.at_heights(height(sigmas)).without_bars().draw(ax, view)
    ax.set_ylabel(plain("residual / σ") + ("" if given_others is None else ",\ngiven the others"))
    predictor.describe(ax)
