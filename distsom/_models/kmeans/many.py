"""The start of k-means with many centres: the mini-batches of `minibatch`, in which a row meets only likely centres.

The centres are put into groups anew in each step, and a row searches the few groups that are nearest to it. So, unlike
in a hierarchy, no row is bound to a group. All of it is done in one frame, in bytes and float32.
"""

import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._execution.driver import DriverThreads
from ..._numerics import Array
from ..._numerics.halves import Halves
from ..._numerics.search.codes import Codes, encode
from ..._numerics.search.groups import Groups, Probes, first_middles, regroup
from ..._numerics.search.probing import bytes_will_do, framed, median_frame
from ..._numerics.search.table import Frame
from ..._passes import Job, Save, State
from .minibatch import FIRST_BOLDNESS, Schedule, Start, absorb_in_threads, batches_in, spaced_rows
from .spread import SpreadSample

# The share by which probing may raise the rows' squared error falls as the centres settle.
_FIRST_EXCESS, _LAST_EXCESS, _FEWEST_EPOCHS = 0.04, 0.005, 4
_TRIED = 1024  # Rows on which that is measured.
_FIRST_ROUNDS, _FEW_PROBES = 3, Probes(4)
_FEW_BATCHES, _FEWEST_PER_CENTER = 4, 3  # Few rows for each centre still make so many steps, each with so many of them.


class _Moving(NamedTuple):
    """One start after some epochs, as a checkpoint has it."""

    n_epochs: int
    centers: Array
    means: Array
    masses: Array
    middles: Array


def _grouped(points: Array) -> tuple[Groups, Array]:
    return regroup(points, first_middles(points), _FIRST_ROUNDS)


