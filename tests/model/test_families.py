"""The Poisson, binomial and gamma kernels and laws, against SciPy and exact arithmetic."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import special, stats

from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.data.table import as_table
from inlier.defaults.choose import choose
from inlier.model.distributions.binomial import Binomial
from inlier.model.distributions.gamma import Gamma
from inlier.model.distributions.poisson import Poisson
from inlier.model.model import Model
from inlier.model.readings import FAR, Interval
from inlier.simd.special import log_ratio, stirling_error

X = np.linspace(0, 1, 10)
SIZE = np.array([1, 2, 5, 9, 30, 30, 200, 700, 4000, 4000.0])
Y = {
    "poisson": np.array([0, 0, 1, 2, 7, 90, 31, 300, 1500, 0.0]),
    "binomial": np.array([1, 0, 5, 2, 7, 30, 31, 300, 1500, 0.0]),
    "gamma": np.array([1e-4, 0.1, 0.2, 0.25, 0.3, 0.33, 0.5, 1, 2, 40]),
}
SIZES = {"poisson": {"exposure": "n"}, "binomial": {"trials": "n"}, "gamma": {}}
MEANS = {
    "identity": (0.2, 0.2, lambda eta: eta),
    "log": (-1.5, 0.6, np.exp),
    "logit": (-1.0, 0.6, special.expit),
    "probit": (-0.7, 0.4, special.ndtr),
}
OUTLIERS = {"outlier_fraction": 0.3, "outlier_mean": -0.5, "outlier_sd": 1.5}
OUTLIERS |= {"background_share": 0.4}


def model_of(family, y=None, size=SIZE, formula="y ~ x", **options):
    spec = Spec(formula).with_options({"family": family} | SIZES[family] | options)
    y = Y[family] if y is None else y
    observations = observe(spec, as_table({"x": X[: len(y)], "y": y, "n": size}))
    return Model(spec, observations, choose(spec, observations)[0].choices)


def values_of(model, count=1, **given):
    intercept, slope, _ = MEANS[model.link.name]
    values = {"Intercept": intercept, "x": slope, "scatter": 0.3} | OUTLIERS | given
    return model.values_of(np.repeat([[values[name]] for name in model.names], count, axis=1), {})


def log_densities(model, **given):
    return model.likelihood.pointwise(values_of(model, **given), model.likelihood.all_rows)[0][:, 0]


def in_scipy(family, mean, size, scatter):
    shape = scatter**-2 if scatter else None
    if family == "gamma":
        return stats.gamma(shape, scale=mean / shape)
    if family == "poisson" and scatter:
        return stats.nbinom(shape, shape / (shape + mean * size))
    if family == "poisson":
        return stats.poisson(mean * size)
    if scatter:
        return stats.betabinom(np.asarray(size, int), mean * shape, (1 - mean) * shape)
    return stats.binom(np.asarray(size, int), mean)


def mean_under(link):
    intercept, slope, inverse = MEANS[link]
    return inverse(intercept + slope * X)


@pytest.mark.parametrize(
    ("family", "link", "scatter"),
    [
        (kind.family_name, link, scatter)
        for kind in (Poisson, Binomial, Gamma)
        for link in kind.links
        for scatter in (0.0, 0.01, 0.3, 4.0)[kind is Gamma :]
    ],
)
def test_each_kernel_matches_scipy(family, link, scatter):
    model = model_of(family, model="normal", link=link, scatter=bool(scatter))
    law = in_scipy(family, mean_under(link), SIZE, scatter)
    expected = law.logpdf(Y[family]) if family == "gamma" else law.logpmf(Y[family])
    assert log_densities(model, scatter=scatter) == pytest.approx(expected, rel=1e-8, abs=1e-7)


def exact_log_gamma(x):
    """Stirling's series, which for x past 1,000 is good to 25 digits."""
    series = 1 / (12 * x) - 1 / (360 * x**3) + 1 / (1260 * x**5)
    return (x - Decimal("0.5")) * x.ln() - x + series + Decimal(np.log(2 * np.pi) / 2)


@pytest.mark.parametrize("scatter", [0.0, 1e-7, 1e-4, 0.02])
def test_counts_of_zero_and_a_billion_are_exact(scatter):
    y, size = np.array([0, 1e9, 1e9 + 70_000]), np.array([1e-9, 1e9, 1e9])
    model = model_of("poisson", y, size, "y ~ 1", model="normal", scatter=bool(scatter))
    found = log_densities(model, Intercept=0.0, scatter=scatter)
    assert found[0] == pytest.approx(-1e-9, rel=1e-6)
    with localcontext(prec=50):
        for count, own in zip(map(Decimal, y[1:]), found[1:], strict=True):
            mean, exact = Decimal(10**9), -exact_log_gamma(count + 1)
            if scatter:
                k = Decimal(scatter) ** -2
                exact += exact_log_gamma(count + k) - exact_log_gamma(k)
                exact += k * (k / (k + mean)).ln() + count * (mean / (k + mean)).ln()
            else:
                exact += count * mean.ln() - mean
            assert own == pytest.approx(float(exact), abs=1e-5)


