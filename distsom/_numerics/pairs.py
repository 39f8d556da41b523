"""Products of 16-bit integers, which x86 multiplies at twice the rate of floats.

Two such integers lie in each 32-bit lane, and their sums are 32-bit integers. Both go by the type of a float32 vector,
whose bits they borrow, so that the same arrays and the same loads serve for them.
"""

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context as Typing
from numba.core.typing import Signature
from numba.extending import intrinsic

from .compiler import FEATURES
from .simd import LANES, SIDE, Definition, Values, Vector, indexes, repeat_each

ROUNDER = np.float32(1.5 * 2**23)  # Added to a float, it leaves the nearest integer in the lowest bits.

_FLAGS = FEATURES.split(",")
_INSTRUCTIONS = {("+avx512bw", 16): "llvm.x86.avx512.pmaddw.d.512", ("+avx2", 8): "llvm.x86.avx2.pmadd.wd"}
_INSTRUCTION = next((name for (flag, side), name in _INSTRUCTIONS.items() if flag in _FLAGS and side == SIDE), None)
PAIRS_ARE_FAST = _INSTRUCTION is not None
_WORDS = ir.VectorType(ir.IntType(32), LANES)


def _words(value: int) -> ir.Value:
    return ir.Constant(_WORDS, [value] * LANES)


def _multiply_pairs(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """In each lane, the product of the two low halves plus that of the two high ones."""
    if _INSTRUCTION is None:
        lows = [builder.ashr(builder.shl(words, _words(16)), _words(16)) for words in (a, b)]
        return builder.add(builder.mul(*lows), builder.mul(*(builder.ashr(words, _words(16)) for words in (a, b))))
    shorts = ir.VectorType(ir.IntType(16), 2 * SIDE)
    kind = ir.FunctionType(ir.VectorType(ir.IntType(32), SIDE), [shorts, shorts])
    function = cgutils.get_or_insert_function(builder.module, kind, _INSTRUCTION)
    registers = [
        builder.call(function, [builder.bitcast(builder.shuffle_vector(v, v, places), shorts) for v in (a, b)])
        for places in (indexes(range(SIDE)), indexes(range(SIDE, LANES)))
    ]
    return builder.shuffle_vector(*registers, indexes(range(LANES)))


@intrinsic
def pair(_: Typing, low: Vector, high: Vector) -> Definition:
    """The lowest 16 bits of two vectors, side by side in each lane."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        a, b = (builder.bitcast(vector, _WORDS) for vector in args)
        return builder.bitcast(builder.or_(builder.and_(a, _words(0xFFFF)), builder.shl(b, _words(16))), args[0].type)

    return low(low, low), emit


@intrinsic
def dot_group(_: Typing, vector: Vector, array: types.Array, offset: types.Integer, sums: types.UniTuple) -> Definition:
    """Like `fma_group`, for pairs of integers."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        factors, results = repeat_each(context, builder, array, args[1], args[2]), []
        for factor, term in zip(factors, cgutils.unpack_tuple(builder, args[3]), strict=True):
            product = _multiply_pairs(builder, builder.bitcast(args[0], _WORDS), builder.bitcast(factor, _WORDS))
            results.append(builder.bitcast(builder.add(builder.bitcast(term, _WORDS), product), term.type))
        return context.make_tuple(builder, sums, results)

    return sums(vector, array, types.intp, sums), emit


@intrinsic
def as_float(_: Typing, sums: Vector) -> Definition:
    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return builder.sitofp(builder.bitcast(args[0], _WORDS), args[0].type)

    return sums(sums), emit
