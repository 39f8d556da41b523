"""The checksum by which a checkpoint knows its rows."""

import hashlib

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._numerics import Array
from .._numerics.checksum import row_checksum
from .rows import Rows
from .statistic import Statistic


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
