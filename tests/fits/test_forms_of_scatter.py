"""`scatter="relative"`, `"rescale"` and `"~ terms"`."""

import numpy as np
import pandas as pd
import pytest
from fit_warnings import any_warning
from monte_carlo import DRAWS, assert_near, assert_same_distribution
from scipy import optimize, stats

import inlier

STANDARDS = np.array([1, 2, 5, 10, 50, 100, 500, 1000.0])


def test_eight_standards_with_relative_noise_cover_the_slope():
    def covered(scatter, sets):
        hits = 0
        for seed in range(sets):
            y = STANDARDS * (1 + 0.05 * np.random.default_rng(seed).normal(size=8))
            options = {"scatter": scatter, "even_scatter": scatter is True, "draws": 250}
            with any_warning():
                slope = inlier.fit_line(STANDARDS, y, **options).draws["x"]
            hits += 0.025 < np.mean(slope < 1) < 0.975
        return stats.binomtest(int(hits), sets).proportion_ci(0.999)

    low, high = covered("relative", 300)
    assert 0.89 < low < 0.98
    assert high > 0.95
    assert covered(True, 40).high < 0.92


def test_a_blank_keeps_a_finite_density():
    x = np.r_[0, 0, STANDARDS]
    y = np.round(x * (1 + 0.05 * np.random.default_rng(0).normal(size=10)), 2)
    fit = inlier.fit_line(x, y, scatter="relative", serial=False)
    assert fit.outliers() == []
    assert_near(fit, {"x": (np.mean(y[2:] / x[2:]), 0.015)}, widths=(0.6, 1.6))


@pytest.mark.parametrize("factor", [None, 1e-6, 1e6])
def test_rescaled_errors_give_the_t_posterior_of_curve_fit(hogg, factor):
    sigma = factor and factor * hogg.sigma_y
    fit = inlier.fit_line(
        hogg.x, hogg.y, yerr=sigma, scatter="rescale", model="normal", draws=DRAWS
    )
    best, covariance = optimize.curve_fit(lambda x, a, b: a + b * x, hogg.x, hogg.y, sigma=sigma)
    assert_same_distribution(fit.draws["x"], stats.t(18, best[1], covariance[1, 1] ** 0.5))
    with pytest.raises(AssertionError):
        assert_same_distribution(fit.draws["x"], stats.norm(best[1], covariance[1, 1] ** 0.5))


@pytest.fixture
def velocities():
    rng, n = np.random.default_rng(0), 240
    table = pd.DataFrame({"t": np.sort(rng.uniform(0, 100, n)), "by": np.resize([*"ABC"], n)})
    table["sd"] = np.hypot(1, table.by.map({"A": 0, "B": 3, "C": 8}))
    table["v"] = 10 * np.sin(2 * np.pi * table.t / 17) + table.sd * rng.normal(size=n)
    return table


@pytest.mark.parametrize("xerr", [None, 0.01])
def test_a_jitter_for_each_instrument(velocities, xerr):
    def wave(t, height, period):
        return height * np.sin(2 * np.pi * t / period)

    t, v = velocities.t, velocities.v
    best, covariance = optimize.curve_fit(wave, t, v, [10, 17], velocities.sd, absolute_sigma=True)
    spoilt = v + 15 * (v.index == 3)  # wild for instrument A, but not for C
    fit = inlier.fit_curve(
        wave, t, spoilt, [8, 17], yerr=1, xerr=xerr, scatter="~ by", data=velocities
    )
    assert fit.outliers() == [3]
    assert_near(fit, {"height": (best[0], covariance[0, 0] ** 0.5)}, widths=(0.85, 1.3))
    jitters = fit.summary().loc[["scatter[A]", "scatter[B]", "scatter[C]"]]
    assert (jitters.lower - 0.1 < [0, 3, 8]).all()
    assert (jitters.upper > [0, 3, 8]).all()
    assert (jitters.upper < [1, 4.5, 11]).all()


def test_terms_of_the_log_scatter_match_maximum_likelihood(tmp_path):
    rng, n = np.random.default_rng(1), 1500
    table = {"x": rng.normal(size=n), "z": rng.uniform(1, 100, n)}
    table["y"] = table["x"] + 0.1 * table["z"] ** 0.5 * rng.normal(size=n)
    fit = inlier.fit("y ~ x", table, scatter="~ log(z)", model="normal")

    def misfit(p):
        sd = np.exp(p[2] + p[3] * np.log(table["z"]))
        return -stats.norm.logpdf(table["y"], p[0] + p[1] * table["x"], sd).sum()

    best = optimize.minimize(misfit, [0, 1, -2, 0.5]).x
    assert_near(fit, {"log_scatter:log(z)": (best[3], (2 * n) ** -0.5 / np.log(table["z"]).std())})

    fit.save(tmp_path / "fit.inlier")
    opened = inlier.load(tmp_path / "fit.inlier")
    new = opened.predict({"x": [0, 0], "z": [4, 100]})
    np.testing.assert_allclose(new.predictive_upper - new.predictive_lower, [0.784, 3.92], rtol=0.1)
    alone = opened.predict({"x": [0]}).iloc[0]
    assert alone["mean"] == pytest.approx(new["mean"][0])
    assert np.isnan(alone.predictive_upper)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scatter": "relativ"}, "Did you mean 'relative'"),
        ({"scatter": "~ sigma_z"}, "sigma_z"),
        ({"scatter": "~ y"}, "both sides"),
        ({"scatter": "relative", "even_scatter": True}, "contradicts"),
        ({"scatter": "rescale", "yerr": np.arange(20.0)}, "row 1.*yerr is zero"),
    ],
)
def test_a_form_that_has_no_meaning_is_refused(hogg, options, message):
    with pytest.raises(inlier.InputError, match=message):
        inlier.fit("y ~ x", hogg, **options)
