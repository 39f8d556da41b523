"""Where the centres lie before the first iteration: by k-means|| in three passes, or by mini-batches on a sample."""

from dataclasses import dataclass

import numpy as np

from ..._data import Layout
from ..._execution import Blocks
from ..._execution.driver import DriverThreads
from ..._execution.shelf import Shelf
from ..._numerics import Array
from ..._numerics.condense import condense
from ..._numerics.sampling import draw_rows
from ..._numerics.sums import divide
from ..._passes import Ask, Job, Passes, Save, State
from ..._passes.budget import sample_rows
from ..._passes.node_sums import NodeSums
from ..._passes.survey import Draw
from .many import best_start
from .minibatch import MiniBatches, Start
from .spread import SpreadSample
from .sums import FarRows, RowCount, as_points

_ROUNDS, _FEWEST_PER_ROUND = 2, 256
_SAMPLED_PER_CENTER, _FEWEST_SAMPLED = 600, 2**16
_FEWEST_EPOCHS, _MOST_EPOCHS = 4, 9
_EPOCHS_PER_PASS = 1.2  # With many centres.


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

    def found(self, job: Job, saved: State, save: Save) -> Passes[Start]:
        """The best of the starts."""
        with DriverThreads() as threads:
            return MiniBatches.of(job, self.sample_size, threads).best_start(
                self.init, self.k, self.n_starts, self._n_epochs(job)
            )
        yield  # It needs no pass.


@dataclass(frozen=True)
class StartOnWorkers(StartOnSample):
    """With many centres. The survey has left the sample on the workers, unless most rows turned out to have no weight."""

    n_read: int  # Rows, with those that have no weight.

    def _n_epochs(self, job: Job) -> int:
        """They meet about as many rows as the passes would."""
        samples_in_pass = max(job.census.n_rows / self.sample_size, 1)
        return min(round((self.n_passes - 1) * _EPOCHS_PER_PASS * samples_in_pass), _MOST_EPOCHS)

    def _draws_again(self, job: Job) -> bool:
        return self.n_read > max(self.sample_size, 2 * job.census.n_rows)

    def n_iterations(self, job: Job, max_iter: int) -> int:
        """On a sample that holds every row, the epochs have done the work of all but one."""
        return max(max_iter - self._draws_again(job), 1) if self.n_read > self.sample_size else 1

    def found(self, job: Job, saved: State, save: Save) -> Passes[Start]:
        shelf, share = job.shelf, min(self.sample_size / self.n_read, 1)
        assert shelf is not None
        if self._draws_again(job):
            shelf.clear()
            share = min(self.sample_size / job.census.n_rows, 1)
            yield Ask(RowCount(), shelf=(shelf := Shelf(Draw(job.seed(4), share))))
        sample = SpreadSample(job, shelf, round(share * job.census.n_rows))
        return best_start(sample, self.init, self.k, self.n_starts, self._n_epochs(job), saved, save)
