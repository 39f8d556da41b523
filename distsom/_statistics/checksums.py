"""The checksums by which a checkpoint knows its rows."""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._numerics.checksum import row_checksum
from .base import Statistic
from .rows import Rows


class Checksums(NamedTuple):
    rows: int  # This one does not depend on how the rows are cut into blocks.
    blocks: int  # The first release's, over the blocks that have rows.


class Checksum(Statistic):
    def chunk(self, rows: Rows) -> Checksums:
        start, parts = rows.block.start, [rows.features, rows.weights]
        if (labels := rows.labels) is not None:
            hashable = labels.ravel().astype(object if labels.dtype.kind in "UST" else labels.dtype)
            parts.append(pd.util.hash_array(hashable).reshape(len(rows), -1))
        of_block = start % 2**32
        for part in parts:
            of_block = zlib.crc32(np.ascontiguousarray(part).reshape(-1).data, of_block)
        return Checksums(sum(row_checksum(part, start) * (2 * i + 1) for i, part in enumerate(parts)), of_block)

    def finalize(self, total: Checksums) -> Checksums:
        return total._replace(rows=total.rows % 2**64)
