"""A log density of the user's own, evaluated by NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from inlier.arrays import Floats
from inlier.data.covariates import Covariates
from inlier.data.measurements import Response
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.data.truncation import Window
from inlier.errors import InputError
from inlier.family import Family
from inlier.model.constants import CURVE_PRIOR_ERRORS, CURVE_PRIOR_SIZES
from inlier.model.distributions.base import Distribution, Law, RowSetting
from inlier.model.distributions.quadrature import log_integral
from inlier.model.initial_fits import InitialFits
from inlier.model.layout import Values
from inlier.model.parameters import Parameter
from inlier.model.part import Naming, saved_part
from inlier.model.priors import Student2
from inlier.model.readings import FAR, Interval, Value
from inlier.model.terms import Spread, Term, mixed
from inlier.model.user_parameters import checked_bounds, checked_start
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, as_lanes, load, splat
from inlier.text import printable, quoted

_CACHED_FLOATS = 2**15  # it is called on pieces whose temporaries stay in cache
_DECADES = (8.0, 2.0, 0.5, 0.5, 0.1, 0.02)  # how far each round of the first estimate looks
_PULL_TO_START = 0.2  # in log density for an e-fold; it holds a parameter that the data leave open
_STEPS = np.linspace(-1, 1, 17)


class TabulatedRows(NamedTuple):
    log_density: Floats  # lane table, of standardised y
    y: Floats
    inverse_width: float

    @method
    def density_at(
        self, contamination: Any, centre: Lanes, spread: Spread, row: int, at: int
    ) -> Term:
        inlier = load(self.log_density, row, at), splat(1.0)
        reading = Value(self.y[row], 0.0)
        return mixed(contamination, reading, inlier, centre, splat(self.inverse_width), row, at)


class TabulatedWindows(NamedTuple):
    log_probability: Floats  # lane table
    intervals: Floats  # (row, 3)
    inverse_width: float

    @method
    def density_at(
        self, contamination: Any, centre: Lanes, spread: Spread, row: int, at: int
    ) -> Term:
        ends, inlier = self.intervals, (load(self.log_probability, row, at), splat(1.0))
        reading = Interval(ends[row, 0], 0.0, ends[row, 1], ends[row, 2])
        return mixed(contamination, reading, inlier, centre, splat(self.inverse_width), row, at)


@saved_part("custom distribution", name=str, width=float, y_scale=float)
@dataclass(frozen=True)
class CustomDistribution(Distribution):
    name: str
    width: float = 1.0  # of a rough fit's residuals, standardised; outliers are scaled by it
    y_scale: float = 1.0
    family: Family | None = None

    summary = "a log density of our own for the good rows"
    cost = 20.0
    takes_scatter = False
    has_quantiles = False

    @classmethod
    def asked_for(cls, spec: Spec, observations: Observations) -> Self:
        response = observations.response
        unusable = {
            "yerr": response.sd.any(),
            "xerr": observations.x_errors,
            "limits": response.side.any(),
            "a form of scatter": isinstance(spec.scatter, str),
        }
        for what in (what for what, given in unusable.items() if given):
            raise InputError(
                f"A Family's logpdf is the whole law of a good row, so it cannot go with {what}."
            )
        family: Family = spec.family
        bounds = checked_bounds(family.bounds, list(family.start))
        parameters = tuple(
            Parameter(name, Student2(start, 1.0, *ends))
            for start, (name, ends) in zip(checked_start(family.start), bounds.items(), strict=True)
        )
        return cls(family.name, family=family, parameters=parameters)

    def bound_to(self, spec: Spec, observations: Observations) -> Self:
        return self if self.family else replace(self, family=spec.family)

    def suited_to(self, initial: InitialFits) -> Self:
        """Priors as a curve has them: about the best values beside a rough fit, and wide."""
        assert self.family is not None
        rows = initial.rows[initial.best.inliers]
        y = initial.observations.response.y[rows]
        mu = initial.scaling.to_data(initial.fitted[rows, None])

        def score(trials: Floats) -> Floats:
            densities = self._log_density(y, mu.repeat(trials.shape[1], axis=1), trials)
            # A rough fit may leave a few rows outside the support, whatever the parameters.
            return np.asarray(np.where(np.isfinite(densities), densities, -1e100).sum(axis=0))

        ends = np.array([each.prior.support for each in self.parameters]).reshape(-1, 2)
        best, errors = _maximum(score, checked_start(self.family.start), ends)
        if score(best[:, None])[0] < -0.5e100 * len(y):
            raise InputError(
                f"{quoted(self.name)} is not finite on most rows, at its start values or near "
                "them. Check the start, the bounds and the range of the response."
            )
        beside = self._log_density(y + 1e-3 * np.pi, mu, best[:, None])
        if initial.observations.response.window and not np.isfinite(beside).any():
            raise InputError(
                f"{quoted(self.name)} has a density only at whole numbers, so it cannot be "
                "integrated over a window. Truncate it in its own code, or use family='poisson'."
            )
        sizes = np.maximum(np.abs(best), errors)
        scales = np.clip(CURVE_PRIOR_ERRORS * errors, *np.outer(CURVE_PRIOR_SIZES, sizes))
        scales *= initial.spec.prior_scale
        parameters = tuple(
            replace(
                each,
                prior=Student2(best[j], scales[j], *ends[j]),
                log_beyond=0.3 * sizes[j],
                start=(best[j], errors[j] * initial.shrinkage),
            )
            for j, each in enumerate(self.parameters)
        )
        width = initial.best.scatter
        return replace(self, width=width, y_scale=initial.scaling.scale, parameters=parameters)

    @property
    def formula(self) -> str:
        return f"{self.name}({', '.join(['relation', *(each.name for each in self.parameters)])})"

    def tabulates(self, response: Response) -> bool:
        return True

    def variance_formula(self, of_scatter_and_errors: str) -> str:
        return f"{self.width * self.y_scale:.4g}², the variance about a rough fit"

    def kernel_for(self, rows: RowSetting) -> Callable[[Values], TabulatedRows]:
        y, log_scale = rows.observations.response.y, math.log(rows.scaling.scale)
        standardised = rows.scaling.from_data(y)

        def kernel(values: Values) -> TabulatedRows:
            own = np.array([values.of(each.name) for each in self.parameters])
            table = self._log_density(y, rows.predict(values), own.reshape(-1, values.size))
            return TabulatedRows(as_lanes(table + log_scale), standardised, 1 / self.width)

        return kernel

    def window_kernel_for(self, rows: RowSetting, window: Window) -> Callable[[Values], Any]:
        low, high = window.low.y, window.high.y
        start, end = rows.scaling.from_data(low), rows.scaling.from_data(high)
        anchor = np.where(np.isfinite(start), start, np.where(np.isfinite(end), end, 0.0))
        intervals = np.column_stack([anchor, (anchor - start).clip(max=FAR), end - anchor])
        intervals, y = intervals.clip(max=FAR), rows.observations.response.y

        def kernel(values: Values) -> TabulatedWindows:
            own = np.array([values.of(each.name) for each in self.parameters])
            mu, own = rows.predict(values), own.reshape(-1, values.size)
            table = log_integral(
                lambda at: self._log_density(at, mu, own),
                low[:, None],
                high[:, None],
                y[:, None],
                mu,
                self.width * self.y_scale,
            )
            return TabulatedWindows(as_lanes(table), intervals, 1 / self.width)

        return kernel

    def log_jacobians(self, rows: RowSetting) -> Floats:
        return np.full(len(rows.observations), -math.log(rows.scaling.scale))

    def law(self, values: Values, covariates: Covariates, relation: Floats, sd: Floats) -> Law:
        return _UnknownLaw(relation, np.full((1, 1), self.width * self.y_scale))

    def remark(self, spec: Spec, name: Naming) -> str:
        return (
            f"{self.name} gives no distribution function, so the checks of the residuals and the "
            "predictive intervals are skipped."
        )

    def _log_density(self, y: Floats, mu: Floats, parameters: Floats) -> Floats:
        """(row, vector). `y` has that shape too, or one value for each row."""
        step = max(1, _CACHED_FLOATS // len(y)) if self._broadcasts else 1
        table = np.empty(mu.shape)
        for at in range(0, mu.shape[1], step):
            which: Any = slice(at, at + step) if step > 1 else at
            responses = y[:, which] if y.ndim == 2 else y[:, None] if step > 1 else y
            table[:, which] = self._call(responses, mu[:, which], parameters[:, which])
        return table

    def _call(self, y: Floats, mu: Floats, parameters: Floats) -> Floats:
        assert self.family is not None
        named = {each.name: parameters[j].copy() for j, each in enumerate(self.parameters)}
        with np.errstate(all="ignore"):
            result = np.asarray(self.family.logpdf(y.copy(), mu.copy(), **named), dtype=float)
        if result.shape != mu.shape:
            raise InputError(
                printable(f"{self.name} must give one log density for each y, and not their sum.")
            )
        return result

    @cached_property
    def _broadcasts(self) -> bool:
        """Whether it takes many parameter vectors at once, and gives what single calls give."""
        assert self.family is not None
        y, mu = np.array([0.0, 1.0, 2.0]), np.linspace(0.2, 0.9, 12).reshape(3, 4)
        varied = checked_start(self.family.start)[:, None] * np.linspace(1, 1.003, 4)
        with suppress(Exception):  # single calls will show whether the fault is the function's own
            singly = [self._call(y, mu[:, j], varied[:, j]) for j in range(4)]
            return np.allclose(self._call(y[:, None], mu, varied).T, singly, equal_nan=True)
        return False


@dataclass(frozen=True)
class _UnknownLaw:
    mean: Floats
    sd: Floats

    def residuals(self, y: Floats) -> Floats:
        return (y - self.mean) / self.sd

    def sample(self, levels: Floats) -> Floats:
        return np.full(self.mean.shape, np.nan)

    normal_scores = quantiles = sample


def _maximum(
    score: Callable[[Floats], Floats], start: Floats, ends: Floats
) -> tuple[Floats, Floats]:
    """The best values and their rough errors, by ever finer scans of one parameter at a time."""
    low, high = ends.T
    best, errors = start.copy(), np.zeros(len(start))
    for decades in _DECADES:
        for j, value in enumerate(best):
            size = abs(value) or 1.0
            near = size * np.r_[10 ** (decades * _STEPS), -(10 ** (decades * _STEPS))]
            tried = np.r_[value, near, value + min(decades, 1) * size * _STEPS]
            if math.isfinite(high[j] - low[j]):
                tried = np.r_[tried, low[j] + (high[j] - low[j]) * (_STEPS + 1) / 2]
            elif math.isfinite(end := low[j] if math.isfinite(low[j]) else high[j]):
                tried = np.r_[tried, end + near]
            tried = tried[(tried > low[j]) & (tried < high[j])]
            trials = np.repeat(best[:, None], len(tried), axis=1)
            trials[j] = tried
            scores = score(trials)
            e_folds = np.abs(
                np.arcsinh(tried / (abs(start[j]) or 1.0)) - np.arcsinh(np.sign(start[j]))
            )
            best[j] = tried[(scores - _PULL_TO_START * e_folds).argmax()]
            plausible = tried[scores > scores.max() - 0.5]
            errors[j] = min(max(np.ptp(plausible) / 2, 0.01 * size), size)
    return best, errors
