"""Where gross errors could pass for a kind of noise, or good rows for outliers."""

import numpy as np
import pytest
from fit_warnings import any_warning
from monte_carlo import assert_near
from oracles import least_squares

import inlier


def quiet_fit(x, y, **options):
    with any_warning():
        return inlier.fit_line(x, y, **options)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_far_rows_do_not_capture_a_small_table(count):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = np.r_[rng.normal(20, 0.1, count), np.linspace(-1.5, 1.5, 9)]
        y = rng.normal(size=len(x)) + 300 * (x > 10)
        fit = quiet_fit(x, y, draws=250)
        assert fit.p_outlier[:count].min() > 0.8
        assert abs(np.median(fit.draws["x"]) - least_squares(x[count:], y[count:])["x"][0]) < 0.5


def test_far_rows_on_the_line_sharpen_it():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(20, 0.1, 3), np.linspace(-1.5, 1.5, 12)]
    y = 15 * x + rng.normal(size=15)
    fit = quiet_fit(x, y)
    assert fit.p_outlier.max() < 0.25
    row = fit.summary().loc["x"]
    assert row.upper - row.lower < 2 * least_squares(x[3:], y[3:])["x"][1]


@pytest.mark.parametrize("step", [0, 1])
@pytest.mark.parametrize("furthest", [15, 300])
def test_gross_errors_on_one_side_are_no_long_tail_and_no_scale(furthest, step):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 300))
    y = x + noise + np.r_[np.geomspace(8, furthest, 70), np.zeros(230)]
    y = y.round() if step else y
    fit = quiet_fit(x, y)
    assert fit.p_outlier[20:70].min() > 0.95
    assert np.count_nonzero(fit.p_outlier[70:] > 0.95) < 3
    assert_near(fit, least_squares(x[70:], y[70:]), shift=1, widths=(0.9, 1.5))


def test_a_rounded_cluster_of_outliers_is_no_heap():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = np.where(np.arange(200) < 50, 170, 50 * x + rng.normal(size=200)).round()
    assert quiet_fit(x, y).outliers() == list(range(50))


def test_values_that_only_rounding_makes_common_are_no_heap():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 500))
    fit = quiet_fit(x, (4 * x + noise).round())
    assert not fit.noise.index.str.contains("heaps").any()


def test_scores_that_arithmetic_has_blurred_are_still_scores():
    rng = np.random.default_rng(0)
    x = rng.random(400)
    y = (1 + rng.binomial(5, 0.05 + 0.1 * x)) / 10
    blurred = y * (1 + 2e-16 * rng.integers(-8, 9, 400))
    fit = quiet_fit(x, blurred)
    assert fit.outliers() == []
    assert fit.noise.index[0].startswith("scores")


@pytest.mark.parametrize("side", ["upper_limit", "lower_limit"])
def test_limits_are_not_put_down_to_outliers_that_were_measured_beyond_them(side):
    rng, sign = np.random.default_rng(0), 1 if side == "upper_limit" else -1
    x, noise = rng.normal(size=(2, 800))
    y = 0.3 * x + noise
    limit = (y < -0.3) & (np.arange(800) >= 160)
    y = np.r_[rng.normal(-30, 3, 160), y[160:].clip(-0.3)]
    fit = quiet_fit(x, sign * y, **{side: limit})
    assert np.median(fit.draws["outlier_fraction"]) == pytest.approx(0.2, abs=0.05)
    assert np.median(fit.draws["Intercept"]) == pytest.approx(0, abs=0.12)


def test_stand_ins_and_limits_make_no_majority():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 500))
    stand_in = np.arange(500) < 160
    limit = (y < -0.3) & ~stand_in
    fit = quiet_fit(x, np.where(stand_in, -99, y.clip(-0.3)), yerr=1.0, upper_limit=limit)
    assert fit.outliers() == list(range(160))


