import math
import re
from functools import partial

import numpy as np
import pytest
from fit_warnings import (
    CURVED,
    FEW_ROWS,
    SOLUTIONS,
    UNEVEN,
    any_warning,
    may_warn,
    warns,
)
from monte_carlo import (
    assert_near,
    assert_runs_agree,
    assert_same_distribution,
    enough_draws,
    ensemble_sampler,
)
from scipy import integrate, optimize, stats

import inlier

T = np.linspace(0, 10, 40)


def decay(t, amplitude, tau, floor):
    return amplitude * np.exp(-t / tau) + floor


COUNTS = (
    decay(T, 100, 2, 5) + np.random.default_rng(0).normal(0, 2, 40) + 60 * (np.arange(40) % 9 == 4)
)


def assert_finds_the_decay(fit):
    bad = [4, 13, 22, 31]
    t, y = np.delete(T, bad), np.delete(COUNTS, bad)
    best, covariance = optimize.curve_fit(decay, t, y, [100, 2, 5], np.full(36, 2.0), True)
    ideal = zip(best, np.sqrt(covariance.diagonal()), strict=True)
    assert_near(fit, dict(zip(fit.draws, ideal, strict=False)), widths=(0.7, 1.3))
    assert fit.outliers() == bad


def branching(t, a, tau, floor):
    return decay(t, a, tau, floor) if tau > 0 else np.full_like(t, np.nan)


def scalar_mathematics(t, a, tau, floor):
    return [a * math.exp(-each / math.sqrt(tau) ** 2) + floor for each in t]


def by_quadrature(t, a, tau, floor):
    return (
        np.array(
            [a - a / tau * integrate.quad(lambda s: np.exp(-s / tau), 0, each)[0] for each in t]
        )
        + floor
    )


def broadcasts_wrongly(t, a, tau, floor):
    shape = np.exp(-t / tau)
    return a * shape / shape.max() + np.mean(floor)


@pytest.mark.parametrize(
    "function", [decay, branching, scalar_mathematics, by_quadrature, broadcasts_wrongly]
)
def test_any_function_that_curve_fit_takes(function):
    assert_finds_the_decay(inlier.fit_curve(function, T, COUNTS, [50, 1, 0], yerr=2, draws=200))


def test_an_expression_from_a_start_of_ones():
    start = {"a": 1, "tau": 1, "c": 1}
    # The ideal errors are those of independent rows, which these happen not to look like.
    assert_finds_the_decay(
        inlier.fit("y ~ a * exp(-t / tau) + c", {"t": T, "y": COUNTS}, start=start, serial=False)
    )


def test_an_exception_reaches_the_user_with_the_parameter_values():
    def fussy(t, a, tau, floor):
        if tau > 1.7:
            raise RuntimeError("too slow")
        return decay(t, a, tau, floor)

    with pytest.raises(RuntimeError, match=r"too slow.*a=.*tau=.*floor="):
        inlier.fit_curve(fussy, T, COUNTS, [100, 1, 0])
    with warns("'tau' presses on its bound of 1.7"), may_warn(CURVED):
        fit = inlier.fit_curve(fussy, T, COUNTS, [100, 1, 0], bounds={"tau": (0, 1.7)}, draws=100)
    assert 0 < fit.draws["tau"].min() < fit.draws["tau"].max() <= 1.7


def test_several_predictors_and_starred_parameters():
    x = np.random.default_rng(0).uniform(1, 2, (2, 50))
    y = 3 * x[0] ** 2 / x[1] + np.random.default_rng(1).normal(0, 0.01, 50)
    fit = inlier.fit_curve(lambda x, *p: p[0] * x[0] ** p[1] / x[1], x, y, [1, 1], bounds=(0, 10))
    assert fit.summary()["median"][["p0", "p1"]].tolist() == pytest.approx([3, 2], abs=0.02)


@pytest.mark.parametrize("options", [{}, {"xerr": "sigma_x", "rho": "rho_xy"}])
def test_a_line_as_a_curve_has_the_linear_posterior(hogg, options):
    intercept, slope = stats.norm(0, 100), stats.norm(2, 1)
    options = options | {"yerr": "sigma_y", "model": "hogg"}
    line = partial(
        inlier.fit, "y ~ x", hogg, priors={"Intercept": intercept, "x": slope}, **options
    )
    curve = partial(
        inlier.fit,
        "y ~ a + b * x",
        hogg,
        start={"a": 0, "b": 1},
        priors={"a": intercept, "b": slope},
        **options,
    )
    assert_runs_agree(line, curve, {"Intercept": "a", "x": "b", "scatter": "scatter"})
    assert curve().log_evidence == pytest.approx(line().log_evidence, abs=0.15)


