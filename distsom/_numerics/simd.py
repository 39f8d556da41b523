"""Vectors of floats for Numba, and the few operations that kernels need on them.

A vector across rows has LANES floats, and one along a row, a "strip", has SIDE.
LLVM splits a vector over as many registers as it takes. Offsets count elements from the
start of a C-ordered array of any shape, and nothing checks them.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context as Typing
from numba.core.typing import Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .compiler import FEATURES, TRIPLE
from .processors import tile_shape

# An intrinsic gets the types of its arguments, and gives its signature and a function that emits its code.
Values: TypeAlias = Sequence[ir.Value]
Definition: TypeAlias = tuple[Signature, Callable[[BaseContext, ir.IRBuilder, Signature, Values], ir.Value]]
Intrinsic: TypeAlias = Callable[..., "Vector"]


LANES, GROUP = tile_shape(TRIPLE, FEATURES)
SIDE = LANES // 2  # floats in a register


class Vector(types.Type):
    """The type of a vector in a kernel. Annotations also use it for the vector itself."""

    def __init__(self, dtype: types.Float, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"vector<{lanes} x {dtype}>")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def address_of(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Array, array: ir.Value, offset: ir.Value
) -> ir.Value:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _vector_address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values, vector: ir.Type
) -> ir.Value:
    return builder.bitcast(address_of(context, builder, signature.args[0], args[0], args[1]), vector.as_pointer())


def indexes(values: Iterable[int]) -> ir.Value:
    numbers = list(values)
    return ir.Constant(ir.VectorType(ir.IntType(32), len(numbers)), numbers)


def repeat(builder: ir.IRBuilder, scalar: ir.Value, lanes: int = LANES) -> ir.Value:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, indexes([0] * lanes))


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, args: Values, suffix: str = "") -> ir.Value:
    bits = 32 if result.element == ir.FloatType() else 64
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{result.count}f{bits}{suffix}")
    return builder.call(function, args)


def _loading(lanes: int) -> Intrinsic:
    def define(_: Typing, array: types.Array, offset: types.Integer) -> Definition:
        def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
            vector = context.get_value_type(signature.return_type)
            return builder.load(_vector_address(context, builder, signature, args, vector), align=4, typ=vector)

        return Vector(array.dtype, lanes)(array, types.intp), emit

    return intrinsic(define)


load, load_strip = _loading(LANES), _loading(SIDE)


@intrinsic
def load_first(_: Typing, array: types.Array, offset: types.Integer, count: types.Integer) -> Definition:
    """Load a strip of `count` elements, touch no memory past them, and leave the other lanes zero."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        vector = context.get_value_type(signature.return_type)
        address = _vector_address(context, builder, signature, args, vector)
        wanted = builder.icmp_signed("<", indexes(range(SIDE)), repeat(builder, args[2], SIDE))
        operands = [address, ir.IntType(32)(4), wanted, ir.Constant(vector, None)]
        return _call(builder, "masked.load", vector, operands, ".p0")

    return Vector(array.dtype, SIDE)(array, types.intp, types.int32), emit


@intrinsic
def store(_: Typing, array: types.Array, offset: types.Integer, vector: Vector) -> Definition:
    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        builder.store(args[2], _vector_address(context, builder, signature, args, args[2].type), align=4)

    return types.void(array, types.intp, Vector(array.dtype, vector.lanes)), emit


@intrinsic
def prefetch(_: Typing, array: types.Array, offset: types.Integer) -> Definition:
    """Start fetching an element's cache line into the second-level cache."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        address, word = address_of(context, builder, array, *args), ir.IntType(32)
        address = builder.bitcast(address, ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(2), word(1)])

    return types.void(array, types.intp), emit


def _splatting(lanes: int) -> Intrinsic:
    def define(_: Typing, scalar: types.Float) -> Definition:
        return Vector(scalar, lanes)(scalar), lambda context, builder, _, args: repeat(builder, args[0], lanes)

    return intrinsic(define)


splat, splat_strip = _splatting(LANES), _splatting(SIDE)


def _conversion(dtype: types.Float) -> Intrinsic:
    def convert(_: Typing, vector: Vector) -> Definition:
        def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
            cast = builder.fpext if dtype == types.float64 else builder.fptrunc
            return args[0] if vector.dtype == dtype else cast(args[0], context.get_value_type(signature.return_type))

        return Vector(dtype, vector.lanes)(vector), emit

    return intrinsic(convert)


widen = _conversion(types.float64)
narrow = _conversion(types.float32)


def _unary(name: str) -> Intrinsic:
    def apply(_: Typing, a: Vector) -> Definition:
        return a(a), lambda context, builder, signature, args: _call(builder, name, args[0].type, args)

    return intrinsic(apply)


def _binary(build: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]) -> Intrinsic:
    def apply(_: Typing, a: Vector, b: Vector) -> Definition:
        return a(a, a), lambda context, builder, signature, args: build(builder, *args)

    return intrinsic(apply)


def _define(symbol: Callable[..., object], build: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]) -> None:
    type_callable(symbol)(lambda _: lambda a, b: a if isinstance(a, Vector) and a == b else None)
    lower_builtin(symbol, Vector, Vector)(lambda context, builder, signature, args: build(builder, *args))


def _greater(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


absolute = _unary("fabs")
root = _unary("sqrt")
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _binary(_greater)
_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)


@intrinsic
def fma(_: Typing, a: Vector, b: Vector, c: Vector) -> Definition:
    """a * b + c."""
    return a(a, a, a), lambda context, builder, signature, args: _call(builder, "fmuladd", args[0].type, args)


@intrinsic
def where_less(_: Typing, a: Vector, b: Vector, then: Vector, otherwise: Vector) -> Definition:
    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return a(a, a, a, a), emit


@intrinsic
def lanes_at_most(_: Typing, a: Vector, b: Vector) -> Definition:
    """An integer with one bit set for each lane where a <= b."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *args), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), emit


