"""Pictures of data and fits. Only a picture that is given nowhere to draw imports pyplot."""

from inlier.views.plots.canvas import blank_figure, check_plot_suffix, save_figure
from inlier.views.plots.data import draw_data, plot_data
from inlier.views.plots.differences import plot_differences
from inlier.views.plots.fit import draw_fit, plot_fit, save_fit_plot
from inlier.views.plots.levels import plot_levels
from inlier.views.plots.plate import plot_model
from inlier.views.plots.posterior import plot_corner, plot_traces
from inlier.views.plots.probabilities import plot_probabilities
from inlier.views.plots.relations import plot_relations

__all__ = [
    "blank_figure",
    "check_plot_suffix",
    "draw_data",
    "draw_fit",
    "plot_corner",
    "plot_data",
    "plot_differences",
    "plot_fit",
    "plot_levels",
    "plot_model",
    "plot_probabilities",
    "plot_relations",
    "plot_traces",
    "save_figure",
    "save_fit_plot",
]
