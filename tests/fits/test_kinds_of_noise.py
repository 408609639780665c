"""The default on noise that is skewed, discrete or correlated, against least squares' theory."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from fit_warnings import any_warning, warns
from found_noise import probability
from monte_carlo import assert_near
from oracles import least_squares
from scipy import linalg, signal, stats

import inlier
from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.data.table import as_table
from inlier.defaults.noise.heaps import find_heaps
from inlier.fits import result_of


def with_robust_errors(x, y):
    """Least squares with HC3 errors."""
    design = np.column_stack([np.ones(len(y)), x])
    influence = np.linalg.pinv(design)
    residuals = (y - design @ influence @ y) / (1 - np.einsum("ij,ji->i", design, influence))
    errors = np.linalg.norm(influence * residuals, axis=1)
    return dict(zip(["Intercept", "x"], zip(influence @ y, errors, strict=True), strict=True))


def responses(kind, x, rng):
    return {
        "skewed upwards": lambda: 1 + x + rng.lognormal(0, 0.9, len(x)),
        "skewed downwards": lambda: 1 + x - rng.gamma(1.5, 1, len(x)),
        "yes or no": lambda: 1.0 * (rng.random(len(x)) < 0.02 + 0.06 * x),
        "scores": lambda: 1.0 + rng.binomial(5, 0.05 + 0.1 * x),
        "counts": lambda: 1.0 * rng.poisson(0.5 + x),
        "heaps": lambda: (rng.random(len(x)) < 0.4) * rng.normal(20 + 5 * x, 5),
    }[kind]()


@pytest.mark.parametrize(
    "kind", ["skewed upwards", "skewed downwards", "yes or no", "scores", "counts", "heaps"]
)
def test_clean_rows_keep_their_mean_and_gross_errors_are_flagged(kind):
    rng = np.random.default_rng(0)
    x = rng.random(600)
    y = responses(kind, x, rng)
    spoilt = np.r_[y.max() + y.std() * np.array([25, 30, 35]), -999, y[4:]]
    fit = inlier.fit_line(x, spoilt)
    assert fit.outliers() == [0, 1, 2, 3]
    assert probability(fit, kind) > 0.95
    assert fit.noise.probability.sum() == pytest.approx(1)
    assert_near(fit, with_robust_errors(x[4:], y[4:]), widths=(0.9, 1.3))
    assert kind in str(fit)


@pytest.mark.parametrize("kind", ["skewed upwards", "yes or no"])
def test_a_stated_gaussian_family_flags_those_clean_rows(kind):
    rng = np.random.default_rng(0)
    x = rng.random(600)
    with any_warning():
        fit = inlier.fit_line(x, responses(kind, x, rng), family="gaussian")
    assert len(fit.outliers()) > 10
    assert probability(fit, kind) == 0


def test_the_skewed_law_is_johnsons_with_a_tapered_tail():
    rng = np.random.default_rng(0)
    y = rng.lognormal(0, 0.7, 400)
    fit = inlier.fit("y ~ 1", {"y": y})
    result = result_of(fit)
    first = result.sampled_values.take(result.sampled_values.of("taper").argmax(keepdims=True))
    value = dict(zip(result.model.names, result.model.draws_of(first)[:, 0], strict=True))
    johnson, taper = stats.johnsonsu(-2 / value["skew"], 1 / value["skew"]), first.of("taper")[0]

    def density(t):
        v = (np.arcsinh(t) - 2) / value["skew"]
        stretch = stats.norm.pdf(v + taper * v**2) * (1 + 2 * taper * v) / stats.norm.pdf(v)
        return johnson.pdf(t) * np.where(v > 0, stretch, 1)

    t = np.sinh(2 + value["skew"] * np.linspace(-9, 9, 20_001))
    total, mean, square = (np.trapezoid(t**power * density(t), t) for power in range(3))
    assert total == pytest.approx(1)
    scale = (square - mean**2) ** 0.5 / value["scatter"]
    expected = np.log(density(mean + scale * (y - value["Intercept"])) * scale)
    log_density, responsibility = result.model.likelihood.pointwise(first, np.arange(400))
    as_inlier = log_density + np.log1p(-responsibility) - np.log1p(-value["outlier_fraction"])
    np.testing.assert_allclose(as_inlier[:, 0], expected, atol=0.01)
    new = fit.predict({"y": [0.0]}).iloc[0]
    ends = np.exp(0.7 * stats.norm.ppf([0.025, 0.975]))
    np.testing.assert_allclose(
        [new.predictive_lower, new.predictive_upper], ends, atol=0.15, rtol=0.15
    )


@pytest.mark.parametrize("kind", ["correlated along x", "shared among replicates"])
def test_correlated_noise_is_covered(kind):
    x = np.arange(120.0)
    covariance = linalg.toeplitz(0.6**x)
    if kind == "shared among replicates":
        x = np.repeat(np.random.default_rng(0).normal(size=30), 4)
        covariance = (x[:, None] == x) + 0.5 * np.eye(120)
    influence = np.linalg.pinv(np.column_stack([np.ones(120), x]))[1]
    sets = np.random.default_rng(1).multivariate_normal(np.zeros(120), covariance, 60)
    error = np.sqrt(influence @ covariance @ influence)

    def coverage(**options):
        with any_warning():
            fits = [
                inlier.fit_line(x, y, draws=250, family="gaussian", even_scatter=True, **options)
                for y in sets
            ]
        ends = np.array([np.quantile(fit.draws["x"], [0.025, 0.975]) for fit in fits])
        chances = np.diff(stats.norm.cdf(ends, (sets @ influence)[:, None], error))
        return chances.mean(), np.median([probability(fit, kind) for fit in fits])

    covered, found = coverage()
    assert 0.92 < covered < 0.985
    assert found > 0.8
    assert coverage(serial=False)[0] < 0.8


def test_errors_that_replicates_share_are_not_taken_for_uneven_noise():
    sample, uneven = np.arange(96) % 12, {"shared": [], "growing": []}
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, shared, own = sample / 4, rng.normal(size=12)[sample], rng.normal(size=96)
        for name, y in {"shared": shared + own / 2, "growing": (0.3 + x) * own}.items():
            with any_warning():
                uneven[name].append(probability(inlier.fit_line(x, y, draws=250), "uneven"))
    assert np.mean(uneven["shared"]) < 0.1
    assert np.mean(uneven["growing"]) > 0.9


def test_errors_in_a_few_values_of_x_are_not_taken_for_serial_noise():
    rng = np.random.default_rng(0)
    true = np.repeat(np.arange(5.0), 120)
    x, y = true + 0.03 * rng.normal(size=600), 50 * true + 0.5 * rng.normal(size=600)
    fit = inlier.fit_line(x, y, xerr=0.03)
    assert probability(fit, "correlated") < 0.5
    assert_near(fit, {"x": least_squares(x, y)["x"]}, shift=1, widths=(0.8, 1.5))


def test_gross_errors_do_not_hide_a_long_tail():
    found = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        y = rng.lognormal(0, 0.8, 100)
        y[:10] += 1.3 * rng.uniform(8, 30, 10) * np.resize([-1, 1], 10)
        with any_warning():
            fit = inlier.fit("y ~ 1", {"y": y}, draws=250)
        found.append([probability(fit, "skewed upwards"), np.mean(fit.p_outlier[10:] > 0.95)])
    skewed, flagged = np.mean(found, axis=0)
    assert skewed > 0.9
    assert flagged < 0.005


def test_a_sharp_edge_does_not_make_a_tail_long_enough_for_gross_errors():
    flagged = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        y = rng.exponential(size=400)
        y[:4] = y.max() + rng.uniform(8, 16, 4)
        with any_warning():
            flagged.append(inlier.fit("y ~ 1", {"y": y}, draws=250).p_outlier)
    assert np.mean(np.array(flagged)[:, :4]) > 0.93
    assert np.max(np.array(flagged)[:, 4:]) < 0.95


def test_counts_along_a_curve_are_uneven_beside_gross_errors():
    x = np.linspace(0, 5, 60)
    mean, uneven = 30 * np.exp(-0.8 * x), []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        y = rng.poisson(mean) + (np.arange(60) % 12 == 5) * rng.uniform(8, 30, 60) * mean**0.5
        with any_warning():
            fit = inlier.fit("y ~ a * exp(-k * x)", {"x": x, "y": y}, start={"a": 50, "k": 1})
        uneven.append(probability(fit, "uneven"))
    assert np.mean(uneven) > 0.85


def test_noise_is_expected_to_follow_a_signal_that_spans_decades():
    noise = stats.norm.ppf([0.3, 0.9, 0.1, 0.6, 0.8, 0.4])

    def uneven(x):
        with any_warning():
            return probability(inlier.fit_line(x, x + 0.02 * x**0.5 * noise), "uneven")

    assert uneven(np.geomspace(1, 1000, 6)) > 0.7
    assert uneven(np.linspace(500, 1000, 6)) < 0.3


def test_a_random_walk_is_less_often_taken_for_a_trend_at_regular_steps():
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(12, 200)).cumsum(axis=1)
    regular, uneven = np.arange(200.0), np.sort(rng.uniform(0, 200, 200))
    influence = np.linalg.pinv(np.column_stack([np.ones(200), regular]))[1]
    error = np.linalg.norm(influence[::-1].cumsum())

    def width(x):
        with any_warning():
            fits = [inlier.fit_line(x, y, draws=250, family="gaussian") for y in walks]
        return np.median([np.ptp(np.quantile(each.draws["x"], [0.025, 0.975])) for each in fits])

    # A walk cannot be told from a long memory, so the two are averaged.
    assert 0.55 < width(regular) / (3.92 * error) < 1.25
    assert width(uneven) / (3.92 * error) < 0.55


def test_the_interval_of_a_skewed_mean_reaches_further_on_the_long_side():
    y = stats.expon.ppf((np.arange(40) + 0.5) / 40)
    low, high = np.quantile(
        inlier.fit("y ~ 1", {"y": y}, draws=4000).draws["Intercept"], [0.025, 0.975]
    )
    exact = stats.invgamma(40, scale=y.sum()).ppf([0.025, 0.975])
    np.testing.assert_allclose([low, high], exact, atol=0.05)
    assert high - y.mean() > 1.3 * (y.mean() - low)


def test_a_doubtful_row_in_a_long_tail_counts_in_its_share_of_the_draws():
    others = stats.lognorm(1).ppf((np.arange(40) + 0.5) / 41)
    without, fit = (inlier.fit("y ~ 1", {"y": y}) for y in (others, np.r_[others, 20.0]))
    good = 1 - fit.p_outlier[-1]
    assert 0.1 < good < 0.3
    shift = np.mean(fit.draws["Intercept"]) - np.mean(without.draws["Intercept"])
    assert shift == pytest.approx(good * (20 - others.mean()) / 41, rel=0.3)


@pytest.mark.parametrize("seed", range(3))
def test_a_bent_series_does_not_hide_gross_errors_in_a_long_tail(seed):
    rng, x = np.random.default_rng(seed), np.linspace(0, 1, 160)
    y = 20 + 8 * np.minimum(x, 0.4) / 0.4 - 2 * x + rng.gamma(2, 0.5, 160)
    y[[20, 110, 150]] += 40, 30, 45
    with any_warning():
        assert inlier.fit_line(x, y).outliers() == [20, 110, 150]


@pytest.mark.parametrize("seed", range(3))
def test_a_run_that_begins_with_a_jump_is_no_bend(seed):
    rng, x = np.random.default_rng(seed), np.linspace(0, 10, 200)
    shifted = (x > 3.3) & (x < 6.5)
    with any_warning():
        fit = inlier.fit_line(x, x + rng.normal(size=200) + 8 * shifted)
    assert np.mean((fit.p_outlier > 0.5) == shifted) > 0.97


def test_uneven_counts_are_not_said_to_lie_on_the_relation():
    x = np.linspace(0, 10, 200)
    fit = inlier.fit_line(
        x, np.round(20 + x + (0.3 + 0.3 * x) * np.random.default_rng(0).normal(size=200))
    )
    assert probability(fit, "uneven") > 0.9
    assert fit.warnings == []


def test_a_rough_fit_through_zeros_is_no_signal_for_the_noise_to_follow():
    with any_warning():
        fit = inlier.fit_line(np.arange(6) % 2.0, [4.65, 0, 0.84, 0, 1.32, 7.09])
    assert fit.noise.probability.sum() == pytest.approx(1, abs=0.02)
    assert np.ptp(np.quantile(fit.draws["x"], [0.025, 0.975])) > 3
    assert np.isfinite(fit.log_evidence)


def proportional_and_skewed(seed, rows):
    rng = np.random.default_rng(seed)
    x, law = rng.uniform(1, 10, rows), stats.lognorm(0.8)
    return rng, x, (5 + 2 * x) * law.rvs(rows, random_state=rng) / law.mean()


@any_warning()
@pytest.mark.parametrize("indirect", ["errors in x", "limits"])
def test_skewed_rows_that_are_seen_indirectly_give_the_slope_of_their_mean(indirect):
    """The steep side of this noise has a third of that slope."""
    gaps = []
    for seed in range(24):
        rng, x, y = proportional_and_skewed(seed, 60)
        if indirect == "limits":
            limit = np.quantile(y, 0.2)
            fit = inlier.fit_line(x, y.clip(limit), upper_limit=y < limit, draws=200)
        else:
            fit = inlier.fit_line(rng.normal(x, 0.3), y, xerr=0.3, draws=200)
        good = fit.p_outlier < 0.7
        gaps.append(np.median(fit.draws["x"]) - np.polyfit(x[good], y[good], 1)[0])
    assert abs(np.mean(gaps)) < 0.15


def test_limits_at_the_noisy_end_do_not_hide_that_the_scatter_grows():
    _, x, y = proportional_and_skewed(0, 1000)
    limit = np.quantile(y, 0.7)
    fit = inlier.fit_line(x, y.clip(max=limit), lower_limit=y > limit, draws=250)
    assert probability(fit, "uneven") > 0.9
    assert np.median(fit.draws["x"]) == pytest.approx(2, abs=3 * fit.draws["x"].std())


def test_a_slight_misfit_at_a_coarse_predictor_widens_in_proportion():
    x = np.repeat([1.0, 2, 3, 4], 1000)
    noise = np.random.default_rng(0).normal(size=(4, 1000))
    y = x + 0.1 * (x - 2.5) ** 2 + (noise - noise.mean(axis=1, keepdims=True)).ravel()
    means = stats.linregress([1, 2, 3, 4], y.reshape(4, -1).mean(axis=1))
    width = np.ptp(np.quantile(inlier.fit_line(x, y).draws["x"], [0.025, 0.975])) / 2
    # Between a Normal interval about the four means, and Student's on their two spare degrees.
    assert 1.96 * means.stderr < width < 4.3 * means.stderr


def test_a_few_amounts_near_zero_are_expected_to_be_skewed():
    y = stats.gamma(2).ppf((np.arange(14) + 0.5) / 14)
    near, far = (probability(inlier.fit("y ~ 1", {"y": y + lift}), "skewed") for lift in (0, 20))
    assert 2 < near / far < 6


def test_a_level_of_four_rows_can_have_a_scatter_of_its_own():
    level = np.repeat(list("abcd"), 4)
    y = np.tile([-1.2, -0.3, 0.4, 1.1], 4) * np.where(level == "b", 12, 1)
    fit = inlier.fit("y ~ level", {"y": y, "level": level})
    assert fit.outliers() == []
    assert probability(fit, "uneven by level") > 0.8
    y[4:8] = -1.2, -0.3, 0.4, 30
    assert inlier.fit("y ~ level", {"y": y, "level": level}).outliers() == [7]


def test_small_counts_are_pointed_to_their_own_family():
    rng = np.random.default_rng(0)
    x = rng.random(200)
    assert 'family="poisson"' in str(inlier.fit_line(x, rng.poisson(0.2 + 2 * x)))
    assert "poisson" not in str(inlier.fit_line(x, rng.binomial(5, 0.3 + 0.3 * x)))


def test_a_series_of_dilutions_is_one_scale():
    y = np.tile(5000 / 2.0 ** np.arange(9), 20)
    with any_warning():
        assert inlier.fit_line(np.random.default_rng(0).normal(size=180), y).outliers() == []


def test_a_far_cluster_does_not_settle_a_weak_slope():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 400))
    y = 0.3 * x + noise
    x[:40] = rng.normal(9, 0.3, 40)
    with any_warning():
        fit = inlier.fit_line(x, y)
    assert fit.summary().loc["x", "upper"] > least_squares(x[40:], y[40:])["x"][0]


@pytest.mark.parametrize("measured", ["x errors", "limits", "logarithm"])
def test_uneven_noise_is_found_however_the_rows_were_measured(measured):
    rng = np.random.default_rng(0)
    x = rng.uniform(0.3, 10, 300)
    y = 2 * x + 0.25 * x * rng.normal(size=300)
    formula, table, options = "y ~ x", {"x": x, "y": y}, {}
    if measured == "x errors":
        table["x"], options = x + 0.05 * rng.normal(size=300), {"xerr": 0.05}
    elif measured == "limits":
        table["y"], options = y.clip(2), {"upper_limit": y < 2}
    else:
        flux = np.exp(y / 10)
        formula, table["y"] = "10 * log(y) ~ x", flux * (1 + 0.005 * rng.normal(size=300))
        options = {"yerr": 0.005 * flux}
    fit = inlier.fit(formula, table, **options)
    assert probability(fit, "uneven along x") > 0.99
    assert fit.outliers() == []
    assert_near(fit, {"x": least_squares(x, y, 0.25 * x)["x"]}, shift=1.5, widths=(0.8, 1.7))


def test_an_average_of_kinds_is_one_fit_that_saves_whole(tmp_path):
    x = np.linspace(1, 10, 30)
    noise = stats.norm.ppf((np.random.default_rng(0).permutation(30) + 0.5) / 30)
    fits = (inlier.fit_line(x, x + x**power * noise) for power in np.linspace(0.3, 1.2, 19))
    with any_warning():
        fit = next(each for each in fits if 0.5 < probability(each, "uneven") < 0.85)
    same = fit.draws["scatter_high"] == fit.draws["scatter"]
    assert same.mean() == pytest.approx(1 - probability(fit, "uneven"), abs=0.05)
    np.testing.assert_allclose(
        fit.classify({"x": x, "y": result_of(fit).observations.response.y}).p_outlier,
        fit.p_outlier,
        atol=0.02,
    )
    fit.save(tmp_path / "fit.inlier")
    opened = inlier.load(tmp_path / "fit.inlier")
    assert str(opened) == str(fit)
    pd.testing.assert_frame_equal(opened.noise, fit.noise)
    pd.testing.assert_frame_equal(opened.predict({"x": [3]}), fit.predict({"x": [3]}))
    assert json.loads(json.dumps(fit.to_dict()))["noise"] == fit.noise.probability.to_dict()


def test_widening_keeps_a_curves_parameters_within_their_bounds():
    x = np.linspace(0, 5, 150)
    y = (
        3 * np.exp(-x)
        + 0.01
        + 0.05 * np.sin(4 * x)
        + 0.03 * np.random.default_rng(0).normal(size=150)
    )
    options = {"start": {"a": 3, "k": 1, "c": 0.01}, "bounds": {"c": (0, None)}}
    with any_warning():
        fit, exact = (
            inlier.fit("y ~ a * exp(-k * x) + c", {"x": x, "y": y}, serial=serial, **options)
            for serial in (None, False)
        )
    assert fit.draws["c"].min() > 0
    assert fit.draws["k"].std() > 2 * exact.draws["k"].std()
    assert "widen the intervals" in " ".join(str(fit).split())


def test_many_flags_are_explained():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    y = np.where(np.arange(100) < 15, -99, x + rng.normal(size=100))
    slope = np.polyfit(x, y, 1)[0]
    with warns(rf"15 of 100. Most of them have the value -99\b.*x = {str(slope)[:4]}"):
        inlier.fit_line(x, y)


def test_flags_that_are_neighbours_are_told_of():
    x = np.arange(100.0)
    y = x + np.random.default_rng(0).normal(size=100) + 20 * ((x >= 50) & (x < 55))
    with warns("neighbours: they lie between 5[01] and 5[34] in 'x'"):
        assert len(inlier.fit_line(x, y).outliers()) == 5


@pytest.mark.parametrize("steps", [4, 1000])
def test_a_floor_does_not_flatten_the_slope(steps):
    x, noise = np.random.default_rng(1).normal(size=(2, 800))
    y = np.round(steps * (x + noise - 0.3).clip(0)) / steps
    with any_warning():
        fit = inlier.fit_line(x, y)
    assert np.median(fit.draws["x"]) == pytest.approx(stats.linregress(x, y).slope, rel=0.15)


def test_error_bars_that_explain_the_residuals_are_not_widened():
    x, widenings = np.geomspace(1, 100, 12), {0.0: [], 1.0: []}
    for seed, yerr in product(range(30), widenings):
        y = x + np.random.default_rng(seed).normal(size=12)
        with any_warning():
            fit = inlier.fit_line(x, y, yerr=yerr or None, draws=250)
        widenings[yerr].append(fit.to_dict()["widening"])
    assert np.mean(widenings[1.0]) < 1.2 < 1.5 < np.mean(widenings[0.0])


@pytest.mark.parametrize("share", [0.1, 0.4, 0.52])
def test_amounts_beside_a_heap_of_zeros_are_on_its_scale(share):
    for seed in range(50):
        rng = np.random.default_rng(seed)
        y = (rng.random(300) < share) * rng.exponential(size=300)
        assert y[heaps_of(y).on_scale].max() >= np.median(y[y > 0])


def test_wild_values_on_both_sides_are_off_the_scale():
    for seed in range(50):
        rng = np.random.default_rng(seed)
        y = rng.integers(1, 6, 600).astype(float)
        y[:18] += rng.uniform(15, 40, 18) * rng.choice([-1, 1], 18)
        assert np.array_equal(heaps_of(y).on_scale, np.isin(y, range(1, 6)))


def heaps_of(y):
    return find_heaps(observe(Spec("y ~ 1"), as_table({"y": y})))


@pytest.mark.parametrize(("formula", "stand_in"), [("y ~ x", -99), ("log10(y) ~ x", 9999)])
def test_a_common_stand_in_is_no_heap(formula, stand_in):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 30)
    y = 10 ** (x + rng.normal(0, 0.03, 30)) if "log" in formula else x + rng.normal(0, 0.1, 30)
    y[:11] = stand_in
    assert inlier.fit(formula, {"x": x, "y": y}).outliers() == list(range(11))


@pytest.mark.parametrize("length", [5, 60])
def test_correlation_among_very_many_rows_is_covered(length):
    """They are summed in bins, which hold seven rows here."""
    rng, count, rho = np.random.default_rng(length), 30_000, np.exp(-1 / length)
    x, innovations = np.linspace(-1, 1, count), rng.normal(0, (1 - rho**2) ** 0.5, count)
    y = x + rng.normal(size=count) + signal.lfilter([1], [1, -rho], innovations)
    fit = inlier.fit_line(x, y, family="gaussian", even_scatter=True, draws=250)
    exact = np.sqrt(2 * x @ signal.lfilter([1], [1, -rho], x)) / (x @ x)
    assert probability(fit, "correlated along x") > 0.99
    # The variances that are weighed lie a factor of five apart.
    assert np.sqrt(2 / (x @ x)) < exact / 5**0.25 < fit.draws["x"].std() < exact * 5**0.25


@any_warning()
@pytest.mark.parametrize(
    "draw",
    [
        lambda x, rng: rng.poisson((1 + 4 * x) * rng.gamma(0.7, 1 / 0.7, len(x))),
        lambda x, rng: 10 * 2 ** rng.binomial(8, 0.2 + 0.3 * x),
        lambda x, rng: np.take([1, 2, 5, 10, 20, 50, 100], rng.binomial(6, 0.2 + 0.3 * x)),
        lambda x, rng: np.minimum(rng.normal(90 + 25 * x, 10), 100),
    ],
    ids=["overdispersed counts", "titres", "prices", "a ceiling"],
)
def test_a_heaped_scale_keeps_its_far_end_and_loses_one_gross_error(draw):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 1, 600)
        y = 1.0 * draw(x, rng)
        y[0] = y.max() + 10.1 * y.std()
        fit = inlier.fit_line(x, y, serial=False, draws=250)
        good = fit.p_outlier < 0.95
        assert not good[0]
        assert good.sum() >= 598
        assert_near(fit, {"x": with_robust_errors(x[good], y[good])["x"]})


@any_warning()
def test_a_few_repeated_rows_do_not_collapse_the_scatter():
    x, y = np.repeat([0.0, 1.0], 6), np.array([1.0, 1, 2, 2, 4, 16, 4, 8, 8, 8, 8, 16])
    fit = inlier.fit_line(x, y)
    assert fit.converged
    assert fit.draws["x"].std() > 0.4 * stats.linregress(x, y).stderr


@pytest.mark.parametrize(
    "draw",
    [
        lambda x, rng: (1 + x) * rng.gamma(0.2, 5, len(x)),
        lambda x, rng: 100 * rng.beta(0.2 + 0.2 * x, 0.4 - 0.2 * x),
        lambda x, rng: rng.gamma(2, 1 + x) * np.where(rng.random(len(x)) < 0.6, 1e-3, 1),
    ],
    ids=["amounts", "percentages", "traces"],
)
def test_a_pile_at_a_bound_keeps_the_rows_beside_it(draw):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 400)
    y = draw(x, rng)
    y[0] = y.max() + 15 * y.std()
    fit = inlier.fit_line(x, y, serial=False)
    good = fit.p_outlier < 0.95
    assert not good[0]
    assert good.sum() >= 398
    assert_near(fit, with_robust_errors(x[good], y[good]), widths=(0.9, 1.3))
    with any_warning():
        assert len(inlier.fit_line(x, y, family="gaussian").outliers()) > 20


def test_a_series_of_dilutions_is_no_pile():
    rng, x = np.random.default_rng(0), np.geomspace(0.01, 1000, 30)
    y = x * rng.normal(1, 0.03, 30)
    y[20] *= 2
    assert inlier.fit_line(x, y).outliers() == [20]


@pytest.mark.parametrize(
    "y",
    [
        [0, 0, 0, 0.4, 1.5, 2.1, 0, 0, 0, 0, 0, 6.2],
        [0, 0, 0, 0.4, 2.2, 0, 0, 0, 0, 4.5, 5.2, 4.6],
        [1, 2, 2, 8, 8, 8, 4, 4, 4, 8, 8, 32],
    ],
)
def test_a_few_values_do_not_show_where_their_scale_ends(y):
    x = np.repeat([0.0, 1.0], 6)
    fit = inlier.fit_line(x, y)
    assert not fit.outliers()
    assert np.median(fit.draws["x"]) == pytest.approx(np.polyfit(x, y, 1)[0], rel=0.4)
    assert inlier.fit_line(x, [*y[:-1], 999]).outliers() == [11]


@any_warning()
@pytest.mark.parametrize("seed", range(3))
def test_weights_do_not_hide_the_rows_that_a_wrong_formula_misses(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, 400)
    y = np.exp(3 * x) * rng.lognormal(0, 0.3, 400)
    fit, weighted = (inlier.fit_line(x, y, scatter=form, serial=False) for form in (True, "~ x"))
    slope, error = with_robust_errors(x, y)["x"]
    low, high = np.quantile(fit.draws["x"], [0.025, 0.975])
    assert np.quantile(weighted.draws["x"], 0.975) < slope - 3 * error
    assert 0 < low < slope - 3 * error < slope < high < slope + 4 * error
    assert probability(fit, "a misfit that weighting shows") > 0.95
    assert fit.noise.probability.sum() == pytest.approx(1)


def test_weights_seldom_show_a_misfit_where_the_formula_is_right():
    found = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        x = rng.uniform(1, 10, 200)
        fit = inlier.fit_line(x, x * rng.normal(1, 0.1, 200), draws=250)
        found.append(probability(fit, "a misfit that weighting shows"))
    assert np.count_nonzero(found) <= stats.binom.ppf(0.999, 60, 0.01)


@pytest.mark.parametrize("tails", [3, 8])
def test_heavy_tails_do_not_steepen_a_weak_slope(tails, tmp_path):
    rng = np.random.default_rng(tails)
    x = rng.uniform(0, 1, 20_000)
    y = 5 + x + rng.standard_t(tails, 20_000)
    fit, student = inlier.fit_line(x, y), inlier.fit_line(x, y, model="student").draws["x"]
    assert probability(fit, "heavy tails") > 0.5
    assert abs(np.median(fit.draws["x"]) - 1) < 3 * fit.draws["x"].std() < 6 * student.std()
    with any_warning():
        assert np.median(inlier.fit_line(x, y, family="gaussian").draws["x"]) > 1.15
    fit.save(tmp_path / "fit.json")
    assert inlier.load(tmp_path / "fit.json").describe() == fit.describe()


@pytest.mark.parametrize("scatter", [True, False])
def test_heavy_tails_beyond_error_bars_do_not_steepen_a_weak_slope(scatter):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 20_000)
    fit = inlier.fit_line(x, x + rng.standard_t(4, 20_000), yerr=1.1, scatter=scatter)
    assert probability(fit, "heavy tails") > 0.5
    assert abs(np.median(fit.draws["x"]) - 1) < 3 * fit.draws["x"].std() < 0.15


def test_a_background_that_follows_the_relation_has_the_stated_density():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 1500)
    y = 5 + 4 * x + rng.standard_t(3, 1500)
    fit = inlier.fit_line(x, y, serial=False, even_scatter=True, draws=100)
    assert probability(fit, "heavy tails") > 0.99
    value = {name: each.ravel() for name, each in fit.draws.items()}
    relation, y = value["Intercept"] + value["x"] * x[:, None], y[:, None]
    centre = value["outlier_mean"] + value["outlier_trend"] * (relation - np.median(y))
    share, fraction = value["background_share"], value["outlier_fraction"]
    good = (1 - fraction) * stats.norm.pdf(y, relation, value["scatter"])
    bad = share * stats.t.pdf(y, 4, centre, value["outlier_sd"])
    bad = fraction * (bad + (1 - share) * stats.cauchy.pdf(y, relation, 3 * value["scatter"]))
    assert fit.p_outlier == pytest.approx(np.mean(bad / (good + bad), axis=1), abs=0.01)


def test_outliers_that_ignore_the_relation_are_not_taken_for_heavy_tails():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 2000)
    y = np.where(rng.random(2000) < 0.15, rng.normal(2, 4, 2000), rng.normal(4 * x))
    assert probability(inlier.fit_line(x, y), "heavy tails") < 0.01


@any_warning()
@pytest.mark.parametrize(("value", "flagged"), [(30, False), (33, True), (30.5, True), (400, True)])
def test_a_heap_a_little_beyond_the_others_is_on_their_scale(value, flagged):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 500)
    apart = rng.random(500) < 0.1 + 0.1 * x
    y = np.where(apart, value, rng.binomial(12, 0.15 + 0.1 * x)).astype(float)
    y[0] = 9
    fit = inlier.fit_line(x, y, serial=False)
    good = ~(apart & flagged) | (y == 9)
    np.testing.assert_array_equal(fit.p_outlier < 0.95, good)
    assert_near(fit, {"x": with_robust_errors(x[good], y[good])["x"]})


@any_warning()
def test_a_heap_beyond_a_rating_scale_is_flagged():
    rng = np.random.default_rng(0)
    y = np.r_[np.full(30, 15), rng.integers(1, 6, 270)]
    assert inlier.fit_line(rng.uniform(0, 1, 300), y).outliers() == list(range(30))


def test_a_level_of_large_values_is_not_off_the_scale_of_a_level_of_small_ones():
    rng, x = np.random.default_rng(0), np.repeat([0.0, 1.0], [55, 45])
    y = np.where(x, rng.lognormal(5.2, 0.45, 100).round(), rng.integers(2, 7, 100))
    fit = inlier.fit_line(x, y)
    assert not fit.outliers()
    assert_near(fit, {"x": with_robust_errors(x, y)["x"]}, widths=(0.85, 1.4))
