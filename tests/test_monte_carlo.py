"""The checks pass what is right and reject what is a little wrong, at the least size they take."""

import numpy as np
import pytest
from monte_carlo import (
    LEAST_ESS,
    TooFewDrawsError,
    assert_covers,
    assert_mean,
    assert_near,
    assert_same_distribution,
    effective_size,
)
from oracles import least_squares
from scipy import special, stats
from scipy.signal import lfilter

import inlier

# Batch means estimate an ESS to 10%, so this is about the least that is never refused.
SIZE = int(1.6 * LEAST_ESS)


def chains(rng, ess, correlation=0.0):
    """Four standard Normal chains with that ESS for their mean."""
    length = int(ess / 4 * (1 + correlation) / (1 - correlation))
    noise = np.sqrt(1 - correlation**2) * rng.normal(size=(4, 100 + length))
    return lfilter([1], [1, -correlation], noise)[:, 100:]


def cut(draws, at=2.5):
    """Without the tails, but with the same variance."""
    kept = stats.truncnorm(-at, at)
    return special.ndtri(0.5 + (special.ndtr(draws) - 0.5) * special.erf(at / 2**0.5)) / kept.std()


FAULTS = {
    "5% too narrow": lambda draws: 0.95 * draws,
    "5% too wide": lambda draws: 1.05 * draws,
    "shifted by 0.07σ": lambda draws: draws + 0.07,
    "tails cut at 2.5σ": cut,
    "one tail cut at 2.4σ": lambda draws: special.ndtri(special.ndtr(draws) * special.ndtr(2.4)),
}
SAMPLES = {
    "exact": lambda rng: (chains(rng, SIZE), stats.norm()),
    "correlated": lambda rng: (chains(rng, SIZE, 0.6), stats.norm()),
    "two samples": lambda rng: (chains(rng, 2 * SIZE), chains(rng, 2 * SIZE)),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_right_draws_pass(kind):
    for seed in range(10):
        assert_same_distribution(*SAMPLES[kind](np.random.default_rng(seed)))


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("kind", SAMPLES)
def test_wrong_draws_are_rejected(kind, fault):
    for seed in range(3):
        draws, other = SAMPLES[kind](np.random.default_rng(seed))
        with pytest.raises(AssertionError, match="Standard errors off"):
            assert_same_distribution(FAULTS[fault](draws), other)


def test_too_few_effective_draws_are_refused():
    rng = np.random.default_rng(0)
    few, sticky, plenty = chains(rng, 4000), chains(rng, 2000, 0.95), chains(rng, 10 * SIZE)
    for pair in (few, stats.norm()), (sticky, stats.norm()), (plenty, few):
        with pytest.raises(TooFewDrawsError):
            assert_same_distribution(*pair)


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_the_effective_size_of_a_known_chain(correlation):
    sizes = [effective_size(chains(np.random.default_rng(i), 8000, correlation)) for i in range(20)]
    assert np.mean(sizes) == pytest.approx(8000, rel=0.12)


def test_a_mean_is_rejected_or_refused():
    estimates = np.random.default_rng(0).normal(size=2500)
    assert_mean(estimates, 0, detects=0.1)
    with pytest.raises(AssertionError):
        assert_mean(estimates + 0.15, 0, detects=0.1)
    with pytest.raises(TooFewDrawsError):
        assert_mean(estimates[:100], 0, detects=0.1)


@pytest.mark.parametrize(("width", "shift"), [(0.9, 0), (1.2, 0), (1, 0.5)])
def test_intervals_that_cover_92_or_98_percent_are_rejected(width, shift):
    samples = np.random.default_rng(0).normal(size=(100, 100))
    ideal, half = samples.mean(axis=1), stats.t.ppf(0.975, 99) * stats.sem(samples, axis=1)
    assert_covers(ideal - half, ideal + half, ideal, 0.1)
    centre = ideal + 0.1 * shift
    with pytest.raises(AssertionError):
        assert_covers(centre - width * half, centre + width * half, ideal, 0.1)


@pytest.mark.parametrize(("yerr", "tilt"), [(1.3, 0), (0.8, 0), (1, 0.1)])
def test_a_fit_that_is_too_wide_too_narrow_or_moved_is_rejected(yerr, tilt):
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    ideal, options = least_squares(x, y, 1.0), {"model": "normal", "scatter": False}
    assert_near(inlier.fit_line(x, y, yerr=1.0, **options), ideal)
    y = y + tilt * x
    with pytest.raises(AssertionError):
        assert_near(inlier.fit_line(x, y, yerr=yerr, **options), ideal)
