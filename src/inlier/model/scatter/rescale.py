"""Error bars that are right only in their ratios, so that one fitted factor multiplies them all."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from inlier.arrays import Floats
from inlier.data.covariates import Covariates
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.constants import ERROR_SCALE_RANGE
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Values
from inlier.model.parameters import Parameter
from inlier.model.part import Guess, Naming, saved_part
from inlier.model.predictors import carried_variance
from inlier.model.priors import LogUniform
from inlier.model.relations import Relation
from inlier.model.robust import median
from inlier.model.scatter.base import Scatter, require_error_bars, scatter_parameter
from inlier.model.scatter.even import EvenScatter
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, as_lanes, load, splat


def rescaled_errors(observations: Observations) -> Scatter:
    if not (observations.x_errors or observations.response.sd.any()):
        return RescaledUnitErrors()
    require_error_bars(observations, "yerr is zero, which no factor can rescale")
    return RescaledErrors()


class RescaleKernel(NamedTuple):
    table: Floats  # lane table: the square of the factor

    @method
    def variance_at(self, centre: Lanes, row: int, at: int) -> tuple[Lanes, Lanes]:
        return splat(0.0), load(self.table, 0, at)


@saved_part("rescaled errors", typical=float)
@dataclass(frozen=True)
class RescaledErrors(Scatter):
    typical: float = 1.0  # a typical row's standardised error, as it was stated
    errors: Floats | None = None  # each row's, with those in x carried along a rough fit

    adds_variance = False
    trusts_error_bars = False

    def profile(self, observations: Observations, relation: Relation) -> Floats | None:
        errors = observations.response.sd if self.errors is None else self.errors
        return np.where(errors > 0, errors / _typical(errors), 1.0) if errors.any() else None

    def refined(self, initial: InitialFits) -> Self | None:
        if not initial.observations.x_errors:
            return None
        return replace(self, errors=_stated_errors(initial))

    def suited_to(self, initial: InitialFits) -> Self:
        typical = _typical(_stated_errors(initial))
        factor = initial.best.scatter / typical
        prior = _about(factor, initial.scatter_floor / typical)
        parameters = (Parameter("error_scale", prior, knee=factor),)
        return replace(self, typical=typical, errors=None, parameters=parameters)

    def guesses(self, initial: InitialFits, rough: RoughFit) -> list[Guess]:
        factor = rough.scatter / self.typical
        return [{"error_scale": (factor, factor / math.sqrt(2 * len(initial.y)))}]

    def kernel_for(
        self, covariates: Covariates, relation: Relation
    ) -> Callable[[Values], RescaleKernel]:
        return lambda values: RescaleKernel(as_lanes(values.of("error_scale") ** 2))

    def log_width(self, first: Floats, typical_error: float) -> Floats:
        return super().log_width(first * self.typical, 0.0)

    def variance_formula(self, of_y: list[str], of_x: list[str]) -> str:
        return f"error_scale² ({' + '.join(of_y + of_x)})"

    def remark(self, spec: Spec, name: Naming) -> str:
        return f"Every error bar is multiplied by {name('error_scale')}, and no scatter is added."


@saved_part("rescaled unit errors")
@dataclass(frozen=True)
class RescaledUnitErrors(EvenScatter):
    """Without error bars all rows count alike, and the factor is their scatter."""

    def suited_to(self, initial: InitialFits) -> Self:
        rough = initial.best.scatter
        scatter = scatter_parameter("scatter", initial, _about(rough, initial.scatter_floor))
        return replace(self, parameters=(replace(scatter, knee=rough),))


def _about(rough: float, floor: float) -> LogUniform:
    return LogUniform(max(rough / ERROR_SCALE_RANGE, floor), rough * ERROR_SCALE_RANGE)


def _stated_errors(initial: InitialFits) -> Floats:
    observations, fit = initial.observations, initial.best.fit
    sd = observations.response.sd / initial.scaling.scale
    return np.sqrt(carried_variance(observations, sd, lambda x: initial.fitter.relation_at(fit, x)))


def _typical(errors: Floats) -> float:
    return float(median(errors[errors > 0])) if errors.any() else 1.0
