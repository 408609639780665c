"""Skewed and discrete noise beside error bars, logarithms and curves."""

import numpy as np
import pytest
from fit_warnings import any_warning
from monte_carlo import assert_near
from scipy import optimize, special

import inlier


def probability(fit, text):
    return fit.noise.probability[fit.noise.index.str.contains(text)].sum()


@pytest.mark.parametrize("response", ["y", "log(flux)"])
def test_a_long_tail_is_kept_beside_error_bars(response):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 600)
    true = x + 0.4 * rng.lognormal(0, 0.8, 600)
    y = rng.normal(true, 0.1)
    flux = np.exp(true) * rng.normal(1, 0.1, 600)
    bars, measured = (0.1, y) if response == "y" else (0.1 * flux, np.log(flux))
    fit = inlier.fit(f"{response} ~ x", {"x": x, "y": y, "flux": flux}, yerr=bars)
    assert probability(fit, "skewed upwards") > 0.99
    assert len(fit.outliers()) <= 2
    estimates, covariance = np.polyfit(x, measured, 1, cov=True)
    ideal = zip(estimates, covariance.diagonal() ** 0.5, strict=True)
    assert_near(fit, dict(zip(["x", "Intercept"], ideal, strict=True)), widths=(0.8, 1.3))


def logistic(x, top, middle, width):
    return top * special.expit((x - middle) / width)


def least_squares(x, y):
    return optimize.least_squares(lambda values: logistic(x, *values) - y, [5, 5, 1.2])


def counts_along_a_logistic(seed, rows):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, rows)
    return x, 1.0 * rng.poisson(logistic(x, 5, 5, 1.2))


@any_warning()
def test_a_curve_through_few_counts_holds_its_least_squares_fit():
    """Steps along a tangent leave such a ridge, and a Normal about their end is far too sure."""
    for seed in range(16):
        x, y = counts_along_a_logistic(seed, 25)
        fit = inlier.fit("y ~ a / (1 + exp((m - x) / w))", {"x": x, "y": y}, serial=False)
        x, y = x[fit.p_outlier < 0.95], y[fit.p_outlier < 0.95]
        curves = logistic(x[:, None], *(fit.draws[name].ravel() for name in "amw"))
        squares = ((curves - y[:, None]) ** 2).sum(axis=0)
        # χ² of three degrees of freedom has a median of 2.4, which the widening may double.
        assert np.median(squares) < 2 * least_squares(x, y).cost * (1 + 8 / (len(y) - 3))


def test_a_curve_through_many_counts_has_the_errors_of_least_squares():
    x, y = counts_along_a_logistic(0, 1000)
    fit = inlier.fit("y ~ a / (1 + exp((m - x) / w))", {"x": x, "y": y}, serial=False)
    assert probability(fit, "counts") == pytest.approx(1)
    best = least_squares(x, y)
    errors = np.linalg.norm(np.linalg.pinv(best.jac) * best.fun, axis=1)
    assert_near(fit, {"a": (best.x[0], errors[0]), "m": (best.x[1], errors[1])}, widths=(0.9, 1.3))
