"""The Euclidean search on a GPU, with its sums. `cuda/nearest.cu` explains why it finds the CPU's nodes."""

from typing import NamedTuple

import numpy as np

from .. import Array
from ..cuda import runtime
from ..cuda.runtime import GpuArray
from ..cuda.seat import GpuRows
from ..simd import LANES
from .base import Match
from .table import Points

# These are as the kernels have them.
_GROUP, _STEP, _THREADS, _SCANNED, _STRIP, _FURTHER_COLUMNS = 64, 16, 128, 512, 64, 4
_BLOCKS_PER_MULTIPROCESSOR = 3
_STRETCH = 64  # Nodes lie within ±64, so that float16 neither overflows on far rows nor underflows on remainders.
_CELLS = {"f": "float", "d": "double"}


class NodeTotals(NamedTuple):
    """For each node, sums over its rows."""

    sums: Array  # Σ weight × row
    weight: Array
    distance: Array  # Σ weight × distance
    squared: Array  # Σ weight × distance²
    n_rows: Array


def _slack(n_steps: int) -> float:
    """The error of a score, in units of |x|² + |w|².

    Two float16 parts hold a cell to 2.5 × 2⁻²³ of itself, and their three products leave 7 × 2⁻²³ in 2 x·w. A tensor
    core cuts each of its terms to 24 bits of the largest, which loses at most 20 × 2⁻²³. Adding a step loses 2⁻²³.
    """
    return (48 + 2 * n_steps) * 2.0**-23


class GpuSearch:
    """Nodes on this process's GPU. `on_sphere` says that rows are directions, and distances 1 - cosine."""

    def __init__(self, points: Points, *, on_sphere: bool = False) -> None:
        (self.n_nodes, self.width), self.on_sphere = points.nodes.shape, on_sphere
        self.n_steps, n_groups = -(-self.width // _STEP), -(-self.n_nodes // _GROUP)
        slack, scale = _slack(self.n_steps), np.float64(points.frame.scale * _STRETCH)
        # The floor covers underflow. The kernel's limit needs a small slack, so the widest rows measure every node.
        floor = self.width * 2.0**-23 if slack < 0.01 else np.inf
        offsets = np.full(n_groups * _GROUP, np.inf, np.float32)
        offsets[: self.n_nodes] = (1 - slack) * _STRETCH**2 * points.norms
        with runtime.stream() as stream:
            nodes, center = stream.upload(points.nodes), stream.upload(points.frame.center)
            factors = runtime.cupy().empty((n_groups * _GROUP, self.n_steps * _STEP), np.float32)
            self._kernel("lay_out", "f", 1)(
                (n_groups * self.n_steps,),
                (4 * _GROUP,),
                (nodes, np.int32(self.n_nodes), np.int32(self.width), center, scale, factors),
            )
            bounds = stream.upload(offsets), np.float32(slack), np.float32(floor)
        self._model = (np.int32(self.width), nodes, np.int32(self.n_nodes), center, scale, factors, *bounds)

    def _kernel(self, name: str, cell_type: str, ranks: int) -> runtime.Kernel:
        return runtime.kernel(
            "nearest.cu", name, CELL=_CELLS[cell_type], RANKS=ranks, ON_SPHERE=int(self.on_sphere), LANES=LANES
        )

    def _search(self, cells: GpuArray, ranks: int) -> tuple[GpuArray, GpuArray]:
        """Queue the search. The nodes come as (ranks × rows), with room after them for the sums to read."""
        empty, n_rows = runtime.cupy().empty, len(cells)
        n_blocks = min(-(-n_rows // _THREADS), _BLOCKS_PER_MULTIPROCESSOR * runtime.n_multiprocessors())
        scratch = empty((min(n_blocks * _THREADS, n_rows + 32), self.n_steps * _STEP), np.float32)
        found, distance = empty(ranks * n_rows + _SCANNED, np.int32), empty(n_rows)
        self._kernel("nearest", cells.dtype.char, ranks)(
            (n_blocks,), (_THREADS,), (cells, np.int32(n_rows), *self._model, scratch, found, distance)
        )
        return found, distance

    def nearest(self, rows: GpuRows, *, second: bool = False) -> Match:
        with runtime.stream() as stream:
            found, distance = self._search(rows.cells, 1 + second)
            node = stream.download(found, np.int64)[:-_SCANNED].reshape(1 + second, -1)
            return Match(node[0], stream.download(distance), node[-1])

    def tally(self, rows: GpuRows, beyond: float = np.inf) -> list[NodeTotals]:
        """The totals of all rows and, for a finite `beyond`, those of the rows that lie farther than that."""
        shape = (1 + int(beyond < np.inf), self.n_nodes, self.width + _FURTHER_COLUMNS)
        n_warps = self.n_nodes * -(-shape[2] // _STRIP)
        block = rows.cells, np.uint64(0) if rows.weights is None else rows.weights, np.int32(len(rows.cells))
        with runtime.stream() as stream:
            match, sums = self._search(rows.cells, 1), runtime.cupy().empty(shape)
            runtime.kernel("sums.cu", "sum_by_node", CELL=_CELLS[rows.cells.dtype.char])(
                (-(-n_warps * 32 // _THREADS), 1, shape[0]),
                (_THREADS,),
                (*block, np.int32(self.width), *match, np.int32(self.n_nodes), np.float64(beyond), sums),
            )
            layers = stream.download(sums)
        n_features = self.width - self.on_sphere  # Directions have a spare axis.
        return [NodeTotals(layer[:, :n_features], *layer[:, self.width :].T) for layer in layers]