@dataclass(frozen=True)
class ManyCenters:
    sample: SpreadSample
    frame: Frame
    pool: Codes  # Some rows for the driver, from which the starts are drawn.
    weights: Array
    n_batches: int
    threads: DriverThreads

    @property
    def job(self) -> Job:
        return self.sample.job

    def _nodes(self, centers: Array) -> Array:
        """What rows are matched with. Under the cosine, that is each centre at unit length."""
        if not self.job.matching.distance.ignores_scale:
            return centers
        origin = (self.frame.center[: centers.shape[1]] * self.frame.scale).astype(np.float32)
        nodes = centers + origin
        nodes *= self.frame.scale / np.sqrt(np.maximum(np.einsum("ij,ij->i", nodes, nodes), 1e-30))[:, None]
        nodes -= origin
        return nodes

    def _search(self, groups: Groups, rows: Codes, probes: Probes, count: int) -> tuple[Array, Array]:
        """On the driver: some rows' best few nodes, and about the squared distance to the first."""
        cuts = np.linspace(0, len(rows.units), self.threads.count + 1).astype(int)
        parts = self.threads.map(lambda run: groups.nearest(rows.part(run), probes, count), map(slice, cuts, cuts[1:]))
        node, score = map(np.concatenate, zip(*parts, strict=True))
        return node, np.maximum(score[:, 0].astype(np.float64) + rows.norms, 0)

    def _probes(self, groups: Groups, n_done: int, n_epochs: int) -> Probes:
        """For the work that follows so many epochs. A fit that has very few of them does not get to the end."""
        progress = n_done / max(n_epochs, _FEWEST_EPOCHS)
        return groups.enough_probes(
            self.pool.part(slice(_TRIED)), _FIRST_EXCESS * (_LAST_EXCESS / _FIRST_EXCESS) ** progress
        )

    def _neighbours(self, groups: Groups) -> Array:
        own, neighbour = groups.labels[:-1], np.empty(len(groups.labels) - 1, np.int64)
        first, second = self._search(groups, groups.nodes.part(slice(len(own))), _FEW_PROBES, 2)[0].T
        neighbour[own] = np.where(first != own, first, np.where(second >= 0, second, np.roll(own, 1)))
        return neighbour

    def _begin(self, init: str | Array, k: int, number: int) -> _Moving:
        if isinstance(init, str):
            rng = np.random.default_rng(self.job.seed(1, number))

            def gaps_to(drawn: Array) -> Array:
                return np.sqrt(self._search(_grouped(drawn.astype(np.float32))[0], self.pool, _FEW_PROBES, 1)[1])

            halves = Halves.at(spaced_rows(self.pool.floats(), self.weights, init, k, rng, gaps_to), np.float32)
        else:
            halves = Halves.at(framed(self.job.matching.distance.starting_rows(init), self.frame), np.float32)
        return _Moving(0, *halves, _grouped(self._nodes(halves.centers))[1])

    def _epoch(self, now: _Moving, schedule: Schedule) -> _Moving:
        """It changes the arrays of `now` in place."""
        halves, middles, shelf = Halves(now.centers, now.means, now.masses), now.middles, self.sample.shelf
        n_epochs = schedule.n_steps // self.n_batches
        with self.job.progress.one_pass(
            "kmeans-seed", self.n_batches * len(shelf), self.sample.n_rows, now.n_epochs + 1, n_epochs
        ) as bar:
            for number in range(self.n_batches):
                step = now.n_epochs * self.n_batches + number
                groups, middles = regroup(self._nodes(halves.centers), middles)
                if number == 0:  # Among random rows, the very nearest is hard to find and matters little.
                    probes = (
                        _FEW_PROBES if step == 0 and schedule.boldness else self._probes(groups, now.n_epochs, n_epochs)
                    )
                batch, node = self.sample.match(number, self.n_batches, groups, probes, bar)
                schedule.fade(halves, step)
                order = np.argsort(batch.keys, kind="stable")  # That sort merges runs.
                absorb_in_threads(halves, batch.rows, batch.weights, node, order, self.threads)
                del batch  # Before the next one comes.
                if schedule.exchanges(step):
                    schedule.exchange(halves, self._neighbours(groups), step)
        return _Moving(now.n_epochs + 1, *halves, middles)

    def _end(self, now: _Moving, n_judged: int | None) -> Start:
        """The error is that of the first `n_judged` rows of the pool."""
        groups, _ = regroup(self._nodes(now.centers), now.middles)
        probes, width = self._probes(groups, now.n_epochs, now.n_epochs), self.job.census.sample.fields[0].shape[1]
        squared = self._search(groups, self.pool.part(slice(n_judged)), probes, 1)[1] / self.frame.scale**2
        squared = (squared / 2) ** 2 if self.job.matching.distance.ignores_scale else squared
        centers = now.centers[:, :width].astype(np.float64)
        centers /= self.frame.scale
        centers += self.frame.center[:width]
        return Start(
            centers, float(np.average(squared, weights=self.weights[:n_judged])), probes.scaled(1 / self.frame.scale)
        )

    def best_start(self, init: str | Array, k: int, n_starts: int, n_epochs: int, saved: State, save: Save) -> Start:
        schedule = Schedule(
            n_epochs * self.n_batches, self.n_batches, FIRST_BOLDNESS * isinstance(init, str), self.weights.min()
        )
        best, moving = None, saved.get("moving")
        if earlier := saved.get("best_start"):
            best = Start(earlier["centers"], earlier["error"], Probes(*earlier["probes"]))
        for number in range(saved.get("starts", 0), n_starts):
            now = _Moving(**copy.deepcopy(moving)) if moving else self._begin(init, k, number)
            while now.n_epochs < n_epochs:
                now = self._epoch(now, schedule)
                save({"starts": number, "best_start": best and best._asdict(), "moving": now._asdict()})
            found, moving = self._end(now, None if n_starts > 1 else 4 * _TRIED), None
            best = found if best is None or found.error < best.error else best
        assert best is not None
        return best


def coded_pool(sample: SpreadSample, count: int, k: int) -> tuple[Frame, Codes, Array] | None:
    """A frame, and so many rows in it with their weights. None if bytes are too coarse for k centres among them."""
    rows, weights = sample.fetch(count)
    points = framed(rows[:k], frame := median_frame(rows))
    return (frame, encode(rows, frame), weights) if bytes_will_do(points, _grouped(points)[0]) else None


def batches_of(n_rows: int, k: int) -> int:
    return max(batches_in(n_rows, k), min(n_rows // (_FEWEST_PER_CENTER * k), _FEW_BATCHES))
