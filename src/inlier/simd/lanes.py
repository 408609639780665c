"""`Lanes`: a Numba number type that holds one float for each of `WIDTH` parameter vectors.

It lowers to an LLVM vector, so kernels read as scalar mathematics and use the widest registers
of any processor without relying on loop vectorisation. No fast-math flag is set except fused
multiply-add: NaN and infinity keep their meaning.

Lanes that are loaded from a table of single precision are narrow, and so is all that they meet.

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
from numba.extending import lower_builtin, lower_cast, models, register_model

from inlier.arrays import Floats
from inlier.simd import WIDTH

Lanes: TypeAlias = Any  # in Python, a number or an array
Emit: TypeAlias = Callable[..., Any]


def lane_table(rows: int, count: int, *, zeroed: bool = True, narrow: bool = False) -> Floats:
    """Zeros with a column for each of `count` parameter vectors, padded for `load` and `store`."""
    # An odd number of blocks a row keeps the rows out of each other's cache sets.
    columns = (-(-count // WIDTH) | 1) * WIDTH
    memory: Any = (np.zeros if zeroed else np.empty)(rows * columns + 16, "f" if narrow else "d")
    start = -addressof(c_char.from_buffer(memory)) % 64 // memory.itemsize  # of a cache line
    table: Floats = memory[start : start + rows * columns].reshape(rows, columns)
    return table


def as_lanes(*rows: Floats, narrow: bool = False) -> Floats:
    """Stack vectors or matrices, each with a column for each parameter vector, in a lane table."""
    count, heights = rows[0].shape[-1], [len(each) if each.ndim == 2 else 1 for each in rows]
    table, first = lane_table(sum(heights), count, narrow=narrow), 0
    for each, height in zip(rows, heights, strict=True):
        table[first : (first := first + height), :count] = each
    return table


def in_lanes(matrix: Floats) -> Floats:
    """`as_lanes`, without a copy where the matrix can serve as it is."""
    whole_blocks = matrix.shape[1] % WIDTH == 0
    return matrix if whole_blocks and matrix.flags.carray else as_lanes(matrix)


class _LanesType(types.Type):  # type: ignore[misc]
    def unify(self, context: Any, other: Any) -> Any:
        return _common_type(self, other) if isinstance(other, _LanesType) else None


_WIDE, _NARROW = _LanesType("Lanes"), _LanesType("NarrowLanes")
_NUMBERS = {_WIDE: types.float64, _NARROW: types.float32}
_VECTORS = {
    _WIDE: ir.VectorType(ir.DoubleType(), WIDTH),
    _NARROW: ir.VectorType(ir.FloatType(), WIDTH),
}
register_model(_LanesType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTORS[kind])
)


def _common_type(*kinds: Any) -> Any:
    return _NARROW if _NARROW in kinds else _WIDE


def _type_in(table: Any, *others: Any) -> Any:
    return _NARROW if table.dtype == types.float32 else _WIDE


def _declare(function: Any, result_of: Emit, *, needs_lanes: bool = False) -> None:
    class Template(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            applies = _WIDE in arguments or _NARROW in arguments or not needs_lanes
            return result_of(*arguments)(*arguments) if applies else None

    infer_global(function, types.Function(Template))


@lower_cast(_LanesType, _LanesType)  # type: ignore[untyped-decorator]
def _converted(context: Any, builder: Any, kind: Any, wanted: Any, value: Any) -> Any:
    """From a number or lanes of either precision."""
    vector = _VECTORS[wanted]
    if kind in _VECTORS:
        convert = builder.fpext if wanted == _WIDE else builder.fptrunc
        return value if kind == wanted else convert(value, vector)
    scalar = context.cast(builder, value, kind, _NUMBERS[wanted])
    first = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lower_elementwise(function: Any, emit: Emit, *kinds: Any) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs, wanted = zip(signature.args, values, strict=True), signature.return_type
        return emit(builder, *(_converted(context, builder, kind, wanted, v) for kind, v in pairs))

    lower_builtin(function, *kinds)(lower)


def _standing_for(emit: Emit, in_numpy: Emit) -> Emit:
    @wraps(emit)
    def function(*arguments: Any) -> Any:
        return in_numpy(*arguments)

    return function


def _primitive(in_numpy: Emit, result_of: Emit = _common_type) -> Callable[[Emit], Emit]:
    """Define a function of lanes or scalars from code that emits its instructions."""

    def define(emit: Emit) -> Emit:
        function = _standing_for(emit, in_numpy)
        _declare(function, result_of)
        _lower_elementwise(function, emit, types.VarArg(types.Any))
        return function

    return define


def _binary(instruction: str, *functions: Any) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=("contract",))

    for function in functions:
        _declare(function, _common_type, needs_lanes=True)
        for kinds in (_LanesType,) * 2, (_LanesType, types.Number), (types.Number, _LanesType):
            _lower_elementwise(function, emit, *kinds)


_binary("fadd", operator.add, operator.iadd)
_binary("fsub", operator.sub, operator.isub)
_binary("fmul", operator.mul, operator.imul)
_binary("fdiv", operator.truediv)
_declare(operator.neg, _common_type, needs_lanes=True)
_lower_elementwise(operator.neg, lambda builder, a: builder.fneg(a), _LanesType)


def _format_of(value: Any) -> tuple[Any, int, int]:
    """The integers of its size, the bits of its mantissa, and the bias of its exponent."""
    number = np.finfo(np.float32 if value.type == _VECTORS[_NARROW] else np.float64)
    return ir.VectorType(ir.IntType(number.bits), WIDTH), number.nmant, number.maxexp - 1


def _call(builder: Any, name: str, value: Any) -> Any:
    kind, bits = ir.FunctionType(value.type, [value.type]), _format_of(value)[0].element.width
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f{bits}")
    return builder.call(function, [value])


@_primitive(lambda value: value)
def splat(builder: Any, value: Any) -> Any:
    """`splat(value)`: the same number in every lane."""
    return value


@_primitive(lambda value: value, lambda kind: _WIDE)
def widened(builder: Any, value: Any) -> Any:
    """In double precision."""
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
    """2 to the power of a whole number within the range of its precision."""
    integers, digits, bias = _format_of(whole)
    biased = builder.bitcast(builder.fadd(whole, whole.type(2.0**digits + bias)), integers)
    return builder.bitcast(builder.shl(biased, integers(digits)), whole.type)


@_primitive(lambda value: 2 * np.frexp(value)[0])
def mantissa(builder: Any, value: Any) -> Any:
    """m in [1, 2), where a positive `value` is m 2^e."""
    integers, digits, bias = _format_of(value)
    fraction = builder.and_(builder.bitcast(value, integers), integers(2**digits - 1))
    return builder.bitcast(builder.or_(fraction, integers(bias << digits)), value.type)


@_primitive(lambda value: np.frexp(value)[1] - 1.0)
def binary_exponent(builder: Any, value: Any) -> Any:
    """e, where a positive `value` is m 2^e; NaN where `value` is not finite."""
    integers, digits, bias = _format_of(value)
    field = builder.lshr(builder.bitcast(value, integers), integers(digits))
    offset = builder.bitcast(value.type(2.0**digits), integers)
    biased = builder.bitcast(builder.or_(field, offset), value.type)
    exponent = builder.fsub(biased, value.type(2.0**digits + bias))
    return builder.fadd(exponent, builder.fsub(value, value))


def _custom(result_of: Emit, in_numpy: Emit) -> Callable[[Emit], Emit]:
    """Define a function whose arguments are not all numbers."""

    def define(lower: Emit) -> Emit:
        function = _standing_for(lower, in_numpy)
        _declare(function, result_of)
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return define


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, values[0])
    index = [context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, signature.args[0], table, index)
    return builder.bitcast(pointer, _VECTORS[_type_in(*signature.args)].as_pointer())


@_custom(_type_in, lambda table, row, at: table[row, at])
def load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`load(table, row, at)`: the lanes of a lane table's row, from column `at`."""
    return builder.load(_address(context, builder, signature, values), align=4)


