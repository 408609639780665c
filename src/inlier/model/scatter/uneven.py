"""Scatter that the default model finds to differ between rows: a weighted sum of a few values."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.covariates import Covariates
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.constants import LEAST_SCATTER_RATIO, MAX_SCATTER_LEVELS, UNEVEN_LOG_SD
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Values
from inlier.model.part import Guess, Naming, saved_part
from inlier.model.priors import LogNormal
from inlier.model.relations import Relation
from inlier.model.scaling import grid_step
from inlier.model.scatter.base import Scatter, scatter_guess, scatter_parameter
from inlier.model.scatter.even import ScatterKernel
from inlier.model.schema import floats, ints, tuple_of


@saved_part(
    "uneven scatter",
    names=tuple_of(str),
    driver=str,
    columns=ints,
    rough_relation=floats,
    knots=floats,
    ratios=floats,
)
@dataclass(frozen=True)
class UnevenScatter(Scatter):
    """Linear between knots along one predictor or the relation, or one for each of some levels."""

    names: tuple[str, ...]  # of the parameters, "scatter" first
    driver: str  # its name; empty for the relation
    columns: Ints  # of the design: the predictor, or the levels' indicators
    rough_relation: Floats  # a rough fit in the fitter's coordinates, if that is the driver
    knots: Floats  # where each parameter applies; empty for levels
    ratios: Floats  # a first estimate of each parameter over `scatter`

    def __post_init__(self) -> None:
        if len(self.names) != (len(self.knots) or 1 + len(self.columns)):
            raise ValueError("its scatter's parameters do not match their places")

    def suited_to(self, initial: InitialFits) -> Self:
        rough, floor = initial.best.scatter, initial.scatter_floor
        step = grid_step(initial.observations.response.y[initial.rows]) / initial.scaling.scale
        least = max(LEAST_SCATTER_RATIO * rough, step / math.sqrt(12)) if floor else 0.0
        if initial.floor_cause == "heaps":  # or it would collapse where most rows are at the heap
            least = max(least, floor)
        sd = UNEVEN_LOG_SD * initial.spec.prior_scale
        priors = (
            LogNormal(max(ratio * rough, least), sd, max(least, ratio * floor / 2))
            for ratio in self.ratios[1:].tolist()
        )
        others = (
            replace(scatter_parameter(name, initial, prior), knee=0.0)
            for name, prior in zip(self.names[1:], priors, strict=True)
        )
        first = scatter_parameter("scatter", replace(initial, scatter_floor=max(floor, least)))
        return replace(self, parameters=(first, *others))

    def neutral(self, name: str, simpler: Values) -> Floats:
        return simpler.of("scatter")

    def guesses(self, initial: InitialFits, rough: RoughFit) -> list[Guess]:
        pairs = zip(self.names, self.ratios, strict=True)
        return [{name: scatter_guess(initial, rough, ratio, doubt=2) for name, ratio in pairs}]

    def profile(self, observations: Observations, relation: Relation) -> Floats:
        return self.weights(observations.x, relation) @ self.ratios

    def kernel_for(
        self, covariates: Covariates, relation: Relation
    ) -> Callable[[Values], ScatterKernel]:
        weights = self.weights(covariates.x, relation)
        return lambda v: ScatterKernel(v.lanes(*map(v.of, self.names)), weights)

    def weights(self, x: Floats, relation: Relation) -> Floats:
        """(row, parameter), at rows of the design."""
        if not len(self.knots):
            indicators = x[:, self.columns]
            return np.column_stack([1 - indicators.sum(axis=1), indicators])
        with np.errstate(all="ignore"):
            along = (
                x[:, self.columns]
                if self.driver
                else relation.predict(relation.values_of_fits(self.rough_relation[:, None]), x)
            )
        along, order = along[:, 0], self.knots.argsort()
        weights = self.interpolation(along)
        # Beyond the last knot it goes on rising, but does not go on falling.
        for end, inner in order[[[0, 1], [-1, -2]]]:
            beyond = (along - self.knots[end]) / (self.knots[end] - self.knots[inner])
            weights[:, end] += beyond.clip(0) * max(1 - self.ratios[inner] / self.ratios[end], 0)
        return weights

    def interpolation(self, along: Floats) -> Floats:
        """(row, parameter), at places along the driver; level beyond the last knots."""
        order = self.knots.argsort()
        hats = np.eye(len(order))[:, order]
        return np.column_stack([np.interp(along, self.knots[order], hat) for hat in hats])

    def follows(self, category: str) -> bool:
        return category == self.driver and len(self.names) <= MAX_SCATTER_LEVELS

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        yield self._sentence(name)

    def remark(self, spec: Spec, name: Naming) -> str | None:
        return None if self.parameters[-1].latent else self._sentence(name)

    def _sentence(self, name: Naming) -> str:
        if not len(self.knots):
            return (
                f"The scatter differs between levels of {self.driver}: {name('scatter')} is that "
                "of the levels with none of their own."
            )
        places = [f"{name(self.names[k])} at {self.knots[k]:.5g}" for k in self.knots.argsort()]
        return (
            f"The scatter varies with {self.driver or 'the fitted value'}, linearly between "
            f"{', '.join(places[:-1])} and {places[-1]}."
        )

    def exported(self, name: Naming) -> dict[str, Any] | None:
        if self.parameters[-1].latent:
            return None
        places = self.knots.tolist() or [None] * len(self.names)
        at = dict(zip(map(name, self.names), places, strict=True))
        return {"follows": self.driver or None, "at": at}
