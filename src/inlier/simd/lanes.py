"""`Lanes`: a Numba number type that holds one float for each of `WIDTH` parameter vectors.

It lowers to an LLVM vector, so kernels read as scalar mathematics and use the widest registers
of any processor without relying on loop vectorisation. No fast-math flag is set except fused
multiply-add: NaN and infinity keep their meaning.

Called from Python, the primitives act on NumPy arrays. So a part's compiled method also serves
prediction and checks, with `row` a column of positions and `at` a row of them.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from ctypes import addressof, c_char
from functools import wraps
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from inlier.arrays import Floats
from inlier.simd import WIDTH

Lanes: TypeAlias = Any  # in Python, a number or an array
Emit: TypeAlias = Callable[..., Any]

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_MANTISSA_BITS = 52


def lane_table(rows: int, count: int, *, zeroed: bool = True) -> Floats:
    """Zeros with a column for each of `count` parameter vectors, padded for `load` and `store`."""
    # An odd number of blocks a row keeps the rows out of each other's cache sets.
    columns = (-(-count // WIDTH) | 1) * WIDTH
    memory = (np.zeros if zeroed else np.empty)(rows * columns + 8)
    start = -addressof(c_char.from_buffer(memory.data)) % 64 // 8  # of a cache line
    return memory[start : start + rows * columns].reshape(rows, columns)


def as_lanes(*rows: Floats) -> Floats:
    """Stack vectors or matrices, each with a column for each parameter vector, in a lane table."""
    stacked = rows[0] if len(rows) == 1 else np.vstack(rows)
    count = stacked.shape[-1]
    table = lane_table(len(stacked) if stacked.ndim == 2 else 1, count)
    table[:, :count] = stacked
    return table


def in_lanes(matrix: Floats) -> Floats:
    """`as_lanes`, without a copy where the matrix can serve as it is."""
    whole_blocks = matrix.shape[1] % WIDTH == 0
    return matrix if whole_blocks and matrix.flags.carray else as_lanes(matrix)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _declare(function: Any, result: Any, *, needs_lanes: bool = False) -> None:
    class Template(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return result(*arguments) if _LANES in arguments or not needs_lanes else None

    infer_global(function, types.Function(Template))


def _broadcast(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _LANES:
        return value
    scalar = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_FLOATS(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lower_elementwise(function: Any, emit: Emit, *kinds: Any) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair) for pair in pairs))

    lower_builtin(function, *kinds)(lower)


def _standing_for(emit: Emit, in_numpy: Emit) -> Emit:
    @wraps(emit)
    def function(*arguments: Any) -> Any:
        return in_numpy(*arguments)

    return function


def _primitive(in_numpy: Emit) -> Callable[[Emit], Emit]:
    """Define a function of lanes or scalars from code that emits its instructions."""

    def define(emit: Emit) -> Emit:
        function = _standing_for(emit, in_numpy)
        _declare(function, _LANES)
        _lower_elementwise(function, emit, types.VarArg(types.Any))
        return function

    return define


def _binary(instruction: str, *functions: Any) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=("contract",))

    for function in functions:
        _declare(function, _LANES, needs_lanes=True)
        for kinds in (_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES):
            _lower_elementwise(function, emit, *kinds)


_binary("fadd", operator.add, operator.iadd)
_binary("fsub", operator.sub, operator.isub)
_binary("fmul", operator.mul, operator.imul)
_binary("fdiv", operator.truediv)
_declare(operator.neg, _LANES, needs_lanes=True)
_lower_elementwise(operator.neg, lambda builder, a: builder.fneg(a), _LANES)


def _call(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, [value])


@_primitive(lambda value: value)
def splat(builder: Any, value: Any) -> Any:
    """`splat(value)`: the same number in every lane."""
    return value


@_primitive(np.sqrt)
def sqrt(builder: Any, value: Any) -> Any:
    return _call(builder, "sqrt", value)


@_primitive(np.abs)
def absolute(builder: Any, value: Any) -> Any:
    return _call(builder, "fabs", value)


@_primitive(np.rint)
def nearest_integer(builder: Any, value: Any) -> Any:
    return _call(builder, "rint", value)


@_primitive(lambda left, right, then, otherwise: np.where(left < right, then, otherwise))
def if_less(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`if_less(left, right, then, otherwise)`, lane by lane."""
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@_primitive(np.maximum)
def at_least(builder: Any, value: Any, low: Any) -> Any:
    """`at_least(value, low)`; a NaN `value` stays NaN."""
    return builder.select(builder.fcmp_ordered("<", value, low), low, value)


