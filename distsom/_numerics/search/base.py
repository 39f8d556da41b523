"""The one interface through which rows find their nodes."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from .. import Array
from ..jit import frozen
from ..sums import sum_by_node
from .hints import Hints

if TYPE_CHECKING:
    from .groups import Probes

_Table = TypeVar("_Table")


class Match(NamedTuple):
    """For each row: its nearest node, the distance to it, and the nearest of the rest. -1 is no node."""

    node: Array
    distance: Array
    second: Array

    @classmethod
    def empty(cls, n_rows: int) -> "Match":
        return cls(np.empty(n_rows, np.int64), np.empty(n_rows), np.empty(n_rows, np.int64))


class Ranks(NamedTuple):
    """Each row's nearest few nodes, in order, and their distances, both as (ranks, rows)."""

    node: Array
    distance: Array

    @classmethod
    def empty(cls, n_rows: int, wanted: int) -> "Ranks":
        return cls(np.empty((wanted, n_rows), np.int64), np.empty((wanted, n_rows)))

    @classmethod
    def joined(cls, parts: Iterable["Ranks"]) -> "Ranks":
        return cls(*(np.concatenate(field, axis=1) for field in zip(*parts, strict=True)))

    def match(self) -> Match:
        return Match(self.node[0], self.distance[0], self.node[-1])


class Search(ABC):
    """Distances from rows to fixed nodes. Ties go to the lowest index."""

    def __init__(self, nodes: Array) -> None:
        self.nodes = frozen(nodes, np.float64)
        self._tables: dict[str, Any] = {}
        self._building = threading.RLock()

    def __getstate__(self) -> dict[str, object]:
        """Tables are laid out for one CPU, so each worker builds its own."""
        return self.__dict__ | {"_tables": {}, "_building": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__ = state | {"_building": threading.RLock()}

    def _table(self, name: str, build: Callable[[], _Table]) -> _Table:
        """Threads reach this together. One builds while the others wait, which is quicker than sharing the GIL."""
        with self._building:
            if name not in self._tables:
                self._tables[name] = build()
            return self._tables[name]

    def imitate(self, other: "Search") -> None:  # noqa: B027
        """Go about it as another search of the same kind did, whose nodes were much like these. No result changes."""

    @abstractmethod
    def nearest(self, rows: Array, *, second: bool = False) -> Match:
        """Match every row. `Match.second` means nothing unless it is asked for."""

    def recall(self, rows: Array, hints: Hints) -> Match:
        """The same as `nearest`, perhaps sooner by what the last pass left in the `hints` of these rows."""
        return self.nearest(rows)

    def ranked(self, rows: Array, count: int) -> Ranks:
        """Each row's `count` nearest nodes, which must be no more than there are. The first is that of `nearest`."""

        def of_tile(tile: Array) -> Ranks:
            first, distances = self.nearest(tile), self.distances(tile).astype(np.float64)
            distances[np.arange(len(tile)), first.node] = -np.inf
            node = np.argsort(distances, axis=1, kind="stable")[:, :count]
            distance = np.maximum(np.take_along_axis(distances, node, axis=1).T, first.distance)
            return Ranks(np.where(first.node < 0, -1, node.T), distance)

        return Ranks.joined(of_tile(rows[tile]) for tile in tiles(len(rows), len(self.nodes), 1 << 20))

    def probing(self, probes: "Probes") -> "Search":
        """A search of only so many groups of nodes for each row. Only the Euclidean and cosine searches have one."""
        raise NotImplementedError

    @abstractmethod
    def distances(self, rows: Array) -> Array:
        """The rows × nodes matrix."""

    def aligned(self, rows: Array, node: Array) -> Array:
        """The rows in the form whose mean suits this distance."""
        return rows

    def estimate(self, rows: Array, node: Array) -> Array:
        """What each row's node says that the row should be."""
        return self.nodes[node]

    def sums(self, rows: Array, node: Array, weights: Array) -> tuple[Array, Array]:
        """Per node, the weight and the weighted sum of its aligned rows.

        The weight has one column, or one for each feature where those differ.
        """
        return sum_by_node(self.aligned(rows, node), node, weights, len(self.nodes))

    def tally(self, rows: Array, weights: Array, hints: Hints) -> tuple[Match, Array, Array]:
        """`recall`, and then `sums`."""
        match = self.recall(rows, hints)
        return match, *self.sums(rows, match.node, weights)


def tiles(n_rows: int, width: int, cells: int = 1 << 18) -> Iterator[slice]:
    """Runs of rows whose `width` columns make about `cells` numbers. No rows give one empty run."""
    step = max(1, cells // max(width, 1))
    return (slice(start, start + step) for start in range(0, max(n_rows, 1), step))


def match_by_tile(match: Callable[[Array], Match], rows: Array, width: int) -> Match:
    parts = [match(rows[tile]) for tile in tiles(len(rows), width)]
    return Match(*(np.concatenate(field) for field in zip(*parts, strict=True)))
