"""Each row's probability of being an outlier."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from inlier.results.outliers import INVESTIGATE, OUTLIER
from inlier.results.result import Result
from inlier.views.plots.canvas import GREY, axes_or_new, ink, plain
from inlier.views.plots.panel import points_of
from inlier.views.plots.predictors import row_numbers
from inlier.views.rows import row_names

_MOST_TICKS = 40
_MOST_STEMS = 300


def plot_probabilities(
    result: Result, ax: Axes | None = None, *, threshold: float = OUTLIER
) -> Axes:
    """The probability that each row is an outlier, in the table's order, with the thresholds."""
    result.require_outliers("outlier probabilities")
    rows, p = row_numbers(result.observations), result.record.p_outlier
    points = points_of(result, rows, threshold).at_heights(p).without_bars()
    points = replace(points, arrows=0 * points.arrows)
    margin = 0.5 + 0.015 * rows.x[-1]
    view = np.array([(rows.x[0] - margin, rows.x[-1] + margin), (-0.04, 1.1)])

    ax = axes_or_new(ax, 1.1, 0.7)
    if result.n <= _MOST_STEMS:
        ax.vlines(rows.x, 0, p, color=GREY, linewidth=0.8)
    points.draw(ax, view)
    levels = {threshold: ("outlier", "--"), INVESTIGATE: ("investigate", ":")}
    for level, (_, dashes) in levels.items():
        ax.axhline(level, color=ink(), linestyle=dashes, linewidth=0.8, zorder=3)
    names = [f"{name}\n{level:g}" for level, (name, _) in levels.items()]
    ax.secondary_yaxis("right").set_yticks(list(levels), names, fontsize="small")
    ax.set(ylabel="probability of being an outlier", yticks=np.linspace(0, 1, 5))

    kept = result.observations.kept
    if result.n <= _MOST_TICKS:
        ax.set_xticks(rows.x, map(plain, row_names(result, kept)), rotation=90, fontsize="small")
    else:
        ax.set_xlabel(rows.label)
        notable = points.notable(view)
        points.label(ax, view, notable, row_names(result, kept[notable]))
    return ax
