"""k-means in a few passes: mini-batches on a sample place the centres, and Lloyd's iterations finish them."""

import functools
from dataclasses import dataclass

import numpy as np

from .._execution.blocks import Blocks
from .._execution.driver import DriverThreads
from .._numerics import Array
from .._numerics.halves import Halves, exchange
from .._numerics.sums import divide
from .._quantizer.quantizer import Quantizer
from .._statistics.training import NodeSums, Sums
from .budget import sample_rows
from .lloyd import LloydState
from .loop import Job, Step
from .minibatch import MiniBatches, nearest_others

_SAMPLED_PER_CENTER, _FEWEST_SAMPLED = 600, 2**16
_FEWEST_EPOCHS, _MOST_EPOCHS = 4, 9
_FAR = 3  # A row is far at so many times the root mean square distance.
_STRIDE = 1.6  # Lloyd's steps fall short, so all but the last are lengthened by this factor.


def sample_size(blocks: Blocks, k: int) -> int:
    return sample_rows(blocks, k, _SAMPLED_PER_CENTER, _FEWEST_SAMPLED)


@dataclass(frozen=True)
class FewPasses:
    """It has the methods and the state of `Lloyd`."""

    job: Job
    k: int
    init: str | Array
    max_iter: int  # Iterations over all rows. It may be 0.
    tolerance: float
    n_starts: int
    n_passes: int  # Those of the whole fit, by which the effort on the sample goes.
    sample_size: int

    @property
    def _n_epochs(self) -> int:
        return int(np.clip(self.n_passes - 2, _FEWEST_EPOCHS, _MOST_EPOCHS))

    @property
    def _n_iterations(self) -> int:
        """An epoch on a sample that holds every row gains more than an iteration, and takes the place of one."""
        if self.job.census.n_rows > self.sample_size:
            return self.max_iter
        return min(self.max_iter, max(self.n_passes - 1 - self._n_epochs, 1))

    def _on_sample(self) -> tuple[Array, float]:
        """The centres of the best start, and their mean squared distance from the sample."""
        n_epochs, found = self._n_epochs, []
        with DriverThreads() as threads:
            sample = MiniBatches.of(self.job, self.sample_size, threads)
            self.job.progress.say(f"kmeans-seed: {n_epochs} epochs on a sample of {len(sample.rows):,} rows")
            for run in range(self.n_starts):
                if isinstance(self.init, str):
                    start = sample.start(self.init, self.k, np.random.default_rng(self.job.seed(1, run)))
                    centers = sample.train(start, n_epochs)
                else:
                    centers = sample.train(self.init, n_epochs, boldness=0)
                found.append((centers, sample.error(centers, None if self.n_starts > 1 else 4096)))
        return min(found, key=lambda run: run[1])

    def centers(self, state: LloydState) -> Array:
        return self._on_sample()[0] if state.centers is None else state.centers

    def step(self, state: LloydState) -> Step[LloydState] | None:
        history = state.history
        if len(history) >= self._n_iterations or (history and history[-1]["shift"] <= self.tolerance):
            return None
        if state.centers is None:
            centers, error = self._on_sample()
        else:
            centers, error = state.centers, history[-1]["inertia"] / self.job.census.counts.weight
        quantizer = Quantizer.after(state.search, centers, self.job.origin.scaling, self.job.matching)
        statistic = NodeSums("kmeans-step", centers, squared_error=True, beyond=_FAR * float(np.sqrt(error)))
        update = functools.partial(self._iterate, state, quantizer)
        return Step(statistic, quantizer, update, len(history) + 1, self._n_iterations)

    def _split_off_far_rows(self, quantizer: Quantizer, means: Array, sums: Sums) -> Array | None:
        """The centres with some moved to far rows that the sample lacked, or None if no such move lowers the error."""
        if sums.far is None:
            return None
        near_counts = np.maximum(sums.counts - sums.far.counts, 0)
        near = divide(sums.sums - sums.far.sums, near_counts * (near_counts > 1e-9 * sums.counts), means)
        both = np.stack([near, divide(sums.far.sums, sums.far.counts, means)], axis=1).reshape(2 * self.k, -1)
        halves = Halves(
            means.copy(), both, np.column_stack([near_counts.max(axis=1), sums.far.counts.max(axis=1)]).ravel()
        )
        neighbour = nearest_others(quantizer.search, quantizer.search.nearest(quantizer.nodes, second=True))
        return halves.centers if exchange(halves, neighbour, float(isinstance(self.init, str)), self.k) else None

    def _iterate(self, state: LloydState, quantizer: Quantizer, sums: Sums) -> LloydState:
        means = divide(sums.sums, sums.counts, quantizer.nodes)
        exchanged = self._split_off_far_rows(quantizer, means, sums)
        centers, moves = means if exchanged is None else exchanged, means - quantizer.nodes
        shift = float(((centers - quantizer.nodes) ** 2).sum())
        history = (
            *state.history,
            {"iteration": len(state.history) + 1, "inertia": float(sums.squared), "shift": shift},
        )
        if exchanged is None and len(history) < self._n_iterations and shift > self.tolerance:
            centers = quantizer.nodes + _STRIDE * moves
        gain = (sums.counts * moves**2).sum() if self.job.matching.distance.name == "euclidean" else 0.0
        bound = max(float(sums.squared - gain), 0.0)
        return LloydState(centers=centers, history=history, search=quantizer.search, inertia_bound=bound)
