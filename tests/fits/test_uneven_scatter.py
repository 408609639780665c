"""The default model where the noise grows with the signal, or differs between levels."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fit_warnings import (
    UNEVEN,
    any_warning,
    may_warn,
    warns,
)
from monte_carlo import MOST_ERRORS, assert_covers, assert_mean, assert_near
from oracles import least_squares, maximum_likelihood
from scipy import stats

import inlier
from inlier.cli import main


def calibration_line(seed, rows=80):
    """Three decades of x, with 10% noise and no error bars."""
    rng = np.random.default_rng(seed)
    x = 10 ** rng.uniform(0, 3, rows)
    return pd.DataFrame({"x": x, "y": (1 + 2 * x) * (1 + 0.1 * rng.normal(size=rows))})


@pytest.fixture(scope="module")
def data():
    data = calibration_line(0, 300)
    data.loc[:9, "y"] *= 3
    return data


@pytest.fixture(scope="module")
def fit(data):
    return inlier.fit("y ~ x", data)


def test_proportional_noise_is_neither_flagged_nor_understated():
    sets = [calibration_line(seed) for seed in range(120)]
    with any_warning():
        fits = [inlier.fit("y ~ x", data, draws=400) for data in sets]
    slopes = pd.DataFrame([each.summary().loc["x"] for each in fits])
    ideal, error = np.transpose([least_squares(d.x, d.y, 0.1 * (1 + 2 * d.x))["x"] for d in sets])
    assert_covers(slopes.lower, slopes.upper, ideal, error)
    assert_mean((slopes["median"] - ideal) / error, 0, detects=0.2)
    assert sum(bool(each.warnings) for each in fits) <= 3
    assert sum(len(each.outliers()) for each in fits) <= 3


@warns(UNEVEN)
def test_one_scatter_would_flag_the_same_good_rows():
    fit = inlier.fit("y ~ x", calibration_line(0), even_scatter=True, family="gaussian")
    assert len(fit.outliers()) > 10


def test_outliers_are_found_at_the_quiet_end_too(fit):
    assert fit.outliers() == list(range(10))
    assert fit.warnings == []
    assert "The scatter varies with x" in str(fit)
    assert "The scatter varies with x" in fit._repr_html_()
    for name, x in fit.to_dict()["uneven_scatter"]["at"].items():
        # Each of the three rests on about a third of the 300 rows.
        error = 1 / np.sqrt(2 * 100)
        assert fit.draws[name].mean() == pytest.approx(0.1 * (1 + 2 * x), rel=MOST_ERRORS * error)


def test_the_likelihood_is_the_one_described(fit, data):
    x, y = data.x.to_numpy(), data.y.to_numpy()
    value = {name: draws[0, 0] for name, draws in fit.draws.items()}
    knots = pd.Series(fit.to_dict()["uneven_scatter"]["at"]).sort_values()
    centre = value["Intercept"] + value["x"] * x
    scatter = np.interp(x, knots, [value[name] for name in knots.index])
    background = stats.t.pdf(y, 4, value["outlier_mean"], value["outlier_sd"])

    def log_density(f, w):
        outlier = w * background + (1 - w) * stats.cauchy.pdf(y, centre, 3 * scatter)
        return np.log((1 - f) * stats.norm.pdf(y, centre, scatter) + f * outlier)

    found = fit.to_arviz().log_likelihood["y"].to_numpy()[0, 0]
    near = np.isclose(
        found, log_density(value["outlier_fraction"], value["background_share"]), 1e-6
    )
    far = np.isclose(found, log_density(value["far_outlier_fraction"], 0.9), 1e-6)
    first_far = x[~near].min()
    assert first_far > np.median(x)
    assert far[(x >= first_far) & (x <= knots.max())].all()


def test_new_rows_are_judged_by_the_scatter_at_their_own_x(fit):
    x = np.array([2.0, 30, 500, 3000])
    new = fit.predict({"x": x})
    widths = (new.predictive_upper - new.predictive_lower) / (2 * 1.96)
    np.testing.assert_allclose(widths, 0.1 * (1 + 2 * x), rtol=0.4)
    verdicts = fit.classify({"x": x, "y": 1 + 2 * x + 40}).verdict
    assert list(verdicts) == ["outlier", "outlier", "inlier", "inlier"]


def test_it_is_saved_whole(fit, tmp_path):
    fit.save(tmp_path / "fit.inlier")
    new = {"x": [5.0, 700], "y": [15.0, 1500]}
    for opened in inlier.load(tmp_path / "fit.inlier"), pickle.loads(pickle.dumps(fit)):
        assert (str(opened), opened.describe()) == (str(fit), fit.describe())
        pd.testing.assert_frame_equal(opened.predict(new), fit.predict(new))
        pd.testing.assert_frame_equal(opened.classify(new), fit.classify(new))


def test_levels_get_the_interval_of_behrens_and_fisher():
    rng, level = np.random.default_rng(0), np.repeat(["a", "b"], [200, 40])
    y = rng.normal(0, np.where(level == "a", 1, 8))
    fit = inlier.fit("y ~ g", {"g": level, "y": y})
    error = np.hypot(stats.sem(y[:200]), stats.sem(y[200:]))
    assert fit.draws["g[b]"].std() == pytest.approx(error, rel=0.15)
    assert fit.draws["scatter[b]"].mean() == pytest.approx(y[200:].std(), rel=0.15)
    assert (fit.outliers(), fit.warnings) == ([], [])


def test_a_curve_follows_its_fitted_value():
    rng, t = np.random.default_rng(0), np.linspace(-4, 4, 150)
    y = (1 + 100 * np.exp(-(t**2) / 2)) * (1 + 0.1 * rng.normal(size=150))
    start = {"a": 80, "b": 2, "s": 1.5}
    fit = inlier.fit("y ~ b + a * exp(-t^2 / (2 * s^2))", {"t": t, "y": y}, start=start)
    assert "varies with the fitted value" in str(fit)
    assert fit.outliers() == []

    def log_likelihood(a, b, s):
        noise = 0.1 * (1 + 100 * np.exp(-(t**2) / 2))
        return stats.norm.logpdf(y, b + a * np.exp(-(t**2) / (2 * s**2)), noise)

    assert_near(fit, maximum_likelihood(log_likelihood, {"a": 100, "b": 1, "s": 1}), shift=1)


def test_a_function_opens_with_or_without_its_code(tmp_path):
    def decay(t, a, k):
        return a * np.exp(-k * t)

    t = np.linspace(0, 10, 80)
    y = decay(t, 100, 0.5) * np.random.default_rng(0).normal(1, 0.1, 80)
    fit = inlier.fit_curve(decay, t, y, [50, 1])
    assert "varies with the fitted value" in str(fit)
    fit.save(tmp_path / "fit.inlier")
    assert str(inlier.load(tmp_path / "fit.inlier")) == str(fit)
    opened = inlier.load(tmp_path / "fit.inlier", function=decay)
    pd.testing.assert_frame_equal(opened.predict({"x": t}), fit.predict({"x": t}))


def test_values_below_a_limit_of_detection():
    data = calibration_line(1, 150)
    fit = inlier.fit_line(data.x, data.y.clip(8), upper_limit=data.y < 8)
    assert "scatter_high" in fit.draws
    assert fit.outliers() == []


def test_blanks_that_all_read_zero_leave_the_slope_its_uncertainty():
    x = np.repeat([0.0, 1, 3, 10, 30, 100], 8)
    fit = inlier.fit_line(x, np.random.default_rng(0).poisson(3 * x))
    poisson_error = np.sqrt(3 / x.sum())
    assert 0.6 * poisson_error < fit.draws["x"].std() < 2 * poisson_error
    assert fit.converged


@pytest.mark.parametrize("signs", [[1], [1, -1]])
def test_a_stretch_of_outliers_is_not_taken_for_noise(signs):
    found = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 100, 150)
        y = 2 * x + rng.normal(0, 5, 150)
        y += (x > 80) * rng.choice(signs, 150) * rng.uniform(40, 150, 150)
        with may_warn(UNEVEN):  # outliers on both sides of a stretch are uneven noise, of a kind
            fit = inlier.fit_line(x, y, draws=200)
        found += np.mean(fit.p_outlier[x > 80] > 0.95) > 0.9
    assert found >= 17


def test_even_noise_keeps_one_scatter():
    uneven = 0
    for seed in range(100):
        x, noise = np.random.default_rng(seed).normal(size=(2, 40))
        uneven += "scatter_high" in inlier.fit_line(x, x + noise, draws=100).draws
    assert uneven <= 3


def test_luminosities_in_ergs():
    data = calibration_line(0)
    fit = inlier.fit_line(data.x, 1e44 * data.y)
    assert np.median(fit.draws["x"]) == pytest.approx(2e44, rel=0.05)
    assert "scatter_high" in fit.draws


@warns(UNEVEN)
def test_a_prior_on_the_scatter_asks_for_one():
    priors = {"scatter": stats.halfnorm(scale=50)}
    assert "scatter_high" not in inlier.fit("y ~ x", calibration_line(0), priors=priors).draws


def test_the_command_and_groups(tmp_path):
    data = calibration_line(0)
    data.to_csv(tmp_path / "line.csv")
    command = ["fit", str(tmp_path / "line.csv"), "y ~ x", "--json"]
    free, even = (CliRunner().invoke(main, command + more) for more in ([], ["--even-scatter"]))
    assert json.loads(free.stdout)["uneven_scatter"]["follows"] == "x"
    assert json.loads(even.stdout)["uneven_scatter"] is None
    groups = inlier.fit_groups("y ~ x", data.assign(well=1), "well")
    assert "scatter_high" in set(groups.parameters.parameter)
