"""Whether a specification asks for a linear formula or a curve, and in what columns."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence

from inlier.data.curve_formula import named_curve_in, parse_curve
from inlier.data.expression import Expression, Name, names_in
from inlier.data.formula import Formula, parse_formula
from inlier.data.names import unknown
from inlier.data.spec import Spec
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.text import listing, printable


def parse_relation(spec: Spec, table: Table) -> tuple[Formula, Expression | None]:
    for option in "start", "fixed":
        if not isinstance(getattr(spec, option), Mapping | None):
            raise InputError(f"{option} must be a dict, with a parameter's name for each key.")
    declared = (*(spec.start or ()), *(spec.fixed or ()))
    parsed = None
    if not spec.function:
        parsed = parse_curve(spec.formula, table.names, declared, is_curve=bool(spec.start))
    if not (parsed or spec.function):
        if spec.bounds or spec.fixed:
            raise InputError(
                "bounds and fixed are for curves. To bound a coefficient of a formula, give it a "
                "prior such as priors={'x': scipy.stats.uniform(0, 5)}."
            )
        return parse_formula(spec.formula, table), None
    if spec.gelman:
        raise InputError("The 'gelman' priors are for linear formulas, not for curves.")
    if not parsed:
        formula = parse_formula(spec.formula, table)
        _check_fixed(spec, curve_parameters(spec, None, ()))
        return formula, None
    response, curve, variables = parsed
    for name in variables:
        if table.column(name).kind == "category":
            raise InputError(printable(f"A curve needs numbers, but '{name}' holds text."))
    names = curve_parameters(spec, curve, variables)
    if unused := [name for name in spec.start or () if name not in names]:
        raise InputError(f"start names {listing(unused)}, which the formula does not use.")
    _check_fixed(spec, names)
    return Formula(spec.formula, response, tuple((Name(name),) for name in variables), False), curve


def curve_parameters(
    spec: Spec, curve: Expression | None, variables: Sequence[str]
) -> tuple[str, ...]:
    """Held ones included: a named curve's own, then those of `start`, then any others."""
    if curve is None:
        return tuple(spec.start or ())
    named = named_curve_in(curve)
    written = [name for name in names_in(curve) if name not in variables]
    started = [name for name in spec.start or () if name in written]
    return tuple(dict.fromkeys([*(named.parameters if named else ()), *started, *written]))


def _check_fixed(spec: Spec, names: Sequence[str]) -> None:
    fixed = spec.fixed or {}
    for name, value in fixed.items():
        if name not in names:
            raise InputError(unknown("parameter to hold named", name, names))
        if not (isinstance(value, numbers.Real) and math.isfinite(value)):
            raise InputError(printable(f"'{name}' must be fixed at a number, not {value!r}."))
    if len(fixed) == len(names):
        raise InputError("Every parameter of the curve is fixed, so there is nothing to fit.")
