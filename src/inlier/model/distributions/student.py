"""Every row is Student-t about the relation."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln, stdtr, stdtrit

from inlier.arrays import Floats
from inlier.model.constants import NU_LOG_SD, NU_MEDIAN
from inlier.model.distributions.location_scale import LocationScale
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Values
from inlier.model.parameters import Parameter
from inlier.model.part import Guess, saved_part
from inlier.model.priors import InverseGamma, LogNormal
from inlier.model.readings import Limit, Value
from inlier.model.terms import Density, Residual
from inlier.simd.jit import method
from inlier.simd.lanes import load
from inlier.simd.special import log

_NU, _INVERSE_NU, _POWER, _LOG_PEAK = range(4)
_AS_GOOD_AS_NORMAL = 1e6  # beyond this, rounding in the log gammas outgrows the difference


class StudentShape(NamedTuple):
    table: Floats

    @method
    def inlier(self, reading: Value | Limit, residual: Residual, at: int) -> Density:
        z, inverse_sd = residual
        fall = log(1.0 + z * z * load(self.table, _INVERSE_NU, at))
        log_density = load(self.table, _LOG_PEAK, at) - load(self.table, _POWER, at) * fall
        return reading.student(z, inverse_sd, load(self.table, _NU, at), log_density)


@saved_part("student")
@dataclass(frozen=True)
class Student(LocationScale):
    formula = "StudentT(nu, relation, √v)"
    summary = "Student-t errors (Lange, Little & Taylor 1989)"
    cost = 0.7
    heavy_tails = True

    def suited_to(self, initial: InitialFits) -> Self:
        prior = InverseGamma() if initial.spec.gelman else LogNormal(NU_MEDIAN, NU_LOG_SD)
        return replace(self, parameters=(Parameter("nu", prior),))

    def guesses(self, initial: InitialFits, rough: RoughFit) -> list[Guess]:
        nu = 1 / (0.1 + 4 * float(np.mean(~rough.inliers)))
        return [{"nu": (nu, nu * min(2 * math.sqrt(nu / len(initial.y)), 0.7))}]

    def shape(self, values: Values) -> StudentShape:
        nu = np.minimum(values.of("nu"), _AS_GOOD_AS_NORMAL)
        power = (nu + 1) / 2
        log_peak = gammaln(power) - gammaln(nu / 2) - 0.5 * np.log(np.pi * nu)
        return StudentShape(values.lanes(nu, 1 / nu, power, log_peak))

    def unit_quantile(self, values: Values, levels: Floats) -> Floats:
        return np.asarray(stdtrit(values.of("nu"), levels), float)

    def unit_cdf(self, values: Values, z: Floats) -> Floats:
        return np.asarray(stdtr(values.of("nu"), z), float)
