"""The checksum by which a checkpoint knows its rows, and the quicker one by which a model does."""

import hashlib
import zlib

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._numerics import Array
from .._numerics.checksum import row_checksum
from .._numerics.sparse import dense
from .rows import Rows
from .statistic import Statistic

_MOST_ROWS, _MOST_CELLS = 64, 2**20  # Of a fingerprint.


def digest(values: ArrayLike) -> str:
    return hashlib.sha256(np.asarray(values, "<f8").tobytes()).hexdigest()[:16]


def checked_parts(rows: Rows) -> list[Array]:
    """All that a fit reads of a block, as numbers."""
    if (labels := rows.labels) is None:
        return [rows.features, rows.weights]
    hashable = labels.ravel().astype(object if labels.dtype.kind in "UST" else labels.dtype)
    return [rows.features, rows.weights, pd.util.hash_array(hashable).reshape(len(rows), -1)]


class Checksum(Statistic):
    """It does not depend on how the rows are cut into blocks."""

    def chunk(self, rows: Rows) -> int:
        return sum(row_checksum(part, rows.block.start) * (2 * i + 1) for i, part in enumerate(checked_parts(rows)))

    def finalize(self, total: int) -> int:
        return total % 2**64


class Fingerprint(Statistic):
    """A checksum of a few rows, at even steps through `n_rows`, whatever the blocks and the type of number."""

    def __init__(self, n_rows: int, n_features: int) -> None:
        self.step = max(n_rows // min(_MOST_ROWS, _MOST_CELLS // n_features + 1), 1)

    def chunk(self, rows: Rows) -> int:
        cells = dense(rows.block.rows[-rows.block.start % self.step :: self.step])
        return sum(zlib.crc32(np.nan_to_num(row.astype(np.float64)) + 0.0) for row in cells)
