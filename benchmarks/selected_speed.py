"""Truncation and orthogonal scatter beside tuned NumPyro, timed as in `speed`.

python -m benchmarks.selected_speed [--rows N] [--seeds N]

Each is the `hogg` model with scatter, under the priors that inlier gives it.
"""

import argparse
import warnings

import numpy as np

import inlier
from benchmarks import extended_peers
from benchmarks.extended import (
    Case,
    _gelman,
    _gelman_prior,
    _jacobian,
    _line,
    _mixture,
    _noise,
    _noise_coordinates,
)
from benchmarks.speed import race_cases
from inlier.fits import result_of


def truncated(rows):
    """The upper half of a sample of twice as many."""
    _, x, y, sd = _line(2 * rows)
    cut = np.median(y)
    x, y, sd = (each[y > cut] for each in (x, y, sd))
    (x, _), (scaled, y_scale) = _gelman(x), _gelman(y)
    y, sd, cut = scaled, sd / y_scale, (cut - y.mean()) / y_scale

    def fit(seed, **options):
        options |= {"model": "hogg", "priors": "gelman", "seed": seed}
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

    def fit(seed, **options):
        options |= {"model": "hogg", "scatter": "orthogonal", "seed": seed}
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


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", inlier.FitWarning)
    cases = {"Half truncated": truncated, "Orthogonal scatter": orthogonal}
    race_cases(
        [(name, (make, [arguments.rows]), extended_peers.numpyro) for name, make in cases.items()],
        arguments.seeds,
    )


if __name__ == "__main__":
    main()
