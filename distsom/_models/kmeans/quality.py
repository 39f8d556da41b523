"""The quality of a clustering."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._data.layout import Layout
from ..._numerics import Array
from ..._numerics.search import EuclideanSearch
from ..._numerics.search.base import tiles
from ..._numerics.sums import Moments, count_by_node, divide, explained_variance, moments, residuals
from ..._passes.evaluation import Evaluation, Judging, first_pass
from ..._passes.labels import LabelCounts, LabelsByNode
from ..._passes.results import ClusterQuality, as_counts
from ..._passes.rows import Rows
from ..._passes.series import Ask, Series
from ..._passes.statistic import NoRows, Statistic
from .fitted import FittedClusters


def _as_averaged(rows: Rows) -> Array:
    """Under the cosine, a cluster is one of directions."""
    return rows.quantizer.matching.distance.starting_rows(rows.normalized)


class ClusterSums(NamedTuple):
    n_rows: int
    sizes: Array
    inertia: Array
    moments: Moments


class ClusterMoments(Statistic):
    """The first of two passes: each cluster's size, inertia and mean."""

    task_name = "kmeans-evaluate"

    def __init__(self, centers: Array) -> None:
        self.k, self.partial_bytes = len(centers), 3 * centers.nbytes

    def chunk(self, rows: Rows) -> ClusterSums:
        node, weights, k = rows.node, rows.weights, self.k
        sizes, inertia = count_by_node(node, weights, k), count_by_node(node, weights * rows.distance**2, k)
        return ClusterSums(len(rows), sizes, inertia, moments(_as_averaged(rows), weights, node, k))

    def finalize(self, total: ClusterSums) -> ClusterSums:
        if not total.sizes.sum() > 0:
            raise NoRows
        return total


class Scatter(Statistic):
    """The second pass, which sums each cluster's distances to the mean that the first has found."""

    task_name = "kmeans-scatter"

    def __init__(self, means: Array) -> None:
        self.means = means

    def chunk(self, rows: Rows) -> Array:
        lengths = residuals(_as_averaged(rows), self.means, rows.node, rows.weights)[3]
        return count_by_node(rows.node, rows.weights * lengths, len(self.means))


def _separation(total: ClusterSums, scatter: Array) -> tuple[float, float]:
    """The Davies–Bouldin and Calinski–Harabasz indexes."""
    used = total.sizes > 0
    sizes, means, k = total.sizes[used], total.moments.mean[used], int(used.sum())
    if k < 2:
        return np.nan, np.nan
    radii, search, worst = scatter[used] / sizes, EuclideanSearch(means), np.empty(k)
    for tile in tiles(k, k):
        worst[tile] = divide(radii[tile, None] + radii, search.distances(means[tile]), 0.0).max(axis=1)
    between = sizes @ ((means - sizes @ means / sizes.sum()) ** 2).sum(axis=1)
    within = total.moments.deviations.sum()
    return float(worst.mean()), float(between * (sizes.sum() - k) / (within * (k - 1))) if within else 1.0


def cluster_quality(
    centers: Array, total: ClusterSums, scatter: Array, labels: LabelCounts | None, weighted: bool
) -> ClusterQuality:
    davies_bouldin, calinski_harabasz = _separation(total, scatter)
    purity, nmi = labels.agreement() if labels else (None, None)
    counts, gaps = total.moments.weight, total.moments.mean - centers
    squares = (total.moments.deviations + counts * gaps**2).sum()
    return ClusterQuality(
        explained_variance=explained_variance(centers, counts, counts * gaps, squares),
        n_samples=total.n_rows,
        inertia=float(total.inertia.sum()),
        davies_bouldin=davies_bouldin,
        calinski_harabasz=calinski_harabasz,
        purity=purity,
        nmi=nmi,
        sizes=as_counts(total.sizes, weighted),
        inertia_per_cluster=total.inertia,
    )


def judging_clusters(
    fitted: FittedClusters, layout: Layout, others: Sequence[Statistic] = ()
) -> Judging[ClusterQuality]:
    def passes() -> Series[Evaluation[ClusterQuality]]:
        centers = fitted.quantizer.nodes
        total, labels, *results = yield from first_pass(fitted, [ClusterMoments(centers), LabelsByNode(), *others])
        scatter = yield Ask(Scatter(total.moments.mean), fitted.quantizer)
        return Evaluation(cluster_quality(centers, total, scatter, labels, bool(layout.weight)), labels, results)

    return Judging(layout, passes())