@warns(SOLUTIONS)
def test_two_periods_that_fit_equally_well_are_both_solutions():
    t = np.arange(30.0)
    y = 2 * np.cos(2 * np.pi * 0.3 * t) + np.random.default_rng(0).normal(0, 0.3, 30)
    fit = inlier.fit(
        "y ~ a * cos(2 * pi * f * t)",
        {"t": t, "y": y},
        start={"a": 1, "f": 0.5},
        priors={"f": stats.uniform(0, 1)},
    )
    found = sorted(each.summary().loc["f", "median"] for each in fit.solutions)
    assert found == pytest.approx([0.3, 0.7], abs=0.005)
    assert fit.solutions[0].probability == pytest.approx(0.5, abs=0.05)


def test_a_change_of_sign_is_not_another_solution():
    y = 5 * np.exp(-((T - 4) ** 2) / 2) + np.random.default_rng(0).normal(0, 0.1, 40)
    fit = inlier.fit(
        "y ~ a / s * exp(-(t - m)^2 / (2 * s^2))", {"t": T, "y": y}, start={"a": 1, "m": 5, "s": 3}
    )
    assert len(fit.solutions) == 1
    assert fit.draws["s"].min() > 0


def test_a_plateau_that_is_never_reached_is_reported_as_unbounded():
    y = T + np.random.default_rng(0).normal(0, 0.5, 40)
    with warns("do not bound 'top', 'half' from above"):
        fit = inlier.fit("y ~ top * t / (half + t)", {"t": T, "y": y}, start={"top": 10, "half": 5})
    assert "unbounded" in str(fit)
    assert "top" in fit.to_dict()["unbounded"]


# NIST certifies the arithmetic of these fits, and not that their models suit the data.
NIST = {
    "Misra1a": [CURVED],
    "Chwirut2": [],
    "Eckerle4": [UNEVEN],
    "Gauss1": [],
    "Thurber": [],
    "Rat43": ["do not bound 'b[24]'.* from above"],
}


@pytest.mark.parametrize("start", ["start1", "start2"])
@pytest.mark.parametrize("name", NIST)
def test_nist_problems(public_data, catalog, certified, name, start):
    entry, (values, errors) = catalog[f"nist_{name}"], certified(f"nist_{name}")
    with warns(*NIST[name]):
        fit = inlier.fit(
            entry["formula"], public_data(entry["name"]), start=entry[start], model="normal"
        )
    ideal = dict(zip(entry[start], zip(values, errors, strict=True), strict=True))
    # Certified errors are those of a linearised fit. The next test has the exact posteriors.
    loose = {"shift": 1.5, "widths": (0.7, 2.0)} if f"nist_{name}" in FAR_FROM_LINEAR else {}
    assert_near(fit, ideal, **loose)


@any_warning()
@pytest.mark.parametrize(("start", "model"), [("start1", "mixture"), ("start2", "normal")])
@pytest.mark.parametrize("name", ["Bennett5", "ENSO", "Gauss3", "Lanczos3", "MGH09", "MGH17"])
def test_the_harder_nist_problems(public_data, catalog, name, start, model):
    entry = catalog[f"nist_{name}"]
    fit = inlier.fit(entry["formula"], public_data(entry["name"]), start=entry[start], model=model)
    assert fit.converged
    summary = fit.summary()
    for parameter, value in entry["certified"].items() if model == "normal" else ():
        assert summary.lower[parameter] < value < summary.upper[parameter]


