"""The `normal` model, whose posterior has a closed form given the noise."""

from itertools import product

import numpy as np
import pytest
from fit_warnings import any_warning
from monte_carlo import assert_mean, assert_same_distribution
from scipy import special, stats

import inlier
from benchmarks import dependent_tables as tables
from benchmarks.dependent_calibration import KINDS, ranks_of_truth


def held(value):
    return stats.uniform(value, 1e-7)


def least_squares(design, y, covariance):
    """The coefficients and their covariance."""
    spread = np.linalg.inv(design.T @ np.linalg.solve(covariance, design))
    return spread @ design.T @ np.linalg.solve(covariance, y), spread


def test_correlated_slopes_and_their_levels_are_those_of_generalised_least_squares():
    rows = tables.pooled(np.random.default_rng(0), 6, 5, outliers=0)
    x, g = rows["x"] + 3, rows["g"]
    design, population = np.column_stack([np.ones(30), x]), np.array([[1, -0.18], [-0.18, 0.09]])
    covariance = design @ population @ design.T * (g[:, None] == g) + 0.25 * np.eye(30)
    values = {
        "scatter": 0.5,
        "sd(Intercept | g)": 1,
        "sd(x | g)": 0.3,
        "cor(Intercept, x | g)": -0.6,
    }
    priors = {name: held(value) for name, value in values.items()}
    options = {"model": "normal", "prior_scale": 100, "draws": 8000}
    fit = inlier.fit("y ~ x + (x | g)", rows | {"x": x}, priors=priors, **options)

    coefficients, spread = least_squares(design, rows["y"], covariance)
    assert_same_distribution(fit.draws["x"], stats.norm(coefficients[1], spread[1, 1] ** 0.5))
    alone = least_squares(design, rows["y"], np.diag(covariance.diagonal()))
    with pytest.raises(AssertionError):
        assert_same_distribution(fit.draws["x"], stats.norm(alone[0][1], alone[1][1, 1] ** 0.5))

    # Henderson's best linear predictions of a level's slope, and their error.
    shared = (design @ population[1]) * (g == 2)
    gain = np.linalg.solve(covariance, shared)
    error = np.sqrt(population[1, 1] - gain @ shared + gain @ design @ spread @ design.T @ gain)
    expected = stats.norm(gain @ (rows["y"] - design @ coefficients), error)
    found = fit.levels("g").loc[2, "x"][["lower", "median", "upper"]]
    # Of 32,000 draws a 2.5% point has an error near 0.02 sd.
    np.testing.assert_allclose(found, expected.ppf([0.025, 0.5, 0.975]), atol=0.09 * error)
    assert fit.levels("g").p_outlier.isna().all()


def test_serial_noise_within_groups_is_that_of_generalised_least_squares():
    rng = np.random.default_rng(0)
    rows = tables.red_noise(rng, 40, spikes=0) | {"g": rng.permutation(40) % 3}
    t, g, design = rows["t"].round(), rows["g"], np.column_stack([np.ones(40), rows["x"]])
    assert len(np.unique(t + 100 * g)) < 40
    process = np.exp(-np.abs(t[:, None] - t) / 6)
    priors = {"scatter": held(0.3), "serial_sd": held(1.0), "serial_length": held(6.0)}
    options = {"model": "normal", "prior_scale": 100, "draws": 8000, "priors": priors}
    fit = inlier.fit("y ~ x", rows | {"t": t}, serial=("t", "g"), **options)

    def slope(covariance):
        coefficients, spread = least_squares(design, rows["y"], covariance + 0.09 * np.eye(40))
        return stats.norm(coefficients[1], spread[1, 1] ** 0.5)

    assert_same_distribution(fit.draws["x"], slope(process * (g[:, None] == g)))
    with pytest.raises(AssertionError):
        assert_same_distribution(fit.draws["x"], slope(process))


@pytest.mark.parametrize("scatter", [False, "rescale"])
def test_a_known_covariance_gives_least_squares_and_each_row_given_the_others(scatter):
    rows, covariance = tables.with_covariance(np.random.default_rng(0), 30, outliers=0)
    design = np.column_stack([np.ones(30), rows["x"]])
    options = {"model": "normal", "prior_scale": 100, "draws": 8000, "scatter": scatter}
    fit = inlier.fit("y ~ x", rows, ycov=covariance, **options)
    coefficients, spread = least_squares(design, rows["y"], covariance)
    residuals, precision = rows["y"] - design @ coefficients, np.linalg.inv(covariance)
    exact = stats.norm(coefficients[1], spread[1, 1] ** 0.5)
    if scatter:
        exact = stats.t(
            28, exact.mean(), exact.std() * (residuals @ precision @ residuals / 28) ** 0.5
        )
    assert_same_distribution(fit.draws["x"], exact)
    if not scatter:
        first = rows["y"] - design @ [fit.draws[name][0, 0] for name in ("Intercept", "x")]
        sds = precision.diagonal() ** -0.5
        expected = stats.norm.logpdf(precision @ first * sds**2, 0, sds)
        np.testing.assert_allclose(fit.to_arviz().log_likelihood["y"][0, 0], expected, atol=1e-6)


