"""A posterior predictive check: do the inliers' residuals look like the model's own noise?"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.model.robust import INTERVAL, even_sample
from inlier.model.truncation import untruncated_scores
from inlier.results.residuals import measurement_variance
from inlier.results.result import BLOCK_FLOATS, Result
from inlier.results.thinning import thinned

STATISTICS = ("spread", "skewness", "tail weight", "trend of spread")
_DRAWS = 400
_MOST_ROWS = 2000
_FALSE_ALARM = 0.01  # in each tail


@dataclass(frozen=True)
class Check:
    """One statistic of the standardised residuals, in the data and in data drawn from the fit."""

    name: str
    observed: float  # the median over draws
    replicated: Floats  # the ends of the central 95% of its replicas
    p_value: float  # the share of draws whose replica is at least the observed value

    @property
    def passed(self) -> bool:
        return _FALSE_ALARM <= self.p_value <= 1 - _FALSE_ALARM


def predictive_check(result: Result) -> list[Check]:
    """Each draw picks its own inliers, and is replicated once (Gelman, Meng & Stern 1996).

    Empty where a model that is right would not give Normal residuals, or too few rows are left.
    """
    response = result.observations.response
    shaped = response.side.any() or (response.lower != response.upper).any()
    shaped |= bool(response.flux and response.flux.faint)
    if response.window:
        shaped |= bool(response.flux or result.model.distribution.discrete)
    # Residuals along y say nothing of a relation that may be vertical.
    shaped |= result.model.relation.is_steep
    if shaped or not result.has_plain_residuals:
        return []
    rows = np.sort(even_sample(result.fitted, _MOST_ROWS))
    sample, rng = thinned(result, _DRAWS), np.random.default_rng([result.spec.seed, 3])
    z = _normal_scores(result, sample, rows)
    responsibility = np.vstack([block for _, _, block in sample.pointwise(rows)])
    inliers = ~(rng.random(z.shape) < responsibility)
    usable = inliers.sum(axis=0) >= 4
    if usable.mean() < 0.5:
        return []
    z, inliers = z[:, usable], inliers[:, usable]
    order = np.unique(result.fitted[rows], return_inverse=True)[1]
    observed, replicas = (
        _statistics(each, inliers, order) for each in (z, rng.standard_normal(z.shape))
    )
    return [
        Check(name, np.median(ours), np.quantile(theirs, INTERVAL), np.mean(theirs >= ours))
        for name, ours, theirs in zip(STATISTICS, observed, replicas, strict=True)
        if np.isfinite(ours + theirs).all()
    ]


def _normal_scores(result: Result, sample: Result, rows: Ints) -> Floats:
    """(row, draw): residuals that are standard Normal for inliers, if the model is right."""
    model, values, covariates = result.model, sample.sampled_values, result.observations.covariates
    if model.relation.row_by_row:
        relation = model.relation_at(values, covariates.take(rows))
    else:
        pieces = min(1 + values.size * result.n // BLOCK_FLOATS, values.size)
        parts = map(values.take, np.array_split(np.arange(values.size), pieces))
        relation = np.hstack([model.relation_at(part, covariates)[rows] for part in parts])
    law = model.law(values, covariates.take(rows), relation, measurement_variance(result)[rows])
    response = result.observations.response
    z = law.normal_scores(response.y[rows, None])
    if (window := response.window) is None:
        return z
    low, high = (
        np.where(np.isfinite(end.y[rows, None]), law.normal_scores(at), end.y[rows, None])
        for end in (window.low, window.high)
        for at in [response.moved_to(end).y[rows, None]]
    )
    return untruncated_scores(z, low, high)


def _statistics(z: Floats, inliers: Mask, order: Ints) -> Floats:
    """(statistic, draw). The trend is the correlation of |z| with the rank of the fitted value."""

    def mean(values: Floats) -> Floats:
        return np.asarray(np.mean(values, axis=0, where=inliers))

    def standardised(values: Floats) -> Floats:
        centred = values - mean(values)
        return centred / np.sqrt(mean(centred**2))

    with np.errstate(all="ignore"):
        unit, ranks = standardised(z), standardised(order[:, None] + np.zeros_like(z))
        trend = mean(standardised(np.abs(z)) * ranks)
        square = unit * unit
        return np.array([np.sqrt(mean(z * z)), mean(square * unit), mean(square * square), trend])
