"""Errors in x, limits, asymmetric errors and logarithmic responses, from the user's side."""

from functools import partial

import numpy as np
import pytest
from monte_carlo import (
    assert_near,
    assert_runs_agree,
    assert_same_distribution,
    enough_draws,
    ensemble_sampler,
)
from oracles import corrected_least_squares, maximum_likelihood
from scipy import special, stats

import inlier
from inlier.fits import result_of

XY = {"yerr": "sigma_y", "xerr": "sigma_x"}


def log_chance_of_flux(flux, centre, scatter, nodes, limit=None):
    """Of each measured flux, whose error is 1 and whose true logarithm is Normal."""
    grid = np.linspace(-5, 5, nodes)
    z = flux - np.outer(10 ** (scatter * grid), 10**centre)
    chances = np.exp(-np.minimum(z**2 / 2, 500))
    if limit is not None:
        chances[:, limit] = special.ndtr(z[:, limit])
    return np.log(np.exp(-(grid**2) / 2) @ chances)


def test_hoggs_points_with_correlated_errors(hogg):
    fit = inlier.fit("y ~ x", hogg, rho="rho_xy", **XY)
    assert fit.outliers() == ["p2", "p3", "p4"]
    assert "y given x" in str(fit)
    assert "vertical" in str(fit)


def test_no_error_in_x_is_the_fit_without(hogg):
    plain = partial(inlier.fit, "y ~ x", hogg, yerr="sigma_y")
    np.testing.assert_array_equal(plain(xerr=0).draws["x"], plain().draws["x"])
    tiny = partial(plain, xerr=1e-6)
    assert_runs_agree(tiny, plain, {"x": "x", "scatter": "scatter"})
    assert tiny().log_evidence == pytest.approx(plain().log_evidence, abs=0.15)


def test_an_independent_sampler_with_explicit_true_x_agrees():
    rng, n = np.random.default_rng(5), 8
    true = rng.normal(size=n)
    x, y = true + rng.normal(0, 0.4, n), 2 * true + rng.normal(0, 0.7, n)
    priors = {
        "Intercept": stats.norm(0, 2),
        "x": stats.norm(1, 2),
        "scatter": stats.lognorm(0.5, scale=0.5),
    }
    options = {"xerr": 0.4, "yerr": 0.5, "rho": 0.5, "model": "normal", "priors": priors}
    found = enough_draws(partial(inlier.fit_line, x, y, **options), ["x", "scatter"])
    centre, scale = np.median(x), stats.median_abs_deviation(x, scale="normal")

    def log_density(points):
        intercept, slope, log_scatter, mean, log_sd = points[:, :5].T[:, :, None]
        latent = points[:, 5:]
        expected = intercept + slope * latent + 0.5 * 0.5 / 0.4 * (x - latent)
        y_variance = 0.75 * 0.25 + np.exp(2 * log_scatter)
        rows = ((latent - mean) / np.exp(log_sd)) ** 2 + 2 * log_sd + ((x - latent) / 0.4) ** 2
        rows = rows + (y - expected) ** 2 / y_variance + np.log(y_variance)
        means = [0, 1, np.log(0.5), centre, np.log(0.6 * scale)]
        prior = ((points[:, :5] - means) / [2, 2, 0.5, 3 * scale, 1]) ** 2
        return -(rows.sum(axis=1) + prior.sum(axis=1)) / 2

    start = np.r_[0, 2, -0.7, 0, 0, x] + 0.2 * rng.normal(size=(1000, n + 5))
    chain = ensemble_sampler(log_density, start, 4000, rng)
    assert_same_distribution(found["x"], chain[1], tail_ess=2500)
    assert_same_distribution(found["scatter"], np.exp(chain[2]))


def test_a_mistyped_x_does_not_wreck_the_population():
    rng = np.random.default_rng(0)
    true = rng.normal(5, 1, 1000)
    x, y = true + rng.normal(0, 0.5, 1000), 2 * true + rng.normal(0, 0.5, 1000)
    x[0] *= 1000
    fit = inlier.fit_line(x, y, xerr=0.5)
    assert fit.outliers() == [0]
    assert_near(fit, corrected_least_squares(x[1:], y[1:], 0.5))


def test_an_exact_predictor_that_goes_with_an_uncertain_one():
    rng = np.random.default_rng(0)
    z = rng.normal(size=3000)
    true = z + rng.normal(0, 0.7, 3000)
    data = {
        "x": true + rng.normal(0, 0.5, 3000),
        "z": z,
        "y": 2 * true - z + rng.normal(0, 0.5, 3000),
    }
    fit = inlier.fit("y ~ x + z", data, xerr={"x": 0.5})
    ideal = corrected_least_squares(np.c_[data["x"], z], data["y"], [0.5, 0])
    assert_near(fit, {"x": ideal["x1"], "z": ideal["x2"]})


