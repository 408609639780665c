"""What a model of the predictors supplies, and the one in which they are exact."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from inlier.arrays import Floats
from inlier.data.observations import Observations
from inlier.model.layout import Values
from inlier.model.part import Part, saved_part
from inlier.model.terms import Term
from inlier.simd.jit import method

# From values, the scatter's kernel and whether the response counts, to a kernel with
# `density(relation, distribution, contamination, row, at)`.
PredictorKernel = Callable[[Values, Any, bool], Any]


@dataclass(frozen=True)
class Predictors(Part, ABC):
    @property
    def x_scale(self) -> Floats:
        """The unit in which the kernel takes each predictor that has errors."""
        return np.empty(0)

    @property
    def latent_law(self) -> str | None:
        """What true x is drawn from, in a few words, if it is not known."""
        return None

    def cost(self, of_response: float) -> float:
        """Rough nanoseconds for a row and a parameter vector, given those of its response."""
        return of_response

    @abstractmethod
    def kernel_for(self, observations: Observations, sd: Floats) -> tuple[PredictorKernel, Floats]:
        """Also the share of each variance `sd`² of y that is independent of the errors in x."""


class ExactKernel(NamedTuple):
    scatter: Any

    @method
    def density(
        self, relation: Any, distribution: Any, contamination: Any, row: int, at: int
    ) -> Term:
        centre = relation.centre(row, at)
        scatter, inflation = self.scatter.variance_at(centre, row, at)
        spread = scatter, scatter, inflation
        term: Term = distribution.density_at(contamination, centre, spread, row, at)
        return term


@saved_part("exact predictors")
@dataclass(frozen=True)
class ExactPredictors(Predictors):
    def kernel_for(self, observations: Observations, sd: Floats) -> tuple[PredictorKernel, Floats]:
        return lambda values, scatter, with_response: ExactKernel(scatter), np.ones(1)


def carried_variance(
    observations: Observations, sd: Floats, relation_at: Callable[[Floats], Floats]
) -> Floats:
    """Of each row: from its error bar `sd`, and from those in x carried along the relation."""
    if not (errors := observations.x_errors):
        return sd**2
    carried, fitted = [], relation_at(observations.x)
    for column, x_sd in zip(errors.columns, errors.sd.T, strict=True):
        moved = observations.x.copy()
        moved[:, column] += 0.01 * x_sd
        carried.append((relation_at(moved) - fitted) * 100)
    parts = np.column_stack([*carried, -sd])
    variance: Floats = np.einsum("ni,nij,nj->n", parts, errors.correlation, parts)
    return variance
