"""A curve's answer depends on the data, and not on its start, units or origin."""

import numpy as np
import pytest
from fit_warnings import CURVED, any_warning, may_warn, warns
from scipy import optimize, stats

import inlier
from benchmarks.curve_forms import FORMS
from benchmarks.curves import trial

U = np.linspace(0, 1, 50)


def noise(sd, rows=50, seed=0):
    return np.random.default_rng(seed).normal(0, sd, rows)


def assert_alike(first, second, shift=0.2):
    """Two sets of draws have one median and one spread, to within their Monte Carlo error."""
    spreads = [stats.iqr(each) / 1.35 for each in (first, second)]
    assert abs(np.median(first) - np.median(second)) < shift * spreads[0]
    assert spreads[1] == pytest.approx(spreads[0], rel=0.15)


def decay(x, height, rate, offset):
    return height * np.exp(-rate * x) + offset


def peak(x, height, centre, width, offset):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2) + offset


@any_warning()
@pytest.mark.parametrize("name", FORMS)
def test_a_textbook_form_is_found_with_no_start(name):
    reached, doubted, converged, *_ = trial(name, 100, as_function=len(name) % 2)
    assert (reached, doubted, converged) == (True, False, True)


@pytest.mark.parametrize("start", [[1, 1, 1], [1e9, 1e-7, -1e5], [7e4, 0, 10]])
def test_the_start_changes_neither_the_priors_nor_the_answer(start):
    y = decay(5 * U, 65000, 0.66, 1900) + noise(2800)
    unaided, started = (inlier.fit_curve(decay, 5 * U, y, p0) for p0 in (None, start))
    assert_alike(unaided.draws["rate"], started.draws["rate"])
    assert started.log_evidence == pytest.approx(unaided.log_evidence, abs=0.2)


@pytest.mark.parametrize(("origin", "unit"), [(2459000.0, 1.0), (1.7e9, 60.0), (0.0, 1e-9)])
def test_a_peak_follows_the_units_and_origins(origin, unit):
    y = peak(U, 1, 0.4, 0.06, 0) + noise(0.08)
    plain = inlier.fit_curve(peak, U, y)
    moved = inlier.fit_curve(peak, origin + unit * U, 1e17 * (y + 300))
    assert_alike(plain.draws["centre"], (moved.draws["centre"] - origin) / unit)
    assert_alike(plain.draws["width"], moved.draws["width"] / unit)
    assert moved.log_evidence + 50 * np.log(1e17) == pytest.approx(plain.log_evidence, abs=0.2)


@pytest.mark.parametrize(
    ("formula", "curve"),
    [
        ("a*exp(r*x)", np.exp(2 * U)),
        ("a*(1 + r)^x", np.exp(2 * U)),
        ("K/(1 + a*exp(-r*x))", 7 / (1 + 30 * np.exp(-8 * U))),
    ],
)
def test_a_rate_is_the_same_in_calendar_years(formula, curve):
    y = curve + noise(0.3)
    plain, years = (inlier.fit(f"y ~ {formula}", {"x": x + 40 * U, "y": y}) for x in (0, 1980))
    assert_alike(plain.draws["r"], years.draws["r"])
    assert "a × exp(" in years.describe()


def test_an_amplitude_past_the_range_of_a_float_is_said_to_be():
    with pytest.raises(inlier.InputError, match="subtract an origin"):
        inlier.fit_curve(decay, 2459000 + 10 * U, decay(10 * U, 5, 0.5, 1) + noise(0.1))


def test_a_narrow_dip_among_many_rows_is_no_set_of_outliers():
    x = np.linspace(2459000, 2459030, 6000)
    y = peak(x, -1, 2459011.3, 0.015, 5) + noise(0.05, 6000)
    fit = inlier.fit("y ~ gaussian_peak(x)", {"x": x, "y": y}, draws=200)
    assert np.median(fit.draws["centre"]) == pytest.approx(2459011.3, abs=0.003)
    assert fit.outliers() == []


@any_warning()
def test_noise_alone_is_said_to_defeat_the_search():
    fits = (
        inlier.fit("y ~ a*exp(-x/tau)", {"x": U, "y": noise(1, 50, seed)}, draws=100)
        for seed in range(6)
    )
    assert sum(any("No curve fits clearly" in each for each in fit.warnings) for fit in fits) >= 5


@warns("do not bound 'vmax', 'km' from above")
def test_the_limit_on_an_open_ridge_keeps_what_the_data_allow():
    y = U / (20 + U) + noise(0.002)
    fit = inlier.fit("y ~ michaelis_menten(x)", {"x": U, "y": y})
    shapes = U / (np.array([[fit.summary().loc["km", "lower"]], [1e9]]) + U)
    at_limit, at_best = (y @ y - (shapes @ y) ** 2 / (shapes**2).sum(axis=1)) / 0.002**2
    assert 1.5 < at_limit - at_best < 8


