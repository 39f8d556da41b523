"""The quality of a map, and what lies at each of its nodes."""

from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..._execution import Blocks
from ..._numerics import Array
from ..._numerics.grid import Grid, distortion
from ..._numerics.sums import count_by_node, divide, explained_variance, residuals
from ..._passes import Passes, Rows, Statistic, checked_pass
from ..._passes.labels import LabelsByNode
from ..._passes.node_sums import MomentsByNode
from ..._passes.results import MapQuality, NodeStatistics, as_counts
from ..._passes.statistic import NoRows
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
    """A map's quality, but for purity and NMI."""

    task_name, uses_second_node = "som-evaluate", True

    def __init__(self, nodes: Array, grid: Grid, sigma: float, weighted: bool, are_shapes: bool = False) -> None:
        self.nodes, self.grid, self.sigma, self.weighted, self.are_shapes = nodes, grid, sigma, weighted, are_shapes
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


def map_quality(fitted: FittedMap, blocks: Blocks, sigma: float | None = None) -> Passes[MapQuality]:
    nodes, are_shapes = fitted.quantizer.nodes, fitted.quantizer.matching.distance.ignores_scale
    metrics = MapMetrics(nodes, fitted.grid, sigma or fitted.distortion_sigma, bool(blocks.layout.weight), are_shapes)
    quality, labels = yield from checked_pass(fitted, metrics, LabelsByNode())
    purity, nmi = labels.agreement() if labels else (None, None)
    return replace(quality, purity=purity, nmi=nmi)


def node_statistics(fitted: FittedMap, blocks: Blocks) -> Passes[NodeStatistics]:
    """Of the blocks' `values`, or else of their features."""

    def on_grid(values: Array) -> Array:
        return values.reshape(*fitted.grid.shape, *values.shape[1:])

    layout, weighted = blocks.layout, bool(blocks.layout.weight)
    names = (layout.values or layout.features).names
    values = attrgetter("block.values" if layout.values else "features")
    by_node = MomentsByNode("node-statistics", (fitted.grid.size, len(names)), values)
    found, labels = yield from checked_pass(fitted, by_node, LabelsByNode())
    return NodeStatistics(
        hits=on_grid(as_counts(found.hits, weighted)),
        names=tuple(names),
        count=on_grid(as_counts(found.moments.weight, weighted)),
        mean=on_grid(found.means),
        std=on_grid(np.sqrt(divide(found.moments.deviations, found.moments.weight, np.nan))),
        classes=labels.classes if labels else None,
        label_counts=on_grid(as_counts(labels.counts.toarray(), weighted)) if labels else None,
        majority_label=on_grid(labels.majority()) if labels else None,
    )