def bent(shape):
    x = np.linspace(0, 1, 200)
    return x, x + shape(x) + 0.002 * np.random.default_rng(0).normal(size=200)


def test_rows_that_drift_from_the_form_widen_the_fit_and_are_kept(tmp_path):
    x, y = bent(lambda x: 5 * (x - 0.75).clip(0) ** 2)
    spoilt = np.where(np.isin(np.arange(200), [40, 180]), y + 3, y)
    fit = quiet_fit(x, spoilt)
    assert fit.outliers() == [40, 180]
    assert "misfit" in fit.noise.index[0]
    slope, error = least_squares(x, y)["x"]
    assert np.median(fit.draws["x"]) == pytest.approx(slope, abs=error)
    assert fit.draws["x"].std() > 2 * error
    fit.save(tmp_path / "fit.inlier")
    again = inlier.load(tmp_path / "fit.inlier").classify({"x": x, "y": spoilt})
    np.testing.assert_allclose(again.p_outlier, fit.p_outlier, atol=0.02)


@pytest.mark.parametrize(
    "shape",
    [lambda x: x * ((x > 0.6) & (x < 0.8)), lambda x: np.exp(-(((x - 0.5) / 0.02) ** 2))],
    ids=["a stretch in other units", "a narrow spectral line"],
)
def test_a_run_with_a_jump_or_a_narrow_peak_is_still_flagged(shape):
    x, y = bent(shape)
    assert set(np.flatnonzero(shape(x) > 0.02)) <= set(quiet_fit(x, y).outliers())


def test_a_noisy_group_with_gross_errors_is_no_run_of_outliers():
    x, bad = np.arange(100) % 2.0, np.arange(100) < 10
    for seed in range(8):
        rng = np.random.default_rng(seed)
        errors = rng.normal(size=100) + bad * rng.uniform(8, 30, 100) * rng.choice([-1, 1], 100)
        fit = quiet_fit(x, x + (1 + 4 * x) * errors, draws=250)
        assert np.count_nonzero(fit.p_outlier[~bad] > 0.95) < 2


def test_a_gross_error_among_eight_rows_of_yes_or_no():
    x, y = np.arange(8) % 2.0, np.array([0, 1, 0, 0, 1, 1, 0, 12.0])
    fit = quiet_fit(x, y)
    assert fit.outliers() == [7]
    assert fit.draws["x"].std() > 0.3


@pytest.mark.parametrize("spread", [0.1, 1])
@pytest.mark.parametrize("offset", [0, 5, 11])
def test_a_large_far_cluster_neither_captures_the_slope_nor_hides_it(spread, offset):
    """The cluster is off by so many standard errors of the other rows' slope."""
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 1000))
    y = 0.3 * x + noise
    slope, error = least_squares(x[300:], y[300:])["x"]
    x[:300], y[:300] = 15 + 0.1 * x[:300], 15 * (slope + offset * error) + spread * noise[:300]
    fit = quiet_fit(x, y, draws=250)
    row = fit.summary().loc["x"]
    assert row.lower < slope < row.upper
    assert row.upper - row.lower < 10 * error
    assert fit.p_outlier[300:].max() < 0.95


@pytest.mark.parametrize(
    "y",
    [
        [2, 3, 2, 3, 2, 3, 1, 3, 1, 4, 2, 17.31],
        [2, 1, 2, 5, 2, 1, 2, 3, 3, 3, 3, 27.18],
        [1, 4, 1, 3, 2, 4, 2, 3, 1, 2, 1, 13.25],
    ],
)
def test_a_gross_error_with_decimals_does_not_hide_that_the_rest_are_whole(y):
    x, y = np.arange(12) % 2.0, np.array(y)
    fit = quiet_fit(x, y)
    assert fit.converged
    assert fit.outliers() == [11]
    assert fit.draws["x"].std() > 0.7 * least_squares(x[:11], y[:11])["x"][1]