@may_warn("do not bound")  # ten doses leave a plateau open now and then
@pytest.mark.parametrize("seed", range(3))
def test_a_mirror_image_is_not_mixed_in(seed):
    dose = np.geomspace(1e-9, 3e-5, 10)
    y = 1 / (1 + dose / 2e-7) + noise(0.035, 10, seed)
    fit = inlier.fit("y ~ lo + (hi - lo)/(1 + (dose/ec50)^h)", {"dose": dose, "y": y})
    assert fit.draws["h"].min() > 0
    assert np.median(fit.draws["hi"]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("start", [{"m1": 0.2, "m2": 0.8}, {"m1": 0.8, "m2": 0.2}, None])
def test_two_peaks_are_labelled_as_their_start_is(start):
    y = peak(U, 1, 0.3, 0.05, 0) + peak(U, 2, 0.7, 0.08, 0) + noise(0.05)
    formula = "y ~ a*exp(-((x - m1)/w1)^2) + b*exp(-((x - m2)/w2)^2)"
    fit = inlier.fit(formula, {"x": U, "y": y}, start=start, draws=200)
    assert len(fit.solutions) == 1
    assert fit.draws["m1"].mean() == pytest.approx((start or {"m1": 0.3})["m1"], abs=0.12)


def test_a_linear_parameter_stays_within_scipys_bounds():
    y = decay(5 * U, 10, 1, -0.3) + noise(0.1)
    with warns("'offset' presses on its bound of 0"), may_warn(CURVED):
        fit = inlier.fit_curve(decay, 5 * U, y, bounds=optimize.Bounds(0, np.inf), model="normal")
    best = optimize.curve_fit(decay, 5 * U, y, [10, 1, 1], bounds=(0, np.inf))[0]
    assert fit.draws["offset"].min() > 0
    assert np.median(fit.draws["rate"]) == pytest.approx(best[1], abs=0.02)


def test_a_fault_far_from_the_data_does_not_stop_the_search():
    def tabulated(x, height, rate):
        if not 1e-3 < rate < 1e3:
            raise LookupError("off the table")
        return decay(x, height, rate, 0)

    fit = inlier.fit_curve(tabulated, U, decay(U, 9, 4, 0) + noise(0.1), draws=100)
    assert np.median(fit.draws["rate"]) == pytest.approx(4, abs=0.2)


def test_a_curve_with_jumps():
    def box(t, level, depth, middle, half):
        return level - depth * (np.abs(t - middle) < half)

    fit = inlier.fit_curve(box, U, box(U, 1, 1, 0.41, 0.1) + noise(0.05), draws=300)
    first, last = fit.draws["middle"] - fit.draws["half"], fit.draws["middle"] + fit.draws["half"]
    # Each edge is anywhere between two rows.
    for edge, row in (first, 15), (last, 24):
        assert np.quantile(edge, [0.05, 0.95]) == pytest.approx(U[row : row + 2], abs=0.003)


@any_warning()
@pytest.mark.parametrize("seed", range(12))
def test_a_pole_is_not_put_beside_an_outlier(seed):
    rng = np.random.default_rng(seed)
    x, row = np.sort(rng.uniform(0.05, 1.05, 30)), rng.integers(3, 27)
    y = rng.normal(7 + 10 / (0.4 + x), 8)
    y[row] += 120 * (-1) ** seed
    fit = inlier.fit("y ~ a + b / (k + x)", {"x": x, "y": y}, draws=300)
    assert row in fit.outliers()


def test_a_real_pole_is_found():
    y = 3 + 0.5 / (U - 0.43) + noise(1)
    fit = inlier.fit("y ~ a + b / (x - k)", {"x": U, "y": y})
    oracle, _ = optimize.curve_fit(lambda x, a, b, k: a + b / (x - k), U, y, [3, 0.5, 0.43])
    assert not fit.outliers()
    assert abs(np.median(fit.draws["k"]) - oracle[2]) < 0.3 * fit.draws["k"].std()


@any_warning()
@pytest.mark.parametrize(
    ("formula", "mean", "seed"),
    [
        ("y ~ a * exp(-k * x) + c", lambda x: 1 + 2 * np.exp(-x / 2), 7),
        ("y ~ b + (t - b) / (1 + exp((m - x) / w))", lambda x: 1 + 2 / (1 + np.exp(5 - x)), 36),
    ],
)
def test_the_priors_of_a_faint_curve_are_not_centred_on_an_extreme_fit(formula, mean, seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(0, 10, 25))
    fit = inlier.fit(formula, {"x": x, "y": rng.normal(mean(x))})
    if "m" in fit.draws:
        low, high = np.quantile(fit.draws["m"], [0.01, 0.99])
        assert low < 5 < high
    assert np.abs(fit.points().fitted - mean(x)).median() < 0.5
