"""A row's distance across a plane, with the errors of all of its coordinates carried there."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from inlier.arrays import Floats
from inlier.data.observations import Observations
from inlier.model.distributions.error_bars import split
from inlier.model.layout import Values
from inlier.model.part import saved_part
from inlier.model.predictors.base import CertainKernel, PredictorKernel, Predictors
from inlier.model.predictors.carrying import CarriedErrors
from inlier.model.readings import Value
from inlier.model.relations.base import Relation
from inlier.model.terms import Term
from inlier.simd.jit import method
from inlier.simd.lanes import splat, sqrt


class PerpendicularKernel(NamedTuple):
    scatter: Any
    errors: CarriedErrors

    @method
    def density(
        self, relation: Any, distribution: Any, contamination: Any, row: int, at: int
    ) -> Term:
        """The distance stands where y would, so that no term of the mixture favours an axis."""
        distance = -relation.centre(row, at)
        scatter = self.scatter.variance_at(distance, row, at)[0]
        variance = self.errors.residual_variance(relation, splat(1.0), row, at)
        if self.errors.is_split:
            from_below = self.errors.residual_variance(relation, splat(-1.0), row, at)
            residual = split(distance, variance, from_below, scatter)
            variance = 0.5 * (variance + from_below)
        else:
            inverse_sd = 1.0 / sqrt(variance + scatter)
            residual = distance * inverse_sd, inverse_sd
        reading = Value(distance, variance)
        inlier = distribution.shape.inlier(reading, residual, at)
        term: Term = contamination.mix(reading, inlier, splat(0.0), residual, scatter, row, at)
        return term


@saved_part("perpendicular errors")
@dataclass(frozen=True)
class PerpendicularErrors(Predictors):
    @property
    def meaning(self) -> str:
        return "The scatter is orthogonal, as in Hyper-Fit (Robotham & Obreschkow 2015)."

    def cost(self, of_response: float) -> float:
        return of_response + 0.3

    def kernel_for(
        self, observations: Observations, relation: Relation, y_scale: float
    ) -> tuple[PredictorKernel, Floats]:
        lower, upper, correlation = error_ellipsoids(observations)
        errors = CarriedErrors.of(lower / y_scale, upper / y_scale, 0 * lower, correlation)

        def kernel(values: Values, scatter: Any, with_response: bool) -> Any:
            return PerpendicularKernel(scatter, errors) if with_response else CertainKernel()

        return kernel, np.ones(1)


def error_ellipsoids(observations: Observations) -> tuple[Floats, Floats, Floats]:
    """The lower and upper error bars of any predictors that have them and of y; and their
    correlations."""
    response, errors = observations.response, observations.x_errors
    if errors is None:
        return response.lower[:, None], response.upper[:, None], np.ones((len(observations), 1, 1))
    lower, upper = np.c_[errors.lower, response.lower], np.c_[errors.upper, response.upper]
    return lower, upper, errors.correlation
