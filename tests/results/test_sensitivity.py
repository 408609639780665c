"""The sensitivity table, against known posteriors and fits made apart."""

import numpy as np
import pytest
from scipy import stats

import inlier

HOGG = inlier.datasets.hogg2010()
CLASSIC = {"yerr": "sigma_y", "scatter": False, "priors": "gelman"}


def test_other_models_give_their_exact_slopes():
    frame = inlier.fit("y ~ x", HOGG, model="hogg", **CLASSIC).sensitivity()
    assert frame.index[0] == "as fitted"
    assert frame.loc["normal model", "median(x)"] == pytest.approx(1.0767, abs=0.01)
    assert frame.loc["student model", "median(x)"] == pytest.approx(2.218, abs=0.03)
    assert frame.loc["normal model", "shift"] == pytest.approx((2.2552 - 1.0767) / 0.1197, rel=0.1)
    assert frame.loc["wider priors", "shift"] < 0.2
    assert frame.loc["mixture model", "outliers"] == 3
    assert np.isnan(frame.loc["normal model", "outliers"])


def test_priors_and_flags_are_those_of_separate_fits():
    fit = inlier.fit("y ~ x", HOGG, yerr="sigma_y", prior_scale=10)
    frame = fit.sensitivity()
    assert any(frame["gained"] + frame["lost"])
    for name, scale in ("wider priors", 40), ("narrower priors", 2.5):
        other = fit.refit(HOGG, prior_scale=scale)
        assert frame.loc[name, "median(x)"] == other.summary().loc["x", "median"]
        assert set(frame.loc[name, "gained"]) == set(other.outliers()) - set(fit.outliers())
        assert set(frame.loc[name, "lost"]) == set(fit.outliers()) - set(other.outliers())


def test_a_users_priors_go_wherever_they_apply():
    priors = {"x": stats.norm(2, 0.001), "nu": stats.gamma(2)}
    frame = inlier.fit("y ~ x", HOGG, yerr="sigma_y", model="student", priors=priors).sensitivity()
    assert list(frame["median(x)"]) == pytest.approx([2] * 6, abs=0.001)
