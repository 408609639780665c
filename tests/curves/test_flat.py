"""A curve that is fitted to noise has no midpoint to measure."""

import numpy as np
import pytest
from fit_warnings import any_warning, may_warn

import inlier

DOSE = np.geomspace(1e-3, 30, 10)


@any_warning()
@pytest.mark.parametrize("seed", range(6))
def test_an_inactive_compound_has_no_ec50(seed):
    y = np.random.default_rng(seed).normal(100, 5, 10)
    fit = inlier.fit("y ~ logistic4(dose)", {"dose": DOSE, "y": y}, draws=200)
    assert "ec50" in fit.to_dict()["unbounded"]


@may_warn("No curve fits clearly")
def test_a_rate_of_zero_is_a_measurement():
    t = np.linspace(0, 10, 40)
    y = np.random.default_rng(0).normal(100, 1, 40)
    stated = {"family": "gaussian", "even_scatter": True, "serial": False}
    fit = inlier.fit("y ~ a*exp(-k*t)", {"t": t, "y": y}, draws=200, **stated)
    assert fit.to_dict()["unbounded"] == []


def test_a_level_line_that_is_written_as_a_curve_is_bounded():
    x, y = np.arange(8.0), 5 + np.random.default_rng(0).normal(0, 0.2, 8)
    fit = inlier.fit_curve(lambda x, a, b: a + b * x, x, y)
    assert "unbounded" not in fit.summary()
    assert fit.summary().loc["a", "median"] == pytest.approx(np.polyfit(x, y, 1)[1], abs=0.05)
