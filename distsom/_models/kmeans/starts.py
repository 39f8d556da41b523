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
from .many import ManyCenters, batches_of, coded_pool
from .minibatch import MiniBatches, Start
from .spread import Encoding, SampleSizes, SpreadSample
from .sums import FarRows, as_points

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
    """With many centres. `sample_size` is for the driver, which takes over if the rows do not suit bytes."""

    sizes: SampleSizes
    n_read: int  # Rows, with those that have no weight.

    def _samples_in_pass(self, job: Job) -> float:
        return max(job.census.n_rows / (self.sizes.in_bytes or self.sizes.as_read), 1)

    def _survey_fell_short(self, job: Job) -> bool:
        """It cannot know beforehand that most rows have no weight."""
        return self.n_read > max(self.sizes.as_read, 2 * job.census.n_rows)

    def n_iterations(self, job: Job, max_iter: int) -> int:
        """On a sample that holds every row, the epochs have done the work of all but one."""
        n_spent = self._survey_fell_short(job) + bool(self.sizes.in_bytes)
        n_left = self.n_passes - 2 - n_spent if self._samples_in_pass(job) > 1 else 1
        return min(max_iter, max(n_left, 1))

    def _first_sample(self, job: Job) -> Passes[SpreadSample]:
        assert job.shelf is not None
        sample = SpreadSample(job, job.shelf, round(min(self.sizes.as_read / self.n_read, 1) * job.census.n_rows))
        return (yield from sample.drawn_anew(self.sizes.as_read)) if self._survey_fell_short(job) else sample

    def _on_driver(self, job: Job, sample: SpreadSample) -> Passes[Start]:
        """Where bytes are too coarse, an exact search can prune most of the centres."""
        sample = (yield from sample.drawn_anew(self.sample_size)) if self.sizes.in_bytes else sample
        rows, weights = sample.fetch(self.sample_size)
        sample.shelf.clear()
        with DriverThreads() as threads:
            return MiniBatches(job, rows, weights, threads).best_start(
                self.init, self.k, self.n_starts, self._n_epochs(job)
            )

    def found(self, job: Job, saved: State, save: Save) -> Passes[Start]:
        sample = yield from self._first_sample(job)
        if (pool := coded_pool(sample, self.sizes.pool, self.k)) is None:
            return (yield from self._on_driver(job, sample))
        encoding = Encoding(job.setup.scaling, job.matching.distance, pool[0])
        if self.sizes.in_bytes:
            sample = yield from sample.drawn_anew(self.sizes.in_bytes, encoding)
        sample.get_ready(encoding, n_batches := batches_of(sample.n_rows, self.k))
        # The epochs meet about as many rows as the passes would.
        n_epochs = min(round((self.n_passes - 1) * _EPOCHS_PER_PASS * self._samples_in_pass(job)), _MOST_EPOCHS)
        with DriverThreads() as threads:
            many = ManyCenters(sample, *pool, n_batches, threads)
            return many.best_start(self.init, self.k, self.n_starts, n_epochs, saved, save)
