"""The one pass that fits the weights of a network."""

import numpy as np

from ..._numerics import Array
from ..._numerics.basis import Basis
from ..._numerics.ridge import Gram
from ..._numerics.sums import sum_by_node
from ..._passes import Rows, Statistic
from ..._passes.labels import required_labels


class GramSums(Statistic):
    """ΦᵀΦ and ΦᵀY. Y is the one-hot `classes`, or else the targets less `offset`."""

    task_name = "rbf-gram"

    def __init__(self, basis: Basis, classes: Array | None, offset: Array) -> None:
        self.basis, self.classes, self.offset = basis, classes, offset
        self.width = len(basis.centers) + 1
        self.partial_bytes = 8 * self.width * (self.width + len(offset))

    def chunk(self, rows: Rows) -> Gram:
        design, cross = np.zeros((self.width, self.width)), np.zeros((len(self.offset), self.width))
        roots = np.sqrt(rows.weights)
        weighted = (roots != 1).any()
        if self.classes is None:
            targets = np.where(roots[:, None] > 0, (rows.labels - self.offset) * roots[:, None], 0)
            squares = float(np.vdot(targets, targets))
        else:
            found, codes = required_labels(rows)
            codes, squares = np.append(np.searchsorted(self.classes, found), -1)[codes], rows.weights.sum()
        for run, tile in self.basis.tiles(rows.normalized):
            if weighted:
                tile *= roots[run, None]
                tile[roots[run] == 0] = 0  # A skipped row is NaN.
            design += tile.T @ tile
            if self.classes is None:
                cross += targets[run].T @ tile
            else:
                cross += sum_by_node(tile, codes[run], roots[run], len(cross))[1]
        return Gram(design, cross.T, squares)
