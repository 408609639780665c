"""The default model's posterior in JAX, under the priors that a fit chose.

The flags are summed out. The rule that most rows are good is left out, since it would stop NUTS at
a wall, and no table of the benchmarks comes near it.
"""

import numpy as np
from scipy import special

from benchmarks.extended import Case
from inlier.fits import result_of
from inlier.model.constants import CAUCHY_WIDTH, FAR_BACKGROUND_SHARE
from inlier.model.contamination.row_kinds import RowKind


def noise_coordinates(model, values):
    return [_unbounded(each, values.of(each.name)) for each in model.noise]


def noise_at(jnp, model, point):
    """The noise's parameters by name, and the log prior density of their coordinates."""
    own, total = {}, 0.0
    for parameter, coordinate in zip(model.noise, point[: len(model.noise)], strict=True):
        own[parameter.name], log_jacobian = _bounded(jnp, parameter, coordinate)
        width = jnp.hypot(1, own["outlier_sd"]) if parameter.prior_spreads else 1.0
        total += log_jacobian + log_prior(jnp, parameter, own[parameter.name] / width)
        total -= jnp.log(width)
    return own, total


def log_mixture(jnp, own, y, good, near, error_variance=0.0, far=False):
    """`good` and `near` are each the residual and the variance, of a good row and of an outlier."""
    from jax.lax import rsqrt

    fraction, share = own["outlier_fraction"], own["background_share"]
    if "far_outlier_fraction" in own:
        fraction = jnp.where(far, own["far_outlier_fraction"], fraction)
        share = jnp.where(far, FAR_BACKGROUND_SHARE, share)
    inlier = jnp.exp(-0.5 * good[0] ** 2 / good[1]) * rsqrt(2 * np.pi * good[1])
    width = CAUCHY_WIDTH**2 * near[1]
    cauchy = jnp.sqrt(width) / (np.pi * (width + near[0] ** 2))
    spread = own["outlier_sd"] ** 2 + error_variance
    background = 0.375 * spread**2 * rsqrt(spread + (y - own["outlier_mean"]) ** 2 / 4) ** 5
    outlier = cauchy + share * (background - cauchy)
    return jnp.log((1 - fraction) * inlier + fraction * outlier).sum()


def default_line(fit):
    """The `Case` of a default fit of a plane, in which the noise turned out to be even."""
    result = result_of(fit(0))
    model, observations, first = result.model, result.observations, len(result.model.noise)
    assert [each.name for each in model.scatter.parameters] == ["scatter"]
    assert not model.distribution.parameters

    def of_parameters(jnp, theta):
        of_coefficients = log_prior(jnp, model.relation.parameters[0], theta[first:]).sum()
        return noise_at(jnp, model, theta)[1] + of_coefficients

    def log_rows(jnp, theta, basis, y, error_variance, far):
        own = noise_at(jnp, model, theta)[0]
        about = y - theta[first:] @ basis, error_variance + own["scatter"] ** 2
        return log_mixture(jnp, own, y, about, about, error_variance, far)

    data = (
        np.ascontiguousarray(model.relation.basis(observations.x).T),
        model.scaling.from_data(observations.response.y),
        (observations.response.sd / model.scaling.scale) ** 2,
        model.contamination.kinds(observations) == RowKind.FAR,
    )
    values = result.sampled_values
    reference = np.vstack([*noise_coordinates(model, values), values.relation])
    return Case(fit, data, of_parameters, log_rows, reference)


def _unbounded(parameter, value):
    low, high = parameter.prior.support
    if np.isfinite(high):
        return special.logit((value - low) / (high - low))
    return np.log(value - low) if np.isfinite(low) else value


def _bounded(jnp, parameter, coordinate):
    low, high = parameter.prior.support
    if np.isfinite(high):
        stretch = coordinate - 2 * jnp.logaddexp(0, coordinate)
        return low + (high - low) / (1 + jnp.exp(-coordinate)), stretch
    return (low + jnp.exp(coordinate), coordinate) if np.isfinite(low) else (coordinate, 0.0)


def log_prior(jnp, parameter, value):
    law = parameter.prior.pearson()
    z = (value - law.centre) / law.scale
    return (
        law.exponent * jnp.log(law.constant + z * (law.linear + z * law.square))
        - law.gaussian * z**2
    )
