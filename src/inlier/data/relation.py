"""Whether a specification asks for a linear formula or a curve, and in what columns."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace

from inlier.data.curve_formula import named_curve_in, parse_curve
from inlier.data.expression import IDENTIFIER, Expression, Name, names_in
from inlier.data.formula import Formula, LevelCode, parse_formula
from inlier.data.names import unknown
from inlier.data.spec import Spec
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.text import listing, printable, quoted


def parse_relation(spec: Spec, table: Table) -> tuple[Formula, Expression | None]:
    for option in "start", "fixed", "per", "pool":
        if not isinstance(getattr(spec, option), Mapping | None):
            raise InputError(f"{option} must be a dict, with a parameter's name for each key.")
    varying = [name for name in level_columns(spec) if name not in table.names]
    declared = (*(spec.start or ()), *(spec.fixed or ()), *varying)
    parsed = None
    if not spec.function:
        is_curve = bool(spec.start) or not set(IDENTIFIER.findall(spec.formula)).isdisjoint(varying)
        parsed = parse_curve(spec.formula, table.names, declared, is_curve=is_curve)
    if not (parsed or spec.function):
        if spec.per or spec.pool:
            raise InputError(
                "per and pool take a curve's parameters, as in {'ec50': 'compound'}. In a linear "
                "formula, write 'y ~ x * g' for free levels, or 'y ~ x + (x | g)' to pool them."
            )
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
        _check_fixed(spec, names := curve_parameters(spec, None, ()))
        return _with_levels(formula, spec, names, table), None
    response, curve, variables = parsed
    for name in variables:
        if table.column(name).kind == "category":
            raise InputError(printable(f"A curve needs numbers, but '{name}' holds text."))
    names = curve_parameters(spec, curve, variables)
    if unused := [name for name in spec.start or () if name not in names]:
        raise InputError(f"start names {listing(unused)}, which the formula does not use.")
    _check_fixed(spec, names)
    formula = Formula(spec.formula, response, tuple((Name(name),) for name in variables), False)
    return _with_levels(formula, spec, names, table), curve


def level_columns(spec: Spec) -> dict[str, str]:
    """For each parameter that has a value in each level, the column as the user spelt it."""
    return {**(spec.per or {}), **(spec.pool or {})}


def _with_levels(formula: Formula, spec: Spec, names: Sequence[str], table: Table) -> Formula:
    """The columns of `per` and `pool` follow the curve's own."""
    per, takes_new = spec.per or {}, dict[str, bool]()
    for name, column in level_columns(spec).items():
        option = "per" if name in per else "pool"
        if name not in names:
            raise InputError(unknown(f"parameter for {option} named", name, names))
        if name in (spec.fixed or ()) or (name in per and name in (spec.pool or ())):
            raise InputError(f"{quoted(name)} can be in only one of fixed, per and pool.")
        if not isinstance(column, str):
            raise InputError(f"{option} takes the name of a column for {quoted(name)}.")
        column = table.resolve(column)
        if column in (*formula.variables, *names_in(formula.response)):
            raise InputError(
                f"The formula uses {quoted(column)} as a number, so it cannot give the levels of "
                f"{quoted(name)} too. Use a copy of the column."
            )
        takes_new[column] = takes_new.get(column, True) and option == "pool"
    codes = ((LevelCode(column, new),) for column, new in takes_new.items())
    return replace(formula, terms=(*formula.terms, *codes))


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
