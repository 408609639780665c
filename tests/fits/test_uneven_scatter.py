"""The default model where the noise grows with the signal, or differs between levels."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from monte_carlo import MOST_ERRORS, errors_off
from scipy import stats

import inlier
from inlier.cli import main


def calibration_line(seed, rows=80):
    """Three decades of x, with 10% noise and no error bars."""
    rng = np.random.default_rng(seed)
    x = 10 ** rng.uniform(0, 3, rows)
    return pd.DataFrame({"x": x, "y": (1 + 2 * x) * (1 + 0.1 * rng.normal(size=rows))})


@pytest.fixture(scope="module")
def fit():
    data = calibration_line(0, 300)
    data.loc[:9, "y"] *= 3
    return inlier.fit("y ~ x", data)


def test_proportional_noise_is_neither_flagged_nor_understated():
    sets = 120
    fits = [inlier.fit("y ~ x", calibration_line(seed), draws=200) for seed in range(sets)]
    slopes = pd.DataFrame([each.summary().loc["x"] for each in fits])
    covered = np.mean((slopes.lower < 2) & (slopes.upper > 2))
    assert covered == pytest.approx(0.95, abs=MOST_ERRORS * np.sqrt(0.95 * 0.05 / sets))
    assert errors_off(slopes["mean"], 2) < MOST_ERRORS
    assert sum(len(each.outliers()) for each in fits) <= 3


def test_one_scatter_would_flag_the_same_good_rows():
    assert len(inlier.fit("y ~ x", calibration_line(0), even_scatter=True).outliers()) > 10


def test_outliers_are_found_at_the_quiet_end_too(fit):
    assert fit.outliers() == list(range(10))
    assert fit.warnings == []
    assert "The scatter varies with x" in str(fit)
    assert "The scatter varies with x" in fit._repr_html_()
    for name, x in fit.to_dict()["uneven_scatter"]["at"].items():
        draws = fit.draws[name]
        assert draws.mean() == pytest.approx(0.1 * (1 + 2 * x), abs=MOST_ERRORS * draws.std())


def test_the_likelihood_is_the_one_described(fit):
    x, y = fit.observations.x[:, 1], fit.observations.response.y
    value = {name: draws[0, 0] for name, draws in fit.draws.items()}
    knots = pd.Series(fit.to_dict()["uneven_scatter"]["at"]).sort_values()
    centre = value["Intercept"] + value["x"] * x
    scatter = np.interp(x, knots, [value[name] for name in knots.index])
    far = fit.posterior.far
    f = np.where(far, value["far_outlier_fraction"], value["outlier_fraction"])
    w = np.where(far, 0.9, value["background_share"])
    outlier = w * stats.t.pdf(y, 4, value["outlier_mean"], value["outlier_sd"])
    outlier += (1 - w) * stats.cauchy.pdf(y, centre, 3 * scatter)
    expected = np.log((1 - f) * stats.norm.pdf(y, centre, scatter) + f * outlier)
    found = np.vstack([block for _, block, _ in fit.pointwise()])[:, 0]
    inside = x <= knots.max()
    np.testing.assert_allclose(found[inside], expected[inside], atol=1e-7)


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
    for name, true in {"a": 100, "b": 1}.items():
        draws = fit.draws[name]
        assert draws.mean() == pytest.approx(true, abs=MOST_ERRORS * draws.std())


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
        found += np.mean(inlier.fit_line(x, y, draws=200).p_outlier[x > 80] > 0.95) > 0.9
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
