"""Ordinary tables and habits that a fit must take in its stride."""

import math

import numpy as np
import pandas as pd
import pytest
from fit_warnings import CURVED, any_warning, may_warn, warns
from monte_carlo import assert_near
from scipy import stats

import inlier
from inlier.inference import exploration, starts


def least_squares(design, y):
    """(estimate, error) of each coefficient."""
    estimates, (squares,), *_ = np.linalg.lstsq(design, y)
    variances = np.linalg.inv(design.T @ design).diagonal() * squares / (len(y) - design.shape[1])
    return list(zip(estimates, np.sqrt(variances), strict=True))


@pytest.mark.parametrize("law", ["uniform", "skewed", "correlated"])
@pytest.mark.parametrize("size", [1, 2, 3, 8])
def test_errors_on_several_predictors(size, law):
    rng, n, error = np.random.default_rng(size), 300, 0.3
    x = {
        "uniform": rng.uniform(-1.7, 1.7, (n, size)),
        "skewed": rng.gamma(4, 0.5, (n, size)),
        "correlated": 0.8 * rng.normal(size=(n, size)) + 0.6 * rng.normal(size=(n, 1)),
    }[law]
    y, measured = x.sum(axis=1) + 0.5 * rng.normal(size=n), x + error * rng.normal(size=x.shape)
    fit = inlier.fit_line(measured, y, xerr=np.full(x.shape, error))
    # The method of moments, with the errors of least squares, which it exceeds a little.
    covariance = np.cov(np.c_[measured, y].T)
    slopes = np.linalg.solve(covariance[:-1, :-1] - error**2 * np.eye(size), covariance[:-1, -1])
    errors = [each for _, each in least_squares(np.c_[np.ones(n), measured], y)[1:]]
    ideal = dict(zip(list(fit.draws)[1:], zip(slopes, errors, strict=True), strict=False))
    assert_near(fit, ideal, shift=1, widths=(0.9, 1.5))


def test_a_rival_that_cannot_start_is_passed_over(monkeypatch):
    x = np.geomspace(1, 300, 60)
    y = 2 * x * (1 + 0.1 * np.random.default_rng(0).normal(size=60))
    assert "scatter_high" in inlier.fit_line(x, y).draws

    def only_even(posterior, initial):
        if "scatter_high" in posterior.model.names:
            raise starts.NoStartError
        return starts.starts(posterior, initial)

    monkeypatch.setattr(exploration, "starts", only_even)
    with any_warning():
        assert "scatter_high" not in inlier.fit_line(x, y).draws


def test_only_the_users_priors_can_leave_no_start(hogg):
    priors = {"x": stats.uniform(-60, 1), "scatter": stats.uniform(0, 1)}
    with pytest.raises(inlier.InputError, match="your priors or bounds"):
        inlier.fit("y ~ x", hogg, yerr="sigma_y", priors=priors)


@pytest.mark.parametrize("model", ["mixture", "hogg"])
@pytest.mark.parametrize("code", [-99, -999, 9.97e36])
@pytest.mark.parametrize("count", [2, 4, 10, 30])
def test_tied_stand_ins(model, code, count):
    rng = np.random.default_rng(count)
    x = rng.normal(size=100)
    y = np.r_[[code] * count, (2 * x + rng.normal(size=100))[count:]]
    fit = inlier.fit_line(x, y, model=model)
    assert fit.outliers() == list(range(count))
    assert_near(fit, {"x": least_squares(np.c_[np.ones(100), x][count:], y[count:])[1]})


@pytest.mark.parametrize("formula", ["y ~ t + t^2", "y ~ t + t^2 + t^3", "y ~ (t + t^2) * g"])
def test_a_polynomial_in_julian_dates_is_that_in_days(formula, tmp_path):
    rng = np.random.default_rng(1)
    days = pd.DataFrame({"t": rng.integers(0, 10240, 60) / 1024, "g": np.resize(["a", "b"], 60)})
    days["y"] = days.t**2 + 0.01 * rng.normal(size=60) + (days.index < 3)
    dates = days.assign(t=days.t + 2.46e6)
    near, far = inlier.fit(formula, days), inlier.fit(formula, dates)
    assert far.outliers() == [0, 1, 2]
    highest = [name for name in near.draws if name.startswith("t^")][-1]
    ideal = near.summary().loc[[highest, "scatter"], ["median", "sd"]]
    assert_near(far, {name: tuple(row) for name, row in ideal.iterrows()}, shift=0.2)
    far.save(tmp_path / "fit.inlier")
    predicted = inlier.load(tmp_path / "fit.inlier").predict(dates)
    np.testing.assert_allclose(predicted, near.predict(days), atol=0.003)


