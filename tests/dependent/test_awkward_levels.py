"""Levels that a Gaussian describes badly: exact, rounded or skewed rows, and split pairs."""

import numpy as np
import pytest
from fit_warnings import any_warning, warns
from monte_carlo import assert_mean, assert_near
from scipy import stats

import inlier
from inlier.inference.hidden import levels as sampler
from inlier.sampling import tuning

INTERCEPTS = "y ~ x + (1 | g)"
G, NORMAL = np.repeat(np.arange(40), 4), np.random.default_rng(1).normal(size=(4, 160))
X, OF_LEVELS, SLOPES = NORMAL[0], NORMAL[1, :40], 1 + 0.3 * NORMAL[2, :40]


def mean_and_error(values):
    return np.mean(values), stats.sem(values)


def test_rows_that_repeat_their_level_say_what_the_levels_alone_would():
    y = OF_LEVELS[G]
    y[[3, 50, 77]] += 1, -2, 5
    with warns("lie on the relation exactly"):
        fit = inlier.fit(INTERCEPTS, {"y": y, "x": X, "g": G})
    assert fit.outliers() == [3, 50, 77]
    assert_near(fit, {"Intercept": mean_and_error(OF_LEVELS)}, shift=0.4, widths=(0.85, 1.2))


def test_each_level_may_have_an_exact_line():
    with warns("lie on the relation exactly"):
        fit = inlier.fit("y ~ x + (x | g)", {"y": OF_LEVELS[G] + SLOPES[G] * X, "x": X, "g": G})
    assert fit.outliers() == []
    assert_near(fit, {"x": mean_and_error(SLOPES)}, shift=0.4, widths=(0.85, 1.25))


def test_a_rating_that_differs_by_one_step_is_no_outlier():
    y = np.round(2.1 * G + 0.12 * NORMAL[3])  # levels that shared a value would make it a heap
    assert np.ptp(y.reshape(40, 4), axis=1).sum() > 5
    with warns("rounded so coarsely"):
        fit = inlier.fit(INTERCEPTS, {"y": y, "x": X, "g": G})
    assert fit.p_outlier.max() < 0.2


def test_a_kind_of_noise_gains_nothing_by_misplacing_the_levels():
    """Each child repeats its family's rounded value, and the family's size is the predictor."""
    rng = np.random.default_rng(1)
    sizes, values = rng.integers(1, 9, 60), np.round(rng.normal(0, 2.5, 60))
    values[::3] += 0.5 * (rng.random(20) < 0.5)
    g = np.repeat(np.arange(60), sizes)
    with any_warning():
        fit = inlier.fit(INTERCEPTS, {"y": values[g], "x": sizes[g], "g": g})
    line = stats.linregress(sizes, values)
    assert fit.converged
    assert "skew" not in fit.draws
    assert_near(fit, {"x": (line.slope, line.stderr)}, shift=0.4, widths=(0.85, 1.2))


def test_either_row_of_a_pair_may_be_wrong_and_such_pairs_say_nothing_of_the_scatter():
    agreeing, gaps = OF_LEVELS[:30], 0.01 * NORMAL[3, :30]
    firsts = np.r_[agreeing, np.linspace(0.4, 0.9, 8)]
    seconds = np.r_[agreeing + gaps, -firsts[30:]]
    rows = {"y": np.r_[firsts, seconds], "g": np.tile(np.arange(38), 2)}
    held = {"Intercept": 0.0, "outlier_mean": 0.0, "outlier_sd": 3.0}
    priors = {name: stats.uniform(value, 1e-7) for name, value in held.items()}
    with any_warning():
        fit = inlier.fit("y ~ 1 + (1 | g)", rows, model="hogg", priors=priors, draws=2000)
    assert fit.converged
    np.testing.assert_allclose(np.reshape(fit.p_outlier, (2, 38))[:, 30:], 0.5, atol=0.12)
    # Under a flat prior, the squared gaps over twice the variance are χ² with one pair less.
    expected = np.sqrt(gaps @ gaps / 2 / stats.chi2(29).median())
    assert np.median(fit.draws["scatter"]) == pytest.approx(expected, rel=0.04)


def test_skewed_rows_converge_at_once(monkeypatch):
    monkeypatch.setattr(tuning, "MAX_ROUNDS", 1)
    g = np.arange(160) % 4
    y = 0.05 * OF_LEVELS[g] + X + np.exp(1.1 * NORMAL[3])
    fit = inlier.fit(INTERCEPTS, {"y": y, "x": X, "g": g})
    assert fit.converged
    assert np.median(fit.draws["skew"]) == pytest.approx(1.1, abs=0.25)
    assert np.median(fit.draws["Intercept"]) == pytest.approx(np.exp(1.1**2 / 2), abs=0.5)


def test_exchanges_between_groups_keep_the_posterior_of_outlying_levels(monkeypatch):
    a, b = np.arange(40) % 5, np.arange(40) % 4
    y = np.array([0, 0.3, -0.2, 0.1, 2.5])[a] + np.array([0, 0.2, -0.3, -2.0])[b] + NORMAL[3, :40]

    def found():
        rows, formula = {"y": y, "a": a, "b": b}, "y ~ 1 + (1 | a) + (1 | b)"
        options = {"family": "gaussian", "even_scatter": True}
        with any_warning():
            fits = [inlier.fit(formula, rows, seed=seed, **options) for seed in range(6)]
        return np.array([[fit.levels(g).p_outlier.iloc[-1] for g in "ab"] for fit in fits])

    with_them = found()
    monkeypatch.setattr(sampler, "exchanges_in", lambda design: [])
    assert with_them.min() > 0.05
    for differences in (with_them - found()).T:
        assert_mean(differences, 0.0, detects=0.04)
