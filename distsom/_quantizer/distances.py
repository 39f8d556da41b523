"""The distances. To add one, subclass `Distance` and list it in `DISTANCES`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._errors import InputError, check_choice, check_count
from .._numerics import Array
from .._numerics.near_pairs import Pairs, first_within, first_within_by
from .._numerics.search import DriftingSearch, EuclideanSearch, Search
from .._numerics.search.angular import CorrelationSearch, CosineSearch, directions
from .._numerics.search.boxes import BoxSearch
from .._numerics.search.lagged import CrossCorrelationSearch
from .._numerics.search.missing import MissingSearch
from .._numerics.search.sparse import SparseSearch
from .._numerics.search.sweep import CellSearch
from .._numerics.search.warping import WarpingSearch


@dataclass(frozen=True)
class Distance(ABC):
    name: ClassVar[str]
    takes_missing_cells: ClassVar[bool] = False
    ignores_scale: ClassVar[bool] = False  # Whether a node is only a shape, which a row may have at any size.
    can_probe: ClassVar[bool] = False  # Whether its search has a `probing` form.

    @abstractmethod
    def search(self, nodes: Array) -> Search:
        """The search for complete rows."""

    def search_with_gaps(self, nodes: Array) -> Search:
        """The search for rows that may have missing cells, if this distance takes those."""
        return MissingSearch(self.search(nodes), CellSearch(nodes, self.name))

    def search_after(self, nodes: Array, previous: Search | None) -> Search:
        """The search for nodes that have moved a little since the `previous` one."""
        return self.search(nodes)

    def sparse_search(self, nodes: Array) -> Search | None:
        """The search that leaves sparse rows so, if this distance has one."""
        return None

    def starting_rows(self, rows: Array) -> Array:
        """A sample of rows in the form in which nodes should start among them."""
        return rows

    def first_within(self, rows: Array, others: Array, ends: Array, within: float) -> Pairs:
        """For each complete row, the first of the others before its end that lies within a distance."""
        return first_within_by(self.search, rows, others, ends, within, noise=1e-14 * self.ignores_scale)

    def as_length(self, distances: Array | float) -> Array | float:
        """In the form for which the triangle inequality holds, or nearly."""
        return np.sqrt(2 * distances) if self.ignores_scale else distances

    def working_bytes(self, n_features: int) -> int:
        """What a thread needs for training beside the model, where that grows faster than the features."""
        return 0


class Euclidean(Distance):
    name, takes_missing_cells, can_probe = "euclidean", True, True

    def search(self, nodes: Array) -> Search:
        return EuclideanSearch(nodes)

    def sparse_search(self, nodes: Array) -> Search:
        return SparseSearch(nodes)

    def first_within(self, rows: Array, others: Array, ends: Array, within: float) -> Pairs:
        return first_within(rows, others, ends, within)

    def search_with_gaps(self, nodes: Array) -> Search:
        return MissingSearch(self.search(nodes), BoxSearch(nodes, self.name))

    def search_after(self, nodes: Array, previous: Search | None) -> Search:
        return DriftingSearch(nodes, previous if isinstance(previous, DriftingSearch) else None)


class Manhattan(Distance):
    name, takes_missing_cells = "manhattan", True

    def search(self, nodes: Array) -> Search:
        return BoxSearch(nodes, self.name)

    def search_with_gaps(self, nodes: Array) -> Search:
        return MissingSearch(*[self.search(nodes)] * 2)


class Chebyshev(Manhattan):
    name = "chebyshev"


class Cosine(Distance):
    name, takes_missing_cells, ignores_scale, can_probe = "cosine", True, True, True

    def search(self, nodes: Array) -> Search:
        return CosineSearch(nodes)

    def sparse_search(self, nodes: Array) -> Search:
        return SparseSearch(nodes, on_sphere=True)

    def starting_rows(self, rows: Array) -> Array:
        return directions(rows)

    def first_within(self, rows: Array, others: Array, ends: Array, within: float) -> Pairs:
        return first_within(rows, others, ends, within, on_sphere=True)


class Correlation(Distance):
    name, takes_missing_cells, ignores_scale = "correlation", True, True

    def search(self, nodes: Array) -> Search:
        return CorrelationSearch(nodes)


@dataclass(frozen=True)
class Warping(Distance):
    name = "dtw"
    band: int | None = None

    def search(self, nodes: Array) -> Search:
        return WarpingSearch(nodes, self.band)

    def working_bytes(self, n_features: int) -> int:
        return 16 * n_features * min(n_features, n_features if self.band is None else self.band + 2)


class CrossCorrelation(Distance):
    name, ignores_scale = "cross_correlation", True

    def search(self, nodes: Array) -> Search:
        return CrossCorrelationSearch(nodes)


DISTANCES: dict[str, type[Distance]] = {
    kind.name: kind for kind in (Euclidean, Manhattan, Chebyshev, Cosine, Correlation, Warping, CrossCorrelation)
}


def parse_distance(name: str, dtw_band: int | None = None) -> Distance:
    check_choice("distance", name, DISTANCES)
    if dtw_band is None:
        return DISTANCES[name]()
    band = check_count("dtw_band", dtw_band, 0)
    if DISTANCES[name] is not Warping:
        raise InputError(f'dtw_band needs distance="dtw", not {name!r}.')
    return Warping(band)
