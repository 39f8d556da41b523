"""One run of k-means by passes: the k-means|| start, and Lloyd's iterations."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from .._data.layout import Layout
from .._numerics import Array
from .._numerics.condense import condense
from .._numerics.rounding import rounding_of_means
from .._numerics.sampling import Sample, draw_rows
from .._numerics.search import Search
from .._numerics.sums import divide
from .._quantizer.fitted import History
from .._quantizer.quantizer import Quantizer
from .._statistics.training import FarRows, NodeSums, Sums
from .loop import Job, Step

_ROUNDS = 2
_FEWEST_PER_ROUND = 256


def fewest_per_round(layout: Layout) -> int:
    """Candidates are dense, and so may far outweigh the wide sparse rows that they are drawn from."""
    return min(_FEWEST_PER_ROUND, 2**20 // len(layout.features)) if layout.is_sparse else _FEWEST_PER_ROUND


def sample_size(k: int, fewest: int = _FEWEST_PER_ROUND) -> int:
    """Data of no more rows than there would be candidates is its own set of candidates."""
    return (1 + _ROUNDS) * max(2 * k, fewest)


@dataclass(frozen=True)
class LloydState:
    candidates: Array | None = None  # These and the rounds that drew them belong to the start.
    rounds: int = 0
    centers: Array | None = None
    history: History = ()
    # A checkpoint keeps neither of the following, so a resumed fit repeats the pass that gave them.
    search: Search | None = None  # That of the last iteration.
    unfinished: tuple[Quantizer, Sums] | None = None  # An iteration that left clusters empty.
    inertia_bound: float | None = None  # What the rows would add up to if each kept its cluster.


@dataclass(frozen=True)
class Lloyd:
    job: Job
    k: int
    init: str | Array  # "k-means||", "random", or the centres.
    max_iter: int
    tolerance: float  # It stops when the centres' squared moves add up to no more than this.
    run: int = 0
    fewest: int = _FEWEST_PER_ROUND

    @property
    def _n_candidates(self) -> int:
        return sample_size(self.k, self.fewest)

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.job.seed(1, self.run))

    def centers(self, state: LloydState) -> Array | None:
        """The centres so far, or those of a start that needs no pass, or None."""
        if state.centers is not None or not isinstance(self.init, str):
            return np.asarray(self.init) if state.centers is None else state.centers
        if self.init == "random":
            return draw_rows(*self.job.points(self._n_candidates), self.k, self._rng())
        if self.job.census.n_rows <= self._n_candidates:
            return condense(*self.job.points(self._n_candidates), self.k, self._rng())
        return None

    def step(self, state: LloydState) -> Step[LloydState] | None:
        if state.unfinished:
            quantizer, sums = state.unfinished
            far = FarRows("kmeans-refill", int((sums.counts.max(axis=1) == 0).sum()), quantizer.nodes.shape[1])
            return Step(far, quantizer, functools.partial(self._refill, state, quantizer, sums))
        history = state.history
        if len(history) >= self.max_iter or (history and history[-1]["shift"] <= self.tolerance):
            return None
        centers = self.centers(state)
        if centers is None:
            return self._seeding_step(state)
        quantizer = Quantizer.after(state.search, centers, self.job.origin.scaling, self.job.matching)
        update = functools.partial(self._iterate, replace(state, centers=centers), quantizer)
        return Step(NodeSums("kmeans-step", centers, squared_error=True), quantizer, update, len(history) + 1)

    def _as_points(self, drawn: Sample, centers: Array) -> Array:
        """Far rows as places where centres could lie. A missing cell is that of the row's present centre."""
        rows, _, node = drawn.fields
        rows = self.job.matching.distance.starting_rows(rows)
        return np.where(np.isnan(rows), centers[node], rows) if np.isnan(rows).any() else rows

    def _seeding_step(self, state: LloydState) -> Step[LloydState]:
        """k-means||: each round adds rows far from the candidates so far. A last pass weighs and centres them."""
        rng, number, per_round = self._rng(), state.rounds + 1, self._n_candidates // (1 + _ROUNDS)
        first = draw_rows(*self.job.points(self._n_candidates), per_round, rng)
        points = first if state.candidates is None else state.candidates

        def add_candidates(drawn: Sample) -> LloydState:
            return LloydState(candidates=np.concatenate([points, self._as_points(drawn, points)]), rounds=number)

        def reduce_candidates(sums: Sums) -> LloydState:
            weights, means = sums.counts.max(axis=1), divide(sums.sums, sums.counts, points)
            return LloydState(centers=condense(means[weights > 0], weights[weights > 0], self.k, rng))

        if number <= _ROUNDS:
            draw = FarRows("kmeans-seed", per_round, points.shape[1], self.job.seed(2, self.run, number))
            return Step(draw, self.job.quantizer(points), add_candidates, number, _ROUNDS + 1)
        weigh = NodeSums("kmeans-seed", points, squared_error=True)
        return Step(weigh, self.job.quantizer(points), reduce_candidates, number, _ROUNDS + 1)

    def _iterate(self, state: LloydState, quantizer: Quantizer, sums: Sums) -> LloydState:
        if sums.squared > 0 and (sums.counts.max(axis=1) == 0).any():
            return replace(state, unfinished=(quantizer, sums))
        return self._moved(state, quantizer, sums)

    def _moved(self, state: LloydState, quantizer: Quantizer, sums: Sums) -> LloydState:
        centers = divide(sums.sums, sums.counts, quantizer.nodes)
        shift = float(((centers - quantizer.nodes) ** 2).sum())
        entry = {"iteration": len(state.history) + 1, "inertia": float(sums.squared), "shift": shift}
        return LloydState(centers=centers, history=(*state.history, entry), search=quantizer.search)

    def _refill(self, state: LloydState, quantizer: Quantizer, found: Sums, far: Sample) -> LloydState:
        """Each empty cluster takes one of the farthest rows, unless that differs from its centre only by rounding."""
        sums, counts, centers = found.sums.copy(), found.counts.copy(), quantizer.nodes
        rows, (_, weights, donors) = self._as_points(far, centers), far.fields
        apart = (np.abs(rows - centers[donors]) > rounding_of_means(centers, self.job.census.n_rows)).any(axis=1)
        empty = np.flatnonzero(counts.max(axis=1) == 0)
        for cluster, row, weight, donor in zip(empty, rows[apart], weights[apart], donors[apart], strict=False):
            sums[cluster], counts[cluster] = weight * row.astype(np.float64), weight
            if counts[donor].min() > weight * (1 + 1e-9):
                sums[donor], counts[donor] = sums[donor] - sums[cluster], counts[donor] - weight
        return self._moved(state, quantizer, found._replace(sums=sums, counts=counts))
