"""Two methods' differences against their means (Bland & Altman 1986), with the fitted bias."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from inlier.arrays import Floats
from inlier.model.robust import INTERVAL, quantiles
from inlier.results.method_bias import first_method, second_method_draws
from inlier.results.outliers import OUTLIER
from inlier.results.residuals import standardised_residuals
from inlier.results.result import Result
from inlier.views.plots.canvas import (
    BAND,
    NEW_BAND,
    axes_or_new,
    ink,
    plain,
    probability_bar,
    series_style,
    with_unit,
)
from inlier.views.plots.panel import inner_legend, points_of, trusted_rows
from inlier.views.plots.predictors import Predictor
from inlier.views.plots.scales import AxisScale
from inlier.views.rows import row_names

_GRID = 100
_DRAWS = 2000
_Z_95 = 1.96


def plot_differences(
    result: Result,
    ax: Axes | None = None,
    *,
    percent: bool | None = None,
    threshold: float = OUTLIER,
) -> Axes:
    """For two methods, y − x against their mean, with the fitted bias."""
    observations = result.observations
    observations.require_two_methods()
    x, y, trusted = first_method(result), observations.response.y, trusted_rows(result)
    sd, means = standardised_residuals(result)[1], (x + y) / 2
    if percent is None:
        percent = bool((x > 0).all() and (y > 0).all() and np.log(sd / x).std() < np.log(sd).std())

    def placed(first: Floats, second: Floats) -> tuple[Floats, Floats]:
        mean = (first + second) / 2
        return mean, (second - first) * (
            100 / np.where(mean, np.abs(mean), np.inf) if percent else 1
        )

    first, second = observations.design.variables[0], observations.response.name
    unit, scale = observations.response.unit, AxisScale.of(means, None, suits=percent)
    along = Predictor(with_unit(f"mean of {first} and {second}", unit), means, scale=scale)
    points = points_of(result, along, threshold).without_bars().at_heights(placed(x, y)[1])
    is_new, ax, style = ax is None, axes_or_new(ax, 1.1, 0.9), series_style(0)
    if is_new and result.has_outliers:
        probability_bar([ax])

    low, high = np.quantile(x[trusted], [0, 1])
    grid = (np.geomspace if percent and low > 0 else np.linspace)(low, high, _GRID)
    middle, *ends = quantiles(second_method_draws(result, grid, _DRAWS), (0.5, *INTERVAL))
    noise = _Z_95 * _typical_sd(x[trusted], sd[trusted], grid)
    at, line = placed(grid, middle)
    pairs = placed(grid, middle - noise)[1], placed(grid, middle + noise)[1]
    interval = placed(grid, ends[0])[1], placed(grid, ends[1])[1]
    wide = ax.fill_between(at, *pairs, facecolor=to_rgba(style["color"], NEW_BAND), linewidth=0)
    narrow = ax.fill_between(at, *interval, facecolor=to_rgba(style["color"], BAND), linewidth=0)
    drawn = ax.plot(at, line, zorder=2.8, **style)[0]
    ax.axhline(0, color=ink(), linewidth=0.6, zorder=2.6)

    view = points.view(trusted)
    shown = np.r_[view[1], 0, *pairs]
    view[1] = np.array([shown.min(), shown.max()]) + np.array([-0.04, 0.04]) * np.ptp(shown)
    points.draw(ax, view)
    rows = points.notable(view)
    points.label(ax, view, rows, row_names(result, observations.kept[rows]))
    along.describe(ax)
    ax.set_ylabel(with_unit(f"{second} − {first}", "% of the mean" if percent else unit))
    legend = {plain("bias, 95% band"): (narrow, drawn), plain("95% of good pairs"): wide}
    inner_legend(ax, result, legend | {str(key.get_label()): key for key in points.legend()})
    return ax


def _typical_sd(x: Floats, sd: Floats, levels: Floats) -> Floats:
    """A constant plus a share of the level, fitted to the rows' own."""
    constant, share = np.linalg.lstsq(np.c_[1 / sd, np.abs(x) / sd], np.ones(len(x)))[0]
    return np.asarray((constant + share * np.abs(levels)).clip(sd.min(), sd.max()))
