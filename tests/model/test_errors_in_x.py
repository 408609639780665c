"""Rows with asymmetric errors in x, bent curves and orthogonal scatter, against plain integrals."""

from dataclasses import replace

import numpy as np
import pytest
from interpreted import built, row_densities
from scipy import stats

from inlier.model.model import Model
from inlier.model.predictors.selection import Selection

RNG, N = np.random.default_rng(5), 14
TRUE = np.linspace(2, 6, N)
DATA = {
    "x": TRUE + RNG.normal(0, 0.4, N),
    "z": RNG.normal(size=N),
    "y": 1 + 2 * TRUE + RNG.normal(0, 0.5, N),
    "sd": RNG.uniform(0.2, 0.5, N),
    "sx": RNG.uniform(0.3, 0.5, N),
    "up": RNG.uniform(0.2, 1.0, N),
    "rho": RNG.uniform(-0.7, 0.7, N),
}
LATENT = [0.2, 0.8]  # the population's mean and sd, in its own units


def integrated(model, data, curve, lower, upper, rho=0.0, window=-np.inf, scale=np.asarray):
    """The log density of y given x, on a grid of true x. `scale` is that of the population."""
    population, x = model.predictors, scale(data["x"])
    true = x + np.linspace(-7, 7, 6001)[:, None] * np.maximum(lower, upper)
    score = (true - x) / np.where(true > x, upper, lower)
    mean, sd = np.median(x) + 0.2 * population.scale[0], 0.8 * population.scale[0]
    weights = stats.norm.pdf(true, mean, sd) * stats.norm.pdf(score)
    width = np.sqrt(0.3**2 + data["sd"] ** 2 * (1 - rho**2))
    law = stats.norm(curve(true) - rho * data["sd"] * score, width)
    return np.log(
        (weights * law.pdf(data["y"])).sum(axis=0) / (weights * law.sf(window)).sum(axis=0)
    )


@pytest.mark.parametrize("window", [None, 3.0])
def test_asymmetric_errors_in_x_are_a_split_normal(window):
    options = {"yerr": "sd", "model": "normal", "truncated_below": window}
    values = {"Intercept": -1.0 if window else 1.0, "x": 2.0, "scatter": 0.3}
    found, _ = row_densities(built("y ~ x", DATA, xerr=("sx", "up"), **options), values, LATENT)
    model = built("y ~ x", DATA, xerr=("sx", "up"), **options)

    def exact(lower, upper):
        line = np.polynomial.Polynomial([values["Intercept"], 2.0])
        return integrated(model, DATA, line, DATA[lower], DATA[upper], window=window or -np.inf)

    errors = found - exact("sx", "up")
    assert np.abs(errors[found > -4]).max() < 0.08
    assert np.abs(found - exact("up", "sx")).max() > 0.5


@pytest.mark.parametrize("rho", [False, True])
def test_a_peak_is_integrated_across_its_error_bars(rho):
    def peak(x):
        return 6 * np.exp(-0.5 * ((x - 4) / 0.9) ** 2)

    data = DATA | {"y": peak(TRUE) + RNG.normal(0, 0.4, N)}
    options = {"yerr": "sd", "xerr": "sx", "rho": "rho" if rho else None, "model": "normal"}
    model = built("y ~ h * exp(-0.5 * ((x - c) / w)^2)", data, **options)
    values = {"h": 6.0, "c": 4.0, "w": 0.9, "scatter": 0.3}
    exact = integrated(model, data, peak, data["sx"], data["sx"], data["rho"] * rho)
    assert np.abs(row_densities(model, values, LATENT)[0] - exact).max() < 0.1
    straight = replace(model.choices, predictors=replace(model.predictors, node_axis=None))
    first_order = row_densities(Model(model.spec, model.observations, straight), values, LATENT)
    assert np.abs(first_order[0] - exact).max() > 0.3


def test_errors_in_proportion_to_x_are_gaussian_in_its_logarithm():
    true = np.geomspace(1, 30, N)
    x = true * np.exp(RNG.normal(0, 0.28, N))
    data = DATA | {"x": x, "y": 2 * true**1.5, "sd": 0.2 * true**1.5}
    model = built("y ~ a * x^b", data, yerr="sd", xerr=0.28 * x, model="normal")
    exact = integrated(model, data, lambda u: 2 * np.exp(1.5 * u), 0.28, 0.28, scale=np.log)
    found, _ = row_densities(model, {"a": 2.0, "b": 1.5, "scatter": 0.3}, LATENT)
    assert np.abs(found - exact).max() < 0.1


