"""The quality of a clustering."""

import numpy as np

from ..._execution import Blocks
from ..._numerics import Array
from ..._numerics.search import EuclideanSearch
from ..._numerics.search.base import tiles
from ..._numerics.sums import count_by_node, divide, explained_variance, residuals
from ..._passes import Ask, Passes, Rows, Statistic, checked_pass
from ..._passes.labels import LabelsByNode
from ..._passes.node_sums import MomentsByNode, NodeMoments
from ..._passes.results import ClusterQuality, as_counts
from .fitted import FittedClusters


def _as_averaged(rows: Rows) -> Array:
    """Under the cosine, a cluster is one of directions."""
    return rows.quantizer.matching.distance.starting_rows(rows.normalized)


class Scatter(Statistic):
    """For each cluster: its inertia, and the sum of its rows' distances to the mean that the first pass has found."""

    task_name = "kmeans-scatter"

    def __init__(self, means: Array) -> None:
        self.means = means

    def chunk(self, rows: Rows) -> tuple[Array, ...]:
        lengths = residuals(_as_averaged(rows), self.means, rows.node, rows.weights)[3]
        return tuple(
            count_by_node(rows.node, rows.weights * each, len(self.means)) for each in (rows.distance**2, lengths)
        )


def _separation(total: NodeMoments, scatter: Array) -> tuple[float, float]:
    """The Davies–Bouldin and Calinski–Harabasz indexes."""
    used = total.hits > 0
    sizes, means, k = total.hits[used], total.moments.mean[used], int(used.sum())
    if k < 2:
        return np.nan, np.nan
    radii, search, worst = scatter[used] / sizes, EuclideanSearch(means), np.empty(k)
    for tile in tiles(k, k):
        worst[tile] = divide(radii[tile, None] + radii, search.distances(means[tile]), 0.0).max(axis=1)
    between = sizes @ ((means - sizes @ means / sizes.sum()) ** 2).sum(axis=1)
    within = total.moments.deviations.sum()
    return float(worst.mean()), float(between * (sizes.sum() - k) / (within * (k - 1))) if within else 1.0


def cluster_quality(fitted: FittedClusters, blocks: Blocks) -> Passes[ClusterQuality]:
    centers = fitted.means
    by_cluster = MomentsByNode("kmeans-evaluate", centers.shape, _as_averaged)
    total, labels = yield from checked_pass(fitted, by_cluster, LabelsByNode())
    inertia, scatter = yield Ask(Scatter(total.moments.mean), fitted.quantizer)
    davies_bouldin, calinski_harabasz = _separation(total, scatter)
    agreement = labels.agreement() if labels else {"purity": None, "nmi": None}
    counts, gaps = total.moments.weight, total.moments.mean - centers
    squares = (total.moments.deviations + counts * gaps**2).sum()
    return ClusterQuality(
        explained_variance=explained_variance(centers, counts, counts * gaps, squares),
        n_samples=total.n_rows,
        inertia=float(inertia.sum()),
        davies_bouldin=davies_bouldin,
        calinski_harabasz=calinski_harabasz,
        sizes=as_counts(total.hits, bool(blocks.layout.weight)),
        inertia_per_cluster=inertia,
        **agreement,
    )
