"""How far an inlier is expected to lie from the fitted relation, in standardised units."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats
from inlier.results.result import Result


def measurement_variance(result: Result) -> Floats:
    """Of each kept row: from its error bar, and from those in x carried along the relation."""
    observations, scale = result.observations, result.posterior.y_unit.scale
    sd = observations.response.sd / scale
    if not (errors := observations.x_errors):
        return sd**2
    carried = []
    for column, x_sd in zip(errors.columns, errors.sd.T, strict=True):
        moved = observations.x.copy()
        moved[:, column] += 0.01 * x_sd
        carried.append((result.relation_at(moved) - result.fitted) * 100 / scale)
    parts = np.column_stack([*carried, -sd])
    variance: Floats = np.einsum("ni,nij,nj->n", parts, errors.correlation, parts)
    return variance


def noise_variance(result: Result) -> Floats:
    """The measurement's variance and that of the typical scatter."""
    variance = measurement_variance(result)
    if result.spec.scatter:
        typical = np.exp(np.log(result.scatters).mean(axis=1))
        variance += (result.posterior.scatter_weights(result.observations.x) @ typical) ** 2
    return np.fmax(variance, 1e-30)


def standardised_residuals(result: Result) -> tuple[Floats, Floats]:
    """Each kept row's residual in standard deviations, and the inverse of that deviation."""
    inverse_sd = noise_variance(result) ** -0.5
    offsets = (result.observations.response.y - result.fitted) / result.posterior.y_unit.scale
    return offsets * inverse_sd, inverse_sd