@pytest.mark.parametrize("sign", [1, -1])
def test_errors_on_x_follow_its_transform(hogg, sign):
    formula = "y ~ log10(x)" if sign > 0 else "y ~ log10(1 / x)"
    fit = inlier.fit(formula, hogg, rho="rho_xy", **XY)
    by_hand = inlier.fit_line(
        sign * np.log10(hogg.x),
        hogg.y,
        yerr=hogg.sigma_y,
        xerr=hogg.sigma_x / hogg.x / np.log(10),
        rho=sign * hogg.rho_xy,
    )
    ours, theirs = (result_of(each).observations.x_errors for each in (fit, by_hand))
    np.testing.assert_allclose(ours.sd, theirs.sd, rtol=1e-6)
    np.testing.assert_allclose(ours.correlation, theirs.correlation)


@pytest.mark.parametrize("model", ["mixture", "normal"])
def test_faint_and_negative_fluxes_do_not_bias_a_logarithmic_fit(model):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 1500)
    flux = 10 ** (0.2 + x + rng.normal(0, 0.25, 1500)) + rng.normal(size=1500)
    fit = inlier.fit("log10(flux) ~ x", {"x": x, "flux": flux}, yerr=1.0, model=model, serial=False)
    assert (flux < 0).sum() > 100
    assert (fit.n, fit.outliers()) == (1500, [])
    ideal = maximum_likelihood(
        lambda a, b, scatter: log_chance_of_flux(flux, a + b * x, scatter, 300),
        {"Intercept": 0.2, "x": 1, "scatter": 0.25},
    )
    assert_near(fit, ideal)


def censored(rows=60):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    y = 2 * x + rng.normal(0, 1, rows)
    return x, np.maximum(y, -0.5), y < -0.5


def tobit(x, y, upper, sd=None):
    """The slope of a censored regression, with a known `sd` or a fitted one."""

    def log_likelihood(intercept, slope, sd=sd):
        law = stats.norm(intercept + slope * x, sd)
        return np.where(upper, law.logcdf(y), law.logpdf(y))

    start = {"Intercept": 0, "x": 2} | ({} if sd else {"sd": 1})
    return {"x": maximum_likelihood(log_likelihood, start)["x"]}


def test_every_way_to_mark_limits_gives_one_result():
    x, y, upper = censored()
    fit = inlier.fit_line(x, y, upper_limit=upper)
    assert_near(fit, tobit(x, y, upper))
    cells = [
        f"<{value!r}" if limit else repr(value)
        for value, limit in zip(y.tolist(), upper, strict=True)
    ]
    for other in (
        inlier.fit_line(x, y, upper_limit=upper.astype(int)),
        inlier.fit_line(x, y, upper_limit=np.where(upper, "<", "")),
        inlier.fit_line(x, cells),
    ):
        np.testing.assert_array_equal(other.draws["x"], fit.draws["x"])
    mirrored = inlier.fit("-y ~ x", {"x": x, "y": -y}, lower_limit=upper)
    np.testing.assert_array_equal(mirrored.draws["x"], fit.draws["x"])


@pytest.mark.parametrize("scatter", [True, False])
def test_a_limit_far_on_the_wrong_side_is_flagged_and_needs_no_error_bar(scatter):
    x, y, upper = censored()
    y[0], upper[0] = -45, True
    fit = inlier.fit_line(
        x, y, upper_limit=upper, yerr=np.where(upper, np.nan, 0.9), scatter=scatter
    )
    assert (fit.n, fit.outliers()) == (60, [0])
    assert_near(fit, tobit(x[1:], y[1:], upper[1:], None if scatter else 0.9))


def test_signed_error_bars_in_either_order(hogg):
    fit = inlier.fit_line(hogg.x, hogg.y, yerr=(hogg.sigma_y, 2 * hogg.sigma_y))
    for pair in (-hogg.sigma_y, 2 * hogg.sigma_y), (2 * hogg.sigma_y, -hogg.sigma_y):
        np.testing.assert_array_equal(
            inlier.fit_line(hogg.x, hogg.y, yerr=pair).draws["x"], fit.draws["x"]
        )
    symmetric = inlier.fit_line(hogg.x, hogg.y, yerr=hogg.sigma_y)
    # The truth is likelier above.
    assert fit.points().fitted.mean() > symmetric.points().fitted.mean() + 5


