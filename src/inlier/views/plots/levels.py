"""The levels of pooled groups: their effects, and a line for each."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from inlier.arrays import Floats, Ints, evenly
from inlier.data.covariates import ANY_LEVEL, LevelRows
from inlier.results.curve_levels import all_levels
from inlier.results.levels import GroupLevels, named_group
from inlier.results.outliers import OUTLIER
from inlier.results.result import Result
from inlier.views.levels import level_name
from inlier.views.plots import canvas
from inlier.views.plots.canvas import GREY, PROBABILITY, ink, plain
from inlier.views.plots.points import Points, pairs
from inlier.views.plots.scales import AxisScale

MOST_NAMED = 60  # levels or rows, down the side of a forest plot
_MOST_INTERVALS = 2000  # levels, in a plot of their effects
_MOST_LINES = 80  # levels, each drawn as a line over the data
_MOST_LABELS = 8  # of those lines
_ROWS_FOR_A_LINE = 40
_WIDEST_SHOWN = 4  # times the median interval; a wider one may run off the axis
_LOG_AXIS_RATIO = 10  # of a curve's greatest value to its least, from which the axis is logarithmic


def plot_levels(
    result: Result,
    group: str | None = None,
    figure: Figure | None = None,
    *,
    threshold: float = OUTLIER,
) -> Figure:
    """Each level's effects with their 95% intervals, in a panel for each term."""
    levels = named_group(all_levels(result), group)
    shown = _chosen(levels, _MOST_INTERVALS)
    shown = shown[_places(*levels.estimates[:, shown, 0]).argsort()]
    count, places = len(levels.terms), np.arange(len(shown), dtype=float)
    figure = canvas.sized(figure, 0.6 + 0.45 * count, forest_height(len(shown)))
    axes = figure.subplots(1, count, sharey=True, squeeze=False)[0]
    named = len(shown) <= MOST_NAMED
    names, p = [level_name(levels, at) for at in shown.tolist()], levels.p_outlier[shown]
    for ax, term, (median, lower, upper) in zip(
        axes, levels.terms, levels.estimates[:, shown].T.swapaxes(1, 2), strict=True
    ):
        x = _places(median, lower, upper)
        for row in np.flatnonzero(np.isnan(x) & named):
            style: Any = {"ha": "center", "va": "center", "color": GREY, "fontsize": "small"}
            ax.text(0.5, places[row], "unbounded", transform=ax.get_yaxis_transform(), **style)
        ax.set_xlabel(plain(f"effect on {term}" if levels.are_effects else term))
        if levels.are_effects:
            ax.axvline(0, color=ink(), linewidth=0.6)
        if not len(known := np.flatnonzero(np.isfinite(x))):
            continue
        x, zeros = x[known], np.zeros(len(known))
        below, above = (np.nan_to_num(each[known]) for each in (median - lower, upper - median))
        arrows = np.isinf(upper[known]) - 1.0 * np.isinf(lower[known])
        ends = np.r_[x - below, x + above]
        by_factors = not levels.are_effects and ends.max() > _LOG_AXIS_RATIO * ends.min() > 0
        points = Points(
            pairs(x, places[known]),
            pairs(below, zeros),
            pairs(above, zeros),
            pairs(arrows, zeros),
            rho=zeros,
            p=p[known],
            threshold=threshold,
            response_axis=0,
            scales=(AxisScale(bool(by_factors)), AxisScale()),
        )
        view = points.view(ordinary := ~(p[known] > 0.5))
        view[0] = _holding(view[0], (x - below)[ordinary], (x + above)[ordinary], points.scales[0])
        view[1] = np.array([-0.6, len(shown) - 0.4]) + np.array([-0.02, 0.02]) * len(shown)
        points.draw(ax, view)
        rows = points.notable(view)
        if named:
            rows = rows[(x[rows] < view[0, 0]) | (x[rows] > view[0, 1])]
        points.label(ax, view, rows, [names[row] for row in known[rows]])
    ticks = slice(len(shown) if named else 0)
    axes[0].set_yticks(places[ticks], map(plain, names[ticks]), fontsize="small")
    axes[0].set_ylabel(
        plain(levels.group if named else f"{len(levels.labels):,} levels of {levels.group}")
    )
    if np.isfinite(p).any():
        canvas.probability_bar(axes, "an outlying level")
    return figure


def _holding(view: Floats, lower: Floats, upper: Floats, scale: AxisScale) -> Floats:
    """The view, widened to the ends of all intervals but those far wider than most."""
    view, lower, upper = map(scale.position, (view, lower, upper))
    widths = upper - lower
    usual = widths <= _WIDEST_SHOWN * np.median(widths if len(widths) else 0.0)
    ends = np.r_[lower[usual], upper[usual], view]
    return scale.value(np.array([ends.min(), ends.max()]) + np.ptp(ends) * np.array([-0.03, 0.03]))


def _places(median: Floats, lower: Floats, upper: Floats) -> Floats:
    """The median, or else the one finite end, or else NaN."""
    limit = np.where(np.isfinite(lower), lower, np.where(np.isfinite(upper), upper, np.nan))
    return np.where(np.isnan(median), limit, median)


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
    for at in () if sideways else np.flatnonzero(suspect)[:_MOST_LABELS]:
        ax.annotate(
            plain(level_name(levels, int(shown[at]))),
            tuple(lines[at, -1]),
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
