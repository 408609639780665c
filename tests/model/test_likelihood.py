"""The compiled likelihood against plain SciPy statements of the same densities, in data units."""

import numpy as np
import pytest
from scipy import integrate, stats

from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.data.table import as_table
from inlier.defaults.choose import choose
from inlier.model.contamination.row_kinds import RowKind
from inlier.model.model import Model

MODELS = ["normal", "student", "hogg", "mixture"]
RNG = np.random.default_rng(7)
N = 14
X = np.r_[RNG.normal(size=N - 1), 30.0]
DATA = {
    "x": X,
    "y": 1 + 2 * X + RNG.normal(size=N) + 40 * (np.arange(N) == 2),
    "sd": RNG.uniform(0.3, 1, N),
    "up": RNG.uniform(0.3, 2, N),
    "sx": RNG.uniform(0.2, 0.5, N),
    "rho": RNG.uniform(-0.9, 0.9, N),
    "side": np.resize([0, 1, 0, -1, 0], N),
}
VALUES = {
    "Intercept": 0.7,
    "x": 2.1,
    "scatter": 0.6,
    "nu": 2.7,
    "outlier_fraction": 0.2,
    "far_outlier_fraction": 0.6,
    "background_share": 0.3,
    "outlier_mean": 5.0,
    "outlier_sd": 9.0,
}


def compiled(formula, data, values=VALUES, latent=(), **options):
    spec = Spec(formula).with_options(options)
    observations = observe(spec, as_table(data))
    model = Model(spec, observations, choose(spec, observations)[0].choices)
    ends = np.cumsum([each.size for each in model.latent], dtype=int)
    blocks = np.split(np.reshape(latent, (-1, 1)), ends[:-1])
    batch = model.values_of(
        np.array([[values[name]] for name in model.names]),
        {each.name: block for each, block in zip(model.latent, blocks, strict=False)},
    )
    log_density, responsibility = model.likelihood.pointwise(batch, np.arange(len(observations)))
    total = model.likelihood.totals(batch)[0, 0] + model.log_jacobian
    return model, log_density[:, 0], responsibility[:, 0], total


def far_rows(model):
    if model.spec.model != "mixture":
        return np.zeros(len(model.observations), bool)
    return model.contamination.kinds(model.observations) == RowKind.FAR


def parts(model, y, centre, width, sd, scatter, side=0, far=False):
    """The inlier's and the outlier's share of a row's density, or of a limit's probability."""

    def read(distribution):
        return np.select(
            [side == 0, side > 0], [distribution.pdf(y), distribution.cdf(y)], distribution.sf(y)
        )

    mean, spread = VALUES["outlier_mean"], VALUES["outlier_sd"]
    if model == "student":
        return read(stats.t(VALUES["nu"], centre, width)), 0
    inlier = read(stats.norm(centre, width))
    if model == "normal":
        return inlier, 0
    f = VALUES["outlier_fraction"]
    if model == "hogg":
        return (1 - f) * inlier, f * read(stats.norm(mean, np.sqrt(sd**2 + scatter**2 + spread**2)))
    f, share = np.where(far, VALUES["far_outlier_fraction"], f), np.where(far, 0.9, 0.3)
    background = read(stats.t(4, mean, np.hypot(sd, spread)))
    return (1 - f) * inlier, f * (
        share * background + (1 - share) * read(stats.cauchy(centre, 3 * width))
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("scatter", "limits"), [(False, False), (True, False), (True, True)])
def test_values_and_limits(model, scatter, limits):
    data = DATA | {"y": DATA["y"] - 30 * (np.arange(N) == 2) * (model == "normal")}
    side = DATA["side"] * limits
    options = {"yerr": "sd", "upper_limit": side > 0, "lower_limit": side < 0}
    built, log_density, responsibility, total = compiled(
        "y ~ x", data, model=model, scatter=scatter, **options
    )
    added = VALUES["scatter"] * scatter
    far = far_rows(built)
    assert far[-1] == (model == "mixture")
    inlier, outlier = parts(
        model, data["y"], 0.7 + 2.1 * X, np.hypot(DATA["sd"], added), DATA["sd"], added, side, far
    )
    np.testing.assert_allclose(log_density, np.log(inlier + outlier), atol=1e-7)
    np.testing.assert_allclose(responsibility, outlier / (inlier + outlier), atol=1e-9)
    assert total == pytest.approx(log_density.sum(), abs=1e-9)


