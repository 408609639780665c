"""Input that breaks other fitters gets the right answer, or a message that names the cause."""

import json
import signal
import threading
from functools import partial

import numpy as np
import pandas as pd
import pytest
from fit_warnings import (
    EXACT,
    LEFT_OUT,
    warns,
)
from monte_carlo import assert_same_distribution, enough_draws
from scipy import stats

import inlier
from inlier.sampling import tuning

MODELS = ["mixture", "hogg", "student", "normal"]
X = np.arange(1.0, 17.0)
Y = 2 * X + np.random.default_rng(0).normal(size=16)


@pytest.mark.parametrize("model", MODELS)
def test_an_exact_line(model):
    with pytest.warns(inlier.FitWarning, match="exactly"):
        fit = inlier.fit_line(X, X, model=model)
    assert fit.converged
    np.testing.assert_allclose(fit.draws["x"], 1, atol=1e-7)


def test_an_exact_line_with_one_wild_row():
    with warns(EXACT):
        fit = inlier.fit_line(X, np.r_[X[:-1], 1000])
    assert fit.outliers() == [15]
    np.testing.assert_allclose(fit.draws["x"], 1, atol=1e-7)


def test_values_that_are_mostly_tied():
    with warns(EXACT):
        fit = inlier.fit("y ~ 1", {"y": [1, 1, 40, 1, 1, -30, 1]})
    assert np.median(fit.draws["Intercept"]) == pytest.approx(1)
    # Of two values, the rarer is an event and no outlier.
    fit = inlier.fit("y ~ 1", {"y": [1, 1, 2, 1, 1]})
    assert np.median(fit.draws["Intercept"]) == pytest.approx(1.2, abs=0.03)


def test_coarsely_rounded_values_are_not_outliers():
    rng = np.random.default_rng(0)
    y = rng.normal(3, 0.55, 200).round()
    fit = inlier.fit_line(rng.normal(size=200), y)
    assert fit.outliers() == []
    assert np.median(fit.draws["scatter"]) == pytest.approx(y.std(), rel=0.1)


def test_a_response_set_in_round_steps_keeps_its_small_scatter():
    fit = inlier.fit_line(X + np.random.default_rng(0).normal(0, 0.01, 16), 10 * X)
    assert np.median(fit.draws["scatter"]) == pytest.approx(0.1, rel=0.4)


def test_a_constant_response_with_error_bars():
    fit = inlier.fit_line(X, np.full(16, 3.0), yerr=0.1)
    assert fit.summary().loc["x", "median"] == pytest.approx(0, abs=0.001)


def test_as_many_rows_as_coefficients_and_one_more():
    run = partial(inlier.fit_line, [1, 2], [1, 3], yerr=0.1, scatter=False)
    assert_same_distribution(enough_draws(run, ["x"])["x"], stats.norm(2, 0.02**0.5))
    with pytest.warns(inlier.FitWarning, match="only 3 rows"):
        fit = inlier.fit_line([1, 2, 3], [1, 3.1, 4.7])
    assert np.median(fit.draws["x"]) == pytest.approx(1.85, abs=0.1)


def test_errors_of_zero_are_the_same_as_none():
    with_zeros, without = inlier.fit_line(X, Y, yerr=0), inlier.fit_line(X, Y)
    np.testing.assert_array_equal(with_zeros.draws["x"], without.draws["x"])
    assert inlier.fit_line(X, Y, yerr=np.r_[0, 0, np.ones(14)]).converged


def test_a_category_with_one_row_is_fitted_and_not_flagged():
    data = {"x": X, "y": Y + 50 * (X == 3), "g": np.where(X == 3, "c", np.where(X < 9, "a", "b"))}
    with pytest.warns(inlier.FitWarning, match=r"'g\[c\]' hangs on one row: row 3"):
        fit = inlier.fit("y ~ x + g", data)
    assert fit.p_outlier[2] == 0
    assert fit.summary().loc["g[c]", "mean"] == pytest.approx(50, abs=2)


def test_our_names_give_way_to_the_users():
    fit = inlier.fit("y ~ nu + scatter", {"nu": X, "scatter": np.sin(X), "y": Y}, model="student")
    assert list(fit.draws) == ["Intercept", "nu", "scatter", "scatter_", "nu_"]
    assert np.median(fit.draws["nu"]) == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i2", ">i4"])
def test_number_types(dtype):
    y = (10 * Y).round()
    fit = inlier.fit_line(X.astype(dtype), y.astype(dtype))
    np.testing.assert_array_equal(fit.draws["x"], inlier.fit_line(X, y).draws["x"])


