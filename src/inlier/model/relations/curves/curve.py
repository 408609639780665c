"""A curve as a relation. Its values are its parameters, in the data's units."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.expression import to_text
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.constants import CURVE_PRIOR_ERRORS, CURVE_PRIOR_SIZES
from inlier.model.initial_fits import InitialFits
from inlier.model.parameters import UNBOUNDED, Parameter
from inlier.model.part import saved_part
from inlier.model.priors import Student2
from inlier.model.relations.base import OpenEnds, Relation
from inlier.model.relations.curves.fitter import CurveFitter
from inlier.model.relations.curves.function import Curve, ExpressionCurve, FunctionCurve
from inlier.model.robust import INTERVAL, quantiles
from inlier.model.scaling import Scaling
from inlier.model.schema import from_data, tuple_of
from inlier.model.user_parameters import checked_bounds, checked_start
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, lane_table, load

_CACHED_FLOATS = 2**15  # curves are evaluated in pieces whose temporaries stay in cache


class TabulatedKernel(NamedTuple):
    """A curve that was evaluated outside the kernel."""

    table: Floats  # lane table: the curve at each row, then each slope at each row
    rows: int
    y_centre: float
    per_y_scale: float

    @method
    def centre(self, row: int, at: int) -> Lanes:
        return (load(self.table, row, at) - self.y_centre) * self.per_y_scale

    @method
    def slope(self, predictor: int, row: int, at: int) -> Lanes:
        return load(self.table, (predictor + 1) * self.rows + row, at) * self.per_y_scale


@saved_part("curve", names=tuple_of(str), scaling=from_data, undetermined=tuple_of(str))
@dataclass(frozen=True)
class CurveRelation(Relation):
    undetermined: tuple[str, ...] = ()  # parameters that the curve does not feel at its best fit
    curve: Curve | None = None
    start: Floats | None = None
    limits: Floats | None = None  # (2, parameter): where the bounds and the user's priors allow

    linear = False

    @staticmethod
    def asked_for(spec: Spec, observations: Observations, scaling: Scaling) -> CurveRelation:
        """Its priors are as yet only its bounds."""
        names = tuple(spec.start or ())
        bounds = checked_bounds(spec.bounds, names).items()
        parameters = tuple(Parameter(name, Student2(0, 1, *ends)) for name, ends in bounds)
        return CurveRelation(names, scaling, parameters=parameters).bound_to(spec, observations)

    def bound_to(self, spec: Spec, observations: Observations) -> Self:
        if self.curve:
            return self
        start, variables = checked_start(spec.start), observations.design.names
        allowed = self.with_priors(spec.user_priors, str).parameters
        limits = np.array([each.prior.support for each in allowed], dtype=float).T
        curve: Curve
        if spec.function:
            x, inside = np.ascontiguousarray(observations.x.T), np.clip(start, *limits)
            one = variables == ("x",)
            curve = FunctionCurve(spec.function, self.names, inside, x, one_predictor=one)
        else:
            assert observations.curve is not None
            curve = ExpressionCurve(observations.curve, self.names, variables)
        return replace(self, curve=curve, start=start, limits=limits)

    def suited_to(self, initial: InitialFits) -> Self:
        """Priors about the best fit, wide beside each parameter's size and its standard error.

        The size is its value, or if larger the change that moves the curve by the spread of y.
        """
        fitter, fit = initial.fitter, initial.best.fit
        assert isinstance(fitter, CurveFitter)
        assert self.start is not None
        with np.errstate(all="ignore"):
            jacobian = fitter.jacobian(fit[None], fitter.residuals(fit[None]))[0]
            smooth = fitter.smooth_at_zero(fit)
            reach = 0.5 / np.sqrt((jacobian**2).mean(axis=1))
        known = np.maximum(np.abs(fit), np.abs(self.start))
        most = np.where(self.start == 0, np.inf, 100 * known)
        sizes = np.maximum(np.abs(fit), np.where(reach < most, reach, np.where(known, known, 1.0)))
        errors = np.linalg.norm(initial.best.root * initial.shrinkage, axis=1)
        scales = np.clip(CURVE_PRIOR_ERRORS * errors, *np.outer(CURVE_PRIOR_SIZES, sizes))
        scales *= initial.spec.prior_scale
        knees = np.where(smooth | (errors > 30 * sizes), 0.3, 1e-3) * sizes
        described = zip(self.parameters, fit.tolist(), scales.tolist(), knees.tolist(), strict=True)
        parameters = tuple(
            replace(each, prior=Student2(centre, scale, *each.prior.support), log_beyond=knee)
            for each, centre, scale, knee in described
        )
        undetermined = tuple(self.names[j] for j in np.flatnonzero(errors > 3 * sizes))
        return replace(self, parameters=parameters, undetermined=undetermined)

    @property
    def _bound(self) -> Curve:
        assert self.curve is not None
        return self.curve

    @property
    def cost(self) -> float:
        return 8.0 if self._bound.batched else 2000.0

    @property
    def thread_safe(self) -> bool:
        return self._bound.batched

    @property
    def row_by_row(self) -> bool:
        return self._bound.row_by_row

    def kernel_for(
        self, observations: Observations, x_scale: Floats
    ) -> Callable[[Floats], TabulatedKernel]:
        x, rows = np.ascontiguousarray(observations.x.T), len(observations)
        nudged = []
        if errors := observations.x_errors:
            for column, sd, scale in zip(errors.columns, errors.sd.T, x_scale, strict=True):
                step = 1e-4 * np.where(sd > 0, sd, 1.0) + 1e-12 * np.abs(x[column])
                moved = x.copy()
                moved[column] += np.where(sd > 0, step, 0.0)
                nudged.append((moved, scale / step))
        batch = max(8 if rows < 50_000 else 1, _CACHED_FLOATS // rows)

        def kernel(values: Floats) -> TabulatedKernel:
            table = lane_table((1 + len(nudged)) * rows, values.shape[1])
            for start in range(0, values.shape[1], batch):
                vectors = values[:, start : start + batch]
                lanes = table[:, start : start + vectors.shape[1]]
                curves = self._bound(vectors, x)
                lanes[:rows] = curves.T
                for axis, (moved, per_step) in enumerate(nudged, 1):
                    slopes = (self._bound(vectors, moved) - curves) * per_step
                    lanes[axis * rows : (axis + 1) * rows] = slopes.T
            return TabulatedKernel(table, rows, self.scaling.centre, 1 / self.scaling.scale)

        return kernel

    def predict(self, values: Floats, x: Floats) -> Floats:
        return self._bound(values, np.ascontiguousarray(x.T)).T

    @property
    def resolution(self) -> float:
        return 1e-14 * (1 + abs(self.scaling.centre) / self.scaling.scale)

    def fitter(self, x: Floats, y: Floats, *, robust: bool) -> CurveFitter:
        assert self.start is not None
        assert self.limits is not None
        x = np.ascontiguousarray(x.T)
        return CurveFitter(self._bound, x, y, self.scaling, self.start, self.limits, robust=robust)

    def solvable(self, initial: InitialFits) -> Ints:
        """Those that enter linearly, and have neither bounds nor a prior of the user's."""
        assert isinstance(initial.fitter, CurveFitter)
        free = [
            isinstance(each.prior, Student2) and each.prior.support == UNBOUNDED
            for each in self.parameters
        ]
        return np.flatnonzero(initial.fitter.linear & free)

    def open_ends(self, draws: Floats, observations: Observations) -> Iterator[OpenEnds]:
        ends = quantiles(draws, INTERVAL).T.tolist()
        for parameter, (lower, upper) in zip(self.parameters, ends, strict=True):
            if isinstance(prior := parameter.prior, Student2):
                below, above = prior.open_ends(lower, upper)
                wide = upper - lower > 0.2 * prior.scale
                if parameter.name in self.undetermined and wide and not (below or above):
                    below, above = (math.isinf(end) for end in prior.support)
                yield parameter.name, below, above

    def equation(self, observations: Observations, values: Sequence[str]) -> str | None:
        return None if observations.curve is None else to_text(observations.curve)
