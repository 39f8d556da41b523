"""A mark by which a model knows the rows that it was fitted on, at next to no cost to the fit."""

import zlib

import numpy as np

from .._numerics.sparse import SparseRows
from .rows import Rows
from .statistic import Statistic

_MOST_ROWS, _MOST_CELLS = 64, 2**20


class Fingerprint(Statistic):
    """A checksum of a few rows, at even steps through `n_rows`, whatever the blocks and the type of number."""

    def __init__(self, n_rows: int, n_features: int) -> None:
        self.step = max(n_rows // min(_MOST_ROWS, _MOST_CELLS // n_features + 1), 1)

    def chunk(self, rows: Rows) -> int:
        chosen = rows.block.rows[-rows.block.start % self.step :: self.step]
        cells = chosen.dense() if isinstance(chosen, SparseRows) else chosen
        return sum(zlib.crc32(np.nan_to_num(row.astype(np.float64)) + 0.0) for row in cells)
