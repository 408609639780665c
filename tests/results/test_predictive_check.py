"""The check passes models that are right, and names what is wrong with others."""

import numpy as np
import pytest
from fit_warnings import UNEVEN, warns
from scipy import stats

import inlier
from inlier.fits import result_of
from inlier.results.predictive_check import predictive_check

X = np.linspace(1, 10, 400)
NOISE = np.random.default_rng(0).normal(size=400)


def checks(noise, **options):
    fit = inlier.fit_line(X, 2 * X + noise, **options)
    return {check.name: check for check in predictive_check(result_of(fit))}


@pytest.mark.parametrize(
    ("model", "noise"),
    [
        ("normal", NOISE),
        ("mixture", NOISE + 40 * (np.arange(400) % 10 == 0)),
        ("student", np.random.default_rng(0).standard_t(2, 400)),
    ],
)
def test_a_right_model_passes(model, noise):
    assert [check.passed for check in checks(noise, model=model).values()] == [True] * 4


@pytest.mark.parametrize(
    ("statistic", "noise", "options"),
    [
        ("spread", NOISE, {"yerr": 2.0, "scatter": False}),
        ("skewness", np.exp(NOISE / 2), {}),
        ("tail weight", np.sign(NOISE), {}),
        ("trend of spread", NOISE * X, {}),
    ],
)
def test_each_fault_is_found(statistic, noise, options):
    with warns(UNEVEN) if statistic == "trend of spread" else warns():
        assert not checks(noise, model="normal", **options)[statistic].passed


def test_statistics_are_the_usual_ones():
    noise = np.exp(NOISE / 3)
    found = checks(noise, model="normal")
    assert found["skewness"].observed == pytest.approx(stats.skew(noise), abs=0.05)
    assert found["tail weight"].observed == pytest.approx(stats.kurtosis(noise) + 3, rel=0.03)
    chi = stats.chi(400).ppf([0.025, 0.975]) / 20
    assert found["spread"].replicated == pytest.approx(chi, abs=0.015)


def test_it_is_not_made_with_limits():
    below = 2 * X + NOISE < 4
    assert checks(np.where(below, 4 - 2 * X, NOISE), upper_limit=below) == {}
