"""The passes that fit a model."""

from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._numerics import Array
from .._numerics.basis import Basis
from .._numerics.normalize import Normalizer
from .._numerics.ridge import Gram
from .._numerics.sampling import Sample, priority_keys
from .._numerics.search import Match, Search
from .._numerics.sums import distance_totals, sum_by_node
from .aggregation import Aggregation
from .labels import required_labels


class Codebook(NamedTuple):
    """Nodes, and the way from raw rows to them."""

    search: Search
    normalize: Normalizer = Normalizer()

    def nodes_of(self, block: Block) -> Array:
        return self.match(block)[1].node

    def distances(self, block: Block) -> Array:
        return self.search.distances(self.normalize(block.rows))

    def match(self, block: Block, *, second: bool = False) -> tuple[Array, Match]:
        rows = self.normalize(block.rows)
        return rows, self.search.nearest(rows, second=True) if second else self.search.recall(rows, block.hints)


class Sums(NamedTuple):
    counts: Array
    sums: Array
    weight: float
    distance: float  # Σ weight × distance
    squared: float  # Σ weight × distance²


class NodeSums(Aggregation):
    """A k-means iteration or a SOM epoch: the weight and the sum of the rows nearest to each node."""

    def __init__(self, name: str, codebook: Codebook, *, squared_error: bool = False) -> None:
        self.name, self.codebook, self.squared_error = name, codebook, squared_error
        self.partial_bytes = codebook.search.nodes.nbytes

    def chunk(self, block: Block) -> Sums:
        search, normalize = self.codebook
        match, counts, sums = search.tally(normalize(block.rows), block.weights, block.hints)
        return Sums(counts, sums, *distance_totals(match.node, match.distance, block.weights))

    def error(self, result: Sums) -> float:
        return result.squared if self.squared_error else result.distance / result.weight


class Inertia(Aggregation):
    """The squared error of final centres, and on request a list of each block's labels."""

    name = "kmeans-inertia"

    def __init__(self, codebook: Codebook, keep_labels: bool) -> None:
        self.codebook, self.keep_labels = codebook, keep_labels

    def chunk(self, block: Block) -> tuple[float, list[Array]]:
        match = self.codebook.match(block)[1]
        return distance_totals(match.node, match.distance, block.weights)[2], [match.node] * self.keep_labels

    def error(self, result: tuple[float, list[Array]]) -> float:
        return result[0]


class FarRows(Aggregation):
    """Rows far from their centres, each with its weight and centre.

    With a seed they are drawn in proportion to weight × distance², and without one they are the farthest.
    """

    def __init__(self, name: str, codebook: Codebook, count: int, seed: int | None = None) -> None:
        self.name, self.codebook, self.count, self.seed = name, codebook, count, seed
        self.partial_bytes = 8 * count * codebook.search.nodes.shape[1]

    def chunk(self, block: Block) -> Sample:
        rows, match = self.codebook.match(block)
        pull = block.weights * match.distance**2
        if self.seed is None:
            keys = np.where(pull > 0, -match.distance, np.inf)
        else:
            keys = priority_keys(self.seed, block.start or 0, pull)
        return Sample.of(self.count, keys, rows, block.weights, match.node)


class GramSums(Aggregation):
    """ΦᵀΦ and ΦᵀY. Y is the one-hot `classes`, or else the targets less `offset`."""

    name = "rbf-gram"

    def __init__(self, basis: Basis, normalize: Normalizer, classes: Array | None, offset: Array) -> None:
        self.basis, self.normalize, self.classes, self.offset = basis, normalize, classes, offset
        self.width = len(basis.centers) + 1
        self.partial_bytes = 8 * self.width * (self.width + len(offset))

    def chunk(self, block: Block) -> Gram:
        design, cross = np.zeros((self.width, self.width)), np.zeros((len(self.offset), self.width))
        roots = np.sqrt(block.weights)
        weighted = (roots != 1).any()
        if self.classes is None:
            targets = (block.labels - self.offset) * roots[:, None]
            squares = np.vdot(targets, targets)
        else:
            found, codes = required_labels(block)
            codes, squares = np.searchsorted(self.classes, found)[codes], block.weights.sum()
        for run, tile in self.basis.tiles(self.normalize(block.rows)):
            if weighted:
                tile *= roots[run, None]
            design += tile.T @ tile
            if self.classes is None:
                cross += targets[run].T @ tile
            else:
                cross += sum_by_node(tile, codes[run], roots[run], len(cross))[1]
        return Gram(design, cross.T, squares)
