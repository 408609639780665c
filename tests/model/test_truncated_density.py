"""A truncated row's density, against SciPy and against integrals of the untruncated one."""

import numpy as np
import pytest
from interpreted import built, row_densities
from scipy import integrate, special, stats

import inlier

MODELS = ["normal", "student", "hogg", "mixture"]
RNG, N = np.random.default_rng(3), 12
X = np.linspace(-1.5, 1.5, N)
Y = 4 + X + RNG.normal(0, 0.6, N)
DATA = {
    "x": X,
    "y": Y,
    "sd": RNG.uniform(0.3, 0.8, N),
    "low": np.where(np.arange(N) % 4 == 3, np.nan, Y - RNG.uniform(0.05, 1.5, N)),
    "high": np.where(np.arange(N) % 2, np.inf, Y + RNG.uniform(0.05, 1.5, N)),
}
LOW, HIGH = np.nan_to_num(DATA["low"], nan=-np.inf), DATA["high"]
WINDOW = {"truncated_below": "low", "truncated_above": "high"}
VALUES = {
    "Intercept": 3.7,
    "x": 1.2,
    "scatter": 0.5,
    "nu": 2.7,
    "outlier_fraction": 0.2,
    "background_share": 0.3,
    "outlier_mean": 5.0,
    "outlier_sd": 2.0,
}
CENTRE = 3.7 + 1.2 * X


def terms(model, centre=CENTRE):
    """(weight, SciPy distribution) for the good rows, and then for each kind of outlier."""
    width = np.hypot(DATA["sd"], 0.5)
    return {
        "normal": [(1, stats.norm(centre, width))],
        "student": [(1, stats.t(2.7, centre, width))],
        "hogg": [(0.8, stats.norm(centre, width)), (0.2, stats.norm(5, np.hypot(width, 2)))],
        "mixture": [
            (0.8, stats.norm(centre, width)),
            (0.2 * 0.7, stats.cauchy(centre, 3 * width)),
            (0.2 * 0.3, stats.t(4, 5, np.hypot(DATA["sd"], 2))),
        ],
    }[model]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("limits", [False, True])
def test_the_whole_mixture_is_cut_to_each_rows_window(model, limits):
    side = np.resize([0, 1, 0, 0, -1], N) * limits
    flags = {"upper_limit": side > 0, "lower_limit": side < 0}
    found, outlier = row_densities(
        built("y ~ x", DATA, yerr="sd", model=model, **WINDOW, **flags), VALUES
    )
    ends = np.where(side < 0, Y, LOW), np.where(side > 0, Y, HIGH)
    shares = [
        weight * np.where(side, law.cdf(ends[1]) - law.cdf(ends[0]), law.pdf(Y))
        for weight, law in terms(model)
    ]
    kept = sum(weight * (law.cdf(HIGH) - law.cdf(LOW)) for weight, law in terms(model))
    np.testing.assert_allclose(found, np.log(sum(shares) / kept), atol=2e-6)
    np.testing.assert_allclose(outlier, 1 - shares[0] / sum(shares), atol=2e-6)
    assert np.abs(np.log(kept)).max() > 0.5


