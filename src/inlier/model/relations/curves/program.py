"""An expression as a short program, which one compiled interpreter runs on lanes.

So no formula waits for a compiler. Parts that depend on the rows alone, or on the parameters alone,
are worked out once by NumPy.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.expression import Call, Expression, Name, Number, evaluate, names_in
from inlier.simd import WIDTH
from inlier.simd.jit import inline, kernel, method
from inlier.simd.lanes import (
    Lanes,
    absolute,
    at_least,
    at_most,
    binary_exponent,
    if_less,
    lane_table,
    load,
    mantissa,
    nearest_integer,
    polynomial,
    power_of_two,
    splat,
    sqrt,
    store,
)
from inlier.simd.special import EXACT, LOG_2

_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _EXP, _LOG, _SIN, _SQRT, _ABS, _LEAST, _GREATEST = range(11)
_OPERATIONS = {
    "+": _ADD,
    "-": _SUBTRACT,
    "*": _MULTIPLY,
    "/": _DIVIDE,
    "exp": _EXP,
    "log": _LOG,
    "ln": _LOG,
    "sin": _SIN,
    "sqrt": _SQRT,
    "abs": _ABS,
    "minimum": _LEAST,
    "maximum": _GREATEST,
}
_LONGEST_PRODUCT = 8  # a whole power up to this is multiplied out
# Taylor series, which are good to rounding error on the reduced ranges.
_LOG_SERIES = tuple(2 / (2 * k + 1) for k in reversed(range(10)))
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(11)))


@inline
def _exp(x: Lanes) -> Lanes:
    """Unlike the likelihood's, it overflows and underflows."""
    binary = x * (1 / LOG_2)
    within = at_most(at_least(binary, -1021.0), 1023.0)
    whole = nearest_integer(within)
    value = polynomial(within - whole, EXACT) * power_of_two(whole)
    return if_less(binary, -1021.0, 0.0, if_less(1023.0, binary, np.inf, value))


@inline
def _log(x: Lanes) -> Lanes:
    fraction, twos = mantissa(x), binary_exponent(x)
    twos = if_less(fraction, 2**0.5, twos, twos + 1.0)
    fraction = if_less(fraction, 2**0.5, fraction, 0.5 * fraction)
    ratio = (fraction - 1.0) / (fraction + 1.0)
    value = twos * LOG_2 + ratio * polynomial(ratio * ratio, _LOG_SERIES)
    return if_less(
        0.0, x, if_less(x, np.inf, value, x), if_less(absolute(x), 5e-324, -np.inf, np.nan)
    )


@inline
def _sin(x: Lanes) -> Lanes:
    halves = nearest_integer(x * (1 / math.pi))
    angle = at_most(at_least(x - math.pi * halves, -2.0), 2.0)
    sign = 1.0 - 2.0 * absolute(halves - 2.0 * nearest_integer(0.5 * halves))
    return sign * angle * polynomial(angle * angle, _SINE_SERIES)


class Interpreter(NamedTuple):
    steps: Ints  # (step, 4): the operation, its result's register, and its two operands'
    registers: Floats  # lane table: the parts from parameters, those from a row, and results
    first_of_row: int
    by_row: Floats  # (row, part)

    @method
    def value(self, row: int, at: int) -> Lanes:
        registers, steps = self.registers, self.steps
        for part in range(self.by_row.shape[1]):
            store(registers, self.first_of_row + part, at, splat(self.by_row[row, part]))
        for step in range(len(steps)):
            operation, to = steps[step, 0], steps[step, 1]
            left, right = steps[step, 2], steps[step, 3]
            # Each branch loads and stores for itself, which keeps its lanes in the registers.
            if operation == _MULTIPLY:
                store(registers, to, at, load(registers, left, at) * load(registers, right, at))
            elif operation == _ADD:
                store(registers, to, at, load(registers, left, at) + load(registers, right, at))
            elif operation == _SUBTRACT:
                store(registers, to, at, load(registers, left, at) - load(registers, right, at))
            elif operation == _DIVIDE:
                store(registers, to, at, load(registers, left, at) / load(registers, right, at))
            elif operation == _EXP:
                store(registers, to, at, _exp(load(registers, left, at)))
            elif operation == _LOG:
                store(registers, to, at, _log(load(registers, left, at)))
            elif operation == _SIN:
                store(registers, to, at, _sin(load(registers, left, at)))
            elif operation == _SQRT:
                store(registers, to, at, sqrt(load(registers, left, at)))
            elif operation == _ABS:
                store(registers, to, at, absolute(load(registers, left, at)))
            else:
                a, b = load(registers, left, at), load(registers, right, at)
                chosen = at_most(a, b) if operation == _LEAST else at_least(a, b)
                store(registers, to, at, if_less(-1.0, absolute(b), chosen, b))
        return load(registers, steps[len(steps) - 1, 1], at)