def test_missing_values_are_named_and_keep_their_place(hogg):
    hogg.loc["p6", "x"] = hogg.loc["p9", "sigma_y"] = np.nan
    with pytest.warns(inlier.FitWarning, match=r"row 6 \(p6\), row 9 \(p9\)"):
        fit = inlier.fit("y ~ x", hogg, yerr="sigma_y")
    points = fit.points()
    assert (fit.n, list(points.index)) == (18, list(hogg.index))
    assert list(points.index[points.verdict == "dropped"]) == ["p6", "p9"]
    assert np.flatnonzero(np.isnan(fit.p_outlier)).tolist() == [5, 8]
    np.testing.assert_allclose((points.fitted + points.residual).dropna(), hogg.dropna().y)
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["points"][5]["p_outlier"] is None
    with warns(LEFT_OUT):
        masked = inlier.fit_line(np.ma.masked_equal(X, 4), Y)
    assert masked.points().verdict.iloc[3] == "dropped"


def test_a_duplicated_index(hogg):
    fit = inlier.fit("y ~ x", hogg.set_axis([3, 1, 2, 2] * 5), yerr="sigma_y")
    assert fit.outliers() == [1, 2, 2]


@pytest.mark.parametrize(
    ("formula", "change", "options", "message"),
    [
        ("y ~ x", {}, {"yerr": "sigma_z"}, "sigma_z.*sigma_"),
        ("y ~ x +", {}, {}, "formula"),
        (
            "y ~ x",
            {"sigma_y": lambda d: d.sigma_y.where(d.x != 47, -1)},
            {"yerr": "sigma_y"},
            r"row 3 \(p3\).*sigma_y.*negative",
        ),
        ("y ~ x", {"y": lambda d: d.y.where(d.x != 47, np.inf)}, {}, "row 3.*'y'"),
        ("y ~ x + z", {"z": lambda d: 0.1 * d.x + 7}, {}, "'z' follows from.*'x'"),
        ("y ~ x", {"x": 0.1}, {}, "'x' is constant"),
        ("y ~ x", {"y": 0.1}, {}, "'y' is constant"),
        ("y ~ x", {"y": 0.1}, {"model": "normal"}, "'y' is constant"),
        ("y ~ x", {"y": lambda d: d.y.where(d.x < 60)}, {}, "Too few rows.*3 rows.*are 2"),
        ("y ~ x", {"y": np.nan}, {}, "'y' has no values"),
        ("log(y - 200) ~ x", {}, {}, r"row 6 \(p6\).*not finite"),
        ("y ~ x", {}, {"scatter": False}, "needs error bars"),
        ("y ~ x", {}, {"scatter": False, "yerr": 0}, "row 1.*yerr is zero"),
        ("y ~ x", {}, {"scatter": False, "yerr": 0.01}, "half of the rows"),
        ("y ~ x", {}, {"model": "studnet"}, "Did you mean 'student'"),
        ("y ~ x", {}, {"priors": {"slope": stats.norm()}}, "no parameter 'slope'"),
        ("y ~ x", {}, {"priors": {"x": 3}}, "frozen"),
        ("y ~ x", {}, {"priors": {"scatter": stats.uniform(-2, 1)}}, "no probability"),
        ("y ~ x", {}, {"draws": 0}, "draws must be"),
        ("y ~ x", {}, {"label": ["a"]}, "label has 1 values"),
    ],
)
def test_bad_input_is_named(hogg, formula, change, options, message):
    with pytest.raises(inlier.InputError, match=message):
        inlier.fit(formula, hogg.assign(**change), **options)


def test_a_misspelt_option_is_not_ignored(hogg):
    with pytest.raises(TypeError, match="Did you mean 'yerr'"):
        inlier.fit("y ~ x", hogg, y_err="sigma_y")


def test_a_fit_that_does_not_converge_says_so(hogg, monkeypatch):
    monkeypatch.setattr(tuning, "MAX_RHAT", 0.5)
    monkeypatch.setattr(tuning, "MAX_ROUNDS", 2)
    with pytest.warns(inlier.FitWarning, match="did not converge"):
        fit = inlier.fit("y ~ x", hogg)
    assert not fit.converged
    assert "NOT CONVERGED" in str(fit)


def test_ctrl_c_stops_the_worker_threads(request):
    # A run in the background starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    calls = []

    def line(x, a):
        calls.append(threading.current_thread())
        if sum(thread is not threading.main_thread() for thread in calls) == 5:
            signal.raise_signal(signal.SIGINT)
        return a * x

    x = np.linspace(0, 1, 20_000)
    with pytest.raises(KeyboardInterrupt):
        inlier.fit_curve(line, x, x + np.sin(1e6 * x), [1], threads=2)
    assert len(calls) < 600  # a whole fit takes over 1,000


def test_dates_are_in_days():
    days = pd.date_range("2020-01-01", periods=16, freq="7D")
    fit = inlier.fit("y ~ day", {"day": days, "y": Y})
    assert np.median(fit.draws["day"]) == pytest.approx(2 / 7, abs=0.02)
    assert "per day" in str(fit)