def test_a_selection_is_undone_exactly_for_a_gaussian_population():
    rng, count = np.random.default_rng(0), 400_000
    exact = rng.normal(size=(count, 1))
    covariance, errors = np.array([[1.0, 0.3], [0.3, 0.7]]), np.diag([0.2, 0.1])
    x = rng.multivariate_normal([0.5, -1], covariance + errors, count) + exact * [0.4, 0.0]
    depth = x @ [1.0, -0.5] + 0.3 * exact[:, 0] - 1
    kept = depth + rng.normal(size=count) > 0
    x, exact, depth = x[kept], exact[kept], depth[kept]
    gradients = np.exp(stats.norm.logpdf(depth) - stats.norm.logcdf(depth))[:, None] * [1.0, -0.5]
    design = np.c_[np.ones(len(x)), exact]
    centres = np.linalg.lstsq(design, x)[0].T
    seen = np.cov((x - design @ centres.T).T) - errors
    assert abs(centres[0, 0] - 0.5) > 0.3
    mean, whole, trends = Selection.fitted(x, exact, gradients, errors).undone(
        centres[:, :1], seen[..., None], centres[:, 1:, None]
    )
    np.testing.assert_allclose(np.c_[mean, trends[..., 0]], [[0.5, 0.4], [-1, 0]], atol=0.02)
    np.testing.assert_allclose(whole[..., 0], covariance, atol=0.02)


@pytest.mark.parametrize("model", ["normal", "student", "hogg", "mixture"])
def test_orthogonal_scatter_is_hyperfits_likelihood(model):
    errors = {"yerr": "sd", "xerr": {"x": "sx", "z": "up"}, "rho": {"x": "rho", ("x", "z"): 0.3}}
    fitted = built("y ~ x + z", DATA, scatter="orthogonal", model=model, **errors)
    values = {"Intercept": 0.8, "x": 2.1, "z": -0.3, "scatter": 0.2, "nu": 3.0}
    values |= {"outlier_fraction": 0.2, "outlier_mean": 0.5, "outlier_sd": 2.0}
    found, _ = row_densities(fitted, values | {"background_share": 0.3})
    normal = np.array([-2.1, 0.3, 1.0])
    distance = (np.c_[DATA["x"], DATA["z"], DATA["y"]] @ normal - 0.8) / np.linalg.norm(normal)
    x, z, y = normal[:, None] / np.linalg.norm(normal) * [DATA["sx"], DATA["up"], DATA["sd"]]
    variance = x**2 + z**2 + y**2 + 2 * DATA["rho"] * x * y + 2 * 0.3 * x * z
    width = np.sqrt(variance + 0.04)
    good = (stats.t(3, 0, width) if model == "student" else stats.norm(0, width)).pdf(distance)
    outlier = {
        "hogg": stats.norm.pdf(distance, 0.5, np.hypot(width, 2)),
        "mixture": 0.7 * stats.cauchy.pdf(distance, 0, 3 * width)
        + 0.3 * stats.t.pdf(distance, 4, 0.5, np.sqrt(variance + 4)),
    }.get(model, good)
    np.testing.assert_allclose(found, np.log(0.8 * good + 0.2 * outlier), atol=1e-7)


def test_across_a_plane_the_error_bars_that_point_at_it_count():
    errors = {"xerr": ("sx", "up"), "yerr": (0.2, 0.6)}
    fitted = built("y ~ x", DATA, scatter="orthogonal", model="normal", **errors)
    found, _ = row_densities(fitted, {"Intercept": 1.0, "x": 2.0, "scatter": 0.1})
    distance = (DATA["y"] - 1 - 2 * DATA["x"]) / 5**0.5
    # A row above the line reaches it by a larger x or a smaller y.
    above, below = (
        np.sqrt((4 * DATA[x] ** 2 + y**2) / 5 + 0.01) for x, y in (("up", 0.2), ("sx", 0.6))
    )
    z = distance / np.where(distance > 0, above, below)
    np.testing.assert_allclose(found, stats.norm.logpdf(z) + np.log(2 / (above + below)))


def test_rescaled_errors_in_x_give_yorks_chi_squared():
    model = built("y ~ x", DATA, yerr="sd", xerr="sx", rho="rho", scatter="rescale", model="normal")

    def offset(intercept, slope, factor):
        values = {"Intercept": intercept, "x": slope, "error_scale": factor}
        carried = slope * DATA["sx"]
        variance = DATA["sd"] ** 2 + carried**2 - 2 * DATA["rho"] * carried * DATA["sd"]
        squares = (DATA["y"] - intercept - slope * DATA["x"]) ** 2 / variance / factor**2
        return row_densities(model, values)[0] + squares / 2 + np.log(factor)

    np.testing.assert_allclose(offset(1.0, 2.0, 1.0), offset(-3.0, 3.5, 0.4), atol=1e-9)
