"""The case study of Hogg, Bovy & Lang (2010), as text and as a picture."""

from __future__ import annotations

from collections.abc import Mapping

from matplotlib.figure import Figure

from inlier.results.outliers import INVESTIGATE, OUTLIER
from inlier.results.result import Result
from inlier.views.layout import table, wrap
from inlier.views.plots import blank_figure, plot_relations
from inlier.views.plots.canvas import sized
from inlier.views.rows import few_names
from inlier.views.side_by_side import parameter_rows


def case_study_text(fits: Mapping[str, Result]) -> str:
    hogg = fits["hogg"]
    outliers, doubtful = hogg.flagged_rows(), hogg.doubtful_rows()
    lines = [
        "y ~ x on the 20 points of Hogg, Bovy & Lang (2010); median ± 1σ",
        "",
        *table(parameter_rows(fits)),
        "",
        *wrap(f"Declared outliers (p ≥ {OUTLIER:g}): {few_names(hogg, outliers, 80)}"),
        *wrap(f"To investigate (p ≥ {INVESTIGATE:g}): {few_names(hogg, doubtful, 80)}"),
    ]
    return "\n".join(lines)


def case_study_figure(fits: Mapping[str, Result]) -> Figure:
    figure = sized(blank_figure(), 1.2, 1.1)
    # The mixture first, so that it has the solid line.
    plot_relations(dict(reversed(list(fits.items()))), figure.add_subplot())
    return figure
