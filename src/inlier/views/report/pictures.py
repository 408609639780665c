"""The report's pictures, as data URLs. As bitmaps, their size does not grow with the rows."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping

from matplotlib.figure import Figure

from inlier.results.curve_levels import all_levels
from inlier.results.method_bias import compares_methods
from inlier.results.result import Result
from inlier.views import plots
from inlier.views.case_study import case_study_figure
from inlier.views.plots.canvas import sized
from inlier.views.plots.overlay import code_columns
from inlier.views.plots.panel import panel_predictors
from inlier.views.plots.plate import plate_size

_PIXELS = 1400  # across


def pictures(result: Result, threshold: float, fits: Mapping[str, Result] | None) -> dict[str, str]:
    """By name. With `fits`, the corner plot has them all, and their relations are drawn too."""
    blank = plots.blank_figure
    figures = {"fit": blank()}
    plots.draw_fit(result, figures["fit"], threshold)
    figures["data"] = plots.draw_data(result.observations, blank())
    figures["traces"] = plots.plot_traces(result, blank())
    figures["corner"] = plots.plot_corner(
        dict(reversed(list(fits.items()))) if fits else {"": result}, blank()
    )
    figures["model"] = sized(blank(), *plate_size(result))
    plots.plot_model(result, figures["model"].add_subplot())
    if result.has_outliers:
        figure = figures["probabilities"] = sized(blank(), 1.1, 0.7)
        plots.plot_probabilities(result, figure.add_subplot(), threshold=threshold)
    for levels in all_levels(result):
        figures[f"levels of {levels.group}"] = plots.plot_levels(
            result, levels.group, blank(), threshold=threshold
        )
    if compares_methods(result):
        figure = figures["differences"] = sized(blank(), 1.1, 0.9)
        plots.plot_differences(result, figure.add_subplot(), threshold=threshold)
    if fits:
        figures["relations"] = case_study_figure(fits)
    return {name: data_url(figure) for name, figure in figures.items()}


def fit_caption(result: Result) -> str:
    along = panel_predictors(result)
    two_valued = result.model.distribution.two_valued
    if along == [None]:
        return "The response against the fitted value."
    if code_columns(result.observations) or any(each and each.split for each in along):
        sentences = ["The relation in each level. A band is its 95% interval."]
    else:
        sentences = ["The relation with its 95% band."]
        if not two_valued:
            sentences.append("The wider band holds 95% of typical new inliers.")
    if len(along) > 1:
        adjusted = "" if two_valued else ", and the response is adjusted to match"
        sentences.append(
            f"Along each predictor, the others are at their medians or commonest levels{adjusted}."
        )
    return " ".join(sentences)


def data_url(figure: Figure, pixels: int = _PIXELS) -> str:
    buffer = io.BytesIO()
    dpi, options = pixels / figure.get_figwidth(), {"quality": 88, "method": 2}
    if engine := figure.get_layout_engine():  # saving would draw everything twice to lay it out
        figure.set_dpi(dpi)
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(buffer, format="webp", dpi=dpi, transparent=False, pil_kwargs=options)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"
