"""Cells of any type as floats. NumPy converts float16 one cell at a time, which takes longer than reading them."""

import numpy as np
from numpy.typing import DTypeLike

from . import Array
from .jit import frozen, kernel

_REBIAS = (127 - 15) << 23  # From the exponent of a float16 to that of a float32.
_LEAST = np.float32(2.0**-24)


@kernel
def _from_halves(bits: Array, out: Array) -> None:
    for place in range(len(bits)):
        sign, exponent, size = bits[place] & 0x8000, bits[place] & 0x7C00, bits[place] & 0x7FFF
        usual = np.uint32((size << 13) + _REBIAS * (1 + (exponent == 0x7C00)))  # Twice that is infinity's, and NaN's.
        subnormal = np.float32(np.float32(np.int32(size)) * _LEAST).view(np.uint32)
        out[place] = np.uint32((usual if exponent else subnormal) | sign << 16).view(np.float32)


def widened(cells: Array, dtype: DTypeLike) -> Array:
    """In C order."""
    if cells.dtype != np.float16 or dtype != np.float32:
        return np.ascontiguousarray(cells, dtype)
    out = np.empty(cells.shape, np.float32)
    _from_halves(frozen(cells).view(np.uint16).ravel(), out.ravel())
    return out