@pytest.mark.parametrize("intercept", [-2000.0, -30.0, 30.0, 2000.0])
def test_far_tails_are_exact(intercept):
    model = built("y ~ x", DATA, yerr="sd", model="normal", **WINDOW)
    centre, width = intercept + 1.2 * X, np.hypot(DATA["sd"], 0.5)
    law = stats.truncnorm((LOW - centre) / width, (HIGH - centre) / width, centre, width)
    found, _ = row_densities(model, VALUES | {"Intercept": intercept})
    np.testing.assert_allclose(found, law.logpdf(Y), rtol=1e-8, atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_no_far_parameters_give_a_row_more_than_its_window_allows(model):
    """A normaliser that has rounded to nothing would make a spike for the sampler to find."""
    fitted = built("y ~ x", DATA, yerr="sd", model=model, **WINDOW)
    for intercept, mean in np.random.default_rng(0).normal(4, 12, (30, 2)):
        values = VALUES | {"Intercept": intercept, "outlier_mean": mean, "outlier_sd": 0.3}
        found, _ = row_densities(fitted, values)
        assert np.isfinite(found).all()
        assert found.max() < np.log(20)  # no row is within 0.05 of a threshold


def total_probability(formula, grid, values, columns, **options):
    """The integral of the density over a grid of responses that spans the window."""
    model = built(
        formula, {"y": grid, **{k: np.full(len(grid), v) for k, v in columns.items()}}, **options
    )
    return integrate.simpson(np.exp(row_densities(model, values)[0]), x=grid)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("window", [(2.0, 5.0), (4.2, 7.0)])
def test_asymmetric_errors_integrate_to_one(model, window):
    options = {"truncated_below": window[0], "truncated_above": window[1], "yerr": (0.3, 1.2)}
    grid = np.linspace(*window, 101)
    assert total_probability("y ~ 1", grid, VALUES, {}, model=model, **options) == pytest.approx(
        1, abs=1e-4
    )


@pytest.mark.parametrize("formula", ["log10(y) ~ 1", "-2.5 * log10(y) ~ 1"])
@pytest.mark.parametrize("flux", [1.5, 4.0, 12.0])
def test_a_flux_limit_is_on_the_noisy_flux(formula, flux):
    gain = -2.5 if formula[0] == "-" else 1.0
    values = {"Intercept": gain * np.log10(flux), "scatter": abs(gain) * 0.2}
    grid = 3 + np.geomspace(1, 400, 151) - 1
    options = {"yerr": 1.0, "model": "normal", "truncated_below": 3.0}
    assert total_probability(formula, grid, values, {}, **options) == pytest.approx(1, abs=0.015)


COUNTS = np.array([2, 3, 2, 5, 4, 9, 3, 2, 7, 6, 11, 4])


def count_law(family, mean, scatter):
    if family == "binomial":
        shapes = np.array([mean, 1 - mean]) / scatter**2
        return stats.betabinom(15, *shapes) if scatter else stats.binom(15, mean)
    shape = scatter**-2 if scatter else 0
    return stats.nbinom(shape, shape / (shape + mean)) if scatter else stats.poisson(mean)


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("family", ["poisson", "binomial"])
@pytest.mark.parametrize("scatter", [0.0, 0.3])
@pytest.mark.parametrize("window", [(1, None), (0.5, None), (2, 12), (None, 11.5)])
@pytest.mark.parametrize("intercept", [-14.0, 0.5, 7.5])
def test_counts_keep_their_thresholds(family, scatter, window, intercept):
    options = {"family": family, "scatter": bool(scatter), "model": "normal"}
    options |= {"trials": 15} if family == "binomial" else {}
    cuts = {"truncated_below": window[0], "truncated_above": window[1]}
    model = built("y ~ x", {"x": X, "y": COUNTS}, **options, **cuts)
    found, _ = row_densities(model, {"Intercept": intercept, "x": 0.4, "scatter": scatter})
    mean = (special.expit if family == "binomial" else np.exp)(intercept + 0.4 * X)
    law = count_law(family, mean, scatter)
    kept = np.arange(np.ceil(window[0] or 0), (window[1] or 40_000) // 1 + 1)
    exact = law.logpmf(COUNTS) - special.logsumexp(law.logpmf(kept[:, None]), axis=0)
    np.testing.assert_allclose(found, exact, atol=1e-4)


@pytest.mark.parametrize("model", ["hogg", "mixture"])
@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_outliers_among_counts_are_truncated_too(model, family):
    options = {"family": family, "model": model} | ({"trials": 15} if family == "binomial" else {})
    values = VALUES | {"Intercept": 0.5, "outlier_mean": 1.0}
    cut = built("y ~ 1", {"y": np.arange(2, 13)}, truncated_below=2, truncated_above=12, **options)
    assert np.exp(row_densities(cut, values)[0]).sum() == pytest.approx(1, abs=1e-6)
    whole = np.exp(row_densities(built("y ~ 1", {"y": np.arange(12)}, **options), values)[0])
    positive = built("y ~ 1", {"y": np.arange(1, 12)}, truncated_below=1, **options)
    found = np.exp(row_densities(positive, values)[0])
    np.testing.assert_allclose(found, whole[1:] / (1 - whole[0]), rtol=1e-6)


@pytest.mark.parametrize("intercept", [-6.0, 1.2, 40.0])
def test_a_gamma_response(intercept):
    model = built("y ~ x", DATA, family="gamma", model="normal", **WINDOW)
    found, _ = row_densities(model, {"Intercept": intercept, "x": 0.2, "scatter": 0.3})
    law = stats.gamma(1 / 0.09, scale=0.09 * np.exp(intercept + 0.2 * X))
    if intercept > 0:
        kept = np.log(law.cdf(HIGH) - law.cdf(LOW))
    else:  # past the range of a float, where the asymptotic series of the tail serves
        z, a = LOW / law.kwds["scale"], 1 / 0.09 - 1
        with np.errstate(invalid="ignore"):
            series = law.logpdf(LOW) + np.log(law.kwds["scale"] * (1 + a / z + a * (a - 1) / z**2))
        kept = np.where(np.isfinite(LOW), series, 0.0)
    np.testing.assert_allclose(found, law.logpdf(Y) - kept, rtol=1e-7, atol=1e-4)


@pytest.mark.parametrize(
    "law",
    [
        lambda mu, width: stats.laplace(mu, width),
        lambda mu, width: stats.t(2, mu, width),
        lambda mu, width: stats.expon(mu - 3, 6 * width),
    ],
)
def test_a_family_of_the_users_is_integrated(law):
    family = inlier.Family(lambda y, mu, width: law(mu, width).logpdf(y), {"width": 0.5})
    model = built("y ~ x", DATA, family=family, model="normal", **WINDOW)
    exact = law(CENTRE, 0.6).logpdf(Y) - np.log(
        law(CENTRE, 0.6).cdf(HIGH) - law(CENTRE, 0.6).cdf(LOW)
    )
    np.testing.assert_allclose(row_densities(model, VALUES | {"width": 0.6})[0], exact, atol=1e-4)
