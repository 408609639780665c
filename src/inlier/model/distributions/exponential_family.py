"""What the Poisson, binomial and gamma laws share: a natural scale, and quantile residuals.

Their scatter is a pure number. It and the outliers live on the natural scale, whose unit is one.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import ndtri

from inlier.arrays import Floats, Ints, Mask
from inlier.data.covariates import Covariates
from inlier.data.measurements import Response
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.data.truncation import Window
from inlier.errors import InputError
from inlier.model.distributions.base import Distribution, Law, RowSetting
from inlier.model.layout import Values
from inlier.model.links import LINKS
from inlier.model.part import Naming
from inlier.model.readings import FAR, Interval
from inlier.model.terms import Spread, Term, mixed
from inlier.simd.jit import inline, method
from inlier.simd.lanes import Lanes, as_lanes, at_least, if_less, load, splat, sqrt
from inlier.simd.special import EXACT, exp, stirling_error

# Below this a law is its limit without scatter, to all the digits that are kept.
LEAST_VARIANCE = 1e-24
_LEAST_TAIL = 1e-280  # SciPy's distribution functions underflow soon after
_EXACT_SCORES = 6.0  # beyond this, one minus a distribution function has too few digits
_JITTER_SEED = 1996, 236  # of the randomised residuals, and unlike any that made a user's data


# scatter², and its inverse, which is a shape; that shape's root, and its `stirling_error`.
Dispersion: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes]


@inline
def _dispersion(variance: Lanes) -> Dispersion:
    variance = at_least(variance, LEAST_VARIANCE)
    shape = 1.0 / variance
    return variance, shape, sqrt(shape), stirling_error(shape)


class NaturalRows(NamedTuple):
    """Rows whose `law` has `good_row(centre, dispersion, row)`, and `reading(row)`.

    The first gives the row's `Density`, and the inverse of the sd by which outliers are scaled.
    """

    law: Any
    origin: float
    even: Floats  # lane table of the `Dispersion`, if all rows have one; else empty

    @method
    def dispersion_at(self, spread: Spread, at: int) -> Dispersion:
        table = self.even
        if len(table) == 0:
            return _dispersion(spread[0])
        return load(table, 0, at), load(table, 1, at), load(table, 2, at), load(table, 3, at)

    @method
    def density_at(
        self, contamination: Any, centre: Lanes, spread: Spread, row: int, at: int
    ) -> Term:
        dispersion, reading = self.dispersion_at(spread, at), self.law.reading(row)
        inlier, inverse_sd = self.law.good_row(centre + self.origin, dispersion, row)
        return mixed(contamination, reading, inlier, centre, inverse_sd, row, at)


class NaturalRowsWithLimits(NamedTuple):
    measured: NaturalRows
    places: Ints  # of each row among the limits, or −1
    log_tails: Floats  # lane table: the probability of each limit for a good row
    intervals: Floats  # (limit, 3)

    @method
    def density_at(
        self, contamination: Any, centre: Lanes, spread: Spread, row: int, at: int
    ) -> Term:
        place = self.places[row]
        if place < 0:
            return self.measured.density_at(contamination, centre, spread, row, at)
        law, origin, _ = self.measured
        inverse_sd = law.good_row(centre + origin, self.measured.dispersion_at(spread, at), row)[1]
        ends = self.intervals
        reading = Interval(ends[place, 0], 0.0, ends[place, 1], ends[place, 2])
        inlier = load(self.log_tails, place, at) + 0.0 * centre, splat(1.0)
        return mixed(contamination, reading, inlier, centre, inverse_sd, row, at)


class PositiveCounts(NamedTuple):
    """The probability of a count above zero, which needs no distribution function."""

    zeros: NaturalRows
    intervals: Floats  # (row, 3)

    @method
    def density_at(
        self, contamination: Any, centre: Lanes, spread: Spread, row: int, at: int
    ) -> Term:
        law, origin, _ = self.zeros
        zero, inverse_sd = law.good_row(centre + origin, self.zeros.dispersion_at(spread, at), row)
        ends = self.intervals
        reading = Interval(ends[row, 0], 0.0, ends[row, 1], ends[row, 2])
        rate = -zero[0]  # a count of zero has all of its probability in the exponent
        rest = if_less(rate, 1e-5, rate - 0.5 * rate * rate, 1.0 - exp(-rate, EXACT))
        inlier = 0.0 * centre, rest
        return mixed(contamination, reading, inlier, centre, inverse_sd, row, at)


@dataclass(frozen=True)
class ExponentialFamily(Distribution):
    """In its methods `size` is the trials or the exposure, and `dispersion` is scatter²."""

    # Whether its kernel has the log probability of a zero to full precision, as an exponent alone.
    simple_zero: ClassVar[bool] = False

    @classmethod
    def asked_for(cls, spec: Spec, observations: Observations) -> Self:
        response = observations.response
        unusable = {
            "yerr": spec.yerr is not None or response.sd.any(),
            f"scatter={spec.scatter!r}": isinstance(spec.scatter, str) and not spec.scatter_terms,
        }
        for what in (what for what, given in unusable.items() if given):
            raise InputError(
                f"The {cls.family_name} family sets each row's noise from its mean, so it "
                f"cannot go with {what}."
            )
        return cls()

    @abstractmethod
    def law_kernel(self, rows: RowSetting) -> Any:
        """The `law` of `NaturalRows`."""

    @abstractmethod
    def cdf(self, y: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats: ...

    @abstractmethod
    def sf(self, y: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        """One minus `cdf`, with all of its digits where that is small."""

    @abstractmethod
    def draw(
        self, mean: Floats, size: Floats, dispersion: Floats, rng: np.random.Generator
    ) -> Floats: ...

    @abstractmethod
    def log_mass(self, y: Floats, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        """The log probability of a count, or the log density."""

    def log_far_tail(self, y: Floats, upwards: Mask, *arguments: Floats) -> Floats:
        """From y outwards, where a float cannot hold it. So far out, it falls geometrically."""
        step = np.where(upwards, 1.0, -1.0) * (1.0 if self.discrete else 1e-6 * y)
        with np.errstate(all="ignore"):
            first = self.log_mass(y, *arguments)
            fall = np.fmax(first - self.log_mass(y + step, *arguments), 1e-12)
            tail = first - np.log(-np.expm1(-fall) if self.discrete else fall / np.abs(step))
        return np.where(np.isfinite(tail), tail, np.log(_LEAST_TAIL))

    @abstractmethod
    def outlier_variance(self, mean: Floats, size: Floats, dispersion: Floats) -> Floats:
        """A good row's on the natural scale, kept finite where the mean is near an end."""

    def tabulates(self, response: Response) -> bool:
        window = response.window
        return bool(response.side.any() or (window and not self._lacks_only_zero(window)))

    def _lacks_only_zero(self, window: Window) -> bool:
        low, high = window.low.y, window.high.y
        return self.simple_zero and bool(((low > 0) & (low <= 1) & (high == np.inf)).all())

    def response_at(self, natural: Floats, covariates: Covariates) -> Floats:
        y = covariates.sizes[:, None] * LINKS[self.natural].inverse(natural.clip(-200, 200))
        return np.rint(y) if self.discrete else y

    def outlier_widths(
        self, covariates: Covariates, mean: Floats, error_bar: Floats, scatter: Floats
    ) -> tuple[Floats, Floats]:
        return error_bar, self.outlier_variance(mean, covariates.sizes[:, None], scatter)

    def intervals(self, response: Response, origin: float) -> Floats:
        """(row, 3): the stretch of the natural scale that each row stands for, as `Interval`s."""
        return self._stretches(*_ends(response), response.sizes, origin)

    def _stretches(self, least: Floats, most: Floats, size: Floats, origin: float) -> Floats:
        link, half = LINKS[self.natural], 0.5 * self.discrete
        with np.errstate(all="ignore"):
            low, high = link.of_mean((least - half) / size), link.of_mean((most + half) / size)
            # The ends of a large count share most of their digits.
            narrow = link.slope(least / size) * (most - least + 2 * half) / size
            width = np.where(high - low < 1e-4, narrow, high - low)
        open_below, open_above = ~np.isfinite(low), ~np.isfinite(high)
        anchor = np.where(open_below, np.where(open_above, origin, high), low)
        above = np.where(open_above, FAR, np.where(open_below, 0.0, width))
        return np.column_stack([anchor - origin, FAR * open_below, above])

    def kernel_for(self, rows: RowSetting) -> Callable[[Values], Any]:
        self.check(rows.observations)
        response = rows.observations.response
        if not response.side.any():
            return self._measured(rows)
        ends = self._within(response.censored_window()) if response.window else _ends(response)
        return self._between(rows, np.flatnonzero(response.side), *ends)

    def window_kernel_for(self, rows: RowSetting, window: Window) -> Callable[[Values], Any]:
        observations, ends = rows.observations, self._within(window)
        if not self._lacks_only_zero(window):
            return self._between(rows, np.arange(len(observations)), *ends)
        response = replace(observations.response, y=np.zeros(len(observations)))
        zeros = self._measured(replace(rows, observations=replace(observations, response=response)))
        intervals = self._stretches(*ends, response.sizes, float(rows.scaling.centre))
        return lambda values: PositiveCounts(zeros(values), intervals)

    def _within(self, window: Window) -> tuple[Floats, Floats]:
        low, high = window.low.y, window.high.y
        return (np.ceil(low), np.floor(high)) if self.discrete else (low, high)

    def _measured(self, rows: RowSetting) -> Callable[[Values], NaturalRows]:
        of_values, origin = self.law_kernel(rows), float(rows.scaling.centre)

        def measured(values: Values) -> NaturalRows:
            if rows.even_variance is None:
                return NaturalRows(of_values, origin, np.empty((0, 0)))
            return NaturalRows(
                of_values, origin, as_lanes(*_dispersion(rows.even_variance(values)))
            )

        return measured

    def _between(
        self, rows: RowSetting, limits: Ints, least: Floats, most: Floats
    ) -> Callable[[Values], NaturalRowsWithLimits]:
        """The rows `limits` are known only to lie between their ends, or at one."""
        response, measured = rows.observations.response, self._measured(rows)
        places = np.full(len(response.y), -1)
        places[limits] = np.arange(len(limits))
        least, most, size = least[limits], most[limits], response.sizes[limits]
        intervals = self._stretches(least, most, size, float(rows.scaling.centre))

        def kernel(values: Values) -> NaturalRowsWithLimits:
            mean, dispersion = rows.mean_and_scatter(values, limits)
            dispersion = np.maximum(dispersion, LEAST_VARIANCE)
            law = ExponentialFamilyLaw(self, mean, size[:, None], dispersion)
            tails = law.log_probability(least[:, None] - self.discrete, most[:, None])
            return NaturalRowsWithLimits(measured(values), places, as_lanes(tails), intervals)

        return kernel

    def log_jacobians(self, rows: RowSetting) -> Floats:
        response = rows.observations.response
        if self.discrete:
            return np.zeros(len(response.y))
        slope = LINKS[self.natural].slope(response.y) * np.abs(response.slope)
        return np.where(response.side, 0.0, np.log(slope))

    def law(self, values: Values, covariates: Covariates, relation: Floats, sd: Floats) -> Law:
        return ExponentialFamilyLaw(self, relation, covariates.sizes[:, None], sd**2)

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        if self.discrete and observations.response.side.any():
            yield "A limit includes its own value."


