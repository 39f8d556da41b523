"""One run of k-means: a start, and Lloyd's iterations, each of which is a pass."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._numerics import Array
from ..._numerics.halves import Halves, exchange
from ..._numerics.rounding import rounding_of_means
from ..._numerics.sampling import Sample
from ..._numerics.search import Probes
from ..._numerics.sums import divide
from ..._passes import Ask, Job, Passes, Save, State, Statistic
from ..._passes.node_sums import ManyNodeSums, NodeSums, Sums
from ..._quantizer import History, Quantizer
from .minibatch import nearest_others
from .starts import StartByPasses, StartOnSample, StartOnWorkers
from .sums import FarRows, as_points

_FAR = 3  # A row is far at so many times the root mean square distance.
_STRIDE = 1.6  # Lloyd's steps fall short, so where there are few, all but the last are lengthened by this factor.


class Clustering(NamedTuple):
    centers: Array
    history: History
    inertia_bound: float = math.nan  # What the rows would add up to if each kept its cluster of the last pass.
    probes: Probes | None = None  # As in `Start`.

    @property
    def state(self) -> State:
        return {"centers": self.centers, "history": list(self.history), "probes": self.probes}

    def moved_to(self, centers: Array, sums: Sums) -> "Clustering":
        shift = float(((centers - self.centers) ** 2).sum())
        entry = {"iteration": len(self.history) + 1, "inertia": float(sums.squared), "shift": shift}
        return self._replace(centers=centers, history=(*self.history, entry))


@dataclass(frozen=True)
class Lloyd:
    job: Job
    max_iter: int  # It may be 0.
    tolerance: float  # It stops when the centres' squared moves add up to no more than this.
    start: StartByPasses | StartOnSample
    saves_steps: bool = True

    @property
    def _n_iterations(self) -> int:
        return self.start.n_iterations(self.job, self.max_iter)

    def _goes_on(self, history: History) -> bool:
        return len(history) < self._n_iterations and not (history and history[-1]["shift"] <= self.tolerance)

    def run(self, saved: State, save: Save) -> Passes[Clustering]:
        centers, error, search = saved.get("centers"), math.nan, None
        probes = Probes(*saved["probes"]) if saved.get("probes") else None
        if centers is None and isinstance(self.start, StartOnSample):
            centers, error, probes = yield from self.start.found(self.job, saved, save)
        elif centers is None and isinstance(self.start, StartByPasses):
            centers = yield from self.start.centers(self.job, saved, save)
        if self.job.shelf is not None:
            self.job.shelf.clear()
        now = Clustering(np.asarray(centers, np.float64), tuple(saved.get("history") or ()), probes=probes)
        del centers
        while self._goes_on(now.history):
            if probes:
                quantizer = self.job.quantizer(now.centers).probing(probes)
                now = now._replace(centers=quantizer.nodes)  # So large a model is not held twice.
                now = yield from self._long_step(now, quantizer, error)
            else:
                quantizer = Quantizer.after(search, now.centers, self.job.setup.scaling, self.job.matching)
                is_long, search = isinstance(self.start, StartOnSample), quantizer.search
                now = yield from self._long_step(now, quantizer, error) if is_long else self._plain_step(now, quantizer)
            del quantizer
            if self.saves_steps:
                save(now.state)
        return now

    def _plain_step(self, now: Clustering, quantizer: Quantizer) -> Passes[Clustering]:
        """Each centre moves to the mean of its rows. If a cluster has none, a further pass finds it a far row."""
        sums = yield Ask(NodeSums("kmeans-step", now.centers, squared_error=True), quantizer, len(now.history) + 1)
        if sums.squared > 0 and (n_empty := int((sums.counts.max(axis=1) == 0).sum())):
            far = yield Ask(FarRows("kmeans-refill", n_empty, now.centers.shape[1]), quantizer)
            sums = self._refilled(sums, far, now.centers)
        return now.moved_to(divide(sums.sums, sums.counts, now.centers), sums)

    def _refilled(self, found: Sums, far: Sample, centers: Array) -> Sums:
        """Each empty cluster takes one of the farthest rows, unless that differs from its centre only by rounding."""
        sums, counts = found.sums.copy(), found.counts.copy()
        rows, (_, weights, donors) = as_points(self.job, far, centers), far.fields
        rounding = rounding_of_means(centers, self.job.census.n_rows)
        apart = (np.abs(rows - centers[donors]) > rounding[donors]).any(axis=1)
        empty = np.flatnonzero(counts.max(axis=1) == 0)
        for cluster, row, weight, donor in zip(empty, rows[apart], weights[apart], donors[apart], strict=False):
            sums[cluster], counts[cluster] = weight * row.astype(np.float64), weight
            if counts[donor].min() > weight * (1 + 1e-9):
                sums[donor], counts[donor] = sums[donor] - sums[cluster], counts[donor] - weight
        return found._replace(sums=sums, counts=counts)

    def _long_step(self, now: Clustering, quantizer: Quantizer, first_error: float) -> Passes[Clustering]:
        """The step after a start on a sample. It also looks for far rows that the sample lacked."""
        error = now.history[-1]["inertia"] / self.job.census.counts.weight if now.history else first_error
        statistic: Statistic = (
            ManyNodeSums("kmeans-step", quantizer.nodes, _FAR * math.sqrt(error))
            if isinstance(self.start, StartOnWorkers)
            else NodeSums("kmeans-step", now.centers, squared_error=True, beyond=_FAR * math.sqrt(error))
        )
        sums = yield Ask(statistic, quantizer, len(now.history) + 1, self._n_iterations)
        means = divide(sums.sums, sums.counts, now.centers)
        exchanged, moves = self._split_off_far_rows(quantizer, means, sums), means - now.centers
        after = now.moved_to(means if exchanged is None else exchanged, sums)
        if exchanged is None and self._goes_on(after.history):
            after = after._replace(centers=now.centers + _STRIDE * moves)
        gain = 0.0 if self.job.matching.distance.ignores_scale else (sums.counts * moves**2).sum()
        return after._replace(inertia_bound=max(float(sums.squared - gain), 0.0))

    def _split_off_far_rows(self, quantizer: Quantizer, means: Array, sums: Sums) -> Array | None:
        """The centres with some moved to the far rows, or None if no such move lowers the error."""
        if sums.far is None:
            return None
        k, near_counts = len(means), np.maximum(sums.counts - sums.far.counts, 0)
        near = divide(sums.sums - sums.far.sums, near_counts * (near_counts > 1e-9 * sums.counts), means)
        both = np.stack([near, divide(sums.far.sums, sums.far.counts, means)], axis=1).reshape(2 * k, -1)
        masses = np.column_stack([near_counts.max(axis=1), sums.far.counts.max(axis=1)]).ravel()
        halves = Halves(means.copy(), both, masses)
        neighbour = nearest_others(quantizer.search, quantizer.search.nearest(quantizer.nodes, second=True))
        return halves.centers if exchange(halves, neighbour, float(isinstance(self.start.init, str)), k) else None
