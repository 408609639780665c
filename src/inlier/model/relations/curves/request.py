"""What the user said of a curve and its parameters, checked and in one order."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.curve_formula import named_curve_in, written_out
from inlier.data.functions import bounds_by_name
from inlier.data.observations import Observations
from inlier.data.relation import curve_parameters
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.model.parameters import Parameter
from inlier.model.priors import Student2
from inlier.model.relations.curves.function import Curve, ExpressionCurve
from inlier.model.relations.curves.python_function import FunctionCurve
from inlier.model.user_parameters import checked_bounds, checked_start
from inlier.text import printable

_UNLIKELY = 1e-9  # a scan leaves out tails of the user's prior that hold less than this
_EVERY_ROW = slice(None)


@dataclass(frozen=True)
class CurveRequest:
    """Arrays have a last axis for the parameters that are fitted."""

    names: tuple[str, ...]
    curve: Curve
    fixed: Mapping[str, float]
    parameters: tuple[Parameter, ...]  # whose priors are only their bounds
    start: Floats  # NaN where there is none
    limits: Floats  # (2, parameter): where the bounds and the user's priors allow
    likely: Floats  # the same, without the far tails of those priors
    with_priors: frozenset[int]  # those whose prior says more than a range
    ascending: tuple[tuple[int, int], ...]  # pairs that a named curve defines to be in order

    @staticmethod
    def of(
        spec: Spec, observations: Observations, probed: Ints | slice = _EVERY_ROW
    ) -> CurveRequest:
        """Of one curve for all levels. A function is tried out on the rows `probed`."""
        design, fixed = observations.design, dict(spec.fixed or {})
        variables = tuple(name for name in design.variables if name not in design.categories)
        every = curve_parameters(spec, observations.curve, observations.design.variables)
        names, priors = fitted_names(spec, observations), spec.user_priors
        start = checked_start({name: (spec.start or {}).get(name) for name in names}, optional=True)
        bounds = checked_bounds(bounds_by_name(spec.bounds, every), every)
        named = named_curve_in(observations.curve) if observations.curve else None
        for name in named.positive if named else ():
            bounds[name] = max(bounds[name][0], 0.0), bounds[name][1]
            if not min(bounds[name][1], fixed.get(name, 1.0)) > 0:
                raise InputError(printable(f"In this curve, '{name}' must be positive."))
        parameters = tuple(
            Parameter(name, Student2(0, 1, *bounds[name]), domain=bounds[name]) for name in names
        )
        limits = np.array([bounds[name] for name in names], dtype=float).T
        likely, shaped = limits.copy(), set()
        for j, each in enumerate(parameters):
            if each.name in priors:
                own = priors[each.name]
                limits[:, j] = each.with_prior(own).prior.support
                likely[:, j] = own.ppf([_UNLIKELY, 1 - _UNLIKELY]).clip(*limits[:, j])
                if own.dist.name != "uniform" or not _is_turn(np.ptp(limits[:, j])):
                    shaped.add(j)
                    start[j] = own.median() if math.isnan(start[j]) else start[j]
        ascending: tuple[tuple[int, int], ...] = ()
        if named and named.ascending and set(named.ascending) <= set(names) - set(priors):
            ascending = ((names.index(named.ascending[0]), names.index(named.ascending[1])),)
        curve: Curve
        if spec.function:
            inside = np.clip(np.nan_to_num(start, nan=1.0), *limits)
            held = {every.index(name): float(value) for name, value in fixed.items()}
            x = np.ascontiguousarray(observations.x[probed, : len(variables)].T)
            one = variables == ("x",)
            curve = FunctionCurve(spec.function, names, inside, x, held, one_predictor=one)
        else:
            assert observations.curve is not None
            expression = written_out(observations.curve, fixed)
            curve = ExpressionCurve(expression, names, variables)
        return CurveRequest(
            names, curve, fixed, parameters, start, limits, likely, frozenset(shaped), ascending
        )


def fitted_names(spec: Spec, observations: Observations) -> tuple[str, ...]:
    every = curve_parameters(spec, observations.curve, observations.design.variables)
    return tuple(name for name in every if name not in (spec.fixed or ()))


def _is_turn(width: float) -> bool:
    return any(math.isclose(width, turn, rel_tol=0.01) for turn in (2 * math.pi, 360.0))
