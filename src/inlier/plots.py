"""Pictures of data and fits, drawn with matplotlib.

Each function draws on the axes or figure that you pass, or otherwise on a new figure from pyplot,
and returns what it drew on. Fonts, sizes and line colours follow your matplotlib style.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from inlier.arrays import usual_errors
from inlier.fits import Fit, result_of, results_of
from inlier.results.outliers import OUTLIER
from inlier.results.result import Result
from inlier.views import plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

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


@usual_errors
def plot_data(formula: str, data: Any, figure: Figure | None = None, **options: Any) -> Figure:
    """Draw the response against each predictor, with histograms and correlations, without fitting.

    Parameters
    ----------
    formula : str
        The formula that names the response and the predictors.
    data : table or path
        The data, as for `inlier.fit`.
    figure : matplotlib.figure.Figure, optional
        The figure to draw on.
    **options
        The options of `inlier.fit`, such as `yerr`, `xerr` and `label`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return plots.plot_data(formula, data, figure, **options)


@usual_errors
def plot_fit(
    fit: Fit,
    ax: Axes | None = None,
    *,
    threshold: float = OUTLIER,
    xscale: str | None = None,
    yscale: str | None = None,
    fold: bool | float | None = None,
) -> Axes:
    """Draw the fitted relation over the data. This is the same picture as `Fit.plot`.

    The dark band is the 95% interval of the relation, and the light band is where 95% of new
    inliers would fall. Each row is coloured by its probability of being an outlier.

    Parameters
    ----------
    fit : Fit
        The fit to draw.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. A single panel is drawn there, which with several predictors shows the
        response against the fitted value. Without `ax`, a new figure gets a panel for each
        predictor and one for the residuals.
    threshold : float, default 0.95
        The probability at or above which a row is marked as an outlier.
    xscale, yscale : {"linear", "log"}, optional
        The scales of the axes. By default a curve gets logarithmic axes if its data are spaced by
        factors over at least 1.5 decades.
    fold : bool or float, optional
        Whether to fold x on the fitted period, or the period on which to fold. By default a curve
        is folded if it repeats more than six times.

    Returns
    -------
    matplotlib.axes.Axes
        The first panel.
    """
    return plots.plot_fit(
        result_of(fit), ax, threshold=threshold, xscale=xscale, yscale=yscale, fold=fold
    )


@usual_errors
def plot_probabilities(fit: Fit, ax: Axes | None = None, *, threshold: float = OUTLIER) -> Axes:
    """Draw each row's probability of being an outlier, in the order of the table.

    Parameters
    ----------
    fit : Fit
        The fit to draw. Its model must be "mixture" or "hogg".
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.
    threshold : float, default 0.95
        The probability at or above which a row is marked as an outlier.

    Returns
    -------
    matplotlib.axes.Axes
    """
    return plots.plot_probabilities(result_of(fit), ax, threshold=threshold)


@usual_errors
def plot_traces(
    fit: Fit, figure: Figure | None = None, *, parameters: Sequence[str] | None = None
) -> Figure:
    """Draw the path and the density of each Markov chain, to check convergence by eye.

    Parameters
    ----------
    fit : Fit
        The fit to draw.
    figure : matplotlib.figure.Figure, optional
        The figure to draw on.
    parameters : list of str, optional
        The parameters to show. The default is the first ten.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return plots.plot_traces(result_of(fit), figure, parameters=parameters)


@usual_errors
def plot_corner(
    fits: Fit | Mapping[str, Fit],
    figure: Figure | None = None,
    *,
    parameters: Sequence[str] | None = None,
) -> Figure:
    """Draw the 68% and 95% posterior regions of each pair of parameters.

    Parameters
    ----------
    fits : Fit or dict
        One fit, or several as `{name: fit}`.
    figure : matplotlib.figure.Figure, optional
        The figure to draw on.
    parameters : list of str, optional
        The parameters to show. The default is the first four that all of the fits have.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return plots.plot_corner(_named(fits), figure, parameters=parameters)


@usual_errors
def plot_relations(
    fits: Fit | Mapping[str, Fit],
    ax: Axes | None = None,
    *,
    x: str | None = None,
    threshold: float = OUTLIER,
) -> Axes:
    """Draw the relations of several fits, with their 95% bands, over the data that they share.

    The rows are coloured by the first fit that has outlier probabilities. If its model is "hogg",
    its outlier population is drawn too.

    Parameters
    ----------
    fits : Fit or dict
        One fit, or several as `{name: fit}`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.
    x : str, optional
        The predictor along which to draw. The default is the first.
    threshold : float, default 0.95
        The probability at or above which a row is marked as an outlier.

    Returns
    -------
    matplotlib.axes.Axes
    """
    return plots.plot_relations(_named(fits), ax, x=x, threshold=threshold)


@usual_errors
def plot_differences(
    fit: Fit, ax: Axes | None = None, *, percent: bool | None = None, threshold: float = OUTLIER
) -> Axes:
    """Draw the difference between two methods against their mean (a Bland–Altman plot).

    The fitted bias is drawn with its 95% band, and with the range of 95% of good pairs.

    Parameters
    ----------
    fit : Fit
        A fit of one method's readings on the other's.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.
    percent : bool, optional
        Whether to show each difference as a percentage of the mean. By default this is done if the
        noise is closer to being proportional to the level than to being constant.
    threshold : float, default 0.95
        The probability at or above which a row is marked as an outlier.

    Returns
    -------
    matplotlib.axes.Axes
    """
    return plots.plot_differences(result_of(fit), ax, percent=percent, threshold=threshold)


@usual_errors
def plot_levels(
    fit: Fit, group: str | None = None, figure: Figure | None = None, *, threshold: float = OUTLIER
) -> Figure:
    """Draw each level's values with their 95% intervals (a caterpillar plot).

    These are the random effects of a pooled group, or a curve's parameters in each level. There is
    a panel for each, and the levels are in the order of the first. An arrow marks a limit.

    Parameters
    ----------
    fit : Fit
        A fit with a pooled term such as `(1 | subject)`, or a curve with `per` or `pool`.
    group : str, optional
        The group to draw. It may be left out if the fit has only one.
    figure : matplotlib.figure.Figure, optional
        The figure to draw on.
    threshold : float, default 0.95
        The probability at or above which a level is marked as outlying.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return plots.plot_levels(result_of(fit), group, figure, threshold=threshold)


@usual_errors
def plot_model(fit: Fit, ax: Axes | None = None) -> Axes:
    """Draw the model as a plate diagram, with its priors in the units of the data.

    Parameters
    ----------
    fit : Fit
        The fit to draw.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.axes.Axes
    """
    return plots.plot_model(result_of(fit), ax)


def _named(fits: Fit | Mapping[str, Fit]) -> dict[str, Result]:
    return results_of(fits if isinstance(fits, Mapping) else {"": fits})
