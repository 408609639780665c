"""What a dependence supplies, and the one in which rows share nothing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from inlier.arrays import Floats, Ints, Mask
from inlier.data.covariates import Covariates, LevelRows
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.dependence.population import LevelPopulation
from inlier.model.layout import Values
from inlier.model.part import Naming, Part, saved_part
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, load

_NEW_LEVEL_SEED = 1918, 399


def shuffled_scores(terms: int, count: int) -> Floats:
    """(term, vector) for new levels. Shuffled Normal quantiles add less noise than draws."""
    scores = ndtri((np.arange(count) + 0.5) / count)
    return np.random.default_rng(_NEW_LEVEL_SEED).permuted(np.tile(scores, (terms, 1)), axis=1)


class ShiftedRelation(NamedTuple):
    relation: Any
    effects: Any
    offset: float

    @method
    def centre(self, row: int, at: int) -> Lanes:
        return self.relation.centre(row, at) + (self.effects.effect_at(row, at) + self.offset)

    @method
    def slope(self, predictor: int, row: int, at: int) -> Lanes:
        return self.relation.slope(predictor, row, at)


class NoEffects(NamedTuple):
    effect: float = 0.0

    @method
    def effect_at(self, row: int, at: int) -> float:
        return self.effect


class WithSharedVariance(NamedTuple):
    """A scatter's kernel, for a row that is taken alone."""

    scatter: Any
    shared: Floats  # lane table

    @method
    def variance_at(self, centre: Lanes, row: int, at: int) -> tuple[Lanes, Lanes]:
        variance, inflation = self.scatter.variance_at(centre, row, at)
        return variance + load(self.shared, 0, at), inflation


class RoughLevels(NamedTuple):
    """A rough fit of pooled effects, standardised on the relation's scale."""

    fit: Floats  # the relation's values
    root: Floats  # a square root of their covariance
    effects: Floats
    y: Floats  # each row's own estimate of the relation
    precisions: Floats  # of that, if the row is good
    weights: Floats  # the same, but next to nothing for outliers
    apart: list[Mask]  # for each group, the levels that stand apart from its population
    spreads: list[Floats]  # for each group, the sd of its effects
    errors: list[float]  # for each group, that of a usual level's own estimate
    row_sd: float  # of a usual row, with its error bar
    floors: tuple[float, float]  # of the scatter: by the arithmetic, and by any coarse rounding
    robust: bool


@dataclass(frozen=True)
class Dependence(Part):
    summary: ClassVar[str] = ""  # as a methods paragraph has it
    # Whether good rows are jointly Gaussian, so that each is judged given the others.
    correlates_noise: ClassVar[bool] = False

    @property
    def cost(self) -> float:
        """Rough nanoseconds for a row and a parameter vector."""
        return 0.0

    @property
    def populations(self) -> tuple[LevelPopulation, ...]:
        """Of the levels of each pooled group, whose effects are stacked in this order."""
        return ()

    @property
    def spreads(self) -> tuple[str, ...]:
        """The parameters that are standard deviations, and may be zero."""
        return ()

    def with_rough_levels(self, rough: RoughLevels, spec: Spec, unit: float) -> Self:
        """With the parameters of its populations. `unit` is that of the relation's scale."""
        return self

    def sparse_design(self, levels: tuple[LevelRows, ...]) -> tuple[Ints, Floats]:
        """(row, term) twice: which effects each row has, and what they multiply."""
        raise NotImplementedError

    def kernel_for(self, covariates: Covariates) -> Callable[[Values], Any] | None:
        """From values to a kernel whose `effect_at(row, at)` is standardised; None for zero."""
        return None

    def effects(self, values: Values, covariates: Covariates) -> Floats | None:
        """(row, vector): what the kernel gives."""
        return None

    def shared_variance(self, values: Values) -> Floats | None:
        """What it adds to the standardised variance of a row."""
        return None

    def decay_rate(self, values: Values) -> Floats:
        """Of that noise's correlation, along the series."""
        raise NotImplementedError

    def reported(self, values: Values) -> dict[str, Floats]:
        """In the data's units, the parameters that their own `scaling` cannot convert."""
        return {}

    def units(self, observations: Observations, of_relation: dict[str, str]) -> dict[str, str]:
        """Of its parameters that are not in the response's, given those of the coefficients."""
        return {}

    def variance_terms(self, name: Naming) -> list[str]:
        """What it adds to the formula of a row's variance."""
        return []


@saved_part("independent rows")
@dataclass(frozen=True)
class IndependentRows(Dependence):
    pass