@intrinsic
def transpose(
    _: Typing, source: types.Array, start: types.Integer, stride: types.Integer, target: types.Array, to: types.Integer
) -> Definition:
    """Copy a square of side SIDE, whose rows lie `stride` apart, into columns whose cells lie LANES apart."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        line = ir.VectorType(context.get_value_type(source.dtype), SIDE)

        def address(i: int, kind: types.Array, array: ir.Value, first: ir.Value, step: ir.Value) -> ir.Value:
            offset = builder.add(first, builder.mul(step, step.type(i)))
            return builder.bitcast(address_of(context, builder, kind, array, offset), line.as_pointer())

        lines = [builder.load(address(i, source, *args[:3]), align=4, typ=line) for i in range(SIDE)]
        for bit in (1 << power for power in range(SIDE.bit_length() - 1)):
            # Swap this bit of each cell's row number with that of its column number.
            low = [j + (SIDE - bit if j & bit else 0) for j in range(SIDE)]
            masks = [indexes(j + up for j in low) for up in (0, bit)]
            lines = [builder.shuffle_vector(lines[i & ~bit], lines[i | bit], masks[i & bit > 0]) for i in range(SIDE)]
        for i, column in enumerate(lines):
            builder.store(column, address(i, target, args[3], args[4], args[4].type(LANES)), align=4)

    return types.void(source, types.intp, types.intp, target, types.intp), emit


@intrinsic
def power_of_two(_: Typing, vector: Vector) -> Definition:
    """2**n, for float64 lanes that hold 1.5 * 2**52 + n, and so have n in their lowest bits."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        integers = ir.VectorType(ir.IntType(64), LANES)
        biased = builder.add(builder.bitcast(args[0], integers), ir.Constant(integers, [1023] * LANES))
        return builder.bitcast(builder.shl(biased, ir.Constant(integers, [52] * LANES)), args[0].type)

    return vector(vector), emit


def _reduction(build: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]) -> Callable[[Vector], float]:
    """The lanes are always joined in the same order."""

    def reduce(_: Typing, vector: Vector) -> Definition:
        def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
            value, width = args[0], vector.lanes
            while width > 1:
                width //= 2
                halves = (indexes(range(start, start + width)) for start in (0, width))
                value = build(builder, *[builder.shuffle_vector(value, value, half) for half in halves])
            return builder.extract_element(value, ir.IntType(32)(0))

        return vector.dtype(vector), emit

    return intrinsic(reduce)


total = _reduction(ir.IRBuilder.fadd)
greatest = _reduction(_greater)


def repeat_each(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Array, array: ir.Value, offset: ir.Value
) -> list[ir.Value]:
    first = address_of(context, builder, kind, array, offset)
    return [repeat(builder, builder.load(builder.gep(first, [offset.type(k)]))) for k in range(GROUP)]


@intrinsic
def splat_group(_: Typing, array: types.Array, offset: types.Integer) -> Definition:
    """A tuple of GROUP vectors, the kth filled with array[offset + k]."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return context.make_tuple(builder, signature.return_type, repeat_each(context, builder, array, *args))

    return types.UniTuple(Vector(array.dtype), GROUP)(array, types.intp), emit


@intrinsic
def fma_group(_: Typing, vector: Vector, array: types.Array, offset: types.Integer, sums: types.UniTuple) -> Definition:
    """The tuple of vector * array[offset + k] + sums[k], which stays in registers."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        factors = repeat_each(context, builder, array, args[1], args[2])
        pairs = zip(factors, cgutils.unpack_tuple(builder, args[3]), strict=True)
        results = [_call(builder, "fmuladd", term.type, [args[0], factor, term]) for factor, term in pairs]
        return context.make_tuple(builder, sums, results)

    return sums(vector, array, types.intp, sums), emit
