"""Skewed and discrete noise beside error bars, logarithms and curves."""

import numpy as np
import pytest
from fit_warnings import any_warning
from found_noise import probability
from monte_carlo import assert_near
from scipy import optimize, special

import inlier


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


def mostly_zero(seed, mean_at):
    """Seven rows in ten are zero, and the others are lognormal, as claims are."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 400)
    return x, (rng.random(400) < 0.3) * mean_at(x) / 0.3 * rng.lognormal(-0.18, 0.6, 400)


@any_warning()
def test_the_values_beside_a_large_heap_keep_their_tail_and_lose_gross_errors():
    ratios = []
    for seed in range(10):
        x, y = mostly_zero(seed, lambda x: 10 - 0.8 * x)
        y[:4] = y.max() + y.std() * np.array([9, 11, 13, 15])
        fit = inlier.fit_line(x, y, draws=250)
        assert fit.outliers()[:4] == [0, 1, 2, 3]
        ratios.append(np.median(fit.draws["x"]) / np.polyfit(x[4:], y[4:], 1)[0])
    assert np.mean(ratios) == pytest.approx(1, abs=0.06)


@any_warning()
@pytest.mark.parametrize("seed", range(6))
def test_a_curve_does_not_collapse_onto_a_large_heap(seed):
    x, y = mostly_zero(seed, lambda x: logistic(x, 5, 5, 1.2))
    fit = inlier.fit("y ~ a / (1 + exp((m - x) / w))", {"x": x, "y": y}, serial=False, draws=250)
    places = np.array([[2.0], [5.0], [8.0]])
    curves = logistic(places, *(fit.draws[name].ravel() for name in "amw"))
    low, high = np.quantile(curves, [0.005, 0.995], axis=1)
    expected = logistic(places[:, 0], *least_squares(x, y).x)
    assert ((low < expected) & (expected < high)).all()
    assert (high - low < 6).all()


@any_warning()
def test_a_spike_of_nearly_equal_x_does_not_make_the_other_rows_far():
    rng = np.random.default_rng(0)
    spike = rng.choice([1.92, 1.96, 2.0], 210)
    x = np.r_[spike, rng.choice([1.0, 3, 4, 5], 190, p=[0.5, 0.2, 0.15, 0.15])]
    y = 19 + np.r_[60 * (spike - 1.96), np.zeros(190)] + 4.5 * rng.normal(size=400)
    fit = inlier.fit_line(x, y)
    assert fit.outliers() == []
    assert np.median(fit.draws["x"]) == pytest.approx(np.polyfit(x, y, 1)[0], abs=0.3)
