"""What a dependence supplies, and the one in which rows share nothing."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from inlier.arrays import Floats
from inlier.data.covariates import Covariates
from inlier.model.layout import Values
from inlier.model.part import Part, saved_part
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes


class ShiftedRelation(NamedTuple):
    relation: Any
    effects: Any

    @method
    def centre(self, row: int, at: int) -> Lanes:
        return self.relation.centre(row, at) + self.effects.effect_at(row, at)

    @method
    def slope(self, predictor: int, row: int, at: int) -> Lanes:
        return self.relation.slope(predictor, row, at)


@dataclass(frozen=True)
class Dependence(Part, ABC):
    """Effects that move several rows off the relation together. They are latent parameters."""

    @abstractmethod
    def kernel_for(self, covariates: Covariates) -> Callable[[Values], Any] | None:
        """From values to a kernel whose `effect_at(row, at)` is standardised; None for zero."""

    def effects(self, values: Values, covariates: Covariates) -> Floats | None:
        """(row, vector)"""
        if (kernel := self.kernel_for(covariates)) is None:
            return None
        rows, vectors = np.ix_(range(len(covariates)), range(values.size))
        return np.asarray(kernel(values).effect_at(rows, vectors))


@saved_part("independent rows")
@dataclass(frozen=True)
class IndependentRows(Dependence):
    def kernel_for(self, covariates: Covariates) -> None:
        return None