@_custom(
    lambda *kinds: types.none,
    lambda table, row, at, lanes: operator.setitem(table, (row, at), lanes),
)
def store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`store(table, row, at, lanes)`: the reverse of `load`."""
    lanes = _converted(context, builder, signature.args[3], _type_in(*signature.args), values[3])
    builder.store(lanes, _address(context, builder, signature, values), align=4)
    return context.get_dummy_value()


@_custom(lambda x, wide, narrow: narrow if x == _NARROW else wide, lambda x, wide, narrow: wide)
def by_precision(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`by_precision(x, wide, narrow)`: the one that suits x."""
    return values[2 if signature.args[0] == _NARROW else 1]


@_custom(_common_type, lambda x, coefficients: np.polyval(coefficients, x))
def polynomial(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`polynomial(x, coefficients)`: Horner's rule on a tuple, highest power first."""
    result, *rest = (
        _converted(context, builder, types.float64, signature.return_type, coefficient)
        for coefficient in cgutils.unpack_tuple(builder, values[1])
    )
    for coefficient in rest:
        product = builder.fmul(result, values[0], flags=("contract",))
        result = builder.fadd(product, coefficient, flags=("contract",))
    return result


@_custom(lambda lanes: types.float64, np.sum)
def lane_sum(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """`lane_sum(lanes)`, added in a fixed order."""
    total, size = _converted(context, builder, signature.args[0], _WIDE, values[0]), WIDTH
    while size > 1:
        size //= 2
        index = ir.VectorType(ir.IntType(32), size)
        halves = (index(list(range(start, start + size))) for start in (0, size))
        total = builder.fadd(*(builder.shuffle_vector(total, total, half) for half in halves))
    return builder.extract_element(total, ir.IntType(32)(0))
