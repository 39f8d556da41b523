"""k-means."""

from .estimator import KMeans

__all__ = ["KMeans"]
