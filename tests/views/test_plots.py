"""What the pictures show, read back from their artists."""

import subprocess
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from fit_warnings import (
    BARS_TOO_SMALL,
    LEFT_OUT,
    MANY_OUTLIERS,
    MINOR_SOLUTION,
    SOLUTIONS,
    may_warn,
    warns,
)
from matplotlib import pyplot
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.text import Text
from scipy import stats

import inlier
from inlier import plots
from inlier.fits import result_of
from inlier.views.plots import check_plot_suffix, save_fit_plot
from inlier.views.plots.canvas import PROBABILITY

HOGG = inlier.datasets.hogg2010()


def marks(ax, markers="osD"):
    lines = [each for each in ax.lines if str(each.get_marker()) in markers]
    return np.vstack([np.empty((0, 2)), *(each.get_xydata() for each in lines)])


def relations(ax):
    return [each.get_xydata() for each in ax.lines if each.get_marker() == "None"]


def bars(ax):
    (lines,) = (each for each in ax.collections if isinstance(each, LineCollection))
    return lines.get_segments()


def labels(ax):
    ax.figure.draw_without_rendering()
    return [text for text in ax.texts if text.get_visible()]


def test_fit_shows_the_relation_and_names_the_outliers(hogg_fit):
    ax = hogg_fit.plot()
    (line,) = relations(ax)
    assert line[:, 1] == pytest.approx(hogg_fit.predict({"x": line[:, 0]})["mean"].to_numpy())
    assert len(marks(ax)) == 20
    assert sorted(marks(ax, "D")[:, 0]) == [47, 244, 287]
    assert {"p2", "p3", "p4"} <= {text.get_text() for text in labels(ax)}
    assert sorted(np.ptp(bar[:, 1]) / 2 for bar in bars(ax)) == sorted(HOGG.sigma_y)


def test_own_axes_get_one_panel(hogg_fit):
    ax = Figure().add_subplot()
    assert hogg_fit.plot(ax) is ax
    assert ax.figure.axes == [ax]
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(("column", "marker"), [("x", ">"), ("y", "^")])
@may_warn(MINOR_SOLUTION)
def test_a_typo_goes_to_the_edge_with_its_value(column, marker):
    data = HOGG.copy()
    data.loc["p7", column] *= 1000
    fit = inlier.fit("y ~ x", data, yerr="sigma_y")
    for ax in fit.plot(), plots.plot_data("y ~ x", data).axes[0]:
        assert max(*ax.get_xlim(), *ax.get_ylim()) < 800
        assert len(marks(ax, marker)) == 1
        assert f"p7 ({data.loc['p7', column]:.4g})" in [text.get_text() for text in labels(ax)]


def test_labels_do_not_overlap():
    ax = plots.plot_data("y ~ x", HOGG).axes[0]
    boxes = [Text.get_window_extent(text) for text in labels(ax)]  # no leader
    assert len(boxes) == 20
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_data_have_their_correlations():
    figure = plots.plot_data("y ~ x", HOGG, yerr="sigma_y")
    pearson, spearman = (test(HOGG.x, HOGG.y)[0] for test in (stats.pearsonr, stats.spearmanr))
    assert figure.axes[1].get_title() == f"Pearson {pearson:.2f}, Spearman {spearman:.2f}"


def test_ellipses_are_at_one_sigma():
    ax = plots.plot_data("y ~ x", HOGG, yerr="sigma_y", xerr="sigma_x", rho="rho_xy").axes[0]
    for ring, row in zip(bars(ax), HOGG.itertuples(), strict=True):
        u, v = ((ring - (row.x, row.y)) / (row.sigma_x, row.sigma_y)).T
        assert u * u - 2 * row.rho_xy * u * v + v * v == pytest.approx(1 - row.rho_xy**2)


def test_limits_are_arrows_and_uneven_bars_stay_uneven():
    data = {"x": [1, 2, 3], "y": [1.0, 2.0, 3.0]}
    ax = plots.plot_data(
        "y ~ x", data, yerr=(0.1, 0.3), upper_limit=[1, 0, 0], lower_limit=[0, 0, 1]
    ).axes[0]
    arrows = [each for each in ax.lines if isinstance(each.get_marker(), Path)]
    assert {each.get_xdata()[0]: each.get_marker().vertices[1, 1] for each in arrows} == {
        1: -1,
        3: 1,
    }
    assert np.array(bars(ax)) == pytest.approx(np.array([[[2, 1.9], [2, 2.3]]]))


@warns(LEFT_OUT)
def test_partial_residuals_follow_each_coefficient():
    rng = np.random.default_rng(0)
    days, dose, group = np.arange(60), rng.uniform(1, 99, 60), rng.choice(["a", "b"], 60)
    y = 0.1 * days + 2 * np.log10(dose) + 5 * (group == "b") + rng.normal(0, 0.01, 60)
    y[3] = np.nan
    data = {"y": y, "t": pd.date_range("2024-01-01", periods=60), "dose": dose, "g": group}
    fit = inlier.fit("y ~ t + log10(dose) + g", pd.DataFrame(data))
    by_date, by_dose, by_group, residuals = fit.plot().figure.axes[:4]
    for ax, slope in (by_date, 0.1), (by_dose, 2):
        line = stats.linregress(*marks(ax).T)
        assert (line.slope, line.rvalue) == pytest.approx((slope, 1), rel=0.01)
    assert by_dose.get_xlabel() == "log10(dose)"
    assert np.ptp(marks(by_group)[:, 1]) == pytest.approx(5, abs=0.1)
    assert len(marks(residuals)) == 59
    by_date.figure.draw_without_rendering()
    assert "Feb" in [tick.get_text() for tick in by_date.get_xticklabels()]
    assert fit.plot(Figure().add_subplot()).get_xlabel() == "fitted y"


