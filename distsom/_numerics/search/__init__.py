"""Nearest nodes under each distance."""

from .base import Match, Ranks, Search
from .drift import DriftingSearch
from .euclidean import EuclideanSearch
from .groups import Probes
from .hints import Hints

__all__ = ["DriftingSearch", "EuclideanSearch", "Hints", "Match", "Probes", "Ranks", "Search"]
