"""Nearest nodes under each distance."""

from .base import Match, Search
from .drift import DriftingSearch
from .euclidean import EuclideanSearch
from .hints import Hints

__all__ = ["DriftingSearch", "EuclideanSearch", "Hints", "Match", "Search"]
