"""The quality of a map, and what lies at each of its nodes."""

from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._errors import warn_of_skipped
from ..._execution import Blocks
from ..._numerics import Array
from ..._numerics.grid import Grid, distortion
from ..._numerics.sums import count_by_node, divide, explained_variance, residuals
from ..._passes import Passes, Rows, Statistic, checked_pass
from ..._passes.labels import LabelsByNode
from ..._passes.node_sums import MomentsByNode
from ..._passes.results import MapClassificationQuality, MapQuality, MapRegressionQuality, NodeStatistics, as_counts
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
    """A map's quality, but for its agreement with labels."""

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


class _OnLabelledRows(Statistic):
    """Another statistic, which sees a weight of 0 for each row that lacks a label."""

    def __init__(self, inner: Statistic) -> None:
        self.inner, self.partial_bytes = inner, inner.partial_bytes

    def chunk(self, rows: Rows) -> list[Any]:
        lacks = pd.isna(rows.labels).reshape(len(rows), -1).any(axis=1) & (rows.weights > 0)
        return [self.inner.chunk(rows.with_weights(np.where(lacks, 0.0, rows.weights))), int(lacks.sum())]

    def combine(self, a: list[Any], b: list[Any]) -> list[Any]:
        return [self.inner.combine(a[0], b[0]), a[1] + b[1]]

    def finalize(self, total: list[Any]) -> Any:
        scores = self.inner.finalize(total[0])
        warn_of_skipped(total[1], scores.n_samples)
        return scores


def _metrics(fitted: FittedMap, blocks: Blocks, sigma: float | None = None) -> MapMetrics:
    nodes, are_shapes = fitted.quantizer.nodes, fitted.quantizer.matching.distance.ignores_scale
    return MapMetrics(nodes, fitted.grid, sigma or fitted.distortion_sigma, bool(blocks.layout.weight), are_shapes)


def map_quality(fitted: FittedMap, blocks: Blocks, sigma: float | None = None) -> Passes[MapQuality]:
    quality, labels = yield from checked_pass(fitted, _metrics(fitted, blocks, sigma), LabelsByNode())
    return replace(quality, **labels.agreement(fitted.groups)) if labels else quality


def quality_and_scores(fitted: FittedMap, blocks: Blocks, scores: Statistic) -> Passes[MapQuality]:
    """For a map that predicts. Its own figures are of all rows, and the scores of those that have a label."""
    wanted = [_metrics(fitted, blocks), _OnLabelledRows(scores), *[LabelsByNode()] * bool(blocks.layout.classes)]
    quality, scored, *labels = yield from checked_pass(fitted, *wanted)
    agreement = labels[0].agreement(fitted.groups) if labels and labels[0] else {}
    kind = MapClassificationQuality if blocks.layout.classes else MapRegressionQuality
    return kind(**vars(quality) | vars(scored) | agreement)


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