def test_many_coefficients_have_the_posterior_of_least_squares():
    formula, rows = tables.many_predictors(np.random.default_rng(0), 120, 50, outliers=0)
    priors = {"scatter": stats.loguniform(0.01, 100)}
    fit = inlier.fit(formula, rows, model="normal", prior_scale=100, priors=priors, draws=6000)
    design = np.column_stack([np.ones(120), *(rows[name] for name in list(rows)[:50])])
    coefficients, spread = least_squares(design, rows["y"], np.eye(120))
    scale = np.sqrt(((rows["y"] - design @ coefficients) ** 2).sum() / 69 * spread[1, 1])
    assert_same_distribution(fit.draws["x"], stats.t(69, coefficients[1], scale))
    with pytest.raises(AssertionError):
        assert_same_distribution(
            fit.draws["x"], stats.t(69, coefficients[1], scale * (69 / 120) ** 0.5)
        )


@pytest.mark.parametrize("kind", KINDS)
def test_the_truth_ranks_evenly_among_the_draws(kind):
    """A slice of simulation-based calibration. benchmarks.dependent_calibration runs more."""
    with any_warning():
        ranks = np.array([list(ranks_of_truth(kind, seed).values()) for seed in range(30)])
    assert min(stats.kstest(each, "uniform").pvalue for each in ranks.T) > 1e-3
    halved = stats.norm.cdf(2.5 * stats.norm.ppf(ranks.ravel()))
    assert stats.kstest(halved, "uniform").pvalue < 1e-3


def assert_tails(fits, name, log_weights, means, variances):
    """The 95% interval, against a mixture of Normals over a grid of the noise."""
    weights, ends = special.softmax(log_weights), np.array([[-1.0], [1.0]])

    def beyond(fit, spread):
        places = np.quantile(fit.draws[name], [[0.025], [0.975]])
        return (special.ndtr(ends * (means - places) / (spread * variances) ** 0.5) @ weights).sum()

    assert_mean([beyond(fit, 1.0) for fit in fits], 0.05, allowance=0.002, detects=0.016)
    with pytest.raises(AssertionError):
        assert_mean([beyond(fit, 1.3) for fit in fits], 0.05, allowance=0.002, detects=0.016)


def summed_over_coefficients(design, y, covariances, column):
    """For each covariance: the log likelihood under a flat prior, and one coefficient's moments."""
    for covariance in covariances:
        solved = np.linalg.solve(covariance, np.column_stack([design, y]))
        spread = np.linalg.inv(design.T @ solved[:, :-1])
        best = spread @ design.T @ solved[:, -1]
        volume = np.linalg.slogdet(spread)[1] - np.linalg.slogdet(covariance)[1]
        yield (
            (volume - (y - design @ best) @ solved[:, -1]) / 2,
            best[column],
            spread[column, column],
        )


def test_a_trend_has_the_tails_that_a_long_memory_gives_it():
    rows = tables.red_noise(np.random.default_rng(1), 60, spikes=0)
    design, gaps = np.column_stack([np.ones(60), rows["x"]]), np.abs(rows["t"][:, None] - rows["t"])
    middles = (np.arange(30) + 0.5) / 30
    grid = product(0.2 * 50**middles, 500**middles)
    covariances = (sd**2 * np.exp(-gaps / length) + 0.09 * np.eye(60) for sd, length in grid)
    priors = {"serial_sd": stats.loguniform(0.2, 10), "serial_length": stats.loguniform(1, 500)}
    options = {"model": "normal", "prior_scale": 100, "priors": priors | {"scatter": held(0.3)}}
    fits = [inlier.fit("y ~ x", rows, serial="t", seed=seed, **options) for seed in range(12)]
    assert_tails(
        fits, "x", *np.array([*summed_over_coefficients(design, rows["y"], covariances, 1)]).T
    )


def test_an_intercept_has_the_tails_that_three_levels_give_it():
    rows = tables.pooled(np.random.default_rng(0), 3, 8, outliers=0, spreads=(1.0, 0.0))
    design, same = np.column_stack([np.ones(24), rows["x"]]), rows["g"][:, None] == rows["g"]
    sds = 0.05 * 400 ** ((np.arange(200) + 0.5) / 200)
    covariances = (sd**2 * same + 0.25 * np.eye(24) for sd in sds)
    priors = {"sd(Intercept | g)": stats.loguniform(0.05, 20), "scatter": held(0.5)}
    options = {"model": "normal", "prior_scale": 100, "priors": priors}
    with any_warning():
        fits = [inlier.fit("y ~ x + (1 | g)", rows, seed=seed, **options) for seed in range(12)]
    found = np.array([*summed_over_coefficients(design, rows["y"], covariances, 0)])
    assert_tails(fits, "Intercept", *found.T)
