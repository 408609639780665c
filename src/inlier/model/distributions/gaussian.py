"""Good rows are Normal about the relation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from inlier.arrays import Floats
from inlier.model.distributions.location_scale import LocationScale
from inlier.model.layout import Values
from inlier.model.part import saved_part
from inlier.model.readings import Reading
from inlier.model.terms import Density, Residual
from inlier.simd.jit import method


class GaussianShape(NamedTuple):
    unused: float = 0.0  # Numba cannot call a method of an empty tuple

    @method
    def inlier(self, reading: Reading, residual: Residual, at: int) -> Density:
        return reading.normal(residual[0], residual[1])


@saved_part("gaussian")
@dataclass(frozen=True)
class Gaussian(LocationScale):
    formula = "Normal(relation, √v)"
    summary = "Normal errors"
    cost = 0.5

    def shape(self, values: Values) -> GaussianShape:
        return GaussianShape()

    def unit_quantile(self, values: Values, levels: Floats) -> Floats:
        return np.asarray(ndtri(levels))

    def unit_cdf(self, values: Values, z: Floats) -> Floats:
        return np.asarray(ndtr(z))

    def unit_scores(self, values: Values, z: Floats) -> Floats:
        return z.clip(-8, 8)  # as far as the other shapes' probabilities reach
