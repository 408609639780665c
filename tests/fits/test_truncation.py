"""Fits of samples that hold only the rows that passed a threshold."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fit_warnings import any_warning, may_warn, warns
from matplotlib.figure import Figure
from monte_carlo import assert_near, assert_same_distribution, enough_draws
from scipy import stats
from sklearn.compose import TransformedTargetRegressor

import inlier
from inlier import InputError
from inlier.cli import main
from inlier.sklearn import InlierRegressor


def sample(seed, rows=400, outliers=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    y = 1 + 2 * x + rng.normal(size=rows) + 15 * (np.arange(rows) < outliers)
    return pd.DataFrame({"x": x, "y": y}).query("y > 1")


@pytest.fixture(scope="module")
def fit():
    return inlier.fit("y ~ x", sample(0, outliers=4), truncated_below=1)


def test_the_posterior_is_that_of_a_grid():
    y = sample(1, 40).y.to_numpy()
    priors = {"Intercept": stats.norm(0, 2), "scatter": stats.uniform(1, 4)}
    means, sds = np.linspace(-10, 7, 851), np.linspace(1, 5, 101)[:, None]
    rows = stats.norm.logpdf(y[:, None, None], means, sds) - stats.norm.logsf(1, means, sds)
    density = np.trapezoid(np.exp(rows.sum(axis=0)), axis=0) * priors["Intercept"].pdf(means)
    exact = stats.rv_histogram((density, np.linspace(-10.01, 7.01, 852)), density=False)

    def draws(cut):
        def run(**options):
            options |= {"model": "normal", "priors": priors, "truncated_below": cut}
            return inlier.fit("y ~ 1", {"y": y}, **options)

        with any_warning():
            return enough_draws(run, ["Intercept"])["Intercept"]

    assert_same_distribution(draws(1.0), exact)
    with pytest.raises(AssertionError):
        assert_same_distribution(draws(0.9), exact)


def test_the_default_finds_the_population_and_its_outliers(fit):
    assert fit.outliers() == [0, 1, 2, 3]
    ideal = inlier.fit(
        "y ~ x", sample(0).drop(range(4), errors="ignore"), truncated_below=1, model="normal"
    )
    # The default's heavy tail takes some of the edge of a truncated sample.
    rows = {name: tuple(ideal.summary().loc[name, ["median", "sd"]]) for name in ("Intercept", "x")}
    assert_near(fit, rows, shift=0.75)
    far_below = fit.predict({"x": [-2.0]}).iloc[0]
    assert far_below.lower < -3 < far_below.upper
    assert far_below.predictive_upper < 1
    assert "truncated below 1" in str(fit)


def test_a_plot_shows_the_threshold(fit):
    ax = fit.plot(Figure().add_subplot())
    assert [list(line.get_ydata()) for line in ax.lines if line.get_linestyle() == "--"] == [[1, 1]]
    assert "truncation" in [text.get_text() for text in ax.get_legend().texts]


def test_a_saved_fit_keeps_its_thresholds(fit, tmp_path):
    fit.save(tmp_path / "fit.inlier")
    opened = inlier.load(tmp_path / "fit.inlier")
    new = {"x": [0.0, 0.0], "y": [1.5, 14.0]}
    assert opened.classify(new).verdict.tolist() == ["inlier", "outlier"]
    with pytest.raises(InputError, match=r"row 1.*no row below 1 "):
        opened.classify({"x": [0.0], "y": [0.5]})


def test_the_command_and_the_estimator_take_a_threshold(fit, tmp_path):
    data = sample(0, outliers=4)
    data.to_csv(path := tmp_path / "data.csv", index=False)
    done = CliRunner().invoke(main, ["fit", str(path), "y ~ x", "--truncated-below", "1"])
    assert done.stdout.splitlines()[2] == str(fit).splitlines()[2]
    model = InlierRegressor().fit(data[["x"]], data.y, truncated_below=1)
    assert model.coef_[0] == pytest.approx(fit.draws["x"].mean())
    shifted = TransformedTargetRegressor(model, func=lambda y: y + 1, inverse_func=lambda y: y - 1)
    with pytest.raises(InputError, match="changes y but not truncated_below"):
        shifted.fit(data[["x"]], data.y, truncated_below=1)


def test_a_bare_tail_cannot_place_the_relation():
    rng = np.random.default_rng(0)
    with may_warn("do not bound"), warns("cannot place the relation"):
        inlier.fit_line(
            rng.normal(size=200), rng.exponential(size=200), truncated_below=0, model="normal"
        )


def test_errors_in_x_are_corrected_for_the_selection():
    rng = np.random.default_rng(0)
    data = sample(2, 6000).assign(x=lambda d: d.x + rng.normal(0, 0.5, len(d)))
    fit = inlier.fit("y ~ x", data, xerr=0.5, truncated_below=1, model="normal", draws=250)
    # The kept rows' own spread in x would give a slope of 2.4.
    assert fit.draws["x"].std() < 0.08
    assert abs(fit.draws["x"].mean() - 2) < 3 * fit.draws["x"].std()


def test_pm10_matches_truncreg(public_data, catalog):
    entry = catalog["pm10"]
    values = next(each["values"] for each in entry["estimates"] if "truncreg" in each["source"])
    names = {"(Intercept)": "Intercept", "sigma": "scatter"}
    ideal = {names.get(k, k): (value, values["se"][k]) for k, value in values["coef"].items()}
    data = public_data("pm10").query("kept == 1")
    fit = inlier.fit(entry["formula"], data, truncated_below=2, model="normal")
    # Maximum likelihood puts the scatter lower than a median that allows for eight coefficients.
    assert_near(fit, {"scatter": ideal.pop("scatter")}, shift=0.8)
    assert_near(fit, ideal, shift=0.3)


def test_the_bright_cepheids_give_the_whole_samples_slope(public_data):
    data = public_data("cepheids_malmquist").query("kept == 1")
    slope = inlier.fit("mW ~ logP", data, yerr="mW_err", truncated_above=23).draws["logP"]
    assert slope.std() < 0.27
    assert abs(np.median(slope) + 3.325) < 1.5 * slope.std()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truncated_below": 2.5}, r"row 1.*'y' is 1, but truncated_below .* 1 more row"),
        ({"truncated_above": [9, 9, 2, 9, 9, 9]}, r"row 3.*no row above 2 "),
        ({"truncated_below": 3, "truncated_above": 2}, "not under truncated_above"),
        ({"truncated_below": 1, "upper_limit": [1, 0, 0, 0, 0, 0]}, "is a limit at 1"),
        ({"truncated_below": 0, "family": "poisson"}, "give truncated_below=1"),
        ({"truncated_below": 0, "serial": "x"}, "serial .* cannot go with truncation"),
        ({"truncated_below": 0, "scatter": "orthogonal"}, "cannot go with truncation"),
        ({"truncated_below": "cut"}, "cut"),
    ],
)
def test_what_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        inlier.fit("y ~ x", {"x": range(6), "y": [1, 2, 4, 3, 6, 5]}, **options)