def test_a_mean_is_a_forest_plot():
    ax = inlier.fit("y ~ 1", HOGG, yerr="sigma_y", model="normal").plot()
    assert [tick.get_text() for tick in ax.get_yticklabels()] == list(HOGG.index)
    assert list(marks(ax)[:, 0]) == list(HOGG.y)


@warns(SOLUTIONS)
@may_warn(MANY_OUTLIERS)
def test_solutions_are_drawn_apart():
    x = np.linspace(-3, 3, 16)
    y = 2 * x + np.random.default_rng(0).normal(0, 0.3, 16)
    fit = inlier.fit_line(np.r_[x, x], np.r_[y, -y], yerr=0.3)
    slopes = sorted(np.polyfit(*line.T, 1)[0] for line in relations(fit.plot()))
    assert slopes == pytest.approx([-2, 2], abs=0.2)
    assert len(plots.plot_corner(fit, parameters=["x"]).legends[0].texts) == 2


@pytest.mark.parametrize("whole", [False, True])
def test_a_function_is_drawn_between_the_rows_only_if_it_can_be(whole):
    x = np.linspace(0, 5, 30)
    template = np.sin(x)
    y = 2 * template + np.random.default_rng(0).normal(0, 0.05, 30)
    fit = inlier.fit_curve(lambda x, a: a * (template if whole else np.sin(x)) + 0 * x, x, y)
    (line,) = relations(fit.plot())
    assert (len(line) == 30) == whole
    assert line[:, 1] == pytest.approx(2 * np.sin(line[:, 0]), abs=0.05)


@warns(BARS_TOO_SMALL)
def test_several_models_over_the_data():
    options = {"yerr": "sigma_y", "scatter": False, "priors": "gelman"}
    fits = {m: inlier.fit("y ~ x", HOGG, model=m, **options) for m in ("normal", "hogg")}
    ax = plots.plot_relations(fits)
    slopes = [np.polyfit(*line.T, 1)[0] for line in relations(ax)]
    assert slopes == pytest.approx([1.0767, 2.2552], abs=0.02)
    assert len(marks(ax, "D")) == 3
    with pytest.raises(inlier.InputError, match="'z'"):
        plots.plot_relations(fits, x="z")
    with pytest.raises(inlier.InputError, match="no outlier probabilities"):
        plots.plot_probabilities(fits["normal"])


def test_corner_regions_hold_their_share_of_the_draws(hogg_fit):
    ax = plots.plot_corner(hogg_fit, parameters=["Intercept", "x"]).axes[1]
    draws = np.column_stack([hogg_fit.draws[name].ravel() for name in ("Intercept", "x")])
    shares = [path.contains_points(draws).mean() for path in ax.collections[-1].get_paths()]
    assert shares == pytest.approx([0.95, 0.68], abs=0.05)
    with pytest.raises(inlier.InputError, match="Did you mean 'scatter'"):
        plots.plot_corner(hogg_fit, parameters=["scater"])


def test_probabilities_traces_and_priors_are_the_fits_own(hogg_fit):
    shown = marks(plots.plot_probabilities(hogg_fit))
    assert shown[shown[:, 0].argsort(), 1] == pytest.approx(hogg_fit.p_outlier)
    paths = plots.plot_traces(hogg_fit, parameters=["x"]).axes[0].lines
    assert np.array_equal([path.get_ydata() for path in paths], hogg_fit.draws["x"])
    nodes = " ".join(text.get_text() for text in plots.plot_model(hogg_fit).texts)
    assert all(name in nodes for name in hogg_fit.draws)


def test_probability_survives_greyscale():
    luminance = PROBABILITY(np.linspace(0, 1, 20))[:, :3] @ [0.299, 0.587, 0.114]
    assert (np.diff(luminance) > 0.015).all()


def test_names_are_not_read_as_mathtext(hostile_fit, tmp_path):
    with pyplot.rc_context({"svg.fonttype": "none"}):
        save_fit_plot(result_of(hostile_fit), tmp_path / "fit.svg")
    picture = (tmp_path / "fit.svg").read_text(encoding="utf-8")
    assert r"$\nope$" in picture
    assert "$x_1^$ &lt;b&gt;" in picture


def test_many_rows_keep_a_vector_file_small(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 30_000))
    fit = inlier.fit_line(x, x + noise, model="normal", draws=100)
    save_fit_plot(result_of(fit), tmp_path / "fit.pdf")
    assert (tmp_path / "fit.pdf").stat().st_size < 500_000


def test_the_suffix_is_checked():
    check_plot_suffix("fit.PNG")
    with pytest.raises(inlier.InputError, match=r"\.docx"):
        check_plot_suffix("fit.docx")


def test_drawing_to_a_file_needs_no_pyplot():
    code = (
        "import sys, inlier.views.plots as p; p.blank_figure().subplots().plot([1]);"
        "sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
