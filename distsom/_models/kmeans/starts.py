"""Where the centres lie before the first iteration: by k-means|| in three passes, or by mini-batches on a sample."""

from dataclasses import dataclass

import numpy as np

from ..._data import Layout
from ..._execution import Blocks
from ..._execution.driver import DriverThreads
from ..._numerics import Array
from ..._numerics.condense import condense
from ..._numerics.sampling import draw_rows
from ..._numerics.sums import divide
from ..._passes import Ask, Job, Passes, Save, State
from ..._passes.budget import sample_rows
from ..._passes.node_sums import NodeSums
from .minibatch import MiniBatches
from .sums import FarRows, as_points

_ROUNDS, _FEWEST_PER_ROUND = 2, 256
_SAMPLED_PER_CENTER, _FEWEST_SAMPLED = 600, 2**16
_FEWEST_EPOCHS, _MOST_EPOCHS = 4, 9


def n_candidates(k: int, layout: Layout | None = None) -> int:
    """Those of k-means||. They are dense, and so may far outweigh the wide sparse rows that they are drawn from."""
    fewest = min(_FEWEST_PER_ROUND, 2**20 // len(layout.features)) if layout and layout.is_sparse else _FEWEST_PER_ROUND
    return (1 + _ROUNDS) * max(2 * k, fewest)


def minibatch_rows(blocks: Blocks, k: int) -> int:
    return sample_rows(blocks, k, _SAMPLED_PER_CENTER, _FEWEST_SAMPLED)


@dataclass(frozen=True)
class StartByPasses:
    k: int
    init: str | Array  # "k-means||", "random", or the centres.
    n_candidates: int
    number: int = 0  # Of the run, each of which has its own seed.

    def n_iterations(self, job: Job, max_iter: int) -> int:
        return max_iter

    def centers(self, job: Job, saved: State, save: Save) -> Passes[Array]:
        """In k-means||, each round adds rows far from the candidates so far. A last pass weighs and centres them."""
        if not isinstance(self.init, str):
            return self.init
        rng, sample = np.random.default_rng(job.seed(1, self.number)), job.points(self.n_candidates)
        if self.init == "random":
            return draw_rows(*sample, self.k, rng)
        if job.census.n_rows <= self.n_candidates:  # The rows are their own candidates.
            return condense(*sample, self.k, rng)
        per_round = self.n_candidates // (1 + _ROUNDS)
        points = draw_rows(*sample, per_round, rng)
        points = points if saved.get("candidates") is None else saved["candidates"]
        for round_number in range(saved.get("rounds", 0) + 1, _ROUNDS + 1):
            draw = FarRows("kmeans-seed", per_round, points.shape[1], job.seed(2, self.number, round_number))
            drawn = yield Ask(draw, job.quantizer(points), round_number, _ROUNDS + 1)
            points = np.concatenate([points, as_points(job, drawn, points)])
            save({"candidates": points, "rounds": round_number})
        weigh = NodeSums("kmeans-seed", points, squared_error=True)
        sums = yield Ask(weigh, job.quantizer(points), _ROUNDS + 1, _ROUNDS + 1)
        weights, means = sums.counts.max(axis=1), divide(sums.sums, sums.counts, points)
        centers = condense(means[weights > 0], weights[weights > 0], self.k, rng)
        save({"centers": centers})
        return centers


@dataclass(frozen=True)
class StartOnSample:
    k: int
    init: str | Array
    n_starts: int
    n_passes: int  # Those of the whole fit, by which the effort on the sample goes.
    sample_size: int

    def _n_epochs(self, job: Job) -> int:
        """Where the sample is only a part of the rows, its epochs cost little beside the passes."""
        fewest = _FEWEST_EPOCHS * (2 if job.census.n_rows > self.sample_size else 1)
        return int(np.clip(self.n_passes - 2, fewest, _MOST_EPOCHS))

    def n_iterations(self, job: Job, max_iter: int) -> int:
        """An epoch on a sample that holds every row gains more than an iteration, and takes the place of one."""
        if job.census.n_rows > self.sample_size:
            return max_iter
        return min(max_iter, max(self.n_passes - 1 - self._n_epochs(job), 1))

    def centers_and_error(self, job: Job) -> tuple[Array, float]:
        """The centres of the best start, and their mean squared distance from the sample."""
        found, n_epochs = [], self._n_epochs(job)
        with DriverThreads() as threads:
            sample = MiniBatches.of(job, self.sample_size, threads)
            job.progress.say(f"kmeans-seed: {n_epochs} epochs on a sample of {len(sample.rows):,} rows")
            for number in range(self.n_starts):
                if isinstance(self.init, str):
                    start = sample.start(self.init, self.k, np.random.default_rng(job.seed(1, number)))
                    centers = sample.train(start, n_epochs)
                else:
                    centers = sample.train(self.init, n_epochs, boldness=0)
                found.append((centers, sample.error(centers, None if self.n_starts > 1 else 4096)))
        return min(found, key=lambda start: start[1])
