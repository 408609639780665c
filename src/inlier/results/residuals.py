"""How far a good row is expected to lie from the fitted relation, and how far each does."""

from __future__ import annotations

import math

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.observations import Observations
from inlier.model.distributions.base import Law
from inlier.model.layout import Values
from inlier.model.predictors import carried_variance
from inlier.model.robust import median
from inlier.results.result import Result

_STEP = 0.1  # of a difference quotient, in a quiet row's standard deviations
_MOST_CONDITIONED = 2000  # rows, whose correlation matrix is inverted
_LEAST_LEVEL = 0.01  # of a row's true value, over its measured one


def measurement_variance(result: Result) -> Floats:
    """Of each kept row, standardised: from its error bar, and from those in x."""
    model, scale = result.model, result.model.scaling.scale
    observations = model.predictors.levelled(result.observations, model.relation)
    y, sd = observations.response.y, observations.response.sd / scale

    def with_bars(sd: Floats) -> Floats:
        return carried_variance(observations, sd, lambda x: result.relation_at(x) / scale)

    variance = with_bars(sd)
    shares = sd[y != 0] / np.abs(y[y != 0])
    if model.relation.symmetric or not (shares.any() and shares.min() > (1 - 1e-6) * shares.max()):
        return variance
    # A share of the measured value follows the row's own noise, and would pass for a pattern in it.
    level = y - sd**2 / np.where(variance > 0, variance, np.inf) * (y - result.fitted)
    return with_bars(shares.mean() * np.fmax(np.abs(level), _LEAST_LEVEL * np.abs(y)))


def unit_means(result: Result) -> Floats:
    """The fitted value of each kept row, for one trial or one unit of exposure."""
    return result.fitted / result.observations.response.sizes


def typical_law(result: Result) -> Law:
    """Of the kept rows about the fitted relation, at one typical set of the noise's parameters."""
    covariates, errors = result.observations.covariates, measurement_variance(result)
    mean = unit_means(result)[:, None]
    values = result.typical_values
    if result.model.relation.symmetric:  # its scatter along y must be that of the plane fitted
        values = Values(values.layout, values.table.copy())
        values.relation[:, 0] = result.values.relation[:, result.record.solution == 0].mean(axis=1)
    return result.model.law(values, covariates, mean, errors)


def standardised_residuals(result: Result) -> tuple[Floats, Floats]:
    """Each kept row's residual in standard deviations, and that deviation on the natural scale."""
    law = typical_law(result)
    z = law.residuals(result.observations.response.y[:, None])
    return z[:, 0], np.broadcast_to(law.sd, z.shape)[:, 0]


def conditional_residuals(result: Result) -> Floats | None:
    """Where noise is correlated: each row's residual given the other good rows, in its own sd."""
    model, observations = result.model, result.observations
    if not model.dependence.correlates_noise or result.n > _MOST_CONDITIONED:
        return None
    values, (z, sd) = result.typical_values, standardised_residuals(result)
    if observations.covariance:
        mean, one = unit_means(result)[:, None], np.ones(result.n)
        factors = np.sqrt(model.widths(values, observations.covariates, mean, one).error_bar)
        covariance = observations.covariance.matrix * factors * factors.T
    else:
        assert observations.series is not None
        steps = np.minimum(observations.series.gaps * model.dependence.decay_rate(values), 40)
        times = steps.cumsum()[observations.series.order.argsort()]
        variance = model.dependence.shared_variance(values)
        assert variance is not None
        covariance = model.scaling.scale**2 * variance * np.exp(-np.abs(times[:, None] - times))
    correlation, good = covariance / sd / sd[:, None], ~(result.record.p_outlier > 0.5)
    np.fill_diagonal(correlation, 1.0)
    precision = np.linalg.inv(correlation[np.ix_(good, good)])
    across, pulls = correlation[np.ix_(~good, good)], precision @ z[good]
    z[good] = pulls / np.sqrt(precision.diagonal())
    z[~good] = (z[~good] - across @ pulls) / np.sqrt(1 - np.vecdot(across @ precision, across))
    return z


def is_indirect(observations: Observations) -> bool:
    """Whether limits, truncation, faint fluxes or noisy x shape a right model's residuals."""
    response = observations.response
    return bool(response.side.any() or response.window or response.flux or observations.x_errors)


def score_residuals(result: Result, rows: Ints, sd: Floats) -> tuple[Floats, Floats]:
    """As `standardised_residuals`, but from how each row's density changes as the relation moves.

    Under a model that is right these have mean zero, even for limits, faint fluxes and noisy x.
    """
    model, observations = result.model, result.observations
    values = Values(model.layout, result.typical_values.table.copy())
    drawn = result.joint.sampled_values.take(np.argmin(result.joint.record.solution, keepdims=True))
    values = values._replace(effects=drawn.effects)
    values.relation[:] = drawn.relation
    # A limit may have no width of its own.
    step = _STEP * float(np.quantile(sd[observations.response.side == 0], 0.1))

    def as_inlier(shift: float) -> Floats:
        likelihood = model.likelihood_of(observations, shift)
        log_density, outlier = likelihood.pointwise(values, rows)
        among_kept = likelihood.selection(values, rows)[1]
        return np.asarray(log_density + np.log1p(-outlier) - np.log1p(-among_kept))[:, 0]

    with np.errstate(all="ignore"):
        below, middle, above = map(as_inlier, (-step, 0.0, step))
        score, curvature = (above - below) / (2 * step), 2 * middle - above - below
        width = _expected_widths(
            result, rows, sd, np.nan_to_num(curvature / step**2, posinf=0.0, neginf=0.0)
        )
        means = model.relation_at(values, observations.covariates)[:, 0], unit_means(result)
        off = np.subtract(*map(model.link.to_natural, means))[rows]
        return np.nan_to_num(score * width + off / width, posinf=0.0, neginf=0.0), width


def _expected_widths(result: Result, rows: Ints, sd: Floats, information: Floats) -> Floats:
    """Infinite where rows say nothing, as limits that the relation clears by far do.

    A row's own information depends on its noise, and as a weight would bias its score. So it is
    averaged over the rows of a like fitted value.
    """
    response = result.observations.response
    typical = float(median(sd[response.side == 0]))
    nominal = np.full(len(rows), typical)
    if not response.flux:  # whose error bar in the logarithm depends on the noise too
        nominal = np.where(response.sd[rows] > 0, sd[rows], np.maximum(sd[rows], typical))
    bins = np.empty(len(rows), dtype=np.int64)
    bins[result.fitted[rows].argsort()] = (
        np.arange(len(rows)) * math.isqrt(max(len(rows) // 4, 1)) // len(rows)
    )
    shares = np.bincount(bins, information * nominal**2) / np.bincount(bins)
    return np.asarray(nominal / np.sqrt(np.fmax(shares[bins], 0.0)))
