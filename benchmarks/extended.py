"""Posteriors with x errors, limits, selection and curves, stated once for NumPyro and emcee.

Each is the `hogg` model with scatter, under the priors that inlier gives it, with the flags and
true x summed out. The peers get the centre and full covariance of inlier's own draws as tuning.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import inlier
from benchmarks.race import latent_draws
from inlier.fits import result_of

TINY = 1e-300


@dataclass
class Case:
    fit: Callable  # (seed) -> Fit
    data: tuple  # arrays with rows along the last axis
    log_prior: Callable  # (xp, theta); theta is (parameter, ...) and unconstrained
    log_rows: Callable  # (xp, theta, *data), summed over rows
    reference: np.ndarray  # inlier's draws of theta


def _noise_coordinates(fit):
    value = result_of(fit).values.of
    fraction = value("outlier_fraction")
    logs = np.log([value("scatter"), value("outlier_sd"), fraction / (0.5 - fraction)])
    return np.vstack([logs, value("outlier_mean")])


def _noise(xp, theta):
    """Scatter's variance, the background's variance and mean, and the outlier fraction."""
    return xp.exp(2 * theta[0]), xp.exp(2 * theta[1]), theta[3], 0.5 / (1 + xp.exp(-theta[2]))


def _jacobian(xp, theta):
    return theta[0] + theta[1] + theta[2] - 2 * xp.logaddexp(0, theta[2])


def _gelman_prior(xp, theta):
    scatter, spread, mean, _ = _noise(xp, theta)
    squares = scatter + spread + (mean**2 + theta[4] ** 2 + theta[5] ** 2) / 100
    return _jacobian(xp, theta) - squares / 2


def _mixture(xp, theta, y, variance, centre, added=0.0):
    scatter, spread, mean, fraction = _noise(xp, theta)
    inverse, wide = (variance + scatter + added) ** -0.5, (variance + scatter + spread) ** -0.5
    inlier = (
        (1 - fraction) * inverse * xp.exp(-0.5 * xp.minimum(((y - centre) * inverse) ** 2, 1200))
    )
    outlier = fraction * wide * xp.exp(-0.5 * ((y - mean) * wide) ** 2)
    return xp.log(inlier + outlier + TINY).sum(axis=-1)


def _line(rows):
    rng = np.random.default_rng(2010)
    true, sd = rng.normal(size=rows), rng.uniform(0.1, 0.5, rows)
    y = np.where(rng.random(rows) < 0.15, rng.normal(3, 6, rows), 1 + 2 * true)
    return rng, true, y + rng.normal(0, np.hypot(sd, 0.5)), sd


def _gelman(values):
    return (values - values.mean()) / (2 * values.std(ddof=1)), 2 * values.std(ddof=1)


def x_errors(rows):
    rng, true, y, sd = _line(rows)
    x_sd = rng.uniform(0.3, 0.7, rows)
    (x, x_scale), (y, y_scale) = _gelman(true + rng.normal(0, x_sd)), _gelman(y)
    sd, x_sd = sd / y_scale, x_sd / x_scale

    def fit(seed):
        return inlier.fit_line(x, y, yerr=sd, xerr=x_sd, model="hogg", priors="gelman", seed=seed)

    first = fit(0)
    result = result_of(first)
    assert result.model.predictors.components == 1
    origin, unit = np.median(x), result.model.predictors.scale[0]

    def log_prior(xp, theta):
        return _gelman_prior(xp, theta) - theta[6] ** 2 / 18 - (theta[7] - np.log(0.6)) ** 2 / 2

    def log_rows(xp, theta, x, y, variance, x_variance):
        offset, total = x - origin - unit * theta[6], unit**2 * xp.exp(2 * theta[7]) + x_variance
        share = x_variance / total
        centre, added = (
            theta[4] + theta[5] * (x - share * offset),
            theta[5] ** 2 * x_variance * (1 - share),
        )
        of_x = -(offset**2 / total + xp.log(total)).sum(axis=-1) / 2
        return of_x + _mixture(xp, theta, y, variance, centre, added)

    mean, spread = latent_draws(first)
    reference = np.vstack(
        [_noise_coordinates(first), result.relation_draws(), mean, np.log(spread)]
    )
    return Case(fit, (x, y, sd**2, x_sd**2), log_prior, log_rows, reference)


def limits(rows):
    """The lowest 40% are upper limits. The peer gets them as arrays apart from the values."""
    _, x, y, sd = _line(rows)
    cut = np.quantile(y, 0.4)
    upper = y < cut
    (x, _), (y, y_scale) = _gelman(x), _gelman(np.maximum(y, cut))
    sd = sd / y_scale

    def fit(seed):
        options = {"model": "hogg", "priors": "gelman", "seed": seed}
        return inlier.fit_line(x, y, yerr=sd, upper_limit=upper, **options)

    # In each run of up to 2,000 rows, the first 40% are the limits.
    blocks = max(1, rows // 2000)
    order = np.hstack(
        [np.flatnonzero(each).reshape(blocks, -1) for each in (upper, ~upper)]
    ).ravel()

    def log_rows(xp, theta, x, y, variance):
        from jax.scipy.special import erfc

        scatter, spread, mean, fraction = _noise(xp, theta)
        centre, k = theta[4] + theta[5] * x, 2 * len(y) // 5
        inlier = erfc((centre[:k] - y[:k]) * (2 * (variance[:k] + scatter)) ** -0.5)
        outlier = erfc((mean - y[:k]) * (2 * (variance[:k] + scatter + spread)) ** -0.5)
        below = xp.log((1 - fraction) * inlier + fraction * outlier + TINY).sum()
        return below + _mixture(xp, theta, y[k:], variance[k:], centre[k:])

    first = fit(0)
    reference = np.vstack([_noise_coordinates(first), result_of(first).relation_draws()])
    return Case(fit, (x[order], y[order], sd[order] ** 2), _gelman_prior, log_rows, reference)


def truncated(rows):
    """The upper half of a sample of twice as many."""
    _, x, y, sd = _line(2 * rows)
    cut = np.median(y)
    x, y, sd = (each[y > cut] for each in (x, y, sd))
    (x, _), (scaled, y_scale) = _gelman(x), _gelman(y)
    y, sd, cut = scaled, sd / y_scale, (cut - y.mean()) / y_scale

    def fit(seed):
        options = {"model": "hogg", "priors": "gelman", "seed": seed}
        return inlier.fit_line(x, y, yerr=sd, truncated_below=cut, **options)

    def log_rows(xp, theta, x, y, variance):
        from jax.scipy.special import erfc

        scatter, spread, mean, fraction = _noise(xp, theta)
        centre = theta[4] + theta[5] * x
        inlier = erfc((cut - centre) * (2 * (variance + scatter)) ** -0.5)
        outlier = erfc((cut - mean) * (2 * (variance + scatter + spread)) ** -0.5)
        kept = xp.log((1 - fraction) * inlier + fraction * outlier).sum()
        return _mixture(xp, theta, y, variance, centre) - kept

    first = fit(0)
    reference = np.vstack([_noise_coordinates(first), result_of(first).relation_draws()])
    return Case(fit, (x, y, sd**2), _gelman_prior, log_rows, reference)


def orthogonal(rows):
    rng, true, y, sd = _line(rows)
    x_sd, rho = rng.uniform(0.1, 0.3, rows), rng.uniform(-0.5, 0.5, rows)
    x = true + rng.normal(0, x_sd)

    def fit(seed):
        options = {"model": "hogg", "scatter": "orthogonal", "seed": seed}
        return inlier.fit_line(x, y, yerr=sd, xerr=x_sd, rho=rho, **options)

    first = fit(0)
    result = result_of(first)
    plane = result.model.relation
    unit, per_spread = plane.scaling.scale, plane.scaling.scale / plane.spread

    def log_prior(xp, theta):
        scatter, spread, mean, _ = _noise(xp, theta)
        noise = (
            -xp.log1p(scatter) - 1.5 * xp.log1p(spread) - 2.5 * xp.log1p(mean**2 / (4 + 4 * spread))
        )
        relation = -2.5 * xp.log1p(theta[4] ** 2 / 400) - xp.log1p(theta[5] ** 2)
        return _jacobian(xp, theta) + noise + relation

    def log_rows(xp, theta, x, y, xx, xy, yy):
        normal = (plane.frame[0] - theta[5] * plane.frame[1]) * per_spread / xp.hypot(1, theta[5])
        length = xp.sqrt(normal @ normal)
        a, b = normal / length
        distance, variance = a * x + b * y - theta[4] / length, a * a * xx + a * b * xy + b * b * yy
        return _mixture(xp, theta, distance, variance, 0.0)

    points = (x - plane.centre[0]) / unit, (y - plane.centre[1]) / unit
    covariance = np.array([x_sd**2, 2 * rho * x_sd * sd, sd**2]) / unit**2
    reference = np.vstack([_noise_coordinates(first), result.values.relation])
    return Case(fit, (*points, *covariance), log_prior, log_rows, reference)


def logistic(x, low, high, middle, steepness, xp=np):
    return low + (high - low) / (1 + xp.exp(steepness * (x - middle)))


def curve(rows, *, expression):
    rng = np.random.default_rng(2010)
    x, sd = rng.uniform(-4, 4, rows), rng.uniform(0.02, 0.06, rows)
    y = np.where(
        rng.random(rows) < 0.15, rng.normal(0.6, 0.6, rows), logistic(x, 0.1, 1.1, 0.5, 1.5)
    )
    y += rng.normal(0, np.hypot(sd, 0.03))
    start = {"low": 0, "high": 1, "middle": 0, "steepness": 1}

    def fit(seed):
        options = {"yerr": sd, "model": "hogg", "seed": seed}
        if not expression:
            return inlier.fit_curve(logistic, x, y, start, **options)
        formula = "y ~ low + (high - low) / (1 + exp(steepness * (x - middle)))"
        return inlier.fit(formula, {"x": x, "y": y}, start=start, **options)

    first = fit(0)
    model = result_of(first).model
    unit, priors = model.scaling, [each.prior for each in model.relation.parameters]

    def log_prior(xp, theta):
        scatter, spread, mean, _ = _noise(xp, theta)
        noise = (
            -xp.log1p(scatter) - 1.5 * xp.log1p(spread) - 2.5 * xp.log1p(mean**2 / (4 + 4 * spread))
        )
        offsets = [(theta[4 + j] - each.centre) / each.scale for j, each in enumerate(priors)]
        return _jacobian(xp, theta) + noise - 1.5 * sum(xp.log(2 + each**2) for each in offsets)

    def log_rows(xp, theta, x, y, variance):
        return _mixture(xp, theta, y, variance, unit.from_data(logistic(x, *theta[4:], xp=xp)))

    reference = np.vstack([_noise_coordinates(first), result_of(first).relation_draws()])
    return Case(fit, (x, unit.from_data(y), (sd / unit.scale) ** 2), log_prior, log_rows, reference)