def test_an_exact_line_of_whole_numbers_flags_a_small_miss_with_decimals():
    x = np.repeat(np.arange(6.0), 2)
    assert quiet_fit(x, 2 * x + 0.7 * (np.arange(12) == 5)).outliers() == [5]


def standards(offsets, seed=0):
    x = np.repeat(np.arange(len(offsets)), 6)
    return x, x + np.take(offsets, x) + np.random.default_rng(seed).normal(size=len(x))


def test_a_set_of_replicates_that_is_like_the_other_sets_is_kept():
    x, y = standards([3, -2, 1, 9, -4, 0, 2])
    fit = quiet_fit(x, y)
    assert fit.outliers() == []
    assert "shared among replicates" in fit.noise.index[0]
    means = least_squares(np.arange(7), y.reshape(7, 6).mean(axis=1))
    assert_near(fit, {"x": means["x"]}, widths=(0.7, 1.4))


def test_one_of_four_sets_is_not_flagged_because_three_happen_to_agree():
    x, y = standards([0, 7, 0, 0])
    assert quiet_fit(x, y).outliers() == []
    assert quiet_fit(x, y, serial=False).outliers() == list(range(6, 12))


def test_a_standard_that_was_made_up_wrongly_is_flagged():
    x, y = standards([0, 0, 0, 25, 0, 0])
    assert quiet_fit(x, y).outliers() == list(range(18, 24))


def test_the_top_dose_of_three_is_no_cluster_of_outliers():
    rng = np.random.default_rng(0)
    x = np.repeat([0.5, 1.0, 2.0], 20)
    y = np.repeat([10.0, 20.0, 26.0], 20) + rng.normal(0, 3.5, 60)
    fit = quiet_fit(x, y)
    slope, error = least_squares(x, y)["x"]
    assert fit.p_outlier[40:].mean() < 0.15
    assert abs(np.median(fit.draws["x"]) - slope) < error
    # A placeholder among the same doses is still far from them.
    spoilt = quiet_fit(np.r_[x, [999.0] * 10], np.r_[y, rng.normal(18, 3.5, 10)])
    assert spoilt.p_outlier[60:].min() > 0.95


def test_a_shoulder_is_mostly_read_as_a_tail_and_a_bump_beyond_it_never():
    discarded = []
    for seed in range(9):
        rng = np.random.default_rng(seed)
        x, noise = rng.uniform(0, 10, 600), rng.normal(size=600)
        shoulder = quiet_fit(x, 0.05 * x + np.r_[rng.normal(2.5, 1.7, 180), noise[180:]], draws=250)
        discarded.append(shoulder.p_outlier.mean())
        bump = quiet_fit(x, 0.05 * x + np.r_[rng.normal(5, 0.7, 120), noise[120:]], draws=250)
        assert bump.p_outlier[:120].mean() > 0.9
    assert np.median(discarded) < 0.05


@pytest.mark.parametrize(("rows", "share"), [(200, 0.4), (3000, 0.35)])
def test_a_large_clump_a_few_sigma_out_is_no_long_tail(rows, share):
    shifts = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x, noise = rng.normal(size=(2, rows))
        good = np.arange(rows) >= share * rows
        y = np.where(good, 0.7 * x + noise, rng.normal(5, 0.5, rows))
        ideal = least_squares(x[good], y[good])["Intercept"][0]
        shifts.append(np.median(quiet_fit(x, y, draws=250).draws["Intercept"]) - ideal)
    assert np.median(np.abs(shifts)) < 0.1  # the mean of all rows is higher by 1.7 or more


def test_a_long_tail_is_found_beside_a_misfit():
    rng = np.random.default_rng(0)
    x = np.linspace(-1, 1, 400)
    fit = quiet_fit(x, 5 * x**2 + rng.lognormal(0, 0.6, 400))
    assert fit.noise.index[0].startswith("a smooth misfit; skewed upwards")
