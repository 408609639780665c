"""Successes out of trials: binomial, or with scatter beta-binomial. One trial is yes or no."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import special

from inlier.arrays import Floats
from inlier.data.measurements import Response, refuse_first
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.model.constants import HALF_COUNT
from inlier.model.distributions.base import RowSetting
from inlier.model.distributions.counting import (
    log_peaks,
    negative_binomial,
    poisson,
    require_counts,
)
from inlier.model.distributions.exponential_family import Dispersion, ExponentialFamily
from inlier.model.layout import Values
from inlier.model.part import Naming, saved_part
from inlier.model.readings import Interval, Value
from inlier.model.terms import Density, Spread, Term
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, at_least, at_most, load, splat, sqrt
from inlier.simd.special import EXACT, exp, stirling_error, stirling_error_from_one
from inlier.text import quoted

_MOST_TERMS = 100  # of a distribution function that is summed; beyond, it is integrated
_FEW_DIGITS = 1e-6  # a smaller probability is not taken from its complement
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)


class BinomialKernel(NamedTuple):
    """Two counts given their total: Poisson ones are binomial, and negative binomial ones beta."""

    successes: Floats
    trials: Floats
    log_peaks: Floats
    intervals: Floats
    overdispersed: bool

    @method
    def good_row(self, centre: Lanes, dispersion: Dispersion, row: int) -> tuple[Density, Lanes]:
        odds = exp(at_least(at_most(centre, 230.0), -230.0), EXACT)
        count, trials, q = self.successes[row], self.trials[row], 1.0 / (1.0 + odds)
        p = odds * q
        expected, others = trials * p, trials * q
        precision = (expected + HALF_COUNT) * (others + HALF_COUNT)
        precision *= 1 / (trials + 2 * HALF_COUNT)
        if not self.overdispersed:
            exponent = poisson(count, expected) + poisson(trials - count, others)
            return (exponent + self.log_peaks[row], splat(1.0)), sqrt(precision)
        variance, shape, _, error = dispersion
        a, b, inflation = shape * p, shape * q, 1.0 + trials * variance
        first = negative_binomial(count, expected, a, stirling_error(a))
        second = negative_binomial(trials - count, others, b, stirling_error(b))
        of_total = stirling_error_from_one(shape + trials) - error
        exponent = first[0] + second[0] - of_total + self.log_peaks[row]
        density = exponent, first[1] * second[1] * sqrt(inflation)
        return density, sqrt(precision * (1.0 + variance) / inflation)

    @method
    def reading(self, row: int) -> Interval:
        return Interval(self.intervals[row, 0], 0.0, self.intervals[row, 1], self.intervals[row, 2])


class BernoulliRows(NamedTuple):
    signs: Floats  # −1 for the event, and +1 for the other outcome
    origin: Floats  # lane table, whose precision all that follows takes

    @method
    def density_at(
        self, contamination: Any, centre: Lanes, spread: Spread, row: int, at: int
    ) -> Term:
        """The probability is all in the factor, and nothing is measured on the natural scale."""
        odds = exp(self.signs[row] * (centre + load(self.origin, 0, at)))
        inlier = 0.0 * odds, 1.0 / (1.0 + odds)
        term: Term = contamination.mix(Value(0.0, 0.0), inlier, centre, inlier, spread[1], row, at)
        return term


@saved_part("binomial")
@dataclass(frozen=True)
class Binomial(ExponentialFamily):
    family_name = "binomial"
    formula = "Binomial(trials, mean)"
    summary = "a binomial law for the successes, which any scatter makes beta-binomial"
    cost = 8.0
    natural, size_option, discrete = "logit", "trials", True
    links = "logit", "probit", "log", "identity"
    ratios: ClassVar = {"log": "risk ratio", "logit": "odds ratio"}

    @classmethod
    def asked_for(cls, spec: Spec, observations: Observations) -> Binomial:
        family = super().asked_for(spec, observations)
        single = (observations.response.sizes == 1).all()
        return YesOrNo.of(spec, observations) if single else family

    def check(self, observations: Observations) -> None:
        response, spread = observations.response, observations.for_every_input_row
        name = quoted(response.name)
        require_counts(response.sizes, "trials", observations)
        require_counts(response.y, name, observations, "; give the successes and their trials")
        fault = "which is more successes than its trials"
        if response.size is None:
            fault = "but without trials a binomial response is 0 or 1"
        too_many = spread(np.rint(response.y) - np.rint(response.sizes)) > 0
        refuse_first(too_many, observations.table, f"{name} is {{:g}}, {fault}", spread(response.y))

    def law_kernel(self, rows: RowSetting) -> BinomialKernel:
        response = rows.observations.response
        counts, trials = np.rint(response.y), np.rint(response.sizes)
        peaks = log_peaks(counts) + log_peaks(trials - counts) - log_peaks(trials)
        intervals = self.intervals(response, rows.scaling.centre)
        return BinomialKernel(counts, trials, peaks, intervals, rows.has_scatter)

    def rough_mean(self, response: Response) -> Floats:
        return (response.y + HALF_COUNT) / (response.sizes + 2 * HALF_COUNT)

    def variance_terms(self, mean: Floats, size: Floats) -> tuple[Floats, Floats]:
        of_one = mean * (1 - mean)
        return of_one / size, of_one * (1 - 1 / size)

    def outlier_variance(self, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        counting = 1 / (size * mean + HALF_COUNT) + 1 / (size * (1 - mean) + HALF_COUNT)
        return counting * _inflation(size, dispersion)

    def deviance(self, observed: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        divergence = special.rel_entr(observed, mean) + special.rel_entr(1 - observed, 1 - mean)
        return np.asarray(2 * size * divergence / _inflation(size, dispersion))

    def cdf(self, y: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        y, mean, size, dispersion = np.broadcast_arrays(np.rint(y), mean, size, dispersion)
        level, inside = (y >= size).astype(float), (y >= 0) & (y < size)
        plain = inside & ((size - 1) * dispersion < 1e-8)
        level[plain] = special.betainc((size - y)[plain], y[plain] + 1, 1 - mean[plain])
        rest = inside & ~plain
        a, b = mean[rest] / dispersion[rest], (1 - mean[rest]) / dispersion[rest]
        level[rest] = _beta_binomial_cdf(a, b, y[rest] + 1, (size - y)[rest])
        return level

    def sf(self, y: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        return self.cdf(size - np.rint(y) - 1, 1 - mean, size, dispersion)

    def log_mass(self, y: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        a, b = mean / dispersion, (1 - mean) / dispersion
        mixed = special.betaln(a + y, b + size - y) - special.betaln(a, b)
        plain = special.xlogy(y, mean) + special.xlog1py(size - y, -mean)
        ways = -np.log1p(size) - special.betaln(y + 1, size - y + 1)
        return np.asarray(ways + np.where((size - 1) * dispersion < 1e-8, plain, mixed))

    def draw(
        self, mean: Floats, size: Floats, dispersion: Floats, rng: np.random.Generator
    ) -> Floats:
        chance = rng.beta(mean / dispersion, (1 - mean) / dispersion)
        return np.asarray(rng.binomial(np.rint(size).astype(np.int64), chance), float)

    def row_formula(self, response: Response, *, has_scatter: bool) -> str:
        return "BetaBinomial(trials, mean, precision 1 / scatter²)" if has_scatter else self.formula

    def variance_formula(self, of_scatter_and_errors: str) -> str:
        return (
            "the variance of a good row's empirical logit; outliers are drawn on the logit scale "
            "and then rounded"
        )

    def remark(self, spec: Spec, name: Naming) -> str | None:
        text = (
            "The scatter is overdispersion: a row's trials correlate by scatter² / (1 + scatter²)."
        )
        return text if spec.scatter else None


@saved_part("yes or no")
@dataclass(frozen=True)
class YesOrNo(Binomial):
    """One trial a row, which can show no overdispersion."""

    formula = "Bernoulli(mean)"
    summary = "a Bernoulli law for the outcomes"
    cost = 0.5
    takes_scatter, two_valued = False, True

    @classmethod
    def of(cls, spec: Spec, observations: Observations) -> Self:
        unusable = {
            "scatter": isinstance(spec.scatter, str),
            "limits": observations.response.side.any(),
            "truncation": observations.response.window,
        }
        for what in (what for what, given in unusable.items() if given):
            raise InputError(f"A yes/no response has one trial a row, so it can have no {what}.")
        return cls()

    def check(self, observations: Observations) -> None:
        super().check(observations)
        several = observations.for_every_input_row(observations.response.sizes) > 1
        refuse_first(several, observations.table, "there are several trials, and the fit had one")

    def kernel_for(self, rows: RowSetting) -> Callable[[Values], Any]:
        self.check(rows.observations)
        signs = 1 - 2 * np.rint(rows.observations.response.y)
        return lambda v: BernoulliRows(signs, v.lanes(np.full(v.size, rows.scaling.centre)))

    def cdf(self, y: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        return np.where(y < 0, 0.0, np.where(y < 1, 1 - mean, 1.0))

    def row_formula(self, response: Response, *, has_scatter: bool) -> str:
        return self.formula

    def variance_formula(self, of_scatter_and_errors: str) -> str:
        return ""

    def remark(self, spec: Spec, name: Naming) -> None:
        return None


def _inflation(trials: Floats, dispersion: Floats) -> Floats:
    """Of the variance, over the binomial's."""
    return (1 + trials * dispersion) / (1 + dispersion)


