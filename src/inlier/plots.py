"""The pictures, in matplotlib. Each draws on the axes or figure given, or on a new one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from inlier.arrays import usual_errors
from inlier.fits import result_of, results_of
from inlier.views import plots

__all__ = [
    "plot_corner",
    "plot_data",
    "plot_differences",
    "plot_fit",
    "plot_levels",
    "plot_model",
    "plot_probabilities",
    "plot_relations",
    "plot_traces",
]


def _of_fit(draw: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(draw)
    def plot(fit: Any, *arguments: Any, **keywords: Any) -> Any:
        return usual_errors(draw)(result_of(fit), *arguments, **keywords)

    return plot


def _of_fits(draw: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(draw)
    def plot(fits: Any, *arguments: Any, **keywords: Any) -> Any:
        named = fits if isinstance(fits, Mapping) else {"": fits}
        return usual_errors(draw)(results_of(named), *arguments, **keywords)

    return plot


plot_data = usual_errors(plots.plot_data)
plot_fit, plot_model = _of_fit(plots.plot_fit), _of_fit(plots.plot_model)
plot_differences, plot_levels = _of_fit(plots.plot_differences), _of_fit(plots.plot_levels)
plot_probabilities, plot_traces = _of_fit(plots.plot_probabilities), _of_fit(plots.plot_traces)
plot_corner, plot_relations = _of_fits(plots.plot_corner), _of_fits(plots.plot_relations)
