"""Nearest nodes under each distance."""

from .. import Array
from .angular import CorrelationSearch, CosineSearch
from .base import Match, Search
from .drift import DriftingSearch
from .euclidean import EuclideanSearch
from .hints import Hints
from .lagged import CrossCorrelationSearch
from .missing import MissingSearch
from .sweep import CellSearch
from .warping import WarpingSearch

__all__ = [
    "DISTANCES",
    "SERIES_DISTANCES",
    "DriftingSearch",
    "EuclideanSearch",
    "Hints",
    "Match",
    "Search",
    "build_search",
]

SERIES_DISTANCES = ("dtw", "cross_correlation")
DISTANCES = ("euclidean", "manhattan", "chebyshev", "cosine", "correlation", *SERIES_DISTANCES)
_PLAIN = {
    "euclidean": EuclideanSearch,
    "cosine": CosineSearch,
    "correlation": CorrelationSearch,
    "cross_correlation": CrossCorrelationSearch,
}


def build_search(nodes: Array, distance: str, *, band: int | None = None, missing: bool = False) -> Search:
    search: Search
    if distance == "dtw":
        search = WarpingSearch(nodes, band)
    elif distance in _PLAIN:
        search = _PLAIN[distance](nodes)  # type: ignore[abstract]
    else:
        search = CellSearch(nodes, distance)
    return MissingSearch(search, CellSearch(nodes, distance)) if missing else search
