"""Cells of any type as floats. NumPy converts float16 one cell at a time, which takes longer than reading them."""

import numpy as np
from numpy.typing import DTypeLike

from . import Array
from .jit import frozen, kernel

_REBIAS = np.float32(2.0**112)  # From the exponent of a float16 to that of a float32.


@kernel
def _from_halves(bits: Array, out: Array) -> None:
    for place in range(len(bits)):
        half = np.uint32(bits[place])
        moved = np.uint32((half & 0x8000) << 16 | (half & 0x7FFF) << 13)
        not_finite = np.uint32(moved | 0x7F800000).view(np.float32)
        out[place] = not_finite if half & 0x7C00 == 0x7C00 else moved.view(np.float32) * _REBIAS


def widened(cells: Array, dtype: DTypeLike) -> Array:
    """In C order."""
    if cells.dtype != np.float16 or dtype != np.float32:
        return np.ascontiguousarray(cells, dtype)
    out = np.empty(cells.shape, np.float32)
    _from_halves(frozen(cells).view(np.uint16).ravel(), out.ravel())
    return out
