"""Many rows are evaluated in single precision, but only where that gives the same posterior."""

import numpy as np
import pytest
from fit_warnings import any_warning
from monte_carlo import assert_near
from scipy import special, stats

import inlier
from inlier.fits import result_of
from inlier.inference.precision import KernelPrecision
from inlier.model.layout import Values


def rows(count, noise=0.3):
    rng = np.random.default_rng(count)
    x, sd = rng.normal(size=count), noise * rng.uniform(0.5, 1.5, count)
    wild = rng.random(count) < 0.05
    return x, np.where(wild, rng.normal(3, 6, count), 1 + 2 * x + rng.normal(0, sd)), sd, wild


@pytest.fixture
def precisions(monkeypatch):
    """Whether each choice was of narrow lanes."""
    chosen, choose = [], KernelPrecision.choose

    def noting(self, *arguments):
        choose(self, *arguments)
        chosen.append(self.narrow)

    monkeypatch.setattr(KernelPrecision, "choose", noting)
    return chosen


@pytest.mark.parametrize("noise", [0.3, 1e-6])
def test_narrow_lanes_give_the_likelihood_that_scipy_does(noise, precisions):
    x, y, sd, _ = rows(20_000, noise)
    with any_warning():
        fit = inlier.fit_line(x, y, yerr=sd, model="hogg", scatter=False, draws=100, threads=1)
    assert all(precisions)
    result, draw = result_of(fit), {name: each[0, :32, None] for name, each in fit.draws.items()}
    good = stats.norm.logpdf(y, draw["Intercept"] + draw["x"] * x, sd)
    wild = stats.norm.logpdf(y, draw["outlier_mean"], np.hypot(sd, draw["outlier_sd"]))
    shares = np.array([1 - draw["outlier_fraction"], draw["outlier_fraction"]])
    exact = special.logsumexp([good, wild], axis=0, b=shares).sum(axis=1)
    values = result.values.take(slice(32))._replace(narrow=True)
    found = result.model.likelihood.totals(values)[0] + result.model.log_jacobian
    assert exact.std() > 0.5
    np.testing.assert_allclose(found, exact, rtol=0, atol=5e-3)


def test_values_beyond_single_precision_keep_the_double(precisions):
    x, y, sd, wild = rows(1000)
    with any_warning():
        fit = inlier.fit_line(x, np.where(wild, 9.97e36, y), yerr=sd, threads=1)
    assert not any(precisions)
    (slope, _), covariance = np.polyfit(x[~wild], y[~wild], 1, w=1 / sd[~wild], cov="unscaled")
    assert_near(fit, {"x": (slope, covariance[0, 0] ** 0.5)})


def test_a_run_whose_precision_was_too_low_is_made_again(monkeypatch):
    x, y, sd, _ = rows(1000)
    right = inlier.fit_line(x, y, yerr=sd, model="hogg")
    monkeypatch.setattr(KernelPrecision, "choose", lambda self, *_: setattr(self, "narrow", True))
    lanes = Values.lanes

    def with_wider_background(self, *rows):
        return lanes(self, *rows[:-1], rows[-1] * (1 + self.narrow))

    monkeypatch.setattr(Values, "lanes", with_wider_background)
    with any_warning():
        fit = inlier.fit_line(x, y, yerr=sd, model="hogg")
    assert_near(fit, {"outlier_sd": tuple(right.summary().loc["outlier_sd", ["median", "sd"]])})
