"""The quality of a map, and what lies at each of its nodes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._data.layout import Layout
from ..._numerics import Array
from ..._numerics.grid import Grid, distortion
from ..._numerics.sums import Moments, count_by_node, divide, explained_variance, moments, residuals
from ..._passes.evaluation import Evaluation, Judging, first_pass
from ..._passes.labels import LabelCounts, LabelsByNode
from ..._passes.results import MapQuality, NodeStatistics, as_counts
from ..._passes.rows import Rows
from ..._passes.series import Series
from ..._passes.statistic import NoRows, Statistic
from .fitted import FittedMap


class MapSums(NamedTuple):
    n_rows: int
    n_unassigned: int
    hits: Array
    distances: Array
    misplaced: Array  # The weight of the rows whose second node is no neighbour of their first.
    euclidean: float
    residuals: tuple[Array, Array, Array]


class MapMetrics(Statistic):
    """A map's quality, but for purity and NMI, which `with_agreement` adds."""

    task_name, uses_second_node = "som-evaluate", True

    def __init__(self, nodes: Array, grid: Grid, sigma: float, weighted: bool, are_shapes: bool = False) -> None:
        self.are_shapes = are_shapes
        self.nodes, self.grid, self.sigma, self.weighted = nodes, grid, sigma, weighted
        self.partial_bytes = 2 * nodes.nbytes

    def chunk(self, rows: Rows) -> MapSums:
        (node, distance, second), weights, size = rows.match, rows.weights, self.grid.size
        counts, sums, squares, lengths = residuals(rows.normalized, self.nodes, node, weights)
        misplaced = (second >= 0) & ~self.grid.adjacent(node, second)
        return MapSums(
            n_rows=len(rows),
            n_unassigned=int((node < 0).sum()),
            hits=count_by_node(node, weights, size),
            distances=count_by_node(node, weights * distance, size),
            misplaced=count_by_node(node, weights * misplaced, size),
            euclidean=(weights * lengths).sum(),
            residuals=(counts, sums, squares),
        )

    def finalize(self, total: MapSums) -> MapQuality:
        weight, shape = total.hits.sum(), self.grid.shape
        if not weight > 0:
            raise NoRows
        counts, sums, squares = total.residuals
        return MapQuality(
            explained_variance=None if self.are_shapes else explained_variance(self.nodes, counts, sums, squares.sum()),
            n_samples=total.n_rows,
            n_unassigned=total.n_unassigned,
            quantization_error=float(total.distances.sum() / weight),
            quantization_error_euclidean=float(total.euclidean / weight),
            topographic_error=float(total.misplaced.sum() / weight),
            distortion=float(distortion(self.grid, self.nodes, *total.residuals, self.sigma) / weight),
            purity=None,
            nmi=None,
            hits=as_counts(total.hits, self.weighted).reshape(shape),
            quantization_error_map=divide(total.distances, total.hits, np.nan).reshape(shape),
            topographic_error_map=divide(total.misplaced, total.hits, np.nan).reshape(shape),
            u_matrix=self.grid.u_matrix(self.nodes),
        )

    def progress_error(self, result: MapQuality) -> float:
        return result.quantization_error


def with_agreement(quality: MapQuality, labels: LabelCounts | None) -> MapQuality:
    purity, nmi = labels.agreement() if labels else (None, None)
    return replace(quality, purity=purity, nmi=nmi)


class NodeMoments(Statistic):
    """The count, mean and spread of the blocks' `values`, or else of their features, at each node."""

    task_name = "node-statistics"

    def __init__(self, grid: Grid, names: Sequence[str], weighted: bool) -> None:
        self.grid, self.names, self.weighted = grid, names, weighted
        self.partial_bytes = 24 * grid.size * len(names)

    def chunk(self, rows: Rows) -> tuple[Array, Moments]:
        values, size = rows.features if rows.block.values is None else rows.block.values, self.grid.size
        return count_by_node(rows.node, rows.weights, size), moments(values, rows.weights, rows.node, size)

    def _on_grid(self, values: Array) -> Array:
        return values.reshape(*self.grid.shape, *values.shape[1:])

    def finalize(self, total: tuple[Array, Moments]) -> NodeStatistics:
        hits, found = total
        if not hits.sum() > 0:
            raise NoRows
        return NodeStatistics(
            hits=self._on_grid(as_counts(hits, self.weighted)),
            names=tuple(self.names),
            count=self._on_grid(as_counts(found.weight, self.weighted)),
            mean=self._on_grid(np.where(found.weight > 0, found.mean, np.nan)),
            std=self._on_grid(np.sqrt(divide(found.deviations, found.weight, np.nan))),
            classes=None,
            label_counts=None,
            majority_label=None,
        )

    def with_labels(self, statistics: NodeStatistics, labels: LabelCounts | None) -> NodeStatistics:
        if labels is None:
            return statistics
        counts = self._on_grid(as_counts(labels.counts.toarray(), self.weighted))
        majority = self._on_grid(labels.majority())
        return replace(statistics, classes=labels.classes, label_counts=counts, majority_label=majority)


def judging_map(
    fitted: FittedMap, layout: Layout, others: Sequence[Statistic] = (), sigma: float | None = None
) -> Judging[MapQuality]:
    def passes() -> Series[Evaluation[MapQuality]]:
        nodes, are_shapes = fitted.quantizer.nodes, fitted.quantizer.matching.distance.ignores_scale
        metrics = MapMetrics(nodes, fitted.grid, sigma or fitted.distortion_sigma, bool(layout.weight), are_shapes)
        quality, labels, *results = yield from first_pass(fitted, [metrics, LabelsByNode(), *others])
        return Evaluation(with_agreement(quality, labels), labels, results)

    return Judging(layout, passes())
