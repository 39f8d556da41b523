"""The passes of k-means beside its iterations."""

import numpy as np

from ..._numerics import Array
from ..._numerics.sampling import Drawing, Sample, priority_keys
from ..._numerics.sums import distance_totals
from ..._passes import Job, Rows, Statistic


class Inertia(Statistic):
    """Σ weight × distance²."""

    task_name, takes_sparse = "kmeans-inertia", True

    def chunk(self, rows: Rows) -> float:
        return distance_totals(rows.node, rows.distance, rows.weights)[2]

    def progress_error(self, result: float) -> float:
        return result


class RowCount(Statistic):
    """For a pass whose purpose is to fill a shelf."""

    task_name = "kmeans-sample"

    def chunk(self, rows: Rows) -> int:
        return len(rows)


class FarRows(Statistic):
    """Rows far from their centres, each with its weight and centre.

    With a seed they are drawn in proportion to weight × distance², and without one they are the farthest.
    """

    takes_sparse = True

    def __init__(self, task_name: str, count: int, n_features: int, seed: int | None = None) -> None:
        self.task_name, self.count, self.seed, self.partial_bytes = task_name, count, seed, 8 * count * n_features

    def chunk(self, rows: Rows) -> Drawing:
        pull = rows.weights * rows.distance**2
        if self.seed is None:
            keys = np.where(pull > 0, -rows.distance, np.inf)
        else:
            keys = priority_keys(self.seed, rows.block.start, pull)
        return Drawing.of(self.count, keys, rows.block.rows, rows.weights, rows.node)

    def finalize(self, total: Drawing) -> Sample:
        return total.finished()


def as_points(job: Job, far: Sample, centers: Array) -> Array:
    """What `FarRows` found, as places where centres could lie. A missing cell is that of the row's present centre."""
    rows, _, node = far.fields
    rows = job.matching.distance.starting_rows(job.setup.scaling(rows))
    return np.where(np.isnan(rows), centers[node], rows) if np.isnan(rows).any() else rows
