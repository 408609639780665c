"""The fit says when the model does not suit, and keeps quiet when it does."""

import numpy as np
import pandas as pd
import pytest
from astropy import units
from fit_warnings import (
    CURVED,
    HEAVY_TAILS,
    MANY_OUTLIERS,
    SOLUTIONS,
    UNEVEN,
    any_warning,
    may_warn,
    warns,
)
from scipy import stats

import inlier


@pytest.mark.parametrize(
    "options", [{"even_scatter": True, "family": "gaussian"}, {"model": "student"}]
)
def test_one_scatter_for_noise_that_grows_with_the_signal(options):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = 10 ** rng.uniform(0, 3, 60)
        y = 2 * x * (1 + 0.1 * rng.normal(size=60))
        with warns(UNEVEN), may_warn(SOLUTIONS, HEAVY_TAILS, "closer to another relation"):
            inlier.fit_line(x, y, draws=300, **options)
    assert inlier.fit_line(x, y, yerr=0.2 * x, **options).warnings == []


def test_one_scatter_for_a_level_that_is_noisier_than_the_rest():
    group = np.repeat(list("abc"), 30)
    y = np.random.default_rng(0).normal(0, np.where(group == "a", 8, 1))
    with warns(f"{UNEVEN}.*in level 'a' of 'g'"), may_warn(MANY_OUTLIERS):
        inlier.fit("y ~ g", {"g": group, "y": y}, even_scatter=True)


@any_warning()
def test_ordinary_data_seldom_get_a_warning():
    warned = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(60, 2))
        y = x.sum(axis=1) + rng.normal(size=60) + (rng.random(60) < 0.1) * rng.normal(0, 15, 60)
        messages = inlier.fit_line(x, y, draws=400).warnings
        warned += any(not each.startswith("Many rows are flagged") for each in messages)
    assert warned <= 3


X = np.linspace(0, 10, 60)
Y = 2 * X + np.random.default_rng(0).normal(size=60)


def test_student_says_when_wild_rows_have_sharpened_its_peak():
    with warns(HEAVY_TAILS):
        inlier.fit_line(X, np.where(np.arange(60) % 8, Y, 1e30), model="student")
    assert inlier.fit_line(X, Y + 8 * (np.arange(60) % 20 == 5), model="student").warnings == []


def test_hogg_says_when_it_takes_limits_for_outliers():
    x, y = np.random.default_rng(0).normal(size=(2, 600))
    stand_in = np.arange(600) < 100
    limit = (y > 0.7) & ~stand_in
    y = np.where(stand_in, 9999, y.clip(max=0.7))
    with warns("limits are taken for outliers too"), may_warn("Many rows"):
        inlier.fit_line(x, y, lower_limit=limit, model="hogg")
    with may_warn("Many rows"):
        fit = inlier.fit_line(x, y, lower_limit=limit)
    assert np.median(fit.draws["Intercept"]) == pytest.approx(0, abs=0.15)


def test_a_far_cluster_that_outvotes_another_far_row():
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(-1, 1, 60), 12, rng.normal(16, 0.02, 30)]
    y = rng.normal(size=91) + 30 * (x > 14)
    with warns(r"hangs on row 62, .* overrule row 61\b"):
        inlier.fit("y ~ x + x^2", {"x": x, "y": y})
    assert inlier.fit("y ~ x + x^2", {"x": x, "y": y - 30 * (x > 14)}).warnings == []


def test_a_relation_that_most_rows_follow_is_not_given_up_in_silence():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 400))
    y = 500 * x + noise
    with warns("much closer to another relation, with Intercept = -?0"):
        fit = inlier.fit_line(x, y + 12 * (np.arange(400) < 120), model="hogg")
    assert np.median(fit.draws["Intercept"]) > 3
    assert inlier.fit_line(x, y, model="hogg").warnings == []


def test_a_bound_or_a_prior_that_overrules_the_data():
    with warns("presses on its bound of 1"):
        inlier.fit_line(X, Y, priors={"x": stats.uniform(0, 1)})
    with warns("conflicts with the data"):
        inlier.fit_line(X, Y, priors={"x": stats.norm(0, 0.01)})
    with warns("bound of 1.9"), may_warn(CURVED):
        inlier.fit_curve(lambda x, a: a * x, X, Y, bounds=(0, 1.9))
    assert inlier.fit_line(X, Y, priors={"x": stats.uniform(0, 5)}).warnings == []


