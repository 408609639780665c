"""Whether x is exact, or is measured with errors and drawn from a population."""

from __future__ import annotations

from inlier.data.observations import Observations
from inlier.model.predictors.base import ExactPredictors, Predictors, carried_variance
from inlier.model.predictors.population import Population

__all__ = ["Predictors", "carried_variance", "predictors_for"]


def predictors_for(observations: Observations) -> Predictors:
    return Population.of(observations) if observations.x_errors else ExactPredictors()