def _ends(response: Response) -> tuple[Floats, Floats]:
    """The least and the most that each row may be."""
    y, side = response.y, response.side
    return np.where(side > 0, -np.inf, y), np.where(side < 0, np.inf, y)


@dataclass(frozen=True)
class ExponentialFamilyLaw:
    family: ExponentialFamily
    unit_mean: Floats
    size: Floats
    dispersion: Floats

    @cached_property
    def arguments(self) -> tuple[Floats, Floats, Floats]:
        link = LINKS[self.family.natural]
        mean = self.unit_mean.clip(1e-100, min(link.high - 2e-16, 1e100))
        return mean, self.size, self.dispersion

    @property
    def mean(self) -> Floats:
        return self.unit_mean * self.size

    @property
    def sd(self) -> Floats:
        mean, size, dispersion = self.arguments
        fixed, factor = self.family.variance_terms(mean, size)
        return np.sqrt(fixed + dispersion * factor) * LINKS[self.family.natural].slope(mean)

    def sample(self, levels: Floats) -> Floats:
        """Drawing is many times faster than inverting these laws."""
        rng = np.random.default_rng(levels.ravel()[:4].view(np.uint64))
        mean, size, dispersion = np.broadcast_arrays(*self.arguments)
        known = np.isfinite(mean + dispersion)
        drawn = np.full(mean.shape, np.nan)
        drawn[known] = self.family.draw(mean[known], size[known], dispersion[known], rng)
        return drawn

    def quantiles(self, levels: Floats) -> Floats:
        """By bisection, between the bounds of Cantelli's inequality."""
        levels, mean, size, dispersion = np.broadcast_arrays(levels, *self.arguments)
        fixed, factor = self.family.variance_terms(mean, size)
        sd, odds = size * np.sqrt(fixed + dispersion * factor), np.sqrt(levels / (1 - levels))
        low, high = np.maximum(mean * size - sd / odds, 0), mean * size + sd * odds
        if discrete := self.family.discrete:
            low, high = np.ceil(low) - 1, np.floor(high)
        while (live := high - low > np.maximum(discrete, 1e-3 * np.fmin(high, sd) + 1e-100)).any():
            middle = (low[live] + high[live]) / 2
            middle = np.floor(middle) if discrete else middle
            short = self.family.cdf(middle, mean[live], size[live], dispersion[live]) < levels[live]
            low[live], high[live] = np.where(short, [middle, high[live]], [low[live], middle])
        return np.asarray(high)

    def log_probability(self, above: Floats, up_to: Floats) -> Floats:
        """Of a range, from the tails that lie away from the mean."""
        above, up_to, mean, size, dispersion = np.broadcast_arrays(above, up_to, *self.arguments)
        upwards = np.isinf(up_to) | (above > mean * size)
        probability = np.zeros(mean.shape)
        for tail, these, ends in (
            (self.family.sf, upwards, (above, up_to)),
            (self.family.cdf, ~upwards, (up_to, above)),
        ):
            probability[these & np.isinf(ends[0])] = 1.0
            for end, sign in zip(ends, (1.0, -1.0), strict=True):
                at = these & np.isfinite(end)
                probability[at] += sign * tail(end[at], mean[at], size[at], dispersion[at])
        logarithm = np.log(np.maximum(probability, _LEAST_TAIL))
        if (far := probability < _LEAST_TAIL).any():
            nearest = np.where(upwards, above + self.family.discrete, up_to)[far]
            arguments = mean[far], size[far], dispersion[far]
            logarithm[far] = self.family.log_far_tail(nearest, upwards[far], *arguments)
        return logarithm

    def normal_scores(self, y: Floats) -> Floats:
        """Quantile residuals (Dunn & Smyth 1996): a count is placed at random within its step."""
        level = self.family.cdf(y, *self.arguments)
        if self.family.discrete:
            within = np.random.default_rng(_JITTER_SEED).random(level.shape)
            level += within * (self.family.cdf(y - 1, *self.arguments) - level)
        return self.scores(level, y)

    residuals = normal_scores

    def scores(self, level: Floats, y: Floats) -> Floats:
        """The Normal deviate of a level near y's. Far out, the deviance takes over."""
        z = ndtri(level.clip(0.0, 1.0))
        if not (far := np.abs(z) > _EXACT_SCORES).any():
            return np.asarray(z)
        mean, size, dispersion = self.arguments
        possible = (y >= 0) & (y <= size * LINKS[self.family.natural].high - self.family.discrete)
        with np.errstate(all="ignore"):
            deviance = self.family.deviance(y / size, mean, size, dispersion)
            beyond = np.sign(z) * np.fmax(np.sqrt(deviance), _EXACT_SCORES)
        return np.where(far & possible, beyond, np.where(far, np.sign(z) * 38.0, z))
