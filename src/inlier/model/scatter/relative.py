"""Scatter that is a fixed share of the relation: a constant coefficient of variation."""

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
from inlier.errors import InputError
from inlier.model.constants import LEAST_SCATTER_RATIO, RELATIVE_SCATTER_SCALE
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Values
from inlier.model.parameters import Parameter
from inlier.model.part import Guess, Naming, saved_part
from inlier.model.priors import HalfCauchy
from inlier.model.relations import Relation
from inlier.model.robust import median
from inlier.model.scaling import grid_step
from inlier.model.scatter.base import Scatter, hidden_scatter, scatter_guess
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, as_lanes, load
from inlier.text import printable


class RelativeKernel(NamedTuple):
    table: Floats  # lane table: the share
    zero: float  # where y = 0 is, standardised
    least_variance: float

    @method
    def variance_at(self, centre: Lanes, row: int, at: int) -> tuple[Lanes, Lanes]:
        scatter = load(self.table, 0, at) * (centre - self.zero)
        return scatter * scatter + self.least_variance, 1.0


@saved_part("relative scatter", typical=float, least=float)
@dataclass(frozen=True)
class RelativeScatter(Scatter):
    typical: float  # the size of y in a typical row; standardised once it is suited to the data
    least: float = 0.0  # the standardised scatter of a blank, which would otherwise have none
    sizes: Floats | None = None  # of the relation at each row, over `typical`, for the search

    @staticmethod
    def of(observations: Observations) -> RelativeScatter:
        sizes = np.abs(observations.response.y)
        if not sizes.any():
            name = observations.response.name
            raise InputError(printable(f"'{name}' is zero throughout, so has no relative scatter."))
        typical = float(median(sizes[sizes > 0]))
        return RelativeScatter(typical, sizes=sizes.clip(sizes[sizes > 0].min()) / typical)

    def profile(self, observations: Observations, relation: Relation) -> Floats | None:
        return self.sizes

    def refined(self, initial: InitialFits) -> Self:
        """An outlier's own size is no guide, and neither is a fit where it crosses zero."""
        assert self.sizes is not None
        fitted = np.abs(initial.scaling.to_data(initial.fitted)) / self.typical
        return replace(self, sizes=np.fmax(fitted, self.sizes / 3))

    def suited_to(self, initial: InitialFits) -> Self:
        y, scale = initial.observations.response.y, initial.scaling.scale
        typical, smallest = self.typical / scale, np.abs(y[y != 0]).min()
        least = max(LEAST_SCATTER_RATIO * smallest, grid_step(y[initial.rows]) / math.sqrt(12))
        width = RELATIVE_SCATTER_SCALE * initial.spec.prior_scale
        prior = HalfCauchy(width, initial.scatter_floor / typical)
        share = Parameter("scatter", prior, knee=hidden_scatter(initial) / typical)
        blank = least / scale if initial.scatter_floor else 0.0
        return replace(self, typical=typical, least=blank, sizes=None, parameters=(share,))

    def guesses(self, initial: InitialFits, rough: RoughFit) -> list[Guess]:
        return [{"scatter": scatter_guess(initial, rough, 1 / self.typical)}]

    def kernel_for(
        self, covariates: Covariates, relation: Relation
    ) -> Callable[[Values], RelativeKernel]:
        zero = relation.scaling.from_data(0.0)
        return lambda values: RelativeKernel(as_lanes(values.of("scatter")), zero, self.least**2)

    def log_width(self, first: Floats, typical_error: float) -> Floats:
        return super().log_width(first * self.typical, typical_error)

    def variance_formula(self, of_y: list[str], of_x: list[str]) -> str:
        return " + ".join([*of_y, "(scatter × relation)²", *of_x])

    def remark(self, spec: Spec, name: Naming) -> str:
        return f"The scatter is relative: {name('scatter')} is its share of the fitted value."
