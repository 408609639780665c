"""`inlier.Family`"""

import math
import pickle

import numpy as np
import pytest
from fit_warnings import warns
from monte_carlo import DRAWS, assert_same_posterior
from scipy import stats

import inlier

RNG = np.random.default_rng(0)
X = RNG.normal(size=120)
CLEAN = 1e4 * (1 + 2 * X + RNG.laplace(size=120))
Y = CLEAN + 4e5 * (np.arange(120) < 4)


def laplace(y, mu, width):
    return -np.abs(y - mu) / width - np.log(2 * width)


LAPLACE = inlier.Family(laplace, {"width": 1}, {"width": (0, None)})


@pytest.fixture(scope="module")
def fit():
    return inlier.fit_line(X, Y, family=LAPLACE)


def test_a_normal_density_of_ones_own_is_the_twin_of_ours(hogg):
    def normal(y, mu, sd):
        return -(((y - mu) / sd) ** 2) / 2 - np.log(sd * math.sqrt(2 * math.pi))

    prior = stats.halfnorm(scale=200)
    options = {"model": "normal", "draws": DRAWS}
    family = inlier.Family(normal, {"sd": 1})
    own = inlier.fit("y ~ x", hogg, family=family, priors={"sd": prior}, **options)
    ours = inlier.fit("y ~ x", hogg, priors={"scatter": prior}, **options)
    assert_same_posterior(own, ours, ["x", ("sd", "scatter")])
    assert own.log_evidence == pytest.approx(ours.log_evidence, abs=0.02)


def test_it_has_outlier_probabilities_and_says_what_it_skips(fit):
    assert fit.outliers() == [0, 1, 2, 3]
    assert np.median(fit.draws["width"]) == pytest.approx(1e4, rel=0.25)
    assert "checks of the residuals" in str(fit)
    predicted = fit.predict({"x": [0]}).iloc[0]
    assert predicted.lower < 1e4 < predicted.upper
    assert np.isnan(predicted.predictive_lower)


def test_the_true_law_wins_a_comparison():
    x = np.linspace(0, 1, 1500)
    y = x + np.random.default_rng(1).laplace(size=1500)
    fits = {"normal": inlier.fit_line(x, y, model="normal")}
    fits["laplace"] = inlier.fit_line(x, y, model="normal", family=LAPLACE)
    behind = inlier.compare(fits).loc["normal"]
    assert behind.elpd_diff == pytest.approx(-0.0724 * 1500, abs=3 * behind.diff_se)


def test_it_is_saved_without_its_code(fit, tmp_path):
    fit.save(path := tmp_path / "fit.inlier")
    assert str(inlier.load(path)) == str(fit)
    with pytest.raises(inlier.InputError, match=r"load\(path, family="):
        inlier.load(path).classify({"x": [0], "y": [1]})
    for opened in inlier.load(path, family=LAPLACE), pickle.loads(pickle.dumps(fit)):
        np.testing.assert_allclose(opened.classify({"x": X, "y": Y}).p_outlier, fit.p_outlier)
    with pytest.raises(inlier.InputError, match="not the one that was fitted"):
        inlier.load(path, family=lambda y, mu, width: laplace(y, mu, 2 * width))


def test_groups_take_one_that_cannot_broadcast():
    def one_at_a_time(y, mu, width):
        return laplace(y, mu, width) if width > 0 else np.full(len(y), -np.inf)

    table = {"x": X, "y": Y, "half": np.arange(120) % 2}
    family = inlier.Family(one_at_a_time, {"width": 1})
    points = inlier.fit_groups("y ~ x", table, "half", family=family).points
    assert np.flatnonzero(points.verdict == "outlier").tolist() == [0, 1, 2, 3]


def test_a_parameter_that_the_data_leave_open_is_called_so():
    family = inlier.Family(
        lambda y, mu, nu: stats.t.logpdf(y - mu, nu), {"nu": 4}, {"nu": (0, None)}
    )
    y = X + stats.norm.ppf((np.arange(120) + 0.5) / 120)
    with warns("do not bound 'nu' from above"):
        fit = inlier.fit_line(X, y, family=family, model="normal")
    assert np.median(fit.draws["nu"]) < 1000


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        (LAPLACE, {"yerr": 1.0}, "cannot go with yerr"),
        (LAPLACE, {"upper_limit": X > 1}, "cannot go with limits"),
        (LAPLACE, {"model": "student"}, "cannot go with another family"),
        (inlier.Family(lambda y, mu: laplace(y, mu, 1).sum(), {}), {}, "not their sum"),
        (inlier.Family(lambda y, mu: np.log(0 * mu), {}), {}, "not finite on most rows"),
        (inlier.Family(laplace, {"width": "wide"}), {}, "must be a number"),
        ("gausian", {}, "Did you mean 'gaussian'"),
    ],
)
def test_what_has_no_meaning_is_refused(family, options, message):
    with pytest.raises(inlier.InputError, match=message):
        inlier.fit_line(X, Y, family=family, **options)
