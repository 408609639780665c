"""Outlying levels, limits and counts, against each level's effect integrated on a grid."""

import numpy as np
import pytest
from fit_warnings import any_warning
from monte_carlo import assert_mean
from scipy import special, stats

import inlier
from inlier.fits import result_of

LEVELS, ROWS, SEEDS = 7, 4, 14
GROUPS = np.repeat(np.arange(LEVELS), ROWS)
EFFECTS = np.sinh(np.linspace(-6, 6, 1601)) / 2
MEANS, SDS = np.linspace(-3, 5, 81), (np.arange(30) + 0.5) / 15
FRACTION, BACKGROUND = 0.15, stats.norm(0, np.hypot(6, 0.5))


def held(value):
    return stats.uniform(value, 1e-7)


def posterior(log_rows, outlying_width):
    """On (mean, sd), and each level's chance of being outlying. `log_rows` takes row centres."""
    centres = (MEANS[:, None] + EFFECTS)[..., None]
    by_level = np.exp(log_rows(centres).reshape(len(MEANS), -1, LEVELS, ROWS).sum(axis=3))
    widths = np.gradient(EFFECTS)
    normal = stats.norm.pdf(EFFECTS, 0, SDS[:, None]) * widths
    ordinary = (1 - FRACTION) * np.einsum("se,mel->msl", normal, by_level)
    cauchy = stats.cauchy.pdf(EFFECTS, 0, outlying_width) * widths
    outlying = FRACTION * np.einsum("e,mel->ml", cauchy, by_level)[:, None]
    weights = special.softmax(np.log(ordinary + outlying + 1e-300).sum(axis=2))
    return weights, np.einsum("ms,msl->l", weights, outlying / (ordinary + outlying + 1e-300))


def assert_matches(rows, log_rows, wrong_log_rows, priors, **options):
    priors |= {"Intercept": stats.uniform(-3.05, 8.1), "sd(Intercept | g)": stats.uniform(0, 2)}
    priors |= {"outlier_fraction(g)": held(FRACTION)}
    with any_warning():
        fits = [
            inlier.fit("y ~ 1 + (1 | g)", rows, priors=priors, seed=seed, threads=1, **options)
            for seed in range(SEEDS)
        ]
    model = result_of(fits[0]).model
    width = model.relation.scaling.scale * model.dependence.populations[0].outlying_width[0]

    def compare(log_density):
        weights, chances = posterior(log_density, width)
        assert ((chances > 0.3) & (chances < 0.95)).any()
        for edge in 0.4, 0.8, 1.4:
            shares = [np.mean(fit.draws["sd(Intercept | g)"] < edge) for fit in fits]
            assert_mean(shares, weights[:, edge > SDS].sum(), allowance=0.01, detects=0.06)
        for edge in MEANS[weights.sum(axis=1).cumsum().searchsorted([0.05, 0.5, 0.95])] + 0.05:
            shares = [np.mean(fit.draws["Intercept"] < edge) for fit in fits]
            assert_mean(shares, weights[edge > MEANS].sum(), allowance=0.01, detects=0.06)
        found = np.array([fit.levels("g").p_outlier for fit in fits])
        for level, chance in enumerate(chances):
            assert_mean(found[:, level], chance, allowance=0.01, detects=0.06)

    compare(log_rows)
    with pytest.raises(AssertionError):
        compare(wrong_log_rows)


def test_outlying_levels_beside_outlying_rows_and_limits():
    effects = np.array([0.1, -0.5, 0.6, 0.2, -0.2, 2.6, 0.4])
    y = 1 + effects[GROUPS] + np.random.default_rng(0).normal(0, 0.5, len(GROUPS))
    y[[2, 13]] = 7.0, -4.0
    is_limit = (y < 0.6) & (y > -3)
    y[is_limit] = 0.6

    def log_rows(centres, limits=is_limit):
        good = np.where(limits, stats.norm.cdf(y, centres, 0.5), stats.norm.pdf(y, centres, 0.5))
        return np.log(0.9 * good + 0.1 * np.where(limits, BACKGROUND.cdf(y), BACKGROUND.pdf(y)))

    priors = {"outlier_fraction": held(0.1), "outlier_mean": held(0.0), "outlier_sd": held(6.0)}
    options = {"model": "hogg", "yerr": 0.5, "scatter": False, "upper_limit": is_limit}
    as_values = lambda centres: log_rows(centres, False)  # noqa: E731
    assert_matches({"y": y, "g": GROUPS}, log_rows, as_values, priors, **options)


def test_outlying_levels_of_counts():
    effects = np.array([0.1, -0.4, 0.4, -4.0, -0.2, 1.5, 0.2])
    y = np.random.default_rng(0).poisson(np.exp(1 + effects[GROUPS]))

    def log_rows(centres, exposure=1.0):
        return stats.poisson.logpmf(y, exposure * np.exp(centres.clip(-50, 50)))

    priors = {"outlier_fraction": held(0.0), "outlier_mean": held(0.0), "outlier_sd": held(6.0)}
    options = {"model": "hogg", "family": "poisson", "scatter": False}
    doubled = lambda centres: log_rows(centres, 2.0)  # noqa: E731
    assert_matches({"y": y, "g": GROUPS}, log_rows, doubled, priors, **options)
