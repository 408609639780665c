"""The draws themselves: chain by chain, and pair by pair."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from inlier.arrays import Floats
from inlier.data.names import unknown
from inlier.errors import InputError
from inlier.results.result import Result
from inlier.views.estimates import estimates
from inlier.views.plots.canvas import plain, series_style, sized, with_unit

MOST_TRACES = 10
MOST_CORNERS = 4
_MOST_STEPS = 1000  # of a chain, drawn
_BINS = 96
_MASSES = (0.95, 0.68)


def plot_traces(
    result: Result, figure: Figure | None = None, *, parameters: Sequence[str] | None = None
) -> Figure:
    """Each chain's density and its path."""
    names = _checked(parameters or result.model.names[:MOST_TRACES], [result])
    figure = sized(figure, 1.25, 0.12 + 0.25 * len(names))
    axes = figure.subplots(len(names), 2, width_ratios=(5, 1), sharey="row", squeeze=False)
    labels, health = _labels([result]), result.record.diagnostics
    for name, (path, side) in zip(names, axes, strict=True):
        chains, position = result.draws[name], result.model.names.index(name)
        steps = np.arange(0, chains.shape[1], -(-chains.shape[1] // _MOST_STEPS))
        view = _view(chains.ravel())
        for number, chain in enumerate(chains):
            style = series_style(number)
            path.plot(steps, chain[steps], color=style["color"], linewidth=0.4, alpha=0.6)
            (grid,), density = _density([chain], [view])
            side.plot(density, grid, linewidth=1, **style)
        path.set(xlim=(0, steps[-1]), ylim=_limits([chains.ravel()]))
        path.tick_params(labelsize="small")
        path.set_title(labels[name], loc="left", fontsize="medium", x=0.08, y=1.0)
        title = f"R-hat {health.rhat[position]:.3f}, ESS {health.ess_bulk[position]:.0f}"
        path.set_title(title, loc="right", fontsize="small", y=1.0)
        path.yaxis.set_major_locator(MaxNLocator(3))
        if name != names[-1]:
            path.set_xticks([])
        side.set_axis_off()
    axes[-1, 0].set_xlabel("draw")
    return figure


def plot_corner(
    fits: Mapping[str, Result],
    figure: Figure | None = None,
    *,
    parameters: Sequence[str] | None = None,
) -> Figure:
    """The 68% and 95% regions of each pair of parameters."""
    results = list(fits.values())
    shared = [name for name in results[0].draws if all(name in each.draws for each in results)]
    names = _checked(parameters or shared[:MOST_CORNERS], results)
    size, labels = len(names), _labels(results)
    figure = sized(figure, 0.65 + 0.14 * size, 0.7 + 0.2 * size)
    series = _series(fits, names)
    draws = list(series.values())
    grid = figure.add_gridspec(size, size)
    for column, row in combinations_with_replacement(range(size), 2):
        ax = figure.add_subplot(grid[row, column])
        pair = list(dict.fromkeys([names[column], names[row]]))
        for number, values in enumerate(draws):
            if not all(name in values for name in pair):
                continue
            if row == column:
                _curve(ax, values[pair[0]], series_style(number))
            else:
                _regions(ax, values[pair[0]], values[pair[1]], series_style(number))
        for axis, name in zip((ax.xaxis, ax.yaxis), pair, strict=False):
            limits = _limits([values[name] for values in draws if name in values])
            ax.set(**{"xlim" if axis is ax.xaxis else "ylim": limits})
            axis.set_major_locator(MaxNLocator(4, prune="both"))
            axis.set_label_text(labels[name], fontsize="small" if size > 3 else "medium")
        if row == column:
            ax.set(yticks=[], ylim=(0, None))
        ax.tick_params(labelsize="small")
        ax.tick_params("x", labelrotation=45 * (size > 3))
        ax.label_outer()
    if len(series) > 1:
        lines = [Line2D([], [], **series_style(number)) for number in range(len(series))]
        figure.legend(lines, map(plain, series), loc="upper right", frameon=False)
    return figure


def _series(fits: Mapping[str, Result], names: list[str]) -> dict[str, dict[str, Floats]]:
    """The draws of each solution of each fit, by its title and then by parameter."""
    series = {}
    for title, result in fits.items():
        for number, solution in enumerate(result.solutions, 1):
            label = f"{title} solution {number} ({solution.probability:.0%})".strip()
            series[label if len(result.solutions) > 1 else title] = {
                name: result.draws[name].ravel()[solution.positions]
                for name in names
                if name in result.draws
            }
    return series


def _checked(names: Sequence[str], results: list[Result]) -> list[str]:
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    known = list({name: None for result in results for name in result.draws})
    if not names:
        raise InputError("The fits have no parameter in common. Name some with `parameters`.")
    for name in names:
        if name not in known:
            raise InputError(unknown("parameter", name, known))
    return names


def _labels(results: list[Result]) -> dict[str, str]:
    return {each.name: with_unit(each.name, each.unit) for r in results for each in estimates(r)}


def _view(values: Floats) -> tuple[float, float]:
    """Nearly all of the draws, less any long tail."""
    least, low, high, most = np.quantile(values, [0.001, 0.05, 0.95, 0.999])
    span = high - low or abs(high) or 1.0
    slack = 1e-3 * span  # so that even a constant has some width
    return max(least, low - span) - slack, min(most, high + span) + slack


def _limits(samples: list[Floats]) -> tuple[float, float]:
    ends = np.array([_view(values) for values in samples])
    return ends.min() - 0.07 * np.ptp(ends), ends.max() + 0.07 * np.ptp(ends)


def _density(values: list[Floats], views: list[tuple[float, float]]) -> tuple[list[Floats], Floats]:
    """A smoothed histogram, as the centres of its bins along each axis and each bin's mass."""
    scaled = [(each - low) / (high - low) for each, (low, high) in zip(values, views, strict=True)]
    counts = np.histogramdd(scaled, _BINS, [(0, 1)] * len(values))[0]
    bandwidth = 1.2 * _BINS * len(values[0]) ** (-1 / (4 + len(values)))
    width = [bandwidth * np.clip(each.std(), 0.02, 0.15) for each in scaled]
    centres = [low + (high - low) * (np.arange(_BINS) + 0.5) / _BINS for low, high in views]
    return centres, gaussian_filter(counts, width) / len(values[0])


def _curve(ax: Axes, values: Floats, style: dict[str, Any]) -> None:
    (centres,), mass = _density([values], [_view(values)])
    ax.fill_between(centres, mass / mass.max(), facecolor=to_rgba(style["color"], 0.18), lw=0)
    ax.plot(centres, mass / mass.max(), **style)


def _regions(ax: Axes, x: Floats, y: Floats, style: dict[str, Any]) -> None:
    # A narrow ridge is levelled before it is smoothed, which would otherwise widen it.
    middle, spans = np.median(x), [np.ptp(_view(each)) for each in (x, y)]
    u, v = (
        np.clip((each - np.median(each)) / span, -1, 1)
        for each, span in zip((x, y), spans, strict=True)
    )
    ridge = (u @ v) ** 2 > 0.25 * (u @ u) * (v @ v)
    slope = (u @ v) / (u @ u) * spans[1] / spans[0] if ridge else 0.0
    level = y - slope * (x - middle)
    centres, mass = _density([x, level], [_view(x), _view(level)])
    across, up = np.meshgrid(*centres, indexing="ij")
    up += slope * (across - middle)

    ordered = np.sort(mass, axis=None)[::-1]
    ranks = np.searchsorted(ordered.cumsum(), _MASSES).clip(max=np.count_nonzero(ordered) - 1)
    levels, colour = np.unique(ordered[ranks]), style["color"]
    fills = [to_rgba(colour, 0.18), to_rgba(colour, 0.45)][: len(levels)]
    ax.contourf(across, up, mass, [*levels, 2.0], colors=fills)
    ax.contour(
        across, up, mass, levels, colors=[colour], linestyles=[style["linestyle"]], linewidths=1
    )
