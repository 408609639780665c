"""The user's arithmetic on a fit's parameters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from inlier.arrays import Floats
from inlier.data.expression import Call, Expression, evaluate, names_in
from inlier.data.formula import arithmetic, refuse_named_curves, renamed
from inlier.data.names import resolve
from inlier.data.syntax import parse_arithmetic
from inlier.errors import InputError
from inlier.model.robust import INTERVAL
from inlier.results.derived.values import DerivedValue, ParameterDraws
from inlier.results.result import Result
from inlier.text import quoted


def check_formulas(formulas: Any) -> None:
    """What can be known of them before there is a fit."""
    if not isinstance(formulas, Mapping):
        raise InputError("derive must be a dict, as in {'half_life': 'log(2)/rate'}.")
    for name, text in formulas.items():
        if not (isinstance(name, str) and isinstance(text, str)):
            raise InputError(
                f"{quoted(name)} must be given as text such as 'log(2)/rate', "
                f"not as {type(text).__name__}."
            )


def derived_values(
    result: Result, formulas: Mapping[str, str], solution: int | None = None
) -> list[DerivedValue]:
    """A formula may use the parameters, those that were held, and the values before it."""
    check_formulas(formulas)
    if not formulas:
        return []
    draws = ParameterDraws(result, solution)
    known: dict[str, Any] = {**(result.spec.fixed or {}), **draws.by_name}
    uses = {name: {name} for name in known}
    with_poles: set[str] = set()
    found = []
    for name, text in formulas.items():
        expression = _parsed(text, list(known))
        values = np.broadcast_to(evaluate(expression, known), draws.table.shape[1:])
        operands = names_in(expression)
        parameters = {each for operand in operands for each in uses[operand]}
        has_pole = bool(with_poles.intersection(operands)) or any(
            _spans_zero(each) for each in _divisors(expression, known)
        )
        found.append(draws.summarised(name, values, parameters, has_pole=has_pole))
        if name not in known:
            known[name], uses[name] = values, parameters
            if has_pole:
                with_poles.add(name)
    return found


def _parsed(text: str, names: list[str]) -> Expression:
    tree = parse_arithmetic(text, names)
    refuse_named_curves(tree)
    expression = arithmetic(renamed(tree, lambda name: resolve(name, names, noun="parameter")))
    if not names_in(expression):
        raise InputError(f"{quoted(text)} uses no parameter.")
    return expression


def _divisors(expression: Expression, known: Mapping[str, Any]) -> Iterator[Floats]:
    if not isinstance(expression, Call):
        return
    if expression.function == "/":
        yield evaluate(expression.arguments[1], known)
    elif expression.function == "^" and (evaluate(expression.arguments[1], known) < 0).all():
        yield evaluate(expression.arguments[0], known)
    for argument in expression.arguments:
        yield from _divisors(argument, known)


def _spans_zero(divisor: Floats) -> bool:
    """If so, a ratio's interval runs through infinity (Fieller 1954), whatever its quantiles."""
    return bool(min(np.mean(divisor < 0), np.mean(divisor > 0)) > INTERVAL[0])