@_primitive(np.minimum)
def at_most(builder: Any, value: Any, high: Any) -> Any:
    """`at_most(value, high)`; a NaN `value` stays NaN."""
    return builder.select(builder.fcmp_ordered("<", high, value), high, value)


@_primitive(np.exp2)
def power_of_two(builder: Any, whole: Any) -> Any:
    """2 to the power of a whole number between -1022 and 1023."""
    biased = builder.bitcast(builder.fadd(whole, _FLOATS(2.0**_MANTISSA_BITS + 1023)), _BITS)
    return builder.bitcast(builder.shl(biased, _BITS(_MANTISSA_BITS)), _FLOATS)


@_primitive(lambda value: 2 * np.frexp(value)[0])
def mantissa(builder: Any, value: Any) -> Any:
    """m in [1, 2), where a positive `value` is m 2^e."""
    fraction = builder.and_(builder.bitcast(value, _BITS), _BITS(2**_MANTISSA_BITS - 1))
    return builder.bitcast(builder.or_(fraction, _BITS(1023 << _MANTISSA_BITS)), _FLOATS)


@_primitive(lambda value: np.frexp(value)[1] - 1.0)
def binary_exponent(builder: Any, value: Any) -> Any:
    """e, where a positive `value` is m 2^e; NaN where `value` is not finite."""
    field = builder.lshr(builder.bitcast(value, _BITS), _BITS(_MANTISSA_BITS))
    offset = _FLOATS(2.0**_MANTISSA_BITS)
    biased = builder.bitcast(builder.or_(field, builder.bitcast(offset, _BITS)), _FLOATS)
    exponent = builder.fsub(biased, _FLOATS(2.0**_MANTISSA_BITS + 1023))
    return builder.fadd(exponent, builder.fsub(value, value))


def _custom(result: Any, in_numpy: Emit) -> Callable[[Emit], Emit]:
    """Define a function whose arguments are not all numbers."""

    def define(lower: Emit) -> Emit:
        function = _standing_for(lower, in_numpy)
        _declare(function, result)
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return define


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, values[0])
    index = [context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, signature.args[0], table, index)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


@_custom(_LANES, lambda table, row, at: table[row, at])
def load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`load(table, row, at)`: the lanes of a lane table's row, from column `at`."""
    return builder.load(_address(context, builder, signature, values), align=8)


@_custom(types.none, lambda table, row, at, lanes: operator.setitem(table, (row, at), lanes))
def store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`store(table, row, at, lanes)`: the reverse of `load`."""
    builder.store(values[3], _address(context, builder, signature, values), align=8)
    return context.get_dummy_value()


@_custom(_LANES, lambda x, coefficients: np.polyval(coefficients, x))
def polynomial(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`polynomial(x, coefficients)`: Horner's rule on a tuple, highest power first."""
    result, *rest = (
        _broadcast(context, builder, types.float64, coefficient)
        for coefficient in cgutils.unpack_tuple(builder, values[1])
    )
    for coefficient in rest:
        product = builder.fmul(result, values[0], flags=("contract",))
        result = builder.fadd(product, coefficient, flags=("contract",))
    return result


@_custom(types.float64, np.sum)
def lane_sum(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`lane_sum(lanes)`, added in a fixed order."""
    total, size = values[0], WIDTH
    while size > 1:
        size //= 2
        index = ir.VectorType(ir.IntType(32), size)
        halves = (index(list(range(start, start + size))) for start in (0, size))
        total = builder.fadd(*(builder.shuffle_vector(total, total, half) for half in halves))
    return builder.extract_element(total, ir.IntType(32)(0))
