"""Cross-correlation: series compared at their best lag and sign."""

import numpy as np

from .. import Array
from ..jit import frozen, kernel
from ..simd import LANES, absolute, fma, load, maximum, splat, store
from .angular import directions
from .sweep import SweepSearch, in_lanes


@kernel
def _sweep_lags(rows: Array, lanes: Array, out: Array) -> None:
    length = rows.shape[1]
    for run in range(len(lanes)):
        for row in range(len(rows)):
            best = splat(0.0)
            for lag in range(length):
                ahead, behind = splat(0.0), splat(0.0)
                for i in range(length - lag):
                    ahead = fma(splat(rows[row, i]), load(lanes, (run * length + i + lag) * LANES), ahead)
                    behind = fma(splat(rows[row, i + lag]), load(lanes, (run * length + i) * LANES), behind)
                best = maximum(maximum(absolute(ahead), absolute(behind)), best)
            store(out, row * out.shape[1] + run * LANES, maximum(splat(1.0) - best, splat(0.0)))


@kernel
def _shift_onto_nodes(rows: Array, nodes: Array, node: Array, products: Array, out: Array) -> None:
    length = rows.shape[1]
    for row in range(len(rows)):
        products[:] = 0.0
        for i in range(length):
            at_lag, series, cell = products[length - 1 - i :], nodes[node[row]], rows[row, i]
            for j in range(length):
                at_lag[j] += cell * series[j]
        best = length - 1  # no lag, unless another is better
        for index in range(len(products)):
            best = index if abs(products[index]) > abs(products[best]) else best
        lag, sign = best - (length - 1), -1.0 if products[best] < 0 else 1.0
        for i in range(max(0, -lag), min(length, length - lag)):
            out[row, i + lag] = sign * rows[row, i]


class CrossCorrelationSearch(SweepSearch):
    def _sweep(self, rows: Array, wanted: int, out: Array) -> None:
        _sweep_lags(directions(rows), self._table("unit", lambda: in_lanes(directions(self.nodes))), out)

    def aligned(self, rows: Array, node: Array) -> Array:
        products, out = np.empty(2 * rows.shape[1] - 1), np.zeros(rows.shape)
        _shift_onto_nodes(frozen(rows, np.float64), frozen(self.nodes), frozen(node), products, out)
        return out
