from functools import partial

import numpy as np
import pandas as pd
import pytest
from fit_warnings import (
    BARS_TOO_SMALL,
    any_warning,
    warns,
)
from monte_carlo import assert_mean, assert_same_distribution, enough_draws
from scipy import stats

import inlier

TRUSTED = {"yerr": "sigma_y", "scatter": False, "model": "normal"}


@warns(BARS_TOO_SMALL)
def test_normal_priors_in_the_datas_units_give_the_conjugate_posterior(hogg):
    priors = {"Intercept": stats.norm(100, 20), "x": stats.norm(2, 0.1)}
    run = partial(inlier.fit, "y ~ x", hogg, priors=priors, **TRUSTED)
    fit, found = run(), enough_draws(run, priors)
    design, mean, prior = np.c_[np.ones(20), hogg.x], np.array([100, 2]), np.diag([400, 0.01])
    marginal = design @ prior @ design.T + np.diag(hogg.sigma_y**2)
    gain = prior @ design.T @ np.linalg.inv(marginal)
    means = mean + gain @ (hogg.y - design @ mean)
    sds = np.sqrt(np.diag(prior - gain @ design @ prior))
    for name, centre, sd in zip(["Intercept", "x"], means, sds, strict=True):
        assert_same_distribution(found[name], stats.norm(centre, sd))
    evidence = stats.multivariate_normal(design @ mean, marginal).logpdf(hogg.y)
    assert fit.log_evidence == pytest.approx(evidence, abs=0.05)
    assert "norm(2, 0.1)" in fit.describe()


@warns(BARS_TOO_SMALL, "'x' presses on its bound of 1.5")
def test_a_bounded_prior_on_one_coefficient_truncates_it(hogg):
    run = partial(inlier.fit, "y ~ x", hogg, priors={"x": stats.uniform(1.5, 3)}, **TRUSTED)
    exact = stats.truncnorm((1.5 - 1.0767) / 0.0774, np.inf, 1.0767, 0.0774)
    assert_same_distribution(enough_draws(run, ["x"])["x"], exact)


def test_priors_on_our_own_parameters(hogg):
    priors = {"scatter": stats.uniform(50, 1), "outlier_fraction": stats.beta(200, 800)}
    summary = inlier.fit("y ~ x", hogg, yerr="sigma_y", priors=priors).summary()
    assert 50 < summary.loc["scatter", "lower"] < summary.loc["scatter", "upper"] < 51
    assert summary.loc["outlier_fraction", "mean"] == pytest.approx(0.2, abs=0.01)


def relation(rows):
    return 1 + 2 * np.log10(rows.x) + (rows.group == "b")


def survey(rng, rows, nu=1e9):
    x, group = rng.uniform(1, 100, rows), rng.choice(["a", "b", "c"], rows)
    data = pd.DataFrame({"x": x, "group": group, "sd": rng.uniform(0.1, 0.6, rows)})
    return data.assign(y=relation(data) + rng.standard_t(nu, rows) * np.hypot(0.3, data.sd))


@pytest.mark.parametrize(("model", "nu"), [("mixture", 1e9), ("student", 4)])
def test_predictive_intervals_cover_new_inliers(model, nu):
    chances, warned = [], 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        data, new = survey(rng, 60, nu), survey(rng, 30, nu)
        with any_warning():
            fit = inlier.fit("y ~ log10(x) + group", data, yerr="sd", model=model, draws=400)
        band, law = fit.predict(new), stats.t(nu, relation(new), np.hypot(0.3, new.sd))
        chances.append(np.mean(law.cdf(band.predictive_upper) - law.cdf(band.predictive_lower)))
        warned += bool(fit.warnings)
    assert_mean(chances, 0.95, allowance=0.005, detects=0.02)
    assert warned <= 3


def test_prediction_is_the_relation_of_the_draws():
    fit = inlier.fit("y ~ log10(x) + group", survey(np.random.default_rng(0), 60), yerr="sd")
    band = fit.predict({"x": [10.0, np.nan], "group": ["b", "a"]})
    line = fit.draws["Intercept"] + fit.draws["log10(x)"] + fit.draws["group[b]"]
    expected = [line.mean(), *np.quantile(line, [0.025, 0.975])]
    assert band.iloc[0, :3].tolist() == pytest.approx(expected)
    assert band.iloc[1].isna().all()
    with pytest.raises(inlier.InputError, match="'d' is a category that the fit has not seen"):
        fit.predict({"x": [1.0], "group": ["d"]})


def test_error_bars_of_a_logged_response_are_carried_into_the_prediction():
    rng = np.random.default_rng(0)
    x = rng.uniform(2, 4, 200)
    flux = 10**x
    data = {"x": x, "flux": flux * (1 + 0.02 * rng.normal(size=200)), "sd": 0.02 * flux}
    fit = inlier.fit("log10(flux) ~ x", data, yerr="sd", scatter=False)
    band = fit.predict({"x": [3.0], "sd": [20.0]}).iloc[0]
    half_width = (band.predictive_upper - band.predictive_lower) / 2
    assert half_width == pytest.approx(1.96 * 0.02 / np.log(10), rel=0.1)


@pytest.mark.parametrize("options", [{}, {"xerr": "sigma_x", "rho": "rho_xy"}])
def test_classifying_the_fitted_rows_gives_their_points(hogg, options):
    fit = inlier.fit("y ~ x", hogg, yerr="sigma_y", **options)
    pd.testing.assert_frame_equal(fit.classify(hogg[::-1]), fit.points()[::-1])
    new = hogg.iloc[[7, 7]].assign(y=[490, 900])
    assert fit.classify(new).verdict.tolist() == ["inlier", "outlier"]


def test_refit_keeps_the_options_and_does_not_reuse_arrays(hogg):
    with warns(BARS_TOO_SMALL):
        fit = inlier.fit("y ~ x", hogg, seed=3, **TRUSTED)
    direct = inlier.fit("y ~ x", hogg[4:], seed=3, **TRUSTED)
    np.testing.assert_array_equal(fit.refit(hogg[4:]).draws["x"], direct.draws["x"])
    from_arrays = inlier.fit_line(hogg.x, hogg.y, yerr=hogg.sigma_y.to_numpy())
    with pytest.raises(inlier.InputError, match="took yerr as an array"):
        from_arrays.refit(hogg[::-1])
    assert from_arrays.refit(hogg, yerr="sigma_y").outliers() == ["p2", "p3", "p4"]
