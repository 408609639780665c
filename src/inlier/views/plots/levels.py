"""The levels of pooled groups: their effects, and a line for each."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from inlier.arrays import Floats, Ints, evenly
from inlier.data.covariates import ANY_LEVEL, LevelRows
from inlier.results.levels import GroupLevels, named_group
from inlier.results.outliers import OUTLIER
from inlier.results.result import Result
from inlier.views.levels import level_name
from inlier.views.plots import canvas
from inlier.views.plots.canvas import GREY, PROBABILITY, ink, plain
from inlier.views.plots.points import Points

MOST_NAMED = 60  # levels or rows, down the side of a forest plot
_MOST_LINES, _MOST_DRAWN = 80, 2000  # levels
_MOST_LABELS, _ROWS_FOR_A_LINE = 8, 40


def plot_levels(
    result: Result,
    group: str | None = None,
    figure: Figure | None = None,
    *,
    threshold: float = OUTLIER,
) -> Figure:
    """Each level's effects with their 95% intervals, in a panel for each term."""
    levels = named_group(result.levels, group)
    shown = _chosen(levels, _MOST_DRAWN)
    shown = shown[levels.estimates[0, shown, 0].argsort()]
    count, places = len(levels.terms), np.arange(len(shown), dtype=float)
    figure = canvas.sized(figure, 0.6 + 0.45 * count, forest_height(len(shown)))
    axes = figure.subplots(1, count, sharey=True, squeeze=False)[0]
    named, zeros = len(shown) <= MOST_NAMED, np.zeros((len(shown), 2))
    names, p = [level_name(levels, at) for at in shown.tolist()], levels.p_outlier[shown]
    for ax, term, (median, lower, upper) in zip(
        axes, levels.terms, levels.estimates[:, shown].T.swapaxes(1, 2), strict=True
    ):
        bars = (np.column_stack([each, zeros[:, 0]]) for each in (median - lower, upper - median))
        at = np.column_stack([median, places])
        points = Points(
            at, next(bars), next(bars), zeros, zeros[:, 0], p, threshold, response_axis=0
        )
        view = points.view(~(p > 0.5))
        ax.axvline(0, color=ink(), linewidth=0.6)
        points.draw(ax, view)
        rows = points.notable(view)
        if named:
            rows = rows[(median[rows] < view[0, 0]) | (median[rows] > view[0, 1])]
        points.label(ax, view, rows, [names[row] for row in rows])
        ax.set_xlabel(plain(f"effect on {term}"))
    ticks = slice(len(shown) * named)
    axes[0].set_yticks(places[ticks], map(plain, names[ticks]), fontsize="small")
    axes[0].set_ylabel(
        plain(levels.group if named else f"{len(levels.labels):,} levels of {levels.group}")
    )
    if result.model.robust:
        label = "probability of being an outlying level"
        scale = ScalarMappable(Normalize(0, 1), PROBABILITY)
        figure.colorbar(scale, ax=list(axes), label=label, aspect=40, pad=0.02)
    return figure


def forest_height(lines: int) -> float:
    return max(0.8, 0.3 + 0.035 * lines) if lines <= MOST_NAMED else 1.0


def draw_level_lines(ax: Axes, result: Result, places: Floats, *, sideways: bool) -> dict[str, Any]:
    """The relation in each level of the first group, through its own rows. Gives the legend.

    `places` are the rows' along the axis. With `sideways`, they are the levels' own.
    """
    levels, covariates = result.levels[0], result.observations.covariates
    own, *others = covariates.levels
    typical = (LevelRows(np.full(len(codes), ANY_LEVEL), z) for codes, z in others)
    covariates = replace(covariates, levels=(own, *typical))
    shown, order = _chosen(levels, _MOST_LINES), np.lexsort((places, own.codes))
    starts = own.codes[order].searchsorted(np.arange(len(levels.labels) + 1))
    members = [order[starts[at] : starts[at + 1]] for at in shown.tolist()]
    members = [
        rows[np.linspace(0, len(rows) - 1, _ROWS_FOR_A_LINE).astype(int)] for rows in members
    ]
    rows = np.concatenate(members)
    these = covariates.take(rows)
    lines = np.column_stack([places[rows], result.fitted_at(these) / these.sizes])
    lines = lines.reshape(len(shown), _ROWS_FOR_A_LINE, 2)
    if sideways:
        lines[:, :, 0] += np.linspace(-0.42, 0.42, _ROWS_FOR_A_LINE)
        lines = lines[:, :, ::-1]
    suspect = np.isin(shown, levels.suspects)
    colours = [
        PROBABILITY(p) if far else GREY
        for p, far in zip(levels.p_outlier[shown], suspect, strict=True)
    ]
    widths = np.where(suspect | sideways, 1.5, 0.6).tolist()
    ax.add_collection(
        LineCollection(list(lines), colors=colours, linewidths=widths, zorder=2.6), autolim=False
    )
    for line, at in list(zip(lines[suspect], shown[suspect], strict=True))[
        : _MOST_LABELS * (not sideways)
    ]:
        name = plain(level_name(levels, int(at)))
        ax.annotate(
            name,
            tuple(line[-1]),
            (3, 0),
            textcoords="offset points",
            va="center",
            fontsize="small",
            path_effects=canvas.halo(),
        )
    some = f"{len(shown)} of the levels" if len(shown) < len(levels.labels) else "each level"
    legend = {plain(f"{some} of {levels.group}"): Line2D([], [], color=GREY, linewidth=0.8)}
    if suspect.any():
        legend["outlying level"] = Line2D([], [], color=PROBABILITY(1.0), linewidth=1.5)
    return legend


def _chosen(levels: GroupLevels, most: int) -> Ints:
    """The likeliest outlying levels, and others evenly spread over the effects."""
    suspects = levels.suspects[: most // 4 if len(levels.labels) > most else most]
    order = levels.estimates[0, :, 0].argsort()
    others = order[~np.isin(order, suspects)]
    spread = evenly(min(most - len(suspects), len(others)), len(others))
    return np.concatenate([suspects, others[spread]])
