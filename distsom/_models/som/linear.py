"""The linear models at a map's nodes. A sample chooses their smoothing, and one pass then sums over all rows."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._execution import Blocks
from ..._numerics import Array
from ..._numerics.node_lines import LineFitting, NodeLines, cauchy_weights, limits_around, robust_scales
from ..._numerics.sampling import Sample
from ..._numerics.sums import Range
from ..._passes import Rows, Statistic
from ..._passes.row_draw import RowDraw
from ..._quantizer.quantizer import nearest_with
from .fitted import FittedMap

_SAMPLE_ROWS, _SAMPLE_BYTES = 2**15, 2**25
_FEWEST_TO_CHOOSE = 200  # Rows. With fewer, "auto" gives medians.
_SIGMAS, _RIDGES = (0.5, 0.8, 1.3, 2.5), (0.1, 1.0, 10.0)  # Nodes, and rows.
_USUAL = 0.8, 1.0
_GAIN = 0.98  # Lines must bring the error of medians down to this share.


class LabelledSample(RowDraw):
    """Rows that have a node and a target, with their weights, targets and nodes."""

    def __init__(self, blocks: Blocks) -> None:
        row_bytes = blocks.layout.row_bytes + 8 * len(blocks.layout.targets or ()) + 24
        super().__init__(int(np.clip(_SAMPLE_BYTES // row_bytes, _FEWEST_TO_CHOOSE, _SAMPLE_ROWS)), row_bytes)

    def may_be_drawn(self, rows: Rows) -> Array:
        assert rows.labels is not None
        return super().may_be_drawn(rows) & ~np.isnan(rows.labels).all(axis=1)

    def fields(self, rows: Rows) -> tuple[Array, ...]:
        assert rows.labels is not None
        return rows.block.rows, rows.weights, rows.labels, rows.node


class _Known(NamedTuple):
    rows: Array  # Normalised.
    weights: Array
    targets: Array
    node: Array

    def part(self, chosen: slice) -> "_Known":
        return _Known(*(field[chosen] for field in self))

    def error(self, predicted: Array, scales: Array) -> float:
        """Absolute, so that a few wild targets do not decide."""
        return float(np.nansum(self.weights[:, None] * np.abs(predicted - self.targets) / scales))


class _Draft:
    """The medians of some rows, and lines through those rows for any smoothing."""

    def __init__(self, fitted: FittedMap, fitting: LineFitting, known: _Known, means: Array) -> None:
        """`means` stand in for a target that none of these rows has."""
        by_node = pd.DataFrame(known.targets, dtype=float).groupby(known.node).median().reindex(range(fitted.grid.size))
        columns = [
            own[nearest_with(fitted.quantizer, ~np.isnan(own))] if not np.isnan(own).all() else np.full(len(own), mean)
            for own, mean in zip(by_node.to_numpy().T, means, strict=True)
        ]
        self.fitting, self.medians = fitting, np.column_stack(columns)
        self.limits = limits_around(fitted.grid, Range.by_node(known.targets, known.node, len(by_node)), self.medians)
        self.scales = robust_scales(residuals := known.targets - self.medians[known.node])
        robust = cauchy_weights(known.weights, residuals, self.scales)
        self.sums = fitting.sums(known.rows, known.node, known.targets, robust)

    def lines(self, sigma: float, ridge: float) -> NodeLines:
        return self.fitting.lines(self.sums, sigma, ridge, self.medians, self.limits)


@dataclass(eq=False)
class LineSums(Statistic):
    """The sums of all rows, each weighted by how well the lines of the sample predict it."""

    fitting: LineFitting
    first: NodeLines
    scales: Array
    sigma: float
    ridge: float
    task_name = "calibrate"

    def __post_init__(self) -> None:
        self.partial_bytes = 8 * int(np.prod(self.fitting.sums_shape(len(self.scales))))

    def chunk(self, rows: Rows) -> Array:
        assert rows.labels is not None
        residuals = rows.labels - self.first.values(rows.normalized, self.fitting.nodes, rows.node)
        robust = cauchy_weights(rows.weights, residuals, self.scales)
        return self.fitting.sums(rows.normalized, rows.node, rows.labels, robust)

    def lines(self, sums: Array, medians: Array, extremes: Range) -> NodeLines:
        limits = limits_around(self.fitting.grid, extremes, medians)
        return self.fitting.lines(sums, self.sigma, self.ridge, medians, limits)


def chosen_lines(fitted: FittedMap, sample: Sample, means: Array, is_wanted: bool) -> LineSums | None:
    """What the pass is to sum. None if lines are not `wanted` anyway, and do no better on rows that were left out."""
    cells, weights, targets, node = sample.fields
    if len(node) < _FEWEST_TO_CHOOSE and not is_wanted:
        return None
    known, nodes = _Known(fitted.setup.scaling(cells), weights, targets, node), fitted.quantizer.nodes
    fitting, (sigma, ridge) = LineFitting.suiting(fitted.grid, nodes, known.rows, node, len(means)), _USUAL
    if len(node) >= _FEWEST_TO_CHOOSE:
        judged, rest = known.part(slice(len(node) // 4)), known.part(slice(len(node) // 4, None))
        draft, errors = _Draft(fitted, fitting, rest, means), {}
        for choice in itertools.product(_SIGMAS, _RIDGES):
            lines = draft.lines(choice[0], choice[1] * weights.mean())
            errors[choice] = judged.error(lines.values(judged.rows, nodes, judged.node), draft.scales)
        sigma, ridge = min(errors, key=errors.__getitem__)
        if not (is_wanted or errors[sigma, ridge] < _GAIN * judged.error(draft.medians[judged.node], draft.scales)):
            return None
    first = _Draft(fitted, fitting, known, means).lines(sigma, ridge * weights.mean())
    scales = robust_scales(targets - first.values(known.rows, nodes, node))
    return LineSums(fitting, first, scales, sigma, ridge * weights.mean())