def _beta_binomial_cdf(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    """P(Beta(a, b) < Beta(c, d)), which is that of under c successes in c + d − 1 trials."""
    mirrored = d < c
    level = _lower_tail(*np.where(mirrored, [b, a, d, c], [a, b, c, d]))
    level = np.where(mirrored, 1 - level, level)
    lost = mirrored & (level < _FEW_DIGITS)
    level[lost] = _lower_tail(a[lost], b[lost], c[lost], d[lost])
    return level


def _lower_tail(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    level, few = np.empty(len(a)), c <= _MOST_TERMS
    level[few] = _summed(a[few], b[few], c[few], d[few])
    # The narrower of the two is nearly Normal in its logit, and the other is smooth across it.
    swapped = (1 / a + 1 / b < 1 / c + 1 / d)[~few]
    shapes = np.array([a, b, c, d])[:, ~few]
    level[~few] = _integrated(*np.where(swapped, shapes[::-1], shapes))
    return level


def _summed(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    trials = c + d - 1
    term = np.exp(special.betaln(b + trials, a) - special.betaln(b, a))
    # Those log betas cancel to noise where a dwarfs the trials. These, equal to them, then do not.
    large = a > trials
    term[large] = np.exp(special.betaln(a + b, trials) - special.betaln(b, trials))[large]
    total = np.zeros(len(a))
    for k in range(int(c.max(initial=0))):
        total += term * (k < c)
        left = np.maximum(trials - k, 1)
        term = term * (k < c) * left * (a + k) / ((k + 1) * (b + (left - 1)))
    return total


def _integrated(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    total, weights, peak = np.zeros(len(a)), np.zeros(len(a)), c / (c + d)
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        step = node * np.sqrt(1 / c + 1 / d)
        growth = np.log1p(peak * np.expm1(step))
        share = weight * np.exp(c * step - (c + d) * growth + node**2 / 2)
        total += share * special.betainc(a, b, peak * np.exp(step - growth))
        weights += share
    return total / weights