@pytest.mark.parametrize("model", ["mixture", "hogg", "student", "normal"])
def test_every_feature_at_once(model):
    rng = np.random.default_rng(1)
    true = rng.normal(size=150)
    flux = 10 ** (1 + 0.5 * true + rng.normal(0, 0.1, 150)) + rng.normal(size=150)
    data = {"x": true + rng.normal(0, 0.3, 150), "flux": np.maximum(flux, 4), "limit": flux < 4}
    options = {"yerr": (0.9, 1.1), "xerr": 0.3, "rho": 0.1, "upper_limit": "limit", "model": model}
    # Given the measured x, true x is Normal. The ideal fit leaves out the slight rho and asymmetry.
    reliability = 1 - 0.3**2 / data["x"].var()
    likely = data["x"].mean() + reliability * (data["x"] - data["x"].mean())

    def log_likelihood(intercept, slope, spread):
        centre = intercept + slope * likely
        return log_chance_of_flux(data["flux"], centre, spread, 1200, data["limit"])

    ideal = maximum_likelihood(log_likelihood, {"Intercept": 1, "x": 0.5, "spread": 0.2})
    assert_near(inlier.fit("log10(flux) ~ x", data, **options), {"x": ideal["x"]}, shift=1)


PARK = {
    "yerr": "log_mbh_err",
    "xerr": {"log_L44": "log_L44_err", "log_fwhm": "log_fwhm_err"},
    "rho": {("log_L44", "log_fwhm"): "rho_L_fwhm"},
}
M_SIGMA = {"yerr": "log_mbh_err", "xerr": "log_sigma_err", "upper_limit": "upper_limit"}


@pytest.mark.parametrize(
    ("name", "formula", "options", "published"),
    [
        ("pearson_york", "y ~ x", XY | {"scatter": False}, {"x": (-0.4805, 0.058)}),
        (
            "kelly2007_quasars",
            "gamma_x ~ log_edd",
            {"yerr": "gamma_x_err", "xerr": "log_edd_err"},
            {"log_edd": (1.35, 0.54), "scatter": (0.26, 0.11)},
        ),
        (
            "park2017_agn",
            "log_mbh ~ log_L44 + log_fwhm",
            PARK,
            {"log_L44": (0.45, 0.08), "log_fwhm": (0.5, 0.55), "scatter": (0.16, 0.1)},
        ),
        (
            "m_sigma_vdbosch2016",
            "log_mbh ~ log_sigma",
            M_SIGMA,
            {"log_sigma": (5.35, 0.23), "scatter": (0.49, 0.03)},
        ),
    ],
)
def test_published_results(public_data, name, formula, options, published):
    summary = inlier.fit(formula, public_data(name), model="normal", **options).summary()
    for parameter, (value, error) in published.items():
        assert summary.loc[parameter, "median"] == pytest.approx(value, abs=error)


def test_an_isochron_matches_yorks_regression(public_data):
    data = public_data("isochron_RbSr")
    slope = 0.06
    for _ in range(20):
        weights = 1 / (data.sigma_y**2 + slope**2 * data.sigma_x**2)
        u, v = (column - np.average(column, weights=weights) for column in (data.x, data.y))
        adjusted = weights * (u * data.sigma_y**2 + slope * v * data.sigma_x**2)
        slope = (weights * adjusted * v).sum() / (weights * adjusted * u).sum()
    spread = adjusted - np.average(adjusted, weights=weights)
    york = {"x": (slope, (weights * spread**2).sum() ** -0.5)}
    fit = inlier.fit("y ~ x", data, model="normal", scatter=False, **XY)
    assert_near(fit, york, shift=0.2, widths=(0.93, 1.07))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", XY | {"rho": 1.0}, "row 1.*between −1 and 1"),
        ("y ~ x", {"yerr": "sigma_y", "rho": 0.5}, "needs both xerr and yerr"),
        ("y ~ x", {"xerr": "sigma_x", "rho": 0.5}, "needs both its xerr and yerr"),
        ("y ~ x", {"xerr": {"sigma_y": 1.0}}, "'sigma_y', which is not a predictor"),
        ("y ~ x", {"xerr": -1.0}, "xerr is -1"),
        ("y ~ x + rho_xy", {"xerr": 1.0}, "which predictor"),
        ("y ~ x + x^2", XY, "term 'x\\^2'"),
        ("y ~ x * rho_xy", {"xerr": {"x": 1.0}}, "term 'x:rho_xy'"),
        ("y ~ x", {"upper_limit": True}, "Every row is a limit"),
        (
            "y ~ x",
            {"upper_limit": np.arange(20) < 3, "lower_limit": np.arange(20) == 2},
            "row 3.*both",
        ),
    ],
)
def test_bad_input_is_named(hogg, formula, options, message):
    with pytest.raises(inlier.InputError, match=message):
        inlier.fit(formula, hogg, **options)
