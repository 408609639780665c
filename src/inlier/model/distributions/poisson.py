"""Counts: Poisson, or with scatter negative binomial."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import special

from inlier.arrays import Floats
from inlier.data.measurements import Response
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.constants import HALF_COUNT
from inlier.model.distributions.base import RowSetting
from inlier.model.distributions.counting import (
    LARGEST_COUNT,
    log_peaks,
    negative_binomial,
    poisson,
    require_counts,
)
from inlier.model.distributions.exponential_family import Dispersion, ExponentialFamily
from inlier.model.part import Naming, saved_part
from inlier.model.readings import Interval
from inlier.model.terms import Density
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, at_most, splat, sqrt
from inlier.simd.special import EXACT, exp, stirling_error
from inlier.text import quoted


class PoissonKernel(NamedTuple):
    counts: Floats
    exposure: Floats
    log_peaks: Floats
    intervals: Floats
    overdispersed: bool

    @method
    def good_row(self, centre: Lanes, dispersion: Dispersion, row: int) -> tuple[Density, Lanes]:
        mean = self.exposure[row] * exp(at_most(centre, 230.0), EXACT)
        variance, shape, _, error = dispersion
        if self.overdispersed:
            exponent, factor = negative_binomial(self.counts[row], mean, shape, error)
        else:
            exponent, factor = poisson(self.counts[row], mean), splat(1.0)
        padded = mean + HALF_COUNT
        return (exponent + self.log_peaks[row], factor), sqrt(padded / (1.0 + variance * padded))

    @method
    def reading(self, row: int) -> Interval:
        return Interval(self.intervals[row, 0], 0.0, self.intervals[row, 1], self.intervals[row, 2])


@saved_part("poisson")
@dataclass(frozen=True)
class Poisson(ExponentialFamily):
    family_name = "poisson"
    formula = "Poisson(mean)"
    summary = "a Poisson law for the counts, which any scatter makes negative binomial"
    cost = 4.0
    natural, links, size_option, discrete = "log", ("log", "identity"), "exposure", True
    ratios: ClassVar = {"log": "rate ratio"}
    simple_zero = True

    def check(self, observations: Observations) -> None:
        response = observations.response
        advice = "; for a rate, give the count and its exposure"
        require_counts(response.y, quoted(response.name), observations, advice)

    def law_kernel(self, rows: RowSetting) -> PoissonKernel:
        response = rows.observations.response
        counts, intervals = np.rint(response.y), self.intervals(response, rows.scaling.centre)
        return PoissonKernel(counts, response.sizes, log_peaks(counts), intervals, rows.has_scatter)

    def rough_mean(self, response: Response) -> Floats:
        return (response.y + HALF_COUNT) / response.sizes

    def variance_terms(self, mean: Floats, size: Floats) -> tuple[Floats, Floats]:
        return mean / size, mean**2

    def outlier_variance(self, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        return dispersion + 1 / (mean * size + HALF_COUNT)

    def deviance(self, observed: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        count, mean, shape = observed * size, mean * size, 1 / np.maximum(dispersion, 1e-24)
        growth = np.log1p((count - mean) / (mean + shape))
        return np.asarray(2 * (special.xlogy(count, count / mean) - (count + shape) * growth))

    def cdf(self, y: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        odds, count = mean * size * dispersion, np.maximum(y, 0)
        if (odds < 1e-9).all():
            return np.where(y < 0, 0.0, special.pdtr(count, mean * size))
        # A share near one has too few digits for a large shape, so take its complement.
        level = 1 - self.sf(y, mean, size, dispersion)
        if (small := (level < 1e-6) & (y >= 0)).any():
            arguments = np.broadcast_arrays(count + 1, 1 / dispersion, odds / (1 + odds))
            level[small] = special.betaincc(*(each[small] for each in arguments))
        return level

    def sf(self, y: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        odds, count = mean * size * dispersion, np.maximum(y, 0)
        if (odds < 1e-9).all():
            return np.where(y < 0, 1.0, special.pdtrc(count, mean * size))
        return np.where(y < 0, 1.0, special.betainc(count + 1, 1 / dispersion, odds / (1 + odds)))

    def log_mass(self, y: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        peak = log_peaks(y) - 0.5 * np.log1p(y * dispersion)
        shape = 1 / dispersion
        errors = stirling_error(shape + y) - stirling_error(shape)
        mass = peak + errors - 0.5 * self.deviance(y / size, mean, size, dispersion)
        return np.where(y < 0, -np.inf, mass)

    def draw(
        self, mean: Floats, size: Floats, dispersion: Floats, rng: np.random.Generator
    ) -> Floats:
        rate = mean * size * rng.gamma(1 / dispersion, dispersion)
        return np.where(rate > LARGEST_COUNT, rate, rng.poisson(rate.clip(max=LARGEST_COUNT)))

    def row_formula(self, response: Response, *, has_scatter: bool) -> str:
        mean = "mean" if response.size is None else "exposure × mean"
        return (
            f"NegativeBinomial({mean}, shape 1 / scatter²)" if has_scatter else f"Poisson({mean})"
        )

    def variance_formula(self, of_scatter_and_errors: str) -> str:
        terms = filter(None, [f"1 / (expected count + {HALF_COUNT:g})", of_scatter_and_errors])
        return f"{' + '.join(terms)}, on the log scale, where outliers are drawn and then rounded"

    def remark(self, spec: Spec, name: Naming) -> str | None:
        text = "The scatter is overdispersion: a count's variance is mean + (scatter × mean)²."
        return text if spec.scatter else None
