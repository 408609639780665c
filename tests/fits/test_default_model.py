"""What `inlier fit FILE FORMULA` gives with no options."""

from functools import partial

import numpy as np
import pytest
from fit_warnings import (
    MANY_OUTLIERS,
    MINOR_SOLUTION,
    SOLUTIONS,
    any_warning,
    may_warn,
    warns,
)
from monte_carlo import MOST_ERRORS, assert_mean, assert_near, assert_runs_agree
from oracles import least_squares

import inlier
from inlier.fits import result_of
from inlier.inference.solutions import with_strays_apart

KNOWN_OUTLIERS = [
    # data, formula, yerr, rows that must be flagged, rows that may be
    ("starsCYG", "log_light ~ log_Te", None, [11, 20, 30, 34], [7]),
    ("telef", "Calls ~ Year", None, range(15, 21), [14, 21]),
    ("hbk", "Y ~ X1 + X2 + X3", None, range(1, 11), []),
    ("wood", "y ~ x1 + x2 + x3 + x4 + x5", None, [4, 6, 8, 19], []),
    ("hills", "time ~ dist + climb", None, [18], [7, 33]),
    ("Animals", "log_brain ~ log_body", None, [6, 16, 26], [14, 17]),
    ("anscombe3", "y ~ x", None, [3], []),
    ("newcomb", "y ~ 1", None, [2], [54]),
    ("ccqm_k30_lead", "value ~ 1", "u", [1, 11], []),
    ("cepheids_N4258", "mW ~ logP", "mW_err", [], []),
    ("nist_Norris", "y ~ x", None, [], []),
]


def test_hoggs_outliers_are_p2_p3_and_p4(hogg):
    for seed in range(5):
        fit = inlier.fit("y ~ x", hogg, yerr="sigma_y", seed=seed)
        assert (fit.outliers(), fit.converged, fit.warnings) == (["p2", "p3", "p4"], True, [])
    assert fit.expected_false_flags() == pytest.approx((1 - fit.p_outlier[1:4]).sum())


@pytest.mark.parametrize(("name", "formula", "yerr", "must", "may"), KNOWN_OUTLIERS)
def test_known_outliers(public_data, name, formula, yerr, must, may):
    # The laboratories that measured lead fall into two camps.
    with may_warn(MINOR_SOLUTION) if name == "ccqm_k30_lead" else warns():
        fit = inlier.fit(formula, public_data(name), yerr=yerr)
    assert fit.converged
    assert set(must) <= set(fit.flagged_rows() + 1) <= {*must, *may}


@pytest.mark.parametrize("column", ["x", "y"])
def test_a_value_typed_1000_times_too_large_is_flagged(hogg, column):
    for label in hogg.index[4:]:
        data = hogg.copy()
        data.loc[label, column] *= 1000
        with may_warn(MINOR_SOLUTION):  # p1 to p4 and a few others lie on a second line
            fit = inlier.fit("y ~ x", data, yerr="sigma_y")
        assert label in fit.outliers()
        assert 2.0 < np.median(fit.draws["x"]) < 2.5


