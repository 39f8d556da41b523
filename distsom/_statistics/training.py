"""The sums that fit a model."""

from typing import NamedTuple

import numpy as np

from .._numerics import Array
from .._numerics.basis import Basis
from .._numerics.ridge import Gram
from .._numerics.sampling import Drawing, Sample, priority_keys
from .._numerics.search import Hints, Match, Search
from .._numerics.sums import distance_totals, sum_by_node
from .base import Statistic
from .labels import required_labels
from .rows import Rows


class Sums(NamedTuple):
    counts: Array
    sums: Array
    weight: float
    distance: float  # Σ weight × distance
    squared: float  # Σ weight × distance²
    far: "Sums | None" = None  # Those of the far rows alone, if there are any.

    def merged_with(self, other: "Sums") -> "Sums":
        far = self.far.merged_with(other.far) if self.far and other.far else self.far or other.far
        totals = (self.weight + other.weight, self.distance + other.distance, self.squared + other.squared)
        return Sums(self.counts + other.counts, self.sums + other.sums, *totals, far)


def tally(search: Search, rows: Array, weights: Array, hints: Hints) -> tuple[Sums, Match]:
    match, counts, sums = search.tally(rows, weights, hints)
    return Sums(counts, sums, *distance_totals(match.node, match.distance, weights)), match


class NodeSums(Statistic):
    """A k-means iteration or a SOM epoch: the weight and the sum of the rows nearest to each node.

    The rows that lie `beyond` a distance from their nodes are also summed apart.
    """

    def __init__(self, task_name: str, nodes: Array, *, squared_error: bool = False, beyond: float = np.inf) -> None:
        self.task_name, self.squared_error, self.beyond = task_name, squared_error, beyond
        self.partial_bytes = nodes.nbytes * (1 + (beyond < np.inf))

    def chunk(self, rows: Rows) -> Sums:
        (search, cells), layer = rows.quantizer.searching(rows.block, lambda: rows.normalized), rows.quantizer.layer
        weights = layer.weights(rows.weights, rows.labels) if layer and rows.labels is not None else rows.weights
        sums, match = tally(search, cells, weights, rows.block.hints)
        if self.beyond == np.inf or not len(far := np.flatnonzero(match.distance > self.beyond)):
            return sums
        node, weights = match.node[far], weights[far]
        totals = distance_totals(node, match.distance[far], weights)
        return sums._replace(far=Sums(*search.sums(cells[far], node, weights), *totals))

    def progress_error(self, result: Sums) -> float:
        return result.squared if self.squared_error else result.distance / result.weight


class Inertia(Statistic):
    """Σ weight × distance²."""

    task_name = "kmeans-inertia"

    def chunk(self, rows: Rows) -> float:
        return distance_totals(rows.node, rows.distance, rows.weights)[2]

    def progress_error(self, result: float) -> float:
        return result


class EveryNode(Statistic):
    """The node of every row, for rows that are in memory anyway."""

    task_name = "predict"

    def chunk(self, rows: Rows) -> list[Array]:
        return [rows.node]

    def combine(self, a: list[Array], b: list[Array]) -> list[Array]:
        return a + b

    def finalize(self, total: list[Array]) -> Array:
        return np.concatenate(total)


class FarRows(Statistic):
    """Rows far from their centres, each with its weight and centre.

    With a seed they are drawn in proportion to weight × distance², and without one they are the farthest.
    """

    def __init__(self, task_name: str, count: int, n_features: int, seed: int | None = None) -> None:
        self.task_name, self.count, self.seed, self.partial_bytes = task_name, count, seed, 8 * count * n_features

    def chunk(self, rows: Rows) -> Drawing:
        pull = rows.weights * rows.distance**2
        if self.seed is None:
            keys = np.where(pull > 0, -rows.distance, np.inf)
        else:
            keys = priority_keys(self.seed, rows.block.start, pull)
        return Drawing.of(self.count, keys, rows.normalized, rows.weights, rows.node)

    def finalize(self, total: Drawing) -> Sample:
        return total.finished()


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
