"""Positive, skewed responses whose scatter is a fixed share of the mean."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from inlier.arrays import Floats
from inlier.data.measurements import Response, refuse_first
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.model.distributions.base import RowSetting
from inlier.model.distributions.exponential_family import Dispersion, ExponentialFamily
from inlier.model.part import Naming, saved_part
from inlier.model.readings import Value
from inlier.model.terms import Density
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, absolute, if_less, polynomial
from inlier.simd.special import EXACT, exp, stirling_error
from inlier.text import quoted

_SERIES = 1 / 120, 1 / 24, 1 / 6, 1 / 2, 0.0, 0.0  # of exp(x) − 1 − x


class GammaKernel(NamedTuple):
    """The density of log(y)."""

    log_y: Floats
    origin: float

    @method
    def good_row(self, centre: Lanes, dispersion: Dispersion, row: int) -> tuple[Density, Lanes]:
        offset, (_, shape, root, error) = self.log_y[row] - centre, dispersion
        excess = exp(offset, EXACT) - 1.0 - offset
        excess = if_less(absolute(offset), 0.003, polynomial(offset, _SERIES), excess)
        return (-shape * excess - error, root * math.sqrt(0.5 / math.pi)), root

    @method
    def reading(self, row: int) -> Value:
        return Value(self.log_y[row] - self.origin, 0.0)


@saved_part("gamma")
@dataclass(frozen=True)
class Gamma(ExponentialFamily):
    family_name = "gamma"
    formula = "Gamma(mean, shape 1 / scatter²)"
    summary = "a gamma law for the good rows"
    cost = 2.0
    natural, links = "log", ("log", "identity")

    @classmethod
    def asked_for(cls, spec: Spec, observations: Observations) -> Self:
        if not spec.scatter:
            raise InputError(
                "The gamma family has no width but its scatter, so it cannot go with scatter=False."
            )
        return super().asked_for(spec, observations)

    def check(self, observations: Observations) -> None:
        response = observations.response
        y = observations.for_every_input_row(response.y)
        fault = f"{quoted(response.name)} is {{:g}}, but the gamma family needs positive values"
        refuse_first(y <= 0, observations.table, fault, y)

    def law_kernel(self, rows: RowSetting) -> GammaKernel:
        return GammaKernel(np.log(rows.observations.response.y), float(rows.scaling.centre))

    def rough_mean(self, response: Response) -> Floats:
        return response.y

    def variance_terms(self, mean: Floats, size: Floats) -> tuple[Floats, Floats]:
        return np.zeros(mean.shape), mean**2

    def outlier_variance(self, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        return dispersion

    def deviance(self, observed: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        offset = np.log(observed / mean)
        return np.asarray(2 * (np.expm1(offset) - offset) / dispersion)

    def cdf(self, y: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        return np.asarray(special.gammainc(1 / dispersion, y.clip(0) / (mean * dispersion)))

    def sf(self, y: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        return np.asarray(special.gammaincc(1 / dispersion, y.clip(0) / (mean * dispersion)))

    def log_mass(self, y: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        peak = -0.5 * np.log(2 * math.pi * dispersion * y * y) - stirling_error(1 / dispersion)
        return np.asarray(peak - 0.5 * self.deviance(y, mean, size, dispersion))

    def draw(
        self, mean: Floats, size: Floats, dispersion: Floats, rng: np.random.Generator
    ) -> Floats:
        return mean * rng.gamma(1 / dispersion, dispersion)

    def variance_formula(self, of_scatter_and_errors: str) -> str:
        return "scatter², on the log scale, where outliers are drawn"

    def remark(self, spec: Spec, name: Naming) -> str:
        return "The scatter is the coefficient of variation: a good row's sd over its mean."
