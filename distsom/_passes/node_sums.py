"""Sums at each node: those that move the nodes of a map or the centres of k-means, and the moments of any values."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from .._numerics import Array
from .._numerics.offsets import Offsets
from .._numerics.search import Hints, Match, Search
from .._numerics.sums import Moments, count_by_node, distance_totals, moments
from .rows import Rows
from .statistic import NoRows, Statistic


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

    takes_sparse = True

    def __init__(self, task_name: str, nodes: Array, *, squared_error: bool = False, beyond: float = np.inf) -> None:
        self.task_name, self.squared_error, self.beyond = task_name, squared_error, beyond
        self.partial_bytes = nodes.nbytes * (1 + (beyond < np.inf))

    def chunk(self, rows: Rows) -> Sums:
        (search, cells), layer = rows.searching(), rows.quantizer.layer
        weights = layer.weights(rows.weights, rows.labels) if layer and rows.labels is not None else rows.weights
        sums, match = tally(search, cells, weights, rows.block.hints)
        if self.beyond == np.inf or not len(far := np.flatnonzero(match.distance > self.beyond)):
            return sums
        node, weights = match.node[far], weights[far]
        totals = distance_totals(node, match.distance[far], weights)
        return sums._replace(far=Sums(*search.sums(cells[far], node, weights), *totals))

    def progress_error(self, result: Sums) -> float:
        return result.squared if self.squared_error else result.distance / result.weight


class _Used(NamedTuple):
    """The parts of `Sums`, for the nodes that have a row."""

    offsets: Offsets
    weight: float
    distance: float
    squared: float

    def for_all(self, nodes: Array, far: Sums | None = None) -> Sums:
        return Sums(*self.offsets.as_sums(nodes), self.weight, self.distance, self.squared, far)


class ManyNodeSums(Statistic):
    """`NodeSums` for whole, dense rows among so many nodes that a block meets only some. Its result has only those."""

    def __init__(self, task_name: str, nodes: Array, beyond: float) -> None:
        self.task_name, self.nodes, self.beyond, self.partial_bytes = task_name, nodes, beyond, nodes.nbytes // 2

    def chunk(self, rows: Rows) -> tuple[_Used, _Used]:
        (search, cells), (node, distance, _) = rows.searching(), rows.match
        cells = search.aligned(cells, node)

        def of(weights: Array) -> _Used:
            return _Used(Offsets.of(cells, node, weights, self.nodes), *distance_totals(node, distance, weights))

        return of(rows.weights), of(rows.weights * (distance > self.beyond))

    def finalize(self, total: tuple[_Used, _Used]) -> Sums:
        every, far = total
        return every.for_all(self.nodes, far.for_all(self.nodes) if far.weight else None)

    def progress_error(self, result: Sums) -> float:
        return result.squared


class EveryRow(Statistic):
    """A number for every row, by default its node, where the driver has room for that."""

    takes_sparse = True

    def __init__(self, task_name: str = "predict", numbers: Callable[[Rows], Array] = attrgetter("node")) -> None:
        self.task_name, self.numbers = task_name, numbers

    def chunk(self, rows: Rows) -> list[Array]:
        return [self.numbers(rows)]

    def combine(self, a: list[Array], b: list[Array]) -> list[Array]:
        return a + b

    def finalize(self, total: list[Array]) -> Array:
        return np.concatenate(total)


class NodeMoments(NamedTuple):
    n_rows: int
    hits: Array  # The weight of each node's rows.
    moments: Moments

    @property
    def means(self) -> Array:
        """With NaN where a node has no value."""
        return np.where(self.moments.weight > 0, self.moments.mean, np.nan)


@dataclass(eq=False)
class MomentsByNode(Statistic):
    """The weight, mean and spread at each node of the `values` of its rows. `shape` is (nodes, values)."""

    task_name: str = field()
    shape: tuple[int, int]
    values: Callable[[Rows], Array] = attrgetter("features")
    node: Callable[[Rows], Array] = attrgetter("node")

    def __post_init__(self) -> None:
        self.partial_bytes = 24 * math.prod(self.shape)

    def chunk(self, rows: Rows) -> NodeMoments:
        node, n_nodes = self.node(rows), self.shape[0]
        found = moments(self.values(rows), rows.weights, node, n_nodes)
        return NodeMoments(len(rows), count_by_node(node, rows.weights, n_nodes), found)

    def finalize(self, total: NodeMoments) -> NodeMoments:
        if not total.hits.sum() > 0:
            raise NoRows
        return total
