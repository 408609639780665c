"""`compare`, against exact leave-one-out densities and against ArviZ."""

import tracemalloc

import arviz_stats
import numpy as np
import pytest
from fit_warnings import BARS_TOO_SMALL, CURVED, SOLUTIONS, may_warn, warns
from scipy import stats

import inlier

HOGG = inlier.datasets.hogg2010()


@pytest.mark.parametrize("n", [40, 30_000])
def test_loo_of_a_normal_line_is_the_closed_form(n):
    x, noise = np.random.default_rng(1).normal(size=(2, n))
    y = 3 + 2 * x + noise
    fit = inlier.fit_line(x, y, yerr=1.0, scatter=False, model="normal")
    basis = np.linalg.qr(np.column_stack([np.ones(n), x]))[0]
    spare = 1 - (basis**2).sum(axis=1)
    exact = stats.norm.logpdf((y - basis @ (basis.T @ y)) / spare, scale=spare**-0.5)

    tracemalloc.start()
    row = inlier.compare({"line": fit}).loc["line"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert row["elpd_loo"] == pytest.approx(exact.sum(), abs=0.3)
    assert row["se"] == pytest.approx(np.sqrt(n) * exact.std(), rel=0.02)
    assert row["high_pareto_k"] == 0
    assert peak < 200e6  # draws × rows would be 960e6


@warns(BARS_TOO_SMALL)
@may_warn("'(hogg|student)' is unreliable")
def test_normal_is_last_by_far_on_hoggs_data():
    options = {"yerr": "sigma_y", "scatter": False, "priors": "gelman"}
    fits = {m: inlier.fit("y ~ x", HOGG, model=m, **options) for m in ("normal", "student", "hogg")}
    with pytest.warns(inlier.FitWarning, match=r"'normal' is unreliable.*\(p4\)"):
        frame = inlier.compare(fits)
    assert list(frame.index) == ["hogg", "student", "normal"]
    assert frame.loc["normal", "elpd_diff"] < -100
    assert list(frame["log_evidence"]) == pytest.approx([-121.51, -125.10, -238.85], abs=0.15)
    assert list(frame["median(x)"]) == pytest.approx([2.255, 2.218, 1.077], abs=0.03)
    theirs = arviz_stats.loo(fits["student"].to_arviz())
    ours = frame.loc["student"]
    assert [ours.elpd_loo, ours.p_loo] == pytest.approx([theirs.elpd, theirs.p], abs=0.05)
    assert ours.se == pytest.approx(theirs.se, rel=0.03)  # ArviZ's releases differ in ddof


def test_formulas_are_ranked_and_keep_their_own_coefficients():
    x = np.linspace(-2, 2, 50)
    data = {"x": x, "y": x**2 + np.random.default_rng(0).normal(0, 0.3, 50)}
    with may_warn(SOLUTIONS, CURVED):  # a line suits either arm of the parabola
        line = inlier.fit("y ~ x", data)
    parabola = inlier.fit("y ~ x + x^2", data)
    with may_warn("LOO score of 'y ~ x' is unreliable"):
        frame = inlier.compare({"y ~ x": line, "y ~ x + x^2": parabola})
    assert list(frame.index) == ["y ~ x + x^2", "y ~ x"]
    assert list(frame["median(x^2)"]) == pytest.approx([1, np.nan], abs=0.1, nan_ok=True)


@pytest.mark.parametrize(
    ("formula", "data", "cause"),
    [
        ("log(y) ~ x", HOGG, "different responses"),
        ("y ~ x", HOGG[1:], "different rows, 20 and 19"),
        ("y ~ x", HOGG[::-1], "order"),
    ],
)
def test_other_rows_or_responses_are_refused(formula, data, cause):
    fits = {
        "a": inlier.fit("y ~ x", HOGG, model="normal"),
        "b": inlier.fit(formula, data, model="normal"),
    }
    with pytest.raises(inlier.InputError, match=cause):
        inlier.compare(fits)


@pytest.mark.parametrize("fits", [{}, [], {"a": 1}])
def test_it_takes_named_fits(fits):
    with pytest.raises(inlier.InputError, match="names"):
        inlier.compare(fits)
