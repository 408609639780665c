"""Distributions of one shape, centred on the relation and as wide as scatter and error bars."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from inlier.arrays import Floats
from inlier.data.covariates import Covariates
from inlier.data.measurements import Response
from inlier.data.observations import Observations
from inlier.data.truncation import Window
from inlier.model.distributions.base import Distribution, Law, RowSetting
from inlier.model.distributions.error_bars import error_bar_kernel
from inlier.model.distributions.windows import ValuesOrWindows, WindowRows
from inlier.model.layout import Values
from inlier.model.part import Naming
from inlier.model.readings import Limit, Value
from inlier.model.robust import median
from inlier.model.terms import Spread, Term
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes


class MeasuredRows(NamedTuple):
    shape: Any
    error_bars: Any
    variance: Floats

    @method
    def density_at(
        self, contamination: Any, centre: Lanes, spread: Spread, row: int, at: int
    ) -> Term:
        residual = self.error_bars.residual(row, centre, spread[0], spread[2])
        reading = Value(self.error_bars.y[row], self.variance[row] * spread[2])
        inlier = self.shape.inlier(reading, residual, at)
        term: Term = contamination.mix(reading, inlier, centre, residual, spread[1], row, at)
        return term


class CensoredRows(NamedTuple):
    measured: MeasuredRows
    side: Floats

    @method
    def density_at(
        self, contamination: Any, centre: Lanes, spread: Spread, row: int, at: int
    ) -> Term:
        if self.side[row] == 0:
            return self.measured.density_at(contamination, centre, spread, row, at)
        shape, error_bars, variance = self.measured
        residual = error_bars.residual(row, centre, spread[0], spread[2])
        limit = Limit(error_bars.y[row], variance[row] * spread[2], self.side[row])
        inlier = shape.inlier(limit, residual, at)
        term: Term = contamination.mix(limit, inlier, centre, residual, spread[1], row, at)
        return term


@dataclass(frozen=True)
class LocationScale(Distribution):
    """One shape. Error bars, limits and errors in x come with this class."""

    @abstractmethod
    def shape(self, values: Values) -> Any:
        """A kernel whose `inlier(reading, residual, at)` gives a good row's `Density`."""

    @abstractmethod
    def unit_quantile(self, values: Values, levels: Floats) -> Floats: ...

    @abstractmethod
    def unit_cdf(self, values: Values, z: Floats) -> Floats: ...

    def unit_scores(self, values: Values, z: Floats) -> Floats:
        """The Normal deviates with the same tail probabilities."""
        return np.asarray(ndtri(self.unit_cdf(values, z).clip(1e-15, 1 - 1e-15)))

    def kernel_for(self, rows: RowSetting) -> Callable[[Values], Any]:
        response = rows.observations.response
        error_bars, side = _error_bars(rows, response), response.side
        variance = (response.sd / rows.scaling.scale) ** 2

        def measured(values: Values) -> MeasuredRows:
            return MeasuredRows(self.shape(values), error_bars, variance)

        if not side.any():
            return measured
        if response.window is None:
            return lambda values: CensoredRows(measured(values), side)
        limits = self.window_kernel_for(rows, response.censored_window())
        return lambda values: ValuesOrWindows(measured(values), limits(values), side)

    def window_kernel_for(self, rows: RowSetting, window: Window) -> Callable[[Values], WindowRows]:
        response = rows.observations.response
        low, high = (_error_bars(rows, response.moved_to(end)) for end in (window.low, window.high))
        bounded = np.isfinite(window.low.y), np.isfinite(window.high.y)
        variance = (response.sd / rows.scaling.scale) ** 2
        is_split = bool((response.lower != response.upper).any())
        return lambda v: WindowRows(self.shape(v), low, high, *bounded, variance, is_split)

    def log_jacobians(self, rows: RowSetting) -> Floats:
        response = rows.observations.response
        return np.where(response.side, 0.0, np.log(np.abs(response.slope) / rows.scaling.scale))

    def law(self, values: Values, covariates: Covariates, relation: Floats, sd: Floats) -> Law:
        return _LocationScaleLaw(self, values, relation, sd)

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        response = observations.response
        if response.flux:
            yield "Error bars apply to the stored value, and scatter to its logarithm."
        if (response.lower != response.upper).any():
            yield "Asymmetric error bars give a split distribution."


def _error_bars(rows: RowSetting, response: Response) -> Any:
    sd = response.sd / rows.scaling.scale
    # With no scatter, a limit with no error bar would be a wall. It takes the typical one.
    typical = 0.0 if rows.has_scatter else float(median(sd[sd > 0])) if sd.any() else 1e-6
    return error_bar_kernel(
        response, rows.scaling, rows.independent, typical, fixed=rows.fixed_variance
    )


@dataclass(frozen=True)
class _LocationScaleLaw:
    distribution: LocationScale
    values: Values
    mean: Floats
    sd: Floats

    def sample(self, levels: Floats) -> Floats:
        return self.mean + self.sd * self.distribution.unit_quantile(self.values, levels)

    quantiles = sample

    def residuals(self, y: Floats) -> Floats:
        return (y - self.mean) / self.sd

    def normal_scores(self, y: Floats) -> Floats:
        return self.distribution.unit_scores(self.values, self.residuals(y))
