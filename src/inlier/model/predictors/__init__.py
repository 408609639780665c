"""Whether x is exact or is measured with errors, and what is then assumed of its true values."""

from __future__ import annotations

from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.predictors.base import ExactPredictors, Predictors, carried_variance
from inlier.model.predictors.deming import DemingErrors
from inlier.model.predictors.perpendicular import PerpendicularErrors
from inlier.model.predictors.population import Population

__all__ = ["Predictors", "carried_variance", "predictors_for"]


def predictors_for(spec: Spec, observations: Observations) -> Predictors:
    if spec.orthogonal:
        return PerpendicularErrors()
    if not observations.x_errors:
        return ExactPredictors()
    # The shape of a population would bear on a factor on the errors in x. But selection on y
    # moves true x, which only a population can describe.
    if spec.rescaled and not observations.response.window:
        return DemingErrors.of(observations)
    return Population.of(observations, first_order=spec.rescaled)
