"""One scatter for all rows, or none."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from inlier.arrays import Floats
from inlier.data.covariates import Covariates
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Values
from inlier.model.part import Guess, saved_part
from inlier.model.relations import Relation
from inlier.model.relations.linear import LinearKernel
from inlier.model.scatter.base import (
    Scatter,
    require_error_bars,
    scatter_guess,
    scatter_parameter,
)
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, lane_table, load

_EVEN = np.empty((0, 0))


class ScatterKernel(NamedTuple):
    """One kernel serves even and uneven scatter, so that weighing both compiles only one loop."""

    table: Floats  # lane table: the variance, or the scatters that `weights` combine
    weights: Floats = _EVEN  # (row, scatter)

    @method
    def variance_at(self, centre: Lanes, row: int, at: int) -> tuple[Lanes, Lanes]:
        if not len(self.weights):
            return load(self.table, 0, at), 1.0
        scatter = LinearKernel(self.weights, self.table).centre(row, at)
        return scatter * scatter, 1.0


@saved_part("even scatter")
@dataclass(frozen=True)
class EvenScatter(Scatter):
    def suited_to(self, initial: InitialFits) -> Self:
        return replace(self, parameters=(scatter_parameter("scatter", initial),))

    def guesses(self, initial: InitialFits, rough: RoughFit) -> list[Guess]:
        return [{"scatter": scatter_guess(initial, rough)}]

    def kernel_for(
        self, covariates: Covariates, relation: Relation
    ) -> Callable[[Values], ScatterKernel]:
        return lambda values: ScatterKernel(values.lanes(values.of("scatter") ** 2))

    def even_variance(self) -> Callable[[Values], Floats]:
        return lambda values: values.of("scatter") ** 2


@saved_part("no scatter")
@dataclass(frozen=True)
class NoScatter(Scatter):
    adds_variance = False

    @staticmethod
    def of(spec: Spec, observations: Observations) -> NoScatter:
        if spec.yerr is None and not (observations.x_errors or observations.response.sd.any()):
            raise InputError(
                "Without scatter the fit needs error bars: give yerr, or allow scatter."
            )
        fault = "yerr is zero, which without scatter gives the row infinite weight; allow scatter"
        require_error_bars(observations, fault)
        return NoScatter()

    def kernel_for(
        self, covariates: Covariates, relation: Relation
    ) -> Callable[[Values], ScatterKernel]:
        return lambda values: ScatterKernel(lane_table(1, values.size, narrow=values.narrow))

    def even_variance(self) -> Callable[[Values], Floats]:
        return lambda values: np.zeros(values.size)

    def variance_formula(self, of_y: list[str], of_x: list[str]) -> str:
        return " + ".join(of_y + of_x)