@pytest.mark.parametrize(("predictors", "share"), [(1, 0.45), (3, 0.45), (5, 0.45), (20, 0.2)])
@pytest.mark.parametrize(("x_shift", "spread"), [(0, 1.0), (0, 0.01), (10, 1.0), (10, 0.2)])
def test_a_far_cluster_does_not_capture_the_line(predictors, share, x_shift, spread):
    rng, rows = np.random.default_rng(predictors), 300
    x, bad = rng.normal(size=(rows, predictors)), int(share * rows)
    y = x.sum(axis=1) + rng.normal(0, 0.5, rows)
    y[:bad] = rng.normal(-40, spread, bad)
    if x_shift:
        x[:bad] = x_shift + spread * x[:bad]
    with warns(MANY_OUTLIERS) if share > 0.4 and not x_shift else warns():
        fit = inlier.fit_line(x, y)
    ideal = least_squares(x[bad:], y[bad:])
    assert_near(fit, dict(zip(fit.draws, ideal.values(), strict=False)))
    assert fit.p_outlier[:bad].min() > 0.95
    assert np.median(fit.draws["scatter"]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(("slope", "skewed"), [(2.0, False), (0.1, False), (0.1, True)])
def test_clean_data_cost_next_to_nothing(slope, skewed):
    shifts, widths, flagged, warned = [], [], 0, 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        x = np.exp(rng.normal(size=100)) if skewed else rng.normal(size=100)
        y = slope * x + rng.normal(size=100)
        with any_warning():
            fit = inlier.fit_line(x, y, draws=400, seed=seed)
        row, (best, error) = fit.summary().loc["x"], least_squares(x, y)["x"]
        shifts.append((row["median"] - best) / error)
        widths.append((row["upper"] - row["lower"]) / (2 * 1.984 * error))
        flagged += bool(fit.outliers())
        warned += bool(fit.warnings)
    assert_mean(shifts, 0, detects=0.1)
    assert 0.97 < np.median(widths) < 1.05
    assert np.quantile(widths, 0.8) < 1.25
    assert flagged < 3
    assert warned < 3


@pytest.mark.parametrize(
    ("x_origin", "x_unit", "y_origin", "y_unit"),
    [(2459000.5, 0.01, 0, 1e-18), (1.7e12, 1e3, -4e7, 1), (0, -1e-30, 0, 1e-44), (0, 1, 0, 1e30)],
)
def test_units_do_not_matter(hogg, x_origin, x_unit, y_origin, y_unit):
    x, y = x_origin + x_unit * hogg.x, y_origin + y_unit * hogg.y
    plain = inlier.fit_line(hogg.x, hogg.y, yerr=hogg.sigma_y)
    moved = inlier.fit_line(x, y, yerr=y_unit * hogg.sigma_y)
    factors = {"x": y_unit / x_unit, "scatter": y_unit}
    np.testing.assert_allclose(moved.noise.probability[:2], plain.noise.probability[:2], atol=0.03)
    stated = {"family": "gaussian", "even_scatter": True, "serial": False}
    runs = (
        partial(inlier.fit_line, hogg.x, hogg.y, yerr=hogg.sigma_y, **stated),
        partial(inlier.fit_line, x, y, yerr=y_unit * hogg.sigma_y, **stated),
    )
    assert_runs_agree(*runs, {name: name for name in factors}, factors)
    np.testing.assert_allclose(moved.p_outlier, plain.p_outlier, atol=0.03)
    assert moved.log_evidence + 20 * np.log(y_unit) == pytest.approx(plain.log_evidence, abs=0.1)


@pytest.mark.parametrize("seed", range(2))
def test_row_order_does_not_matter(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=(rng.integers(15, 600), 2))
    y = x @ [1, -2] + rng.standard_t(2, len(x))
    order = rng.permutation(len(x))
    plain, shuffled = partial(inlier.fit_line, x, y), partial(inlier.fit_line, x[order], y[order])
    # Under heavy tails the scatter has a thin ridge, which the chains seldom enter.
    names = {name: name for name in ("x1", "x2", "scatter")}
    assert_runs_agree(plain, shuffled, names, tail_ess=2500)
    np.testing.assert_allclose(plain().p_outlier[order], shuffled(seed=1).p_outlier, atol=0.04)


@pytest.mark.parametrize("options", [{}, {"xerr": 0.1}, {"start": {"a": 1}}])
def test_one_seed_gives_one_result_whatever_the_threads(options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=8000)  # enough for small batches to be shared by rows
    data, formula = (
        {"x": x, "y": x + rng.standard_t(2, 8000)},
        "y ~ a * x" if "start" in options else "y ~ x",
    )
    one, three = (inlier.fit(formula, data, threads=threads, **options) for threads in (1, 3))
    np.testing.assert_equal(dict(one.draws), dict(three.draws))
    np.testing.assert_array_equal(one.p_outlier, three.p_outlier)
    other = inlier.fit(formula, data, seed=1, **options)
    assert all((other.draws[name] != draws).all() for name, draws in one.draws.items())


def test_probabilities_from_few_draws_of_many_rows_match_those_from_all():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    fit = inlier.fit_line(x, x + rng.standard_t(3, 6000))
    everything = np.concatenate([each.mean(axis=1) for _, _, each in result_of(fit).pointwise()])
    np.testing.assert_allclose(fit.p_outlier, everything, atol=MOST_ERRORS * 0.002)


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("nist_Norris", "y ~ x"),
        ("nist_Longley", "y ~ x1 + x2 + x3 + x4 + x5 + x6"),
        ("nist_Filip", "y ~ x + " + " + ".join(f"x^{power}" for power in range(2, 11))),
    ],
)
def test_collinear_terms_are_not_shrunk(public_data, certified, name, formula):
    values, errors = certified(name)
    summary = inlier.fit(formula, public_data(name), model="normal").summary()[: len(values)]
    assert (np.abs(summary["mean"] - values) < 0.2 * errors).all()


@pytest.mark.parametrize("lowest_x", [-3, 1])
def test_mirrored_data_give_two_equally_likely_solutions(lowest_x):
    rng = np.random.default_rng(0)
    x = rng.uniform(lowest_x, 3, 30)
    y = 2 * x + rng.normal(0, 0.2, 30)
    for seed in range(8):
        with warns(SOLUTIONS, MANY_OUTLIERS):
            fit = inlier.fit_line(np.r_[x, x], np.r_[y, -y], seed=seed)
        slopes = sorted(each.summary().loc["x", "median"] for each in fit.solutions)
        assert slopes == pytest.approx([-2, 2], abs=0.2)
        assert fit.solutions[0].probability == pytest.approx(0.5, abs=0.05)
        assert np.mean(fit.draws["x"] > 0) == pytest.approx(0.5, abs=0.05)
    assert "Solution 2" in str(fit)


def test_curved_residuals_are_pointed_out():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 80)
    data = {"x": x, "y": x**2 + rng.normal(0, 0.3, 80)}
    with pytest.warns(inlier.FitWarning, match="residuals curve along 'x'"):
        inlier.fit("y ~ x", data)
    assert inlier.fit("y ~ x + x^2", data).warnings == []


def test_a_slope_that_hangs_on_one_row_is_pointed_out():
    y = np.r_[np.random.default_rng(0).normal(7, 1, 10), 12.5]
    with pytest.warns(inlier.FitWarning, match="'x' hangs on one row: row 11"):
        fit = inlier.fit_line(np.r_[[8.0] * 10, 19.0], y)
    assert np.median(fit.draws["x"]) == pytest.approx((12.5 - y[:10].mean()) / 11, abs=0.03)


def test_fifty_predictors_converge():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 50))
    y = x.sum(axis=1) + rng.normal(size=600) + 30 * (np.arange(600) < 30)
    fit = inlier.fit_line(x, y)
    summary = fit.summary()[:51]
    assert fit.converged
    assert summary["rhat"].max() <= 1.01
    assert summary["ess_bulk"].min() >= 1000
    assert fit.outliers() == list(range(30))


def test_draws_on_a_far_plateau_are_a_second_solution():
    rng = np.random.default_rng(0)
    points, one = rng.normal(size=(3, 4000)), np.zeros(4000, dtype=int)
    assert not with_strays_apart(rng.standard_cauchy((3, 4000)), one).any()
    points[:, 1000:1160] *= 1e5
    assert np.flatnonzero(with_strays_apart(points, one)).tolist() == list(range(1000, 1160))
