"""Products of 8-bit integers, which a CPU with VNNI or ARM's dot product multiplies at four times the rate of floats.

Four such integers lie in each 32-bit lane. As in `pairs`, they and their sums borrow the type of a float32 vector.

x86 multiplies unsigned bytes by signed ones. For VNNI a row's cells are raised by 128, and the sums start at -128 times
the total of the node's cells. Without it, the signs of the row's cells pass to the node's. All CPUs get equal sums.
"""

from collections.abc import Callable
from typing import NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context as Typing
from numba.core.typing import Signature
from numba.extending import intrinsic

from .compiler import FEATURES
from .simd import GROUP, LANES, SIDE, Definition, Values, Vector, address_of, indexes, repeat


def _vector(bits: int, count: int) -> ir.Type:
    return ir.VectorType(ir.IntType(bits), count)


def _filled(kind: ir.Type, value: int) -> ir.Value:
    return ir.Constant(kind, [value] * kind.count)


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _vnni(builder: ir.IRBuilder, sums: ir.Value, rows: ir.Value, node: ir.Value) -> ir.Value:
    """LLVM turns this older form, on words, into its newer one on bytes."""
    return _call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.count}", sums.type, sums, rows, node)


def _in_shorts(builder: ir.IRBuilder, sums: ir.Value, rows: ir.Value, node: ir.Value) -> ir.Value:
    """Two products are added in 16 bits, which hold them as long as no cell is -128."""
    count = sums.type.count
    cells, shorts = _vector(8, 4 * count), _vector(16, 2 * count)
    rows, node = builder.bitcast(rows, cells), builder.bitcast(node, cells)
    is_negative = builder.icmp_signed("<", rows, _filled(cells, 0))
    sizes = builder.select(is_negative, builder.sub(_filled(cells, 0), rows), rows)
    if count == 8:
        node = _call(builder, "llvm.x86.avx2.psign.b", cells, node, rows)
        multiply, add = "avx2.pmadd.ub.sw", "avx2.pmadd.wd"
    else:
        node = builder.select(is_negative, builder.sub(_filled(cells, 0), node), node)
        multiply, add = "avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"
    pairs = _call(builder, f"llvm.x86.{multiply}", shorts, sizes, node)
    return builder.add(sums, _call(builder, f"llvm.x86.{add}", sums.type, pairs, _filled(shorts, 1)))


def _sdot(builder: ir.IRBuilder, sums: ir.Value, rows: ir.Value, node: ir.Value) -> ir.Value:
    cells = [builder.bitcast(words, _vector(8, 16)) for words in (rows, node)]
    return _call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, *cells)


def _by_shifts(builder: ir.IRBuilder, sums: ir.Value, rows: ir.Value, node: ir.Value) -> ir.Value:
    def cell(words: ir.Value, shift: int) -> ir.Value:
        return builder.ashr(builder.shl(words, _filled(sums.type, shift)), _filled(sums.type, 24))

    for shift in (0, 8, 16, 24):
        sums = builder.add(sums, builder.mul(cell(rows, shift), cell(node, shift)))
    return sums


class Multiplier(NamedTuple):
    """How a CPU adds the four products in each lane of a register to their sums."""

    emit: Callable[[ir.IRBuilder, ir.Value, ir.Value, ir.Value], ir.Value]
    lanes: int
    raises_rows: bool
    cost: float  # In multiply-adds of floats.


def multiplier_for(features: str, side: int) -> Multiplier:
    flags = features.split(",")
    if "+avx512vnni" in flags or ("+avxvnni" in flags and side == 8):
        return Multiplier(_vnni, side, True, 1)
    if ("+avx512bw" if side == 16 else "+avx2") in flags:
        return Multiplier(_in_shorts, side, False, 2)
    if "+dotprod" in flags:
        return Multiplier(_sdot, 4, False, 1)
    return Multiplier(_by_shifts, side, False, 12)


MULTIPLIER = multiplier_for(FEATURES, SIDE)
RAISES_ROWS = MULTIPLIER.raises_rows


def add_products(builder: ir.IRBuilder, multiplier: Multiplier, *operands: ir.Value) -> ir.Value:
    """For sums, rows and a node, each a vector of words that may fill several registers."""
    step, parts = multiplier.lanes, []
    for first in range(0, operands[0].type.count, step):
        registers = (builder.shuffle_vector(words, words, indexes(range(first, first + step))) for words in operands)
        parts.append(multiplier.emit(builder, *registers))
    while len(parts) > 1:
        both = indexes(range(2 * parts[0].type.count))
        parts = [builder.shuffle_vector(low, high, both) for low, high in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


@intrinsic
def dot_quads(
    _: Typing, rows: Vector, nodes: types.Array, offset: types.Integer, stride: types.Integer, sums: types.UniTuple
) -> Definition:
    """Like `fma_group`, for GROUP words of `nodes` that lie `stride` apart."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        first, words, results = address_of(context, builder, nodes, args[1], args[2]), _vector(32, LANES), []
        for k, term in enumerate(cgutils.unpack_tuple(builder, args[4], GROUP)):
            node = repeat(builder, builder.load(builder.gep(first, [builder.mul(args[3], args[3].type(k))])))
            operands = (builder.bitcast(vector, words) for vector in (term, args[0], node))
            results.append(builder.bitcast(add_products(builder, MULTIPLIER, *operands), term.type))
        return context.make_tuple(builder, sums, results)

    return sums(rows, nodes, types.intp, types.intp, sums), emit


@intrinsic
def as_rows(_: Typing, quads: Vector) -> Definition:
    """Signed cells, in the form that this CPU needs of rows."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        cells = builder.bitcast(args[0], _vector(8, 4 * quads.lanes))
        return builder.bitcast(builder.xor(cells, _filled(cells.type, -128 * RAISES_ROWS)), args[0].type)

    return quads(quads), emit


@intrinsic
def store_bytes(_: Typing, array: types.Array, offset: types.Integer, vector: Vector) -> Definition:
    """Store the lowest byte of each lane. The offset counts words."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        cells = builder.trunc(builder.bitcast(args[2], _vector(32, vector.lanes)), _vector(8, vector.lanes))
        address = address_of(context, builder, array, args[0], args[1])
        builder.store(cells, builder.bitcast(address, cells.type.as_pointer()), align=4)

    return types.void(array, types.intp, vector), emit


@intrinsic
def load_bytes(_: Typing, array: types.Array, offset: types.Integer) -> Definition:
    """A strip of signed bytes, as floats. The offset counts words."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        kind = _vector(8, SIDE)
        address = builder.bitcast(address_of(context, builder, array, *args), kind.as_pointer())
        return builder.sitofp(builder.load(address, align=4, typ=kind), context.get_value_type(signature.return_type))

    return Vector(types.float32, SIDE)(array, types.intp), emit


@intrinsic
def with_low_bits(_: Typing, vector: Vector, mask: types.Integer, number: types.Integer) -> Definition:
    """Floats that carry a number in place of their last digits, so that a minimum also says where it was found."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        high = builder.and_(builder.bitcast(args[0], _vector(32, LANES)), repeat(builder, builder.not_(args[1])))
        return builder.bitcast(builder.or_(high, repeat(builder, args[2])), args[0].type)

    return vector(vector, types.int32, types.int32), emit