def test_a_normal_density_far_in_the_tail_does_not_underflow():
    data = {"x": X[:6], "y": np.r_[-1e3, 1e3, X[2:6]], "limit": [1, 0, 0, 0, 0, 0]}
    _, log_density, _, _ = compiled("y ~ x", data, model="normal", upper_limit="limit")
    noise = stats.norm(0.7 + 2.1 * X[:2], 0.6)
    assert log_density[:2] == pytest.approx([noise.logcdf(-1e3)[0], noise.logpdf(1e3)[1]])


def test_asymmetric_errors_give_a_split_normal():
    _, log_density, _, _ = compiled("y ~ x", DATA, model="normal", yerr=("sd", "up"))
    offset = DATA["y"] - 0.7 - 2.1 * X
    below, above = np.hypot(DATA["sd"], 0.6), np.hypot(DATA["up"], 0.6)
    z = offset / np.where(offset < 0, above, below)
    np.testing.assert_allclose(log_density, stats.norm.logpdf(z) + np.log(2 / (below + above)))


@pytest.mark.parametrize("model", MODELS)
def test_errors_in_x_match_integration_over_true_x(model):
    data = {name: values[3:-1] for name, values in DATA.items()}
    options = {"yerr": "sd", "xerr": "sx", "rho": "rho", "upper_limit": data["side"] > 0}
    built, log_density, _, _ = compiled("y ~ x", data, latent=[0.2, 0.8], model=model, **options)
    assert not far_rows(built).any()
    scale = built.predictors.scale[0]
    true = np.linspace(-8, 8, 4001)[:, None]
    weights = stats.norm.pdf(true, np.median(data["x"]) + 0.2 * scale, 0.8 * scale)
    weights = weights * stats.norm.pdf(data["x"], true, data["sx"])
    weights /= weights.sum(axis=0)
    centre = 0.7 + 2.1 * true + data["rho"] * data["sd"] * (data["x"] - true) / data["sx"]
    variance = 0.36 + data["sd"] ** 2 * (1 - data["rho"] ** 2)
    side = (data["side"] > 0) * 1
    if model in ("student", "mixture"):  # heavy tails are defined on the conditional moments
        mean = (weights * centre).sum(axis=0)
        centre, variance = mean, variance + (weights * (centre - mean) ** 2).sum(axis=0)
    density = sum(parts(model, data["y"], centre, np.sqrt(variance), data["sd"], 0.6, side))
    np.testing.assert_allclose(log_density, np.log((weights * density).sum(axis=0)), atol=1e-6)


def test_two_uncertain_predictors_and_an_exact_one_match_the_joint_gaussian_mixture():
    rng, n = np.random.default_rng(1), 200
    hump = 4.0 * (rng.random(n) < 0.5)
    x, z = rng.normal(size=(n, 2)) * 0.5 + hump[:, None], rng.normal(size=n)
    sx, y = rng.uniform(0.1, 0.3, (n, 2)), x.sum(axis=1) + z + rng.normal(size=n)
    sx[:5, 0] = 0
    data = {"a": x[:, 0], "b": x[:, 1], "z": z, "y": y}
    values = {"Intercept": 0.1, "a": 1.2, "b": 0.8, "z": 0.9, "scatter": 0.7}
    logit, means, sds = (
        0.3,
        np.array([[0.6, 0.5], [-0.7, -0.6]]),
        np.array([[0.2, 0.3], [0.25, 0.15]]),
    )
    shears, trends = np.array([0.05, -0.1]), np.array([0.02, -0.03])
    built, log_density, _, _ = compiled(
        "y ~ a + b + z",
        data,
        values,
        np.r_[logit, means.ravel(), sds.ravel(), shears, trends],
        model="normal",
        yerr=0.5,
        xerr={"a": sx[:, 0], "b": sx[:, 1]},
        rho={"b": 0.4, ("a", "b"): -0.3},
    )
    scale, slopes = built.predictors.scale, np.array([1.2, 0.8])
    whitened = built.predictors.measured(built.observations).exact[:, 0]
    correlation = np.array([[1, -0.3, 0], [-0.3, 1, 0.4], [0, 0.4, 1]])
    lift = np.vstack([np.eye(2), slopes])
    for row in range(12):
        errors = np.r_[sx[row], 0.5]
        joint = of_x = 0.0
        for k, weight in enumerate([1, np.exp(logit)]):
            root = scale[:, None] * np.array([[sds[k, 0], 0], [shears[k], sds[k, 1]]])
            mean = lift @ (np.median(x, axis=0) + scale * (means[k] + trends * whitened[row]))
            mean[2] += 0.1 + 0.9 * z[row]
            cov = lift @ root @ root.T @ lift.T + correlation * np.outer(errors, errors)
            cov[2, 2] += 0.49
            joint += weight * stats.multivariate_normal(mean, cov).pdf([*x[row], y[row]])
            of_x += weight * stats.multivariate_normal(mean[:2], cov[:2, :2]).pdf(x[row])
        assert log_density[row] == pytest.approx(np.log(joint / of_x), abs=1e-8)