FAR_FROM_LINEAR = {
    "nist_Rat43": lambda x, b: b[0] / (1 + np.exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "nist_Thurber": lambda x, b: (
        (b[0] + x * (b[1] + x * (b[2] + x * b[3]))) / (1 + x * (b[4] + x * (b[5] + x * b[6])))
    ),
}


@pytest.mark.parametrize("name", FAR_FROM_LINEAR)
def test_curved_posteriors_match_an_independent_sampler(public_data, catalog, name):
    data, entry, rng = public_data(name), catalog[name], np.random.default_rng(0)
    run = partial(inlier.fit, entry["formula"], data, start=entry["start2"], model="normal")
    with warns(*NIST[name.removeprefix("nist_")]):
        fit, found = run(), enough_draws(run, entry["start2"])
    priors = re.findall(r"StudentT\(2, (\S+), (\S+)\)", fit.describe())
    centres, scales = np.array(priors, dtype=float).T
    x, y, spread = data.x.to_numpy(), data.y.to_numpy(), 2 * data.y.std()

    # As Rat43's b4 falls to zero, b2 follows its logarithm. A softplus straightens that ridge.
    bent = np.array([name == "nist_Rat43" and each == "b4" for each in entry["start2"]])

    def parameters(points):
        return np.where(bent, np.logaddexp(0, points[..., :-1]), points[..., :-1])

    def log_density(points):
        b, log_scatter = parameters(points), points[:, -1]
        squares = ((y - FAR_FROM_LINEAR[name](x, b.T[:, :, None])) ** 2).sum(axis=1)
        prior = -1.5 * np.log(2 + ((b - centres) / scales) ** 2).sum(axis=1)
        prior += log_scatter - np.log1p(np.exp(2 * log_scatter) / spread**2)
        prior -= np.logaddexp(0, -points[:, :-1][:, bent]).sum(axis=1)
        return prior - len(y) * log_scatter - squares / np.exp(2 * log_scatter) / 2

    start = np.r_[centres, 3.0] * (1 + 1e-3 * rng.normal(size=(1000, len(centres) + 1)))
    chain = parameters(ensemble_sampler(log_density, start, 12_000, rng).T).T
    for parameter, draws in zip(entry["start2"], chain, strict=True):
        assert_same_distribution(found[parameter], draws, tail_ess=2500)


@pytest.mark.parametrize(
    ("name", "start", "row", "expected"),
    [
        ("DNase1_outlier", {"Asym": 3, "xmid": 0, "scal": 1}, 10, []),
        (
            "dr4pl_error_1",
            {"lo": 0, "hi": 100, "logEC50": 0, "h": 1},
            102,
            [CURVED],
        ),
    ],
)
def test_known_outliers_of_assays(public_data, catalog, name, start, row, expected):
    with warns(*expected), may_warn("do not bound"):  # a misfit widens the intervals
        fit = inlier.fit(catalog[name]["formula"], public_data(name), start=start)
    assert fit.converged
    assert row - 1 in fit.outliers()


def test_data_that_cannot_tell_are_said_to(public_data, catalog):
    start = {"lo": 0, "hi": 100, "logEC50": 0, "h": 1}
    with warns("No curve fits clearly", "do not bound"):
        inlier.fit(
            catalog["dr4pl_error_2"]["formula"],
            public_data("dr4pl_error_2"),
            start=start,
            draws=200,
        )
    entry = catalog["nist_BoxBOD"]
    with warns(FEW_ROWS), may_warn("do not bound"):
        inlier.fit(entry["formula"], public_data("nist_BoxBOD")[2:], start=entry["start1"])


def test_the_crab_spectrum(public_data, catalog):
    fit = inlier.fit(
        catalog["hess_crab_spectrum"]["formula"],
        public_data("hess_crab_spectrum"),
        start={"norm": 1, "index": 2, "e_cut": 10},
        yerr=("dnde_errn", "dnde_errp"),
    )
    assert np.median(fit.draws["index"]) == pytest.approx(2.39, abs=0.03)
    assert fit.draws["index"].std() == pytest.approx(0.03, abs=0.015)


def test_the_hubble_diagram(public_data):
    data, grid = public_data("pantheon_hubble"), np.linspace(0, 2.3, 500)

    def magnitude(z, offset, matter):
        distance = integrate.cumulative_trapezoid(
            (matter * (1 + grid) ** 3 + 1 - matter) ** -0.5, grid, initial=0
        )
        return offset + 5 * np.log10((1 + z) * np.interp(z, grid, distance))

    matter = inlier.fit_curve(magnitude, data.z, data.mb, [20, 0.5], yerr=data.mb_err).draws[
        "matter"
    ]
    assert (matter.mean(), matter.std()) == pytest.approx((0.285, 0.013), abs=0.002)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": {"a": "one"}}, "start of 'a' must be a number"),
        ({"start": {"a": 1}, "bounds": {"b": (0, 1)}}, "'b'"),
        ({"start": {"a": 1}, "bounds": {"a": (2, 1)}}, "bounds of 'a'"),
        ({"start": {"a": 1}, "priors": "gelman"}, "not for curves"),
        ({"start": {"a": 1}}, "not finite on every row"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(inlier.InputError, match=message):
        inlier.fit("y ~ a * log(-t - 1)", {"t": T, "y": COUNTS}, **options)


def test_a_function_that_needs_its_whole_x_is_predicted_on_all_of_it():
    def ramp(t, a):
        return a * t / t.max()

    y = ramp(T, 5) + np.random.default_rng(0).normal(0, 0.1, 40)
    fit, new = inlier.fit_curve(ramp, T, y), np.linspace(0, 10, 2000)
    expected = ramp(new, fit.draws["a"].mean())
    np.testing.assert_allclose(fit.predict({"x": new})["mean"], expected, rtol=1e-9)
