"""A curve as a mean function. Its values are its parameters, in the data's units."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.names import unknown
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.models.curves.fitter import CurveFitter
from inlier.models.curves.function import Curve, ExpressionCurve, FunctionCurve
from inlier.models.kernels.means import Tabulated
from inlier.models.parameters import UNBOUNDED, Parameter
from inlier.models.priors import Student2, Unit
from inlier.simd.lanes import lane_table
from inlier.text import printable

MAX_PARAMETERS = 50
_CACHED_FLOATS = 2**15  # curves are evaluated in pieces whose temporaries stay in cache


class CurveMean:
    def __init__(self, observations: Observations, spec: Spec, y_unit: Unit) -> None:
        self.names, self._start = tuple(spec.start or ()), _start_values(spec)
        self.y_unit, self._spec = y_unit, spec
        self._bounds = _bounds(spec, self.names)
        self._x = np.ascontiguousarray(observations.x.T)
        self._curve: Curve
        if spec.function:
            inside = np.clip(self._start, *self._limits())
            one_predictor = observations.design.names == ("x",)
            self._curve = FunctionCurve(
                spec.function, self.names, inside, self._x, one_predictor=one_predictor
            )
        else:
            assert observations.curve is not None
            self._curve = ExpressionCurve(observations.curve, self.names, observations.design.names)
        self.undetermined: list[str] = []  # parameters that the curve does not feel at its best fit
        self.thread_safe, self.row_by_row = self._curve.batched, self._curve.row_by_row
        self.cost = 8.0 if self._curve.batched else 2000.0
        self.resolution = 1e-14 * (1 + abs(y_unit.centre) / y_unit.scale)

    def _limits(self) -> Floats:
        """(2, parameter): where the bounds and the user's priors both allow each to be."""
        ends = [
            self._parameter(name, 0, 1, 1).prior.support
            if name in self._spec.user_priors
            else bounds
            for name, bounds in self._bounds.items()
        ]
        return np.array(ends, dtype=float).T

    def fitter(self, rows: Ints, y: Floats, *, robust: bool) -> CurveFitter:
        x = self._x.take(rows, axis=1)
        self.searched = CurveFitter(
            self._curve, x, y, self.y_unit, self._start, self._limits(), robust=robust
        )
        return self.searched

    def parameters(self, fit: Floats, root: Floats) -> list[Parameter]:
        """Priors about the best fit, wide beside each parameter's size and its standard error.

        The size is its value, or if larger the change that moves the curve by the spread of y.
        """
        with np.errstate(all="ignore"):
            jacobian = self.searched.jacobian(fit[None], self.searched.residuals(fit[None]))[0]
            smooth = self.searched.smooth_at_zero(fit)
            reach = 0.5 / np.sqrt((jacobian**2).mean(axis=1))
        known = np.maximum(np.abs(fit), np.abs(self._start))
        most = np.where(self._start == 0, np.inf, 100 * known)
        sizes = np.maximum(np.abs(fit), np.where(reach < most, reach, np.where(known, known, 1.0)))
        errors = np.linalg.norm(root, axis=1)
        scales = np.clip(6 * errors, 2 * sizes, 10 * sizes)
        self.undetermined = [self.names[j] for j in np.flatnonzero(errors > 3 * sizes)]
        knees = np.where(smooth | (errors > 30 * sizes), 0.3, 1e-3) * sizes
        described = zip(self.names, fit.tolist(), scales.tolist(), knees.tolist(), strict=True)
        return [self._parameter(*each) for each in described]

    def _parameter(self, name: str, centre: float, scale: float, knee: float) -> Parameter:
        bounds = self._bounds[name]
        prior = Student2(centre, scale * self._spec.prior_scale, *bounds)
        parameter = Parameter(name, prior, log_beyond=knee)
        if name in self._spec.user_priors:
            return parameter.with_prior(self._spec.user_priors[name], bounds)
        return parameter

    def free_linear_parameters(self) -> Ints:
        """Those that enter linearly, and have neither bounds nor a prior of the user's."""
        priors = self._spec.user_priors
        free = [ends == UNBOUNDED and name not in priors for name, ends in self._bounds.items()]
        return np.flatnonzero(self.searched.linear & free)

    def relabellings(self, fits: Floats, precisions: Floats) -> Mask:
        """Which of `fits` repeat an earlier one's curve with values swapped or signs changed.

        The curve is then the same at both, and another one half way between.
        """
        repeats = np.zeros(len(fits), dtype=bool)
        with np.errstate(all="ignore"):
            for first, fit in enumerate(fits[:-1]):
                later = fits[first + 1 :]
                same = self.searched.same_relation(fit, later, precisions)
                same &= ~self.searched.same_relation(fit, (fit + later) / 2, precisions / 30)
                repeats[first + 1 :] |= same & ~repeats[first]
        return repeats

    def values_of_fits(self, fits: Floats) -> Floats:
        return fits

    def to_data(self, values: Floats) -> Floats:
        return values

    def from_data(self, draws: Floats) -> Floats:
        return draws

    def standardised(self, draws: Floats) -> Floats:
        return draws

    def kernel_for(
        self, observations: Observations, x_scale: Floats
    ) -> Callable[[Floats], Tabulated]:
        x, rows = np.ascontiguousarray(observations.x.T), len(observations)
        nudged = []
        if errors := observations.x_errors:
            for column, sd, scale in zip(errors.columns, errors.sd.T, x_scale, strict=True):
                step = 1e-4 * np.where(sd > 0, sd, 1.0) + 1e-12 * np.abs(x[column])
                moved = x.copy()
                moved[column] += np.where(sd > 0, step, 0.0)
                nudged.append((moved, scale / step))
        batch = max(8 if rows < 50_000 else 1, _CACHED_FLOATS // rows)

        def kernel(values: Floats) -> Tabulated:
            table = lane_table((1 + len(nudged)) * rows, values.shape[1])
            for start in range(0, values.shape[1], batch):
                vectors = values[:, start : start + batch]
                lanes = table[:, start : start + vectors.shape[1]]
                curves = self._curve(vectors, x)
                lanes[:rows] = curves.T
                for axis, (moved, per_step) in enumerate(nudged, 1):
                    slopes = (self._curve(vectors, moved) - curves) * per_step
                    lanes[axis * rows : (axis + 1) * rows] = slopes.T
            return Tabulated(table, rows, self.y_unit.centre, 1 / self.y_unit.scale)

        return kernel

    def predict(self, draws: Floats, x: Floats) -> Floats:
        return self._curve(draws, np.ascontiguousarray(x.T)).T


def _start_values(spec: Spec) -> Floats:
    start = spec.start or {}
    if len(start) > MAX_PARAMETERS:
        raise InputError(f"A curve can have at most {MAX_PARAMETERS} parameters.")
    for name, value in start.items():
        if not (isinstance(value, numbers.Real) and math.isfinite(value)):
            raise InputError(printable(f"The start of '{name}' must be a number, not {value!r}."))
    return np.array(list(start.values()), dtype=float)


def _bounds(spec: Spec, names: tuple[str, ...]) -> dict[str, tuple[float, float]]:
    bounds = dict.fromkeys(names, UNBOUNDED)
    for name, ends in (spec.bounds or {}).items():
        if name not in names:
            raise InputError(unknown("curve parameter to bound named", name, names))
        try:
            low, high = (
                wide if end is None else float(end)
                for end, wide in zip(ends, UNBOUNDED, strict=True)
            )
        except (TypeError, ValueError):
            low = high = math.nan
        if not low < high:
            raise InputError(
                printable(f"The bounds of '{name}' must be (low, high), not {ends!r}.")
            )
        bounds[name] = low, high
    return bounds