@pytest.mark.parametrize(("scatter", "tolerance"), [(0.02, 1e-5), (0.15, 2e-3), (0.3, 0.07)])
@pytest.mark.parametrize("factor", [1.0, -2.5])
def test_a_logarithmic_response_matches_integration_over_the_true_flux(scatter, tolerance, factor):
    rng = np.random.default_rng(3)
    x = np.linspace(-1.5, 3, 40)
    flux = 10 ** (x + rng.normal(0, scatter, 40)) + rng.normal(size=40)
    values = {"Intercept": 0.0, "x": factor, "scatter": scatter * abs(factor)}
    _, log_density, _, _ = compiled(
        f"{factor} * log10(y) ~ x", {"x": x, "y": flux}, values, model="normal", yerr=1.0
    )
    assert flux.min() < 0
    true = x + scatter * np.linspace(-7, 7, 200_001)[:, None]
    heights = np.exp(-(((true - x) / scatter) ** 2 + (flux - 10**true) ** 2) / 2)
    exact = integrate.trapezoid(heights, true, axis=0) / (2 * np.pi * scatter)
    np.testing.assert_allclose(log_density, np.log(exact), atol=tolerance)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("form", ["relative", "rescale", "~ kind + sx"])
def test_each_form_of_scatter(model, form):
    kind = np.resize(["a", "b", "c"], N)
    values = VALUES | {"error_scale": 1.7, "log_scatter:sx": 2.5, "scatter": 0.15}
    values |= {"scatter[a]": 0.3, "scatter[b]": 1.1, "scatter[c]": 0.6}
    data = DATA | {"kind": kind, "y": DATA["y"] - 35 * (np.arange(N) == 2)}
    limits = {"upper_limit": DATA["side"] > 0, "lower_limit": DATA["side"] < 0}
    built, log_density, _, _ = compiled(
        "y ~ x", data, values, model=model, yerr="sd", scatter=form, **limits
    )
    centre, sd = 0.7 + 2.1 * X, DATA["sd"] * (1.7 if form == "rescale" else 1)
    by_level = np.array([values[f"scatter[{each}]"] for each in kind])
    added = {
        "relative": 0.15 * np.abs(centre),
        "rescale": 0.0,
        "~ kind + sx": by_level * np.exp(2.5 * (DATA["sx"] - np.median(DATA["sx"]))),
    }[form]
    width = np.hypot(sd, added)
    expected = sum(parts(model, data["y"], centre, width, sd, added, DATA["side"], far_rows(built)))
    np.testing.assert_allclose(log_density, np.log(expected), atol=1e-7)


def test_rescaled_errors_in_x_and_y_are_the_larger_errors():
    data = {name: values[3:-1] for name, values in DATA.items()}
    common = {"model": "normal", "rho": "rho", "scatter": "rescale"}
    stated = {"yerr": "sd", "xerr": "sx"}
    _, rescaled, _, _ = compiled("y ~ x", data, VALUES | {"error_scale": 1.7}, **stated, **common)
    larger = {"yerr": 1.7 * data["sd"], "xerr": 1.7 * data["sx"]}
    _, as_given, _, _ = compiled("y ~ x", data, VALUES | {"error_scale": 1.0}, **larger, **common)
    np.testing.assert_allclose(rescaled, as_given, atol=1e-5)
