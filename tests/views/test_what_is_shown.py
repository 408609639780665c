"""A picture shows what the fit judged by."""

import numpy as np
import pytest

import inlier
from inlier.fits import result_of
from inlier.results.residuals import conditional_residuals
from inlier.views.plots import blank_figure
from inlier.views.plots.points import Points, pairs

X = np.linspace(0, 10, 40)


@pytest.mark.filterwarnings("ignore::inlier.errors.FitWarning")
@pytest.mark.parametrize("kind", ["ycov", "serial"])
def test_correlated_residuals_are_those_given_the_other_good_rows(kind):
    ycov = np.exp(-np.abs(X[:, None] - X) / 4) + 0.01 * np.eye(40)
    y = X + np.linalg.cholesky(ycov) @ np.random.default_rng(0).normal(size=40)
    y[17] += 4
    options = {"ycov": ycov} if kind == "ycov" else {"serial": "x", "yerr": 0.1}
    fit = inlier.fit_line(X, y, scatter=False, **options)
    if kind == "serial":
        sd, length = fit.summary()["median"][["serial_sd", "serial_length"]]
        ycov = sd**2 * np.exp(-np.abs(X[:, None] - X) / length) + 0.01 * np.eye(40)
    assert fit.outliers() == [17]
    residuals, found = fit.points().residual.to_numpy(), conditional_residuals(result_of(fit))
    for row in 0, 16, 17:
        others = np.setdiff1d(np.arange(40), [row, 17])
        weights = np.linalg.solve(ycov[np.ix_(others, others)], ycov[others, row])
        sd = np.sqrt(ycov[row, row] - weights @ ycov[others, row])
        expected = (residuals[row] - weights @ residuals[others]) / sd
        assert found[row] == pytest.approx(expected, rel=0.1)


def test_the_relation_stays_in_view_below_the_limits():
    y = np.random.default_rng(0).normal(X, 0.5)
    fit = inlier.fit_line(X, np.maximum(y, 4), yerr=0.5, upper_limit=y < 4)
    assert fit.plot(blank_figure().add_subplot()).get_ylim()[0] < fit.points().fitted.min() < 2


def test_a_crowd_is_thinned_and_lone_points_are_kept():
    at = pairs(*np.random.default_rng(0).normal(0, 0.2, (2, 300_000)))
    at[:50] = pairs(np.linspace(-4, 4, 50), np.full(50, 3.0))
    ax, none = blank_figure().add_subplot(), np.zeros(len(at))
    Points(at, 0 * at, 0 * at, 0 * at, none, none).draw(ax, np.array([[-5, 5], [-5, 5]]))
    drawn = np.vstack([line.get_xydata() for line in ax.lines])
    assert len(drawn) < len(at) / 10
    assert (drawn[:, 1] == 3).sum() == 50


def test_the_levels_intervals_are_in_view_where_they_overlap():
    rng, group = np.random.default_rng(0), np.arange(4).repeat(6)
    fit = inlier.fit("y ~ 1 + (1 | g)", {"y": rng.normal(size=24), "g": group}, model="normal")
    low, high = inlier.plots.plot_levels(fit).axes[0].get_xlim()
    assert low < fit.levels().lower.min()
    assert high > fit.levels().upper.max()
