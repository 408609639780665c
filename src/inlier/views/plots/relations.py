"""Several fits' relations in one picture."""

from __future__ import annotations

from collections.abc import Mapping

from matplotlib.axes import Axes

from inlier.errors import InputError
from inlier.results.comparison import require_comparable
from inlier.results.outliers import OUTLIER
from inlier.results.result import Result
from inlier.text import quoted
from inlier.views.plots import canvas
from inlier.views.plots.canvas import plain
from inlier.views.plots.framing import Framing
from inlier.views.plots.panel import Panel, inner_legend, panel_predictors


def plot_relations(
    fits: Mapping[str, Result],
    ax: Axes | None = None,
    *,
    x: str | None = None,
    threshold: float = OUTLIER,
) -> Axes:
    """Several fits' relations and 95% bands over their data."""
    require_comparable(fits)
    name, lead = max(
        fits.items(),
        key=lambda item: (
            bool(item[1].observations.design.variables),
            item[1].has_outliers,
        ),
    )
    along = [
        each for each in panel_predictors(lead, split=False) if each and x in (None, each.variable)
    ]
    if not along:
        which = f"the predictor {quoted(x)}" if x else "one predictor"
        raise InputError(f"The relation of {quoted(name)} cannot be drawn along {which}.")
    ax = canvas.axes_or_new(ax, 1.15, 1.1)
    panel, legend = Panel(ax, lead, along[0], threshold, Framing(fold=False)), {}
    for number, (label, result) in enumerate(fits.items()):
        for solution in range(len(result.solutions)):
            legend[plain(label)] = panel.relation(result, solution, number)[0]
    if background := lead.model.contamination.flat_background(lead.values):
        legend[plain(f"{name}: outlier component, ±1σ")] = panel.background(*background)
    inner_legend(ax, lead, legend | panel.key())
    return ax
