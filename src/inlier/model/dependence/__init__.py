"""What rows share: the effects of their groups, or noise that is correlated between them."""

from __future__ import annotations

from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.dependence.base import Dependence, IndependentRows
from inlier.model.dependence.correlated import KnownCovariance, SerialNoise, check_correlated
from inlier.model.dependence.pooled import PooledEffects
from inlier.model.dependence.population import LevelPopulation, LevelPrior

__all__ = ["Dependence", "IndependentRows", "LevelPopulation", "LevelPrior", "dependence_for"]


def dependence_for(spec: Spec, observations: Observations) -> Dependence:
    if observations.series or observations.covariance:
        check_correlated(spec, observations)
        return SerialNoise() if observations.series else KnownCovariance()
    return PooledEffects.of(spec, observations) if observations.groupings else IndependentRows()
