"""The simulations of benchmarks/calibration.py, each set beside an ideal fit of its good rows."""

import numpy as np
import pytest
from monte_carlo import assert_covers, assert_mean
from oracles import corrected_least_squares, least_squares

from benchmarks import calibration, simulations


@pytest.mark.parametrize("model", calibration.FIXED_PRIORS)
def test_the_truth_ranks_uniformly_among_the_draws(model):
    ranks = [calibration.ranks(model, seed) for seed in range(120)]
    assert calibration.uniformity(ranks).min() > 1e-4


def test_the_rank_test_rejects_error_bars_of_half_the_size():
    ranks = [calibration.ranks("normal", seed, error_factor=0.5) for seed in range(120)]
    assert calibration.uniformity(ranks).min() < 1e-4


@pytest.mark.parametrize("kind", simulations.CLEAR_KINDS)
def test_the_default_models_intervals_cover_and_its_flags_are_true(kind):
    trials, false_flags, flags, warned = [], 0, 0, 0
    for seed in range(80):
        data = simulations.contaminated(kind, np.random.default_rng([2, seed]))
        fit, good = calibration.quiet_fit(data, seed=seed), ~data.outlier
        assert fit.converged
        noise = np.hypot(data.options["yerr"], simulations.SCATTER)
        ideal = least_squares(data.x[good], data.y[good], noise[good])["x"]
        trials.append([*np.quantile(fit.draws["x"], [0.025, 0.5, 0.975]), *ideal])
        false_flags += good[fit.flagged_rows()].sum()
        flags += len(fit.flagged_rows())
        warned += calibration.has_warning(fit)
    lower, median, upper, ideal, error = np.transpose(trials)
    assert_covers(lower, upper, ideal, error)
    assert_mean((median - ideal) / error, 0, detects=0.2)
    assert false_flags <= 2 + 0.02 * flags
    assert warned <= 8


def ideal_slope(kind, seed):
    """The mean slope of the good rows, by moments, before any of them is censored."""
    uncensored = "Gaussian x" if kind == "40% limits" else kind
    data = simulations.measured(uncensored, 2000, np.random.default_rng([3, seed]))
    good, x_sd = ~data.outlier, data.options["xerr"]
    covariance = data.options.get("rho", 0) * x_sd * data.options["yerr"][:, None]
    ideal = corrected_least_squares(data.x[good], data.y[good], x_sd[good], covariance[good])
    return np.mean([estimate for estimate, _ in ideal.values()][1:])


@pytest.mark.parametrize("kind", simulations.MEASUREMENT_KINDS)
def test_errors_in_x_leave_no_bias(kind):
    # The ideal fit has no bias and shares most of the noise. Ignoring x's errors would cost 20%.
    shifts = []
    for seed in range({"skewed x": 18, "40% limits": 56}.get(kind, 10)):
        data = simulations.measured(kind, 2000, np.random.default_rng([3, seed]))
        fit = calibration.quiet_fit(data, seed=seed, draws=200)
        slope = fit.summary()["median"].iloc[1 : 1 + data.x.shape[1]].mean()
        shifts.append((slope - ideal_slope(kind, seed)) / simulations.SLOPE)
    assert_mean(shifts, 0, allowance=0.01, detects=0.025)
