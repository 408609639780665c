"""What a model of the predictors supplies, and the one in which they are exact."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from inlier.arrays import Floats
from inlier.data.observations import Observations
from inlier.data.x_errors import XErrors
from inlier.model.initial_fits import InitialFits
from inlier.model.layout import Values
from inlier.model.part import Part, saved_part
from inlier.model.relations.base import Chords, Relation
from inlier.model.terms import Term
from inlier.simd.jit import method
from inlier.simd.lanes import splat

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

    @property
    def meaning(self) -> str | None:
        """A sentence for a methods paragraph, on which relation is meant."""
        return None

    def with_fit(self, initial: InitialFits, relation: Relation) -> Self:
        """With whatever it takes from a rough fit of the relation."""
        return self

    def after_selection(
        self, observations: Observations, log_kept: Callable[[Observations], Floats], errors: float
    ) -> Self:
        """Corrected for truncation. `log_kept` gives each row's log probability of passing.

        `errors` is any factor on the error bars' variance.
        """
        return self

    def levelled(self, observations: Observations, relation: Relation) -> Observations:
        """With the error bars that the likelihood is to use."""
        return observations

    def chords(self, observations: Observations) -> Chords | None:
        """Those along which its kernel needs the relation."""
        return None

    def doubts(self) -> Iterator[str]:
        """Warnings that it carries the errors only roughly."""
        return iter(())

    def cost(self, of_response: float) -> float:
        """Rough nanoseconds for a row and a parameter vector, given those of its response."""
        return of_response

    @abstractmethod
    def kernel_for(
        self, observations: Observations, relation: Relation, y_scale: float
    ) -> tuple[PredictorKernel, Floats]:
        """Also the share of the variance of each y error that is independent of those in x."""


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


class CertainKernel(NamedTuple):
    """Exact x has no density of its own."""

    probability: float = 1.0

    @method
    def density(
        self, relation: Any, distribution: Any, contamination: Any, row: int, at: int
    ) -> Term:
        return splat(0.0), splat(self.probability), splat(0.0)


@saved_part("exact predictors")
@dataclass(frozen=True)
class ExactPredictors(Predictors):
    def kernel_for(
        self, observations: Observations, relation: Relation, y_scale: float
    ) -> tuple[PredictorKernel, Floats]:
        def kernel(values: Values, scatter: Any, with_response: bool) -> Any:
            return ExactKernel(scatter) if with_response else CertainKernel()

        return kernel, np.ones(1)


def carried_variance(
    observations: Observations, sd: Floats, relation_at: Callable[[Floats], Floats]
) -> Floats:
    """Of each row: from its error bar `sd`, and from those in x carried along the relation."""
    if not (errors := observations.x_errors):
        return sd**2
    parts = np.column_stack([carried_errors(observations, relation_at), -sd])
    variance: Floats = np.einsum("ni,nij,nj->n", parts, errors.correlation, parts)
    return variance


def carried_errors(observations: Observations, relation_at: Callable[[Floats], Floats]) -> Floats:
    """(row, predictor with errors): what one error bar in each adds to the relation."""
    errors, carried, fitted = errors_of(observations), [], relation_at(observations.x)
    for column, x_sd in zip(errors.columns, errors.sd.T, strict=True):
        moved = observations.x.copy()
        moved[:, column] += 0.01 * x_sd
        carried.append((relation_at(moved) - fitted) * 100)
    return np.column_stack(carried)


def errors_of(observations: Observations) -> XErrors:
    assert observations.x_errors is not None
    return observations.x_errors


def tied_to_x(errors: XErrors) -> tuple[Floats, Floats]:
    """The regression of y's standardised error on those of x, and the share that it leaves."""
    with_y = errors.correlation[:, :-1, -1:]
    explains = np.linalg.solve(errors.correlation[:, :-1, :-1], with_y)[:, :, 0]
    return np.asarray(explains, float), 1 - (explains * with_y[:, :, 0]).sum(axis=1)