@warns("do not bound .* from below")
def test_a_level_of_nothing_but_limits_is_unbounded():
    group = np.resize(list("abc"), 60)
    fit = inlier.fit("y ~ x + g", {"x": X, "y": Y, "g": group}, upper_limit=group == "b")
    assert fit.to_dict()["unbounded"] == ["g[b]"]


def test_the_place_of_a_step_is_bounded_though_it_has_no_slope():
    y = 5.0 * (X > 7.5) + Y - 2 * X
    fit = inlier.fit_curve(lambda x, at, a, b: np.where(x < at, a, b), X, y, [5, 0, 1])
    assert np.median(fit.draws["at"]) == pytest.approx(7.5, abs=0.15)
    assert fit.to_dict()["unbounded"] == []


@pytest.mark.parametrize("family", [None, "gaussian"])
def test_a_response_of_two_common_values_does_not_collapse(family):
    with warns(*["rounded so coarsely"] * bool(family)):
        fit = inlier.fit_line(X, 1.0 * (Y + 5 * np.sin(40 * X) > 11), family=family)
    assert fit.outliers() == []
    assert np.median(fit.draws["x"]) > 0.08


@pytest.mark.parametrize("seed", range(10))
@warns(SOLUTIONS)
def test_either_of_two_duplicates_may_be_the_outlier(seed):
    rng, group = np.random.default_rng(seed), np.repeat(list("abcdefghij"), 2)
    y = (
        rng.normal(0, 3, 10).repeat(2)
        + rng.normal(0, 0.5, 20)
        + 30 * np.isin(np.arange(20), [0, 9])
    )
    fit = inlier.fit("y ~ g", {"g": group, "y": y})
    assert set(fit.points().verdict.iloc[[0, 1, 8, 9]]) == {"investigate"}
    assert len(fit.solutions) > 1


def test_new_rows_are_converted_to_the_units_of_the_fit():
    fit = inlier.fit_line(X * units.s, Y * units.m, yerr=0.5 * units.m)
    other = {"x": [5000] * units.ms, "y": [1000] * units.cm}
    pd.testing.assert_frame_equal(fit.predict(other), fit.predict({"x": [5]}))
    pd.testing.assert_frame_equal(fit.classify(other), fit.classify({"x": [5], "y": [10]}))
    with pytest.raises(inlier.InputError, match="kg"):
        fit.predict({"x": [1] * units.kg})


def test_spans_of_time_are_in_days_and_say_so(tmp_path):
    spans = pd.to_timedelta(X, unit="h")
    fit = inlier.fit_line(spans, Y)
    assert np.median(fit.draws["x"]) == pytest.approx(48, rel=0.05)
    assert "per d" in str(fit)
    fit.save(tmp_path / "fit.inlier")
    for each in fit, inlier.load(tmp_path / "fit.inlier"):
        pd.testing.assert_frame_equal(
            each.predict({"x": [12] * units.h}), fit.predict({"x": [0.5]})
        )
    seconds = inlier.fit_line(X, Y * units.s, yerr=pd.to_timedelta(np.ones(60), unit="s"))
    np.testing.assert_allclose(seconds.draws["x"], inlier.fit_line(X, Y, yerr=1.0).draws["x"])


@pytest.mark.parametrize(
    ("term", "message"), [("I(a + b)", "mixes m with cm"), ("sin(c)", "radians")]
)
def test_arithmetic_that_ignores_units_is_refused(term, message):
    data = {"a": X * units.m, "b": X * units.cm, "c": X * units.deg, "y": Y}
    with pytest.raises(inlier.InputError, match=message):
        inlier.fit(f"y ~ {term}", data)


@pytest.mark.parametrize("container", [dict, pd.DataFrame])
def test_a_curve_of_named_predictors(container):
    x = container({"u": X, "v": np.sin(X)})
    fit = inlier.fit_curve(lambda x, a, b: a * x["u"] + b * x["v"], x, Y, draws=100)
    assert np.median(fit.draws["a"]) == pytest.approx(2, abs=0.1)
