"""The sample on which a map runs the epochs that it has no passes for."""

import functools
import itertools
from dataclasses import dataclass, replace

import numpy as np

from ..._execution import Blocks
from ..._execution.driver import DriverThreads
from ..._numerics import Array
from ..._numerics.search import Hints, Search
from ..._numerics.sums import divide
from ..._passes import Job
from ..._passes.budget import sample_rows
from ..._passes.node_sums import Sums, tally
from ..kmeans.starts import minibatch_rows
from .fitted import NARROW_SIGMA

_PIECES, _FEWEST_PIECES, _SHORTEST_PIECE = 8, 2, 512
_PER_NODE, _LEAST_PER_NODE = 50, 8


def sample_size(blocks: Blocks, n_nodes: int, last_sigma: float) -> int:
    """Many rows afford a larger sample, and of few rows a large one would save little."""
    if last_sigma < NARROW_SIGMA:  # The last epochs are then k-means, in which rare populations need rows of their own.
        return minibatch_rows(blocks, n_nodes)
    n_rows = blocks.n_rows or 0
    wanted = sample_rows(blocks, n_nodes, _PER_NODE, min(n_rows // 32, 2**16))
    return max(min(wanted, n_rows // 5), _LEAST_PER_NODE * n_nodes, 4096)


@dataclass(frozen=True)
class MapSample:
    """Normalised rows in pieces, each with its own hints. A wide neighbourhood needs only the first few pieces."""

    job: Job
    rows: Array
    cuts: list[int]
    hints: list[Hints]
    is_near: Array | None = None  # Which rows count, where `far` stands in for the others.
    far: tuple[Array, Array] | None = None  # Points and their weights.

    @classmethod
    def of(cls, job: Job, size: int) -> "MapSample":
        rows = job.sample(size)[0]
        count = int(np.clip(len(rows) // _SHORTEST_PIECE // 2 * 2, 1, _PIECES))
        return cls(job, rows, [len(rows) * i // count for i in range(count + 1)], [Hints() for _ in range(count)])

    def with_far_rows(self, search: Search, beyond: float, far: Sums) -> "MapSample":
        """In place of its own rows that lie `beyond` a distance from these nodes, the means of all such rows."""
        used = far.counts.max(axis=1) > 0
        means = divide(far.sums, far.counts, np.nan)[used].astype(self.rows.dtype)
        is_near = ~(search.nearest(self.rows).distance > beyond)
        return replace(self, is_near=is_near, far=(means, far.counts.max(axis=1)[used]))

    def sums(self, search: Search, share: float, threads: DriverThreads) -> Sums:
        """Those of at least this share of the sample, weighted to stand for all rows."""
        count = min(max(2 * int(np.ceil(share * len(self.hints) / 2)), _FEWEST_PIECES), len(self.hints))
        weights = self.job.weights(self.cuts[count])
        weights = weights if self.is_near is None else weights * self.is_near[: len(weights)]
        runs = itertools.starmap(slice, itertools.pairwise(self.cuts[: count + 1]))
        pieces = [(self.rows[run], weights[run], hints) for run, hints in zip(runs, self.hints, strict=False)]
        pieces += [(*self.far, Hints())] if self.far else []
        return functools.reduce(Sums.merged_with, threads.map(lambda piece: tally(search, *piece)[0], pieces))
