"""Arithmetic as data: a small tree that can be evaluated and printed, and can run nothing else."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from inlier.arrays import Floats


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Call:
    """One of `FUNCTIONS` or `OPERATORS`, applied to its arguments."""

    function: str
    arguments: tuple[Expression, ...]
    reference: str | None = None  # the level that a formula's ``C(g, reference="B")`` chooses


Expression = Number | Name | Call


def _erf(x: Any) -> Any:
    from scipy.special import erf

    return erf(x)


def _erfc(x: Any) -> Any:
    from scipy.special import erfc

    return erfc(x)


def _power(base: Any, exponent: Any) -> Any:
    if np.shape(base)[-1:] < np.shape(exponent)[-1:]:  # NumPy does not vectorise a repeated base
        base = np.broadcast_arrays(base, exponent)[0].copy()
    return np.power(base, exponent)


OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": _power,
    "neg": np.negative,
}
_FROM_NUMPY = (
    "log log10 log2 log1p exp expm1 sqrt cbrt abs sign sin cos tan arcsin arccos arctan arctan2 "
    "sinh cosh tanh arcsinh arccosh arctanh hypot minimum maximum"
)
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _FROM_NUMPY.split()},
    "erf": _erf,
    "erfc": _erfc,
    "ln": np.log,
    **{f"a{name[3:]}": getattr(np, name) for name in _FROM_NUMPY.split() if name[:3] == "arc"},
}
IDENTIFIER = re.compile(r"(?:[^\W\d]|°)[\w.°\u0300-\u036f]*")

_IMPLEMENTATIONS = OPERATORS | FUNCTIONS
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "neg": 3, ":": 4, "^": 5}
_ATOM = 6


def arity(function: str) -> int:
    """How many arguments a function takes."""
    return int(getattr(_IMPLEMENTATIONS[function], "nin", 1))


def evaluate(expression: Expression, values: Mapping[str, Any]) -> Floats:
    """The expression's value, by NumPy's broadcasting. Outside a function's domain it is NaN."""
    if isinstance(expression, Name):
        return np.asarray(values[expression.name], dtype=np.float64)
    with np.errstate(all="ignore"):
        return np.asarray(_evaluate(expression, values), dtype=np.float64)


def _evaluate(expression: Expression, values: Mapping[str, Any]) -> Any:
    if isinstance(expression, Number):
        return expression.value
    if isinstance(expression, Name):
        return np.asarray(values[expression.name], dtype=np.float64)
    arguments = [_evaluate(argument, values) for argument in expression.arguments]
    return _IMPLEMENTATIONS[expression.function](*arguments)


def names_in(expression: Expression) -> tuple[str, ...]:
    """The names that the expression uses, in order of first appearance."""
    if isinstance(expression, Call):
        return tuple({name: None for part in expression.arguments for name in names_in(part)})
    return (expression.name,) if isinstance(expression, Name) else ()


def calls_in(expression: Expression) -> Iterator[Call]:
    if isinstance(expression, Call):
        yield expression
        for part in expression.arguments:
            yield from calls_in(part)


def substituted(expression: Expression, meanings: Mapping[str, Expression]) -> Expression:
    """With some names replaced."""
    if isinstance(expression, Call):
        arguments = tuple(substituted(part, meanings) for part in expression.arguments)
        return Call(expression.function, arguments)
    return meanings.get(expression.name, expression) if isinstance(expression, Name) else expression


def to_text(expression: Expression) -> str:
    """The expression as a formula spells it, with no needless parentheses."""
    if isinstance(expression, Number):
        value = float(expression.value)
        return "pi" if value == math.pi else repr(value).removesuffix(".0")
    if isinstance(expression, Name):
        return expression.name if IDENTIFIER.fullmatch(expression.name) else f"`{expression.name}`"
    function, arguments = expression.function, expression.arguments
    if function not in _PRECEDENCE:
        return f"{function}({', '.join(map(to_text, arguments))})"
    rank = _PRECEDENCE[function]
    if function == "neg":
        return f"-{operand_text(arguments[0], '^')}"
    # Powers group from the right, and all else from the left.
    left = _wrapped(arguments[0], rank + (function == "^"))
    right = _wrapped(arguments[1], rank + (function != "^"))
    return f"{left} {function} {right}" if function in "+-" else f"{left}{function}{right}"


def operand_text(expression: Expression, operator: str) -> str:
    """The text, in parentheses if it binds more loosely than the operator."""
    return _wrapped(expression, _PRECEDENCE[operator])


def _wrapped(expression: Expression, rank: int) -> str:
    own = _PRECEDENCE.get(expression.function, _ATOM) if isinstance(expression, Call) else _ATOM
    if isinstance(expression, Number) and expression.value < 0:
        own = _PRECEDENCE["neg"]
    return f"({to_text(expression)})" if own < rank else to_text(expression)
