import numpy as np
import pytest
from fit_warnings import CURVED, MANY_OUTLIERS, SOLUTIONS, UNEVEN, may_warn, warns
from scipy import stats

import inlier

RNG = np.random.default_rng(0)
T = np.sort(RNG.uniform(0, 30, 100))
NOISE = RNG.normal(0, 0.05, 100)


def wave(t, a, period, phase, c):
    return a * np.sin(2 * np.pi * t / period + phase) + c


@pytest.mark.parametrize(
    "options", [{}, {"bounds": {"phase": (0, 2 * np.pi)}}, {"p0": [1, 900, 0, 0]}]
)
def test_a_period_is_the_same_in_julian_dates(options):
    y = wave(T, 0.3, 0.77, 1, 12) + NOISE
    plain, dated = inlier.fit_curve(wave, T, y), inlier.fit_curve(wave, 2459000 + T, y, **options)
    assert dated.converged
    assert dated.draws["period"].mean() == pytest.approx(0.77, abs=4 * plain.draws["period"].std())
    assert dated.draws["period"].std() == pytest.approx(plain.draws["period"].std(), rel=0.1)
    assert np.ptp(dated.draws["phase"]) <= 2 * np.pi
    first = [dated.draws[name][0, 0] for name in ("a", "period", "phase", "c")]
    assert np.std(y - wave(2459000 + T, *first)) < 0.06
    assert dated.log_evidence == pytest.approx(plain.log_evidence, abs=0.2)


@pytest.mark.parametrize("priors", [None, {"phase": stats.uniform(-np.pi, 2 * np.pi)}])
def test_a_phase_at_half_a_turn_is_one_solution(priors):
    y = wave(T, 0.3, 4, np.pi, 0) + NOISE
    fit = inlier.fit("y ~ sinusoid(t)", {"t": T, "y": y}, priors=priors)
    assert len(fit.solutions) == 1
    assert fit.draws["amplitude"].min() > 0
    assert np.cos(fit.draws["phase"]).max() < -0.9
    assert priors or fit.draws["phase"].std() < 0.1


def test_aliases_share_the_probability_as_their_evidence_does():
    rng = np.random.default_rng(3)
    t = np.arange(40) + rng.normal(0, 0.012, 40)  # nightly, so that f and 1 + f fit nearly alike
    y = np.sin(2 * np.pi * 0.23 * t) + rng.normal(0, 0.25, 40)
    options = {"yerr": 0.25, "scatter": False, "model": "normal", "draws": 2000}
    with warns(SOLUTIONS):
        fit = inlier.fit(
            "y ~ sin(2*pi*f*t)", {"t": t, "y": y}, priors={"f": stats.uniform(0, 2)}, **options
        )
    grid = np.linspace(0, 2, 40_001)
    density = np.exp(-8 * ((y - np.sin(2 * np.pi * np.outer(grid, t))) ** 2).sum(axis=1))
    assert len(fit.solutions) == 2
    assert np.mean(fit.draws["f"] < 1) == pytest.approx(
        density[grid < 1].sum() / density.sum(), abs=0.03
    )


def test_even_sampling_is_scanned_up_to_nyquists_limit():
    t = np.arange(200.0)
    y = wave(t, 1, 2.1, 0.3, 0) + np.tile(NOISE, 2)
    (solution,) = inlier.fit("y ~ sinusoid(t)", {"t": t, "y": y}).solutions
    assert solution.summary().loc["period", "median"] == pytest.approx(2.1, abs=1e-3)


def test_harmonics():
    y = wave(T, 1, 1.7, 0.5, 3) + wave(T, 0.4, 1.7 / 2, -2, 0) + wave(T, 0.2, 1.7 / 3, 1, 0) + NOISE
    medians = inlier.fit("y ~ sinusoid(t, harmonics=3)", {"t": T, "y": y}).summary()["median"]
    wanted = {"period": 1.7, "amplitude2": 0.4, "phase2": -2, "amplitude3": 0.2, "phase3": 1}
    assert medians[list(wanted)].tolist() == pytest.approx(list(wanted.values()), abs=0.15)


@may_warn(CURVED, MANY_OUTLIERS, SOLUTIONS, UNEVEN)  # they are not sinusoids
@pytest.mark.parametrize("star", [4099, 46988, 75433, 91658])
def test_the_periods_of_variable_stars(public_data, catalog, star):
    data = public_data("rr_lyrae").query("star == @star")
    fit = inlier.fit("r ~ sinusoid(mjd)", data, yerr="r_err", bounds={"period": (0.25, 0.9)})
    published = catalog["rr_lyrae"]["estimates"][0]["values"]["period_days"][str(star)]
    assert fit.solutions[0].summary().loc["period", "median"] == pytest.approx(published, abs=3e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_sine_and_a_cosine_at_a_far_origin_keep_their_amplitude(seed):
    y = wave(T, 0.3, 3.7, 1, 12) + np.random.default_rng(seed).normal(0, 0.05, 100)
    fit = inlier.fit("y ~ c + a*sin(2*pi*t/P) + b*cos(2*pi*t/P)", {"t": 2459000 + T, "y": y})
    amplitude = np.hypot(fit.draws["a"], fit.draws["b"])
    assert np.quantile(amplitude, [0.01, 0.99]) == pytest.approx([0.3, 0.3], abs=0.04)
