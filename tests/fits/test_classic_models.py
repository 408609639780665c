"""The three classic models on Hogg's 20 points, against their exact posteriors."""

from functools import cache

import numpy as np
import pytest
from fit_warnings import (
    BARS_TOO_SMALL,
    warns,
)
from monte_carlo import MOST_ERRORS, assert_mean
from oracles import exact_posterior

import inlier
from inlier.sampling import sampler

DATA = inlier.datasets.hogg2010()
PUBLISHED = {
    "normal": (1.0767, 0.0774, -238.85),
    "student": (2.218, 0.188, -125.10),
    "hogg": (2.2552, 0.1197, -121.51),
}


@cache
def exact(model):
    return exact_posterior(model, *DATA[["x", "y", "sigma_y"]].to_numpy().T)


def fits(model, inflation=1.0, seeds=20):
    options = {"yerr": DATA.sigma_y * inflation, "priors": "gelman", "scatter": False}
    with warns(BARS_TOO_SMALL) if model == "normal" else warns():
        return [
            inlier.fit("y ~ x", DATA, model=model, seed=seed, draws=2000, **options)
            for seed in range(seeds)
        ]


def check_against_exact(results, truth):
    slopes = np.array([result.draws["x"].ravel() for result in results])
    z = (slopes - truth.slope_mean) / truth.slope_sd
    assert_mean((np.abs(z) < 1).mean(axis=1), truth.within_one_sd, detects=0.012)
    assert_mean(z.mean(axis=1), 0, detects=0.03)
    # The long tails of the robust models make the variance noisier than the central share.
    assert_mean((z**2).mean(axis=1), 1, detects=0.2)
    for result in results:
        assert result.converged
        assert result.log_evidence == pytest.approx(truth.log_evidence, abs=0.1)
        if truth.p_outlier is not None:
            np.testing.assert_allclose(result.p_outlier, truth.p_outlier, atol=0.02)


@pytest.mark.parametrize("model", PUBLISHED)
def test_the_sampler_matches_the_exact_posterior_over_20_seeds(model):
    truth = exact(model)
    found = truth.slope_mean, truth.slope_sd, truth.log_evidence
    assert found[:2] == pytest.approx(PUBLISHED[model][:2], abs=6e-4)
    assert found[2] == pytest.approx(PUBLISHED[model][2], abs=0.01)
    check_against_exact(fits(model), truth)


@pytest.mark.parametrize("model", ["normal", "student"])
def test_the_check_rejects_error_bars_that_are_5_percent_too_small(model):
    with pytest.raises(AssertionError):
        check_against_exact(fits(model, inflation=0.95), exact(model))


def test_the_check_rejects_a_sampler_that_ignores_the_weights(monkeypatch):
    held = sampler.held_in_turn
    monkeypatch.setattr(
        sampler, "held_in_turn", lambda weights, *rest: held(weights.clip(max=-1e3), *rest)
    )
    with pytest.raises(AssertionError):
        check_against_exact(fits("hogg"), exact("hogg"))


def test_flags_are_drawn_with_the_outlier_probabilities():
    (result,) = fits("hogg", seeds=1)
    flags = result.flags()
    assert flags.shape == (4, 2000, 20)
    error = np.sqrt(0.25 / 8000)
    np.testing.assert_allclose(flags.mean(axis=(0, 1)), result.p_outlier, atol=MOST_ERRORS * error)
    counts = flags.sum(axis=2).ravel()
    assert np.corrcoef(counts, result.draws["outlier_fraction"].ravel())[0, 1] > 0.4


def test_standardised_values_are_in_units_of_two_standard_deviations():
    (result,) = fits("hogg", seeds=1)
    plain, standard = result.summary()["mean"], result.summary(standardised=True)["mean"]
    assert standard["x"] == pytest.approx(plain["x"] * DATA.x.std() / DATA.y.std())
    assert standard["outlier_sd"] == pytest.approx(plain["outlier_sd"] / (2 * DATA.y.std()))
    at_mean_x = plain["Intercept"] + plain["x"] * DATA.x.mean()
    assert standard["Intercept"] == pytest.approx((at_mean_x - DATA.y.mean()) / (2 * DATA.y.std()))
