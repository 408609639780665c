"""Fits of dependent rows, against sums and integrals that share no code with the product."""

from dataclasses import dataclass

import numpy as np
import pytest
from fit_warnings import any_warning
from monte_carlo import assert_mean
from scipy import special, stats

import inlier
from inlier.inference.hidden import level_groups

X = np.array([-1.6, -1.5, -1.1, -0.9, -0.2, 0.0, 0.1, 0.3, 0.8, 1.1, 1.3, 1.9])
Y = np.array([-1.9, -1.4, 6.9, -0.6, 1.7, 1.9, 3.3, 2.1, 1.6, 2.2, -2.5, 3.9])
GROUPS, PLATES, ERRORS = np.arange(12) // 4, np.arange(12) % 4, 0.3 + 0.02 * np.arange(12)
ROWS = {"x": X, "y": Y, "g": GROUPS, "plate": PLATES}
BACKGROUND_MEAN, BACKGROUND_SD, PRIOR_SD, CELLS, SEEDS = 3.0, 3.0, 4.0, 20, 10
# Chains of the default length reach only part of a region in which most rows change their flags.
# In serial noise, twelve rows leave such a region with about a hundredth of the posterior.
ALLOWANCE, MINOR_REGION = 0.003, 0.01


def held(value):
    return stats.uniform(value, 1e-7)


def same(codes):
    return 1.0 * (codes[:, None] == codes)


@dataclass
class Case:
    formula: str
    options: dict
    ranges: dict  # of the two parameters that have uniform priors
    covariance: object  # of the good rows, from those two
    held: dict
    allowance: float = ALLOWANCE


SHARED = 0.4 * np.exp(-((X[:, None] - X) ** 2)) + np.diag(ERRORS**2)
CASES = {
    "pooled": Case(
        "y ~ x + (1 | g)",
        {},
        {"scatter": (0.15, 1.2), "sd(Intercept | g)": (0.0, 2.5)},
        lambda s, t: s**2 * np.eye(12) + t**2 * same(GROUPS),
        {"outlier_fraction(g)": 0.0},
    ),
    "crossed": Case(
        "y ~ x + (1 | g) + (1 | plate)",
        {"yerr": ERRORS, "scatter": False},
        {"sd(Intercept | g)": (0.0, 2.5), "sd(Intercept | plate)": (0.0, 1.5)},
        lambda s, t: np.diag(ERRORS**2) + s**2 * same(GROUPS) + t**2 * same(PLATES),
        {"outlier_fraction(g)": 0.0, "outlier_fraction(plate)": 0.0},
    ),
    "serial": Case(
        "y ~ x",
        {"yerr": ERRORS, "scatter": False, "serial": "x"},
        {"serial_sd": (0.0, 2.0), "serial_length": (0.2, 3.0)},
        lambda s, t: np.diag(ERRORS**2) + s**2 * np.exp(-np.abs(X[:, None] - X) / t),
        {},
        MINOR_REGION,
    ),
    "covariance": Case(
        "y ~ x",
        {"ycov": SHARED},
        {"scatter": (0.0, 1.5)},
        lambda s: SHARED + s**2 * np.eye(12),
        {},
    ),
}


def enumerated(case, covariance=None):
    """Over a grid of the noise and all 4,096 sets of flags, with the coefficients summed out.

    Gives the log weights, the slope's mean and variance, the flags and the grid.
    """
    middles = (np.arange(CELLS) + 0.5) / CELLS
    axes = [low + (high - low) * middles for low, high in case.ranges.values()]
    grid = np.array([each.ravel() for each in np.meshgrid(*axes)]).T
    noise = np.array([(covariance or case.covariance)(*cell) for cell in grid])
    # An outlier has the variance of a good row beside its level, and the background's.
    own = np.einsum("gii->gi", noise).copy()
    for position, name in enumerate(case.ranges):
        own -= grid[:, [position]] ** 2 * name.startswith("sd(")
    design = np.vstack([np.column_stack([np.ones(12), X]), [0.0, 1.0]])  # and then the slope
    joint = np.pad(noise, [(0, 0), (0, 1), (0, 1)]) + PRIOR_SD**2 * design @ design.T
    joint, mean, log_weights = joint[None], np.zeros((1, len(grid), 13)), np.zeros((1, len(grid)))
    flags = np.zeros((1, 0), dtype=bool)
    for row, y in enumerate(Y):
        variance, miss = joint[..., 0, 0], y - mean[..., 0]
        gain = joint[..., 1:, 0] / variance[..., None]
        as_good = stats.norm.logpdf(miss, 0, variance**0.5)
        as_bad = stats.norm.logpdf(y, BACKGROUND_MEAN, np.sqrt(own[:, row] + BACKGROUND_SD**2))
        log_weights = np.vstack([log_weights + as_good, log_weights + as_bad])
        mean = np.vstack([mean[..., 1:] + gain * miss[..., None], mean[..., 1:]])
        rest = joint[..., 1:, 1:]
        joint = np.vstack([rest - gain[..., None] * joint[..., None, 0, 1:], rest])
        flags = np.column_stack([np.vstack([flags, flags]), np.arange(len(joint)) >= len(flags)])
    bad = flags.sum(axis=1)[:, None]
    # The fraction is uniform up to a half.
    prior = 2 * special.beta(bad + 1, 13 - bad) * special.betainc(bad + 1, 13 - bad, 0.5)
    return log_weights + np.log(prior / len(grid)), mean[..., 0], joint[..., 0, 0], flags, grid


