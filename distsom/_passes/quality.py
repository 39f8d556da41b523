"""The passes that judge a map or a clustering."""

from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.feed import Feed
from .._errors import InputError
from .._numerics import Array
from .._numerics.grid import Grid, distortion
from .._numerics.search import EuclideanSearch
from .._numerics.search.base import tiles
from .._numerics.sums import Moments, count_by_node, divide, moments, residuals
from .aggregation import Aggregation
from .labels import LabelCounts, count_labels
from .results import MapQuality, NodeStatistics
from .training import Codebook


class Judgement(Aggregation):
    """A pass whose results are means over the rows."""

    def __init__(self, feed: Feed) -> None:
        self.source, self.weighted = feed.source.name, bool(feed.layout.weight)

    def require_rows(self, weight: float) -> None:
        if not weight > 0:
            raise InputError(f"{self.source} has no rows, or each is empty or has a weight of zero.")

    def counts(self, weights: Array) -> Array:
        return weights if self.weighted else weights.astype(np.int64)


class MapSums(NamedTuple):
    n_rows: int
    n_unassigned: int
    hits: Array
    distances: Array
    torn: Array  # the weight of rows whose second node is no neighbour
    euclidean: float
    residuals: tuple[Array, Array, Array]
    labels: LabelCounts | None


class MapMetrics(Judgement):
    name = "som-evaluate"

    def __init__(self, feed: Feed, codebook: Codebook, grid: Grid, sigma: float) -> None:
        super().__init__(feed)
        self.codebook, self.grid, self.sigma = codebook, grid, sigma
        self.partial_bytes = 2 * codebook.search.nodes.nbytes

    def chunk(self, block: Block) -> MapSums:
        rows, (node, distance, second) = self.codebook.match(block, second=True)
        weights, size = block.weights, self.grid.size
        counts, sums, squares, lengths = residuals(rows, self.codebook.search.nodes, node, weights)
        torn = (second >= 0) & ~self.grid.adjacent(node, second)
        return MapSums(
            n_rows=len(rows),
            n_unassigned=int((node < 0).sum()),
            hits=count_by_node(node, weights, size),
            distances=count_by_node(node, weights * distance, size),
            torn=count_by_node(node, weights * torn, size),
            euclidean=(weights * lengths).sum(),
            residuals=(counts, sums, squares),
            labels=count_labels(block, node, size),
        )

    def finalize(self, total: MapSums) -> MapQuality:
        weight, shape, nodes = total.hits.sum(), self.grid.shape, self.codebook.search.nodes
        self.require_rows(weight)
        purity, nmi = total.labels.agreement() if total.labels else (None, None)
        return MapQuality(
            n_samples=total.n_rows,
            n_unassigned=total.n_unassigned,
            quantization_error=float(total.distances.sum() / weight),
            quantization_error_euclidean=float(total.euclidean / weight),
            topographic_error=float(total.torn.sum() / weight),
            distortion=float(distortion(self.grid, nodes, *total.residuals, self.sigma) / weight),
            purity=purity,
            nmi=nmi,
            hits=self.counts(total.hits).reshape(shape),
            quantization_error_map=divide(total.distances, total.hits, np.nan).reshape(shape),
            topographic_error_map=divide(total.torn, total.hits, np.nan).reshape(shape),
            u_matrix=self.grid.u_matrix(nodes),
        )

    def error(self, result: MapQuality) -> float:
        return result.quantization_error


class NodeMoments(Judgement):
    name = "node-statistics"

    def __init__(self, feed: Feed, codebook: Codebook, shape: tuple[int, ...]) -> None:
        super().__init__(feed)
        self.codebook, self.shape = codebook, shape
        self.names = tuple(
            cell.name.rpartition("\0")[2] or "values" for cell in feed.layout.values or feed.layout.features
        )
        self.partial_bytes = 24 * len(codebook.search.nodes) * len(self.names)

    def chunk(self, block: Block) -> tuple[Array, Moments, LabelCounts | None]:
        node, size = self.codebook.match(block)[1].node, len(self.codebook.search.nodes)
        values = block.rows if block.values is None else block.values
        hits = count_by_node(node, block.weights, size)
        return hits, moments(values, block.weights, node, size), count_labels(block, node, size)

    def finalize(self, total: tuple[Array, Moments, LabelCounts | None]) -> NodeStatistics:
        hits, found, labels = total
        self.require_rows(hits.sum())

        def on_grid(values: Array) -> Array:
            return values.reshape(*self.shape, *values.shape[1:])

        classes = counts = majority = None
        if labels and len(labels.classes):
            classes, counts = labels.classes, on_grid(self.counts(labels.counts.toarray()))
            majority = on_grid(labels.majority())
        return NodeStatistics(
            hits=on_grid(self.counts(hits)),
            names=self.names,
            count=on_grid(self.counts(found.weight)),
            mean=on_grid(np.where(found.weight > 0, found.mean, np.nan)),
            std=on_grid(np.sqrt(divide(found.deviations, found.weight, np.nan))),
            classes=classes,
            label_counts=counts,
            majority_label=majority,
        )


class ClusterSums(NamedTuple):
    n_rows: int
    sizes: Array
    inertia: Array
    moments: Moments
    labels: LabelCounts | None


class ClusterMetrics(Judgement):
    name = "kmeans-evaluate"

    def __init__(self, feed: Feed, codebook: Codebook) -> None:
        super().__init__(feed)
        self.codebook, self.partial_bytes = codebook, 3 * codebook.search.nodes.nbytes

    def chunk(self, block: Block) -> ClusterSums:
        rows, (node, distance, _) = self.codebook.match(block)
        weights, k = block.weights, len(self.codebook.search.nodes)
        sizes, inertia = count_by_node(node, weights, k), count_by_node(node, weights * distance**2, k)
        return ClusterSums(len(rows), sizes, inertia, moments(rows, weights, node, k), count_labels(block, node, k))

    def finalize(self, total: ClusterSums) -> ClusterSums:
        self.require_rows(total.sizes.sum())
        return total


class Scatter(Aggregation):
    """Each cluster's summed distance to its mean, which only an earlier pass can have found."""

    name = "kmeans-scatter"

    def __init__(self, codebook: Codebook, means: Array) -> None:
        self.codebook, self.means = codebook, means

    def chunk(self, block: Block) -> Array:
        rows, match = self.codebook.match(block)
        lengths = residuals(rows, self.means, match.node, block.weights)[3]
        return count_by_node(match.node, block.weights * lengths, len(self.means))


def separation(total: ClusterSums, scatter: Array) -> tuple[float, float]:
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
