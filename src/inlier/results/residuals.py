"""How far a good row is expected to lie from the fitted relation, and how far each does."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.model.distributions.base import Law
from inlier.model.layout import Values
from inlier.model.predictors import carried_variance
from inlier.results.result import Result

_STEP = 0.1  # of a difference quotient, in a quiet row's standard deviations


def measurement_variance(result: Result) -> Floats:
    """Of each kept row, standardised: from its error bar, and from those in x."""
    observations, scale = result.observations, result.model.scaling.scale
    sd = observations.response.sd / scale
    return carried_variance(observations, sd, lambda x: result.relation_at(x) / scale)


def unit_means(result: Result) -> Floats:
    """The fitted value of each kept row, for one trial or one unit of exposure."""
    return result.fitted / result.observations.response.sizes


def typical_law(result: Result) -> Law:
    """Of the kept rows about the fitted relation, at one typical set of the noise's parameters."""
    covariates, errors = result.observations.covariates, measurement_variance(result)
    mean = unit_means(result)[:, None]
    return result.model.law(result.typical_values, covariates, mean, errors)


def standardised_residuals(result: Result) -> tuple[Floats, Floats]:
    """Each kept row's residual in standard deviations, and that deviation on the natural scale."""
    law = typical_law(result)
    z = law.residuals(result.observations.response.y[:, None])
    return z[:, 0], np.broadcast_to(law.sd, z.shape)[:, 0]


def score_residuals(result: Result, rows: Ints, sd: Floats) -> tuple[Floats, Floats]:
    """As `standardised_residuals`, but from how each row's density changes as the relation moves.

    Under a model that is right these have mean zero, even for limits, faint fluxes and noisy x.
    """
    model, observations = result.model, result.observations
    values = Values(model.layout, result.typical_values.table.copy())
    values.relation[:, 0] = result.values.relation[:, np.argmin(result.record.solution)]
    step = _STEP * float(np.quantile(sd[rows], 0.1))

    def as_inlier(shift: float) -> Floats:
        log_density, outlier = model.likelihood_of(observations, shift).pointwise(values, rows)
        return np.asarray(log_density + np.log1p(-outlier))[:, 0]

    with np.errstate(all="ignore"):
        below, middle, above = map(as_inlier, (-step, 0.0, step))
        score, curvature = (above - below) / (2 * step), 2 * middle - above - below
        # A limit that the relation clears by far says nothing, and heavy tails bend the other way.
        width = step / np.sqrt(np.fmax(curvature, 0.0))
        means = model.relation_at(values, observations.covariates)[:, 0], unit_means(result)
        off = np.subtract(*map(model.link.to_natural, means))[rows]
        return np.nan_to_num(score * width + off / width, posinf=0.0, neginf=0.0), width