def quantiles(case, oracle):
    """(parameter, value, the share of the posterior below it)"""
    log_weights, means, variances, _, grid = oracle
    weights = special.softmax(log_weights)
    middle = (weights * means).sum()
    sd = np.sqrt((weights * (variances + (means - middle) ** 2)).sum())
    heavy = weights > 1e-9
    for slope in middle + sd * np.array([-2, -1, 0, 1, 2]):
        yield (
            "x",
            slope,
            weights[heavy] @ special.ndtr((slope - means[heavy]) / variances[heavy] ** 0.5),
        )
    for position, (name, (low, high)) in enumerate(case.ranges.items()):
        for edge in low + (high - low) * np.array([0.1, 0.25, 0.5, 0.8]):
            yield name, edge, weights.sum(axis=0)[grid[:, position] < edge].sum()


def assert_same_quantiles(fits, case, oracle):
    for name, value, share in quantiles(case, oracle):
        shares = [np.mean(fit.draws[name] < value) for fit in fits]
        assert_mean(shares, share, allowance=case.allowance, detects=0.04)


def fits_of(case, draws=1000, seeds=SEEDS):
    priors = {name: stats.uniform(low, high - low) for name, (low, high) in case.ranges.items()}
    priors |= {name: stats.norm(0, PRIOR_SD) for name in ("Intercept", "x")}
    fixed = case.held | {"outlier_mean": BACKGROUND_MEAN, "outlier_sd": BACKGROUND_SD}
    priors |= {name: held(value) for name, value in fixed.items()}
    options = case.options | {"model": "hogg", "priors": priors, "draws": draws, "threads": 1}
    with any_warning():
        return [inlier.fit(case.formula, ROWS, seed=seed, **options) for seed in range(seeds)]


@pytest.mark.parametrize("kind", CASES)
def test_the_posterior_is_that_of_every_set_of_flags(kind):
    case = CASES[kind]
    oracle, fits = enumerated(case), fits_of(case)
    assert all(fit.converged for fit in fits)
    assert_same_quantiles(fits, case, oracle)
    chances = special.softmax(oracle[0]).sum(axis=1) @ oracle[3]
    assert ((chances > 0.15) & (chances < 0.9)).any()
    for row, chance in enumerate(chances):
        assert_mean(
            [fit.p_outlier[row] for fit in fits], chance, allowance=case.allowance, detects=0.04
        )
    evidence = special.logsumexp(oracle[0])
    assert_mean([fit.log_evidence for fit in fits], evidence, allowance=0.02, detects=0.3)

    # The same variances without their correlation give another posterior.
    alone = enumerated(case, lambda *cell: np.diag(case.covariance(*cell).diagonal()))
    with pytest.raises(AssertionError):
        assert_same_quantiles(fits, case, alone)


def test_levels_that_mostly_walk_keep_the_posterior(monkeypatch):
    monkeypatch.setattr(level_groups, "_MISPLACED", 0.0)
    monkeypatch.setattr(level_groups, "_MOST_WALKS", 0.8)
    case = CASES["pooled"]
    assert_same_quantiles(fits_of(case), case, enumerated(case))


def test_long_chains_reach_a_minor_region():
    case = CASES["serial"]
    (fit,) = fits_of(case, draws=30_000, seeds=1)
    name, edge, share = next(each for each in quantiles(case, enumerated(case)) if each[0] != "x")
    assert share < 2 * MINOR_REGION
    # It is entered some hundreds of times, which gives its share an error of under a tenth.
    assert np.mean(fit.draws[name] < edge) == pytest.approx(share, rel=0.35)
