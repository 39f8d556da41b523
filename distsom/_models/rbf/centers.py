"""The centres of a tuned network, placed on a sample as its metric sees that."""

import numpy as np

from ..._execution.driver import DriverThreads
from ..._numerics import Array
from ..._numerics.metric import Metric
from ..._numerics.search import EuclideanSearch
from ..._numerics.search.base import tiles
from ..._numerics.sums import divide, sum_by_node

_RUN = 4096  # Rows that a thread takes at once.


def distinct_rows(inputs: Array, count: int) -> Array:
    """The first so many that differ, or all where there are fewer."""
    found: dict[bytes, int] = {}
    for place, row in enumerate(inputs):
        found.setdefault((row + 0.0).tobytes(), place)  # That makes -0.0 into 0.0.
        if len(found) == count:
            break
    return inputs[list(found.values())]


def moved_to_means(
    centers: Array, inputs: Array, weights: Array, metric: Metric, n_rounds: int, threads: DriverThreads
) -> Array:
    """Lloyd's iterations, in which rows are matched by their points and averaged as inputs."""
    points = [metric.points(inputs[run]).astype(np.float32) for run in tiles(len(inputs), 1, _RUN)]
    for _ in range(n_rounds):
        matches = threads.map(EuclideanSearch(metric.points(centers)).nearest, points)
        counts, sums = sum_by_node(inputs, np.concatenate([match.node for match in matches]), weights, len(centers))
        centers = divide(sums, counts, centers)
    return centers