def test_raw_coefficients_of_centred_powers_give_the_relation():
    x = 5000 + np.linspace(0, 4, 40)
    y = (x - 5001) ** 2 + 0.1 * np.random.default_rng(0).normal(size=40)
    fit = inlier.fit("y ~ x + x^2", {"x": x, "y": y}, model="normal")
    raw = fit.summary()["mean"][["x^2", "x", "Intercept"]]
    np.testing.assert_allclose(np.polyval(raw, x), fit.points().fitted, atol=1e-5)


@pytest.mark.parametrize("kind", ["limits", "x errors", "faint fluxes"])
def test_a_bend_is_noticed_however_the_rows_were_measured(kind):
    def fit(bend):
        rng = np.random.default_rng(0)
        x = rng.normal(size=300)
        y = 2 * x + bend * x**2 + 0.5 * rng.normal(size=300)
        if kind == "limits":
            return inlier.fit_line(x, y.clip(-1), upper_limit=y < -1, even_scatter=True)
        if kind == "x errors":
            return inlier.fit_line(x + 0.3 * rng.normal(size=300), y, xerr=0.3)
        flux = 5 * np.exp(y / 2) + rng.normal(size=300)
        return inlier.fit("log(flux) ~ x", {"x": x, "flux": flux}, yerr=1.0)

    assert fit(0).warnings == []
    with may_warn("uneven"), warns(CURVED):
        fit(0.5)


def test_classify_agrees_with_the_fit_on_sparse_and_pivotal_rows(hogg):
    table = hogg.assign(kind=["a"] * 14 + ["b"] * 5 + ["c"])
    table.loc["p17", "y"] += 300
    with warns("hangs on one row"):
        fit = inlier.fit("y ~ x + kind", table, yerr="sigma_y")
    np.testing.assert_allclose(fit.classify(table).p_outlier, fit.p_outlier, atol=1e-9)
    assert fit.p_outlier[-1] == 0
    assert fit.classify(table[-1:].assign(y=5000.0)).p_outlier.iloc[0] > 0.99


def test_nothing_that_a_fit_hands_out_can_change_it(hogg):
    x, y = hogg.x.to_numpy(float, copy=True), hogg.y.to_numpy(float, copy=True)
    fit = inlier.fit_line(x, y, yerr=hogg.sigma_y)
    before = fit.predict({"x": [100]}), fit.points(), fit.summary()
    for array in fit.draws["x"], fit.p_outlier:
        with pytest.raises(ValueError, match="read-only"):
            array *= 2
    fit.draws.clear()
    fit.solutions[0].summary().iloc[:] = 0
    x[:], y[:] = 0, 0
    after = fit.predict({"x": [100]}), fit.points(), fit.summary()
    assert all(old.equals(new) for old, new in zip(before, after, strict=True))
    assert "x" in fit.draws


def test_the_callers_numpy_error_state_is_its_own(hogg, tmp_path):
    with np.errstate(all="raise"):
        fit = inlier.fit("y ~ x", hogg, yerr="sigma_y", xerr="sigma_x")
        fit.save(tmp_path / "fit.inlier")
        opened = inlier.load(tmp_path / "fit.inlier")
        assert str(opened) == str(fit)
        assert opened.classify(hogg).verdict.equals(fit.points().verdict)
        fit.report(tmp_path / "report.html")
        groups = inlier.fit_groups("y ~ x", hogg.assign(g=1), "g", yerr="sigma_y")
        assert groups.groups.converged.all()
        assert np.geterr()["under"] == "raise"


@pytest.mark.parametrize(
    ("term", "printed"),
    [("I(x - 170)", ") (x - 170)"), ("I(-x)", ") (-x)"), ("log(x)", ") log(x)")],
)
def test_the_printed_equation_keeps_its_brackets(hogg, term, printed):
    assert printed in str(inlier.fit(f"y ~ {term}", hogg[4:], yerr="sigma_y")).splitlines()[2]


@pytest.mark.parametrize("name", ["log1p", "atanh", "acosh", "asin", "sqrt", "log"])
def test_a_domain_error_of_math_is_a_zero_density(name):
    function, inside = getattr(math, name), 1.2 if name == "acosh" else 0.3

    def curve(x, a):
        return function(a) * x

    x = np.linspace(1, 2, 12)
    y = curve(x, inside) + np.resize([0.05, -0.05], 12)
    options = {"yerr": 0.1, "scatter": False, "model": "normal", "draws": 100}
    fit = inlier.fit_curve(curve, x, y, [inside], **options)
    assert np.median(fit.draws["a"]) == pytest.approx(inside, abs=0.02)
