"""A checksum of rows that does not depend on how they are cut into blocks."""

import numpy as np

from . import Array
from .jit import frozen, kernel

_ODD = np.uint64(0x9E3779B97F4A7C15)


@kernel
def _sum_of_hashes(words: Array, start: int) -> np.uint64:
    total = np.uint64(0)
    for row in range(len(words)):
        state = np.uint64(start + row + 1) * _ODD
        for word in words[row]:
            state = (state ^ np.uint64(word)) * _ODD
            state ^= state >> np.uint64(32)
        total += state
    return total


def row_checksum(values: Array, start: int) -> int:
    """The sum of a hash of each row's bits and its number. Sums of several blocks are added modulo 2⁶⁴."""
    return int(_sum_of_hashes(frozen(frozen(values).reshape(len(values), -1).view(np.uint32)), start))
