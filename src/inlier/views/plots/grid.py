"""A small panel for each of many groups' fits."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from inlier.results.result import Result
from inlier.views.plots.canvas import GREY, plain
from inlier.views.plots.framing import Framing
from inlier.views.plots.panel import Legend, Panel, panel_predictors

CELL = 2.3, 1.9  # inches, for a panel with its title and ticks
_WITHIN_CELL = 0.19, 0.13, 0.78, 0.68  # the panel's left, bottom, width and height
_MARGINS = 0.25, 0.25, 0.3  # inches for the figure's own labels: left, bottom and top


class Tile(NamedTuple):
    title: str
    caption: str
    result: Result | None  # None for a group that could not be fitted


class GridStyle(NamedTuple):
    threshold: float
    framing: Framing
    heights: tuple[float, float] | None  # a range of the response that every panel is to show


def draw_grid(
    figure: Figure | None, tiles: Iterable[Tile], count: int, across: int | None, style: GridStyle
) -> Figure:
    """Panels are placed by hand, since a layout engine takes minutes for hundreds."""
    across = min(across or min(math.ceil(count**0.5), 12), count)
    down, (left, bottom, top) = math.ceil(count / across), _MARGINS
    width, height = left + across * CELL[0], bottom + top + down * CELL[1]
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_size_inches(width, height)
    figure.set_layout_engine("none")
    legend: Legend = {}
    labels = "", ""
    for place, tile in enumerate(tiles):
        corner = left + place % across * CELL[0], height - top - (1 + place // across) * CELL[1]
        box = (np.r_[corner, 0, 0] + np.tile(CELL, 2) * _WITHIN_CELL) / np.tile([width, height], 2)
        ax = figure.add_axes(tuple(box))
        keys = draw_tile(ax, tile, style)
        legend |= {label: key for label, key in keys.items() if not label.startswith("solution")}
        labels = ax.get_xlabel() or labels[0], ax.get_ylabel() or labels[1]
        ax.set(xlabel="", ylabel="")
    figure.supxlabel(labels[0], y=0.08 / height, fontsize="medium")
    figure.supylabel(labels[1], x=0.08 / width, fontsize="medium")
    if across > 1:
        look = {"ncols": len(legend) or 1, "frameon": False, "fontsize": "x-small"}
        figure.legend(legend.values(), legend, loc="upper center", columnspacing=1, **look)
    return figure


def draw_tile(ax: Axes, tile: Tile, style: GridStyle) -> Legend:
    title = "\n".join(plain(each, 32) for each in (tile.title, tile.caption) if each)
    ax.set_title(title, fontsize="x-small", y=1.0, pad=3)
    if tile.result is None:
        ax.text(0.5, 0.5, "not fitted", color=GREY, ha="center", transform=ax.transAxes)
        ax.set(xticks=[], yticks=[])
        return {}
    along = panel_predictors(tile.result)
    predictor = along[0] if len(along) == 1 else None
    panel = Panel(ax, tile.result, predictor, style.threshold, style.framing)
    legend = panel.draw_solutions()
    if style.heights and predictor and not panel.forest and ax.get_yscale() == "linear":
        low, high = ax.get_ylim()
        low, high = min(low, style.heights[0]), max(high, style.heights[1])
        ax.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))
    for axis, is_plain in (
        (ax.xaxis, not (panel.predictor.levels or panel.predictor.is_date)),
        (ax.yaxis, not panel.forest),
    ):
        axis.set_minor_locator(NullLocator())
        if is_plain and axis.get_scale() != "symlog":
            is_log = axis.get_scale() == "log"
            axis.set_major_locator(
                LogLocator(numticks=5) if is_log else MaxNLocator(4, steps=[1, 2, 5, 10])
            )
        axis.get_offset_text().set_fontsize("x-small")
    ax.tick_params(labelsize="x-small", length=2, pad=1.5)
    return legend