def test_the_special_functions_match_scipy():
    x = np.geomspace(1e-8, 1e3, 400)
    stirling = (x - 0.5) * np.log(x) - x + np.log(2 * np.pi) / 2
    assert stirling_error(x) == pytest.approx(special.gammaln(x) - stirling, abs=1e-8)
    assert log_ratio(4 + x * x, 4.0, x * x) == pytest.approx(np.log1p(x * x / 4), rel=1e-9, abs=0)


@pytest.mark.parametrize(("below", "above"), [(0, 1e-9), (0, 1e-3), (0, 2), (FAR, 0), (0, FAR)])
def test_an_interval_has_the_probability_of_each_outlier_law(below, above):
    z, interval = np.array([-20, -3, -1.3, -0.2, 0.1, 2.5, 20]), Interval(0.0, 0.0, below, above)
    exponent, factor = interval.normal(z, 1.0)
    found = interval.cauchy(z, 1.0), interval.student4(z, 1.0), factor * np.exp(exponent)
    for own, law in zip(found, (stats.cauchy, stats.t(4), stats.norm), strict=True):
        low, high = z - below, z + above
        exact = np.where(z < 0, law.cdf(high) - law.cdf(low), law.sf(low) - law.sf(high))
        exact = law.pdf(z) * above if 0 < above < 1e-6 else exact
        assert own == pytest.approx(exact, rel=1e-6, abs=0)


@pytest.mark.parametrize("scatter", [1e-12, 1e-3, 0.05, 0.4, 3.0])
@pytest.mark.parametrize("kind", [Poisson, Binomial, Gamma])
def test_distribution_functions_match_scipy(kind, scatter):
    rng, family = np.random.default_rng(0), kind.family_name
    scatter = max(scatter, 1e-3) if kind is Gamma else scatter
    size, mean = np.repeat(SIZE, 8), rng.uniform(0.02, 0.98, 80)
    law = in_scipy(family, mean, size, scatter * (scatter > 1e-9))
    y = law.rvs(random_state=rng)
    found = kind().cdf(1.0 * y, mean, size, np.full(80, scatter**2))
    assert found == pytest.approx(law.cdf(y), abs=1e-5)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_limit_has_the_probability_of_its_side_with_its_own_value(family):
    y, side = np.array([0, 1, 2, 2, 7, 12, 70, 200, 1500, 900.0]), np.resize([0, 1, -1], 10)
    model = model_of(family, y, model="normal", upper_limit=side > 0, lower_limit=side < 0)
    law = in_scipy(family, mean_under(model.link.name), SIZE, 0.3)
    expected = np.select([side > 0, side < 0], [law.cdf(y), law.sf(y - 1)], law.pmf(y))
    assert np.exp(log_densities(model)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("family", "trials", "name"),
    [
        ("poisson", 30, "mixture"),
        ("poisson", 30, "hogg"),
        ("binomial", 30, "mixture"),
        ("binomial", 1, "mixture"),
        ("gamma", 1, "mixture"),
    ],
)
def test_a_mixture_simulates_the_law_that_it_evaluates(family, trials, name):
    y = Y["gamma"] if family == "gamma" else np.minimum(Y[family], trials)
    model, count, row = model_of(family, y, np.full(10, trials), model=name), 40_000, 4
    simulated = model.simulate(values_of(model, count), np.random.default_rng(0))[0][row]

    grid = np.arange(1.0 + (trials if family == "binomial" else 3000))
    grid = np.geomspace(1e-3, 1e2, 4000) if family == "gamma" else grid
    table = as_table({"x": np.full(len(grid), X[row]), "y": grid, "n": np.full(len(grid), trials)})
    likelihood = model.likelihood_of(observe(model.spec, table, like=model.observations))
    mass = np.exp(likelihood.pointwise(values_of(model), likelihood.all_rows)[0][:, 0])
    if family == "binomial":
        assert mass.sum() == pytest.approx(1, abs=1e-8)
    mass *= np.gradient(grid)
    found = np.searchsorted(np.sort(simulated[simulated >= grid[0]]), grid, "right") / count
    assert np.abs(found - mass.cumsum()).max() < 2.2 / np.sqrt(count)


@pytest.mark.parametrize("family", Y)
def test_quantile_residuals_of_good_rows_are_standard_normal(family):
    model = model_of(family, model="normal")
    values, covariates = values_of(model, 2000), model.observations.covariates
    law = model.law(values, covariates, model.relation_at(values, covariates), np.zeros(10))
    drawn = law.sample(np.random.default_rng(1).random(2000))
    assert stats.kstest(law.normal_scores(drawn).ravel(), "norm").pvalue > 1e-4
    assert stats.kstest(law.normal_scores(np.ceil(0.8 * drawn)).ravel(), "norm").pvalue < 1e-4