@kernel
def _tabulate(interpreter: Interpreter, count: int, table: Floats) -> None:
    for block in range((count + WIDTH - 1) // WIDTH):
        for row in range(len(interpreter.by_row)):
            store(table, row, block * WIDTH, interpreter.value(row, block * WIDTH))


@kernel
def _tabulate_cells(
    interpreter: Interpreter, parts: Floats, cells: Ints, count: int, table: Floats
) -> None:
    """`parts` is a lane table of the parts from parameters, for one cell after another."""
    size = interpreter.first_of_row
    for block in range((count + WIDTH - 1) // WIDTH):
        at = block * WIDTH
        for row in range(len(cells)):
            if row == 0 or cells[row] != cells[row - 1]:
                for part in range(size):
                    store(
                        interpreter.registers, part, at, load(parts, cells[row] * size + part, at)
                    )
            store(table, row, at, interpreter.value(row, at))


@dataclass(frozen=True)
class Program:
    names: tuple[str, ...]
    variables: tuple[str, ...]
    of_parameters: tuple[Expression, ...]
    of_row: tuple[Expression, ...]
    steps: Ints

    def by_row(self, x: Floats) -> Floats:
        """What the interpreter needs of `x`, which is (predictor, row)."""
        columns = dict(zip(self.variables, x, strict=True))
        parts = np.empty((x.shape[1], len(self.of_row)))
        for position, part in enumerate(self.of_row):
            parts[:, position] = evaluate(part, columns)
        return parts

    def interpreter(self, parameters: Floats, by_row: Floats) -> Interpreter:
        count, values = parameters.shape[1], dict(zip(self.names, parameters, strict=True))
        registers = lane_table(int(self.steps[-1, 1]) + 1, count)
        for position, part in enumerate(self.of_parameters):
            registers[position, :count] = (
                part.value if isinstance(part, Number) else evaluate(part, values)
            )
        return Interpreter(self.steps, registers, len(self.of_parameters), by_row)

    def tabulate(self, parameters: Floats, x: Floats, table: Floats) -> None:
        _tabulate(self.interpreter(parameters, self.by_row(x)), parameters.shape[1], table)

    def tabulate_cells(self, parameters: Floats, x: Floats, cells: Ints, table: Floats) -> None:
        """As `Curve.tabulate_cells`."""
        size, count = len(self.of_parameters), parameters.shape[2]
        values = dict(zip(self.names, parameters, strict=True))
        parts = lane_table(size * parameters.shape[1], count)
        for position, part in enumerate(self.of_parameters):
            parts[position::size, :count] = evaluate(part, values)
        interpreter = self.interpreter(parameters[:, 0], self.by_row(x))
        _tabulate_cells(interpreter, parts, cells, count, table)


@lru_cache(maxsize=128)
def compiled(
    expression: Expression, names: tuple[str, ...], variables: tuple[str, ...]
) -> Program | None:
    """None if it needs a function that the interpreter lacks."""
    of_parameters: dict[Expression, None] = {}
    of_row: dict[Expression, None] = {}
    calls: dict[Call, None] = {}

    def visit(tree: Expression) -> Expression:
        used = set(names_in(tree))
        if used.isdisjoint(variables) or used.isdisjoint(names):
            (of_parameters if used.isdisjoint(variables) else of_row)[tree] = None
            return tree
        assert isinstance(tree, Call)
        if (simpler := _rewritten(tree, variables)) is not None:
            return visit(simpler)
        call = Call(tree.function, tuple(map(visit, tree.arguments)))
        calls[call] = None
        return call

    visit(expression)
    if not calls or any(call.function not in _OPERATIONS for call in calls):
        return None
    register = {part: number for number, part in enumerate([*of_parameters, *of_row, *calls])}
    steps = [
        (
            _OPERATIONS[call.function],
            register[call],
            *(register[call.arguments[k]] for k in (0, -1)),
        )
        for call in calls
    ]
    return Program(names, variables, tuple(of_parameters), tuple(of_row), np.array(steps, np.int64))


def _rewritten(call: Call, variables: Sequence[str]) -> Expression | None:
    """The same value in the interpreter's own operations, or in cheaper ones."""

    def apply(function: str, *arguments: Expression | float) -> Call:
        parts = (
            each if isinstance(each, Name | Number | Call) else Number(each) for each in arguments
        )
        return Call(function, tuple(parts))

    match call:
        case Call("neg", (part,)):
            return apply("*", part, -1.0)
        case Call("cos", (part,)):
            return apply("sin", apply("+", part, math.pi / 2))
        case Call("log10" | "log2" as function, (part,)):
            return apply("/", apply("log", part), math.log(int(function[3:])))
        case Call("/", (top, bottom)) if set(names_in(bottom)).isdisjoint(variables):
            return apply("*", top, apply("/", 1.0, bottom))
        case Call("^", (base, exponent)):
            power = math.nan if names_in(exponent) else float(evaluate(exponent, {}))
            if not power.is_integer():
                return apply("exp", apply("*", exponent, apply("log", base)))
            if 1 <= abs(power) <= _LONGEST_PRODUCT:
                product = base
                for _ in range(int(abs(power)) - 1):
                    product = apply("*", product, base)
                return product if power > 0 else apply("/", 1.0, product)
    return None
