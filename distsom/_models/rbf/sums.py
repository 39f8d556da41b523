"""The one pass that fits the weights of a network."""

import numpy as np

from ..._numerics import Array
from ..._numerics.basis import Basis
from ..._numerics.ridge import Gram
from ..._passes import Rows, Statistic
from ..._passes.labels import required_labels


class GramSums(Statistic):
    """ΦᵀΦ and ΦᵀY. Y is the one-hot `classes`, or else the targets less `offset`."""

    task_name = "rbf-gram"

    def __init__(self, basis: Basis, classes: Array | None, offset: Array) -> None:
        self.basis, self.classes, self.offset = basis, classes, offset
        self.partial_bytes = 8 * basis.width * (basis.width + len(offset))

    def chunk(self, rows: Rows) -> Gram:
        if self.classes is None:
            targets = rows.labels - self.offset
        else:
            found, codes = required_labels(rows)
            targets = np.append(np.searchsorted(self.classes, found), -1)[codes]
        return self.basis.gram(rows.normalized, rows.weights, targets, len(self.offset))
