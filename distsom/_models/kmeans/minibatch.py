"""k-means on a sample in the driver's memory, by mini-batches, in time that is nearly linear in k.

Each cluster is a running mean whose past fades, quickly at first and then slowly, so that the centres can leave a poor
arrangement early and come to rest later. Meanwhile centres of little use move to split long clusters. Fading means and
such moves are the ideas of e-means (Bessa et al. 2026).
"""

import itertools
from dataclasses import dataclass

import numpy as np

from ..._execution.driver import DriverThreads
from ..._numerics import Array
from ..._numerics.halves import Halves, absorb, by_cluster, exchange
from ..._numerics.sampling import draw_rows
from ..._numerics.search import Hints, Match, Search
from ..._numerics.sums import distance_totals, filled_with_means
from ..._passes import Job
from ..._passes.budget import search_series

_ROWS_PER_CENTER, _FEWEST_ROWS, _MOST_BATCHES = 8, 1024, 20  # Of a batch, and of an epoch.
_CHEAP_STEPS, _CHEAP_WORK = 120, 4e9  # A small job takes up to so many steps, within so many multiply-adds.
_FIRST_FADING, _MOST_FADING = 0.45, 0.8  # The share of a cluster's past that one step forgets.
_EXCHANGING = 0.8  # The share of the steps in which centres may jump.
_FIRST_BOLDNESS, _MOST_MOVED = 4.0, 0.08  # How readily they do so at first, and the share that may in one step.
_PIECE_WORK = 1e10  # The multiply-adds that one thread takes on at once, so that Ctrl-C never waits long.


def nearest_others(search: Search, match: Match) -> Array:
    """From a match of the centres with themselves, each one's nearest other centre. A lone one has only itself."""
    own = np.arange(len(search.nodes))
    return np.maximum(np.where(match.node == own, match.second, match.node), 0)


@dataclass(frozen=True)
class MiniBatches:
    job: Job
    rows: Array  # Normalised, and in no order.
    weights: Array
    threads: DriverThreads

    @classmethod
    def of(cls, job: Job, size: int, threads: DriverThreads) -> "MiniBatches":
        rows, weights = job.sample(size)
        if weights.min() < weights.max():  # Heavy rows are drawn first.
            order = np.random.default_rng(job.seed(3)).permutation(len(rows))
            rows, weights = rows[order], weights[order]
        return cls(job, job.matching.distance.starting_rows(rows), weights, threads)

    def _pieces(self, search: Search, rows: Array) -> list[Array]:
        short_enough = int(len(rows) * search.nodes.size / _PIECE_WORK)
        return np.array_split(rows, max(min(self.threads.count, len(rows) // 128), short_enough, 1))

    def _match(self, search: Search, rows: Array, second: bool = False) -> Match:
        parts = self.threads.map(lambda piece: search.nearest(piece, second=second), self._pieces(search, rows))
        return Match(*map(np.concatenate, zip(*parts, strict=True)))

    def error(self, centers: Array, n_rows: int | None = None) -> float:
        """The mean squared distance from the rows, or the first so many, to their centres."""
        match = self._match(self.job.quantizer(centers).search, self.rows[:n_rows])
        weight, _, squared = distance_totals(match.node, match.distance, self.weights[:n_rows])
        return squared / weight

    def start(self, kind: str, k: int, rng: np.random.Generator) -> Array:
        """Random rows. In k-means|| half of them are, and further rounds draw rows far from the centres so far."""
        count = max(8 * k, 4 * _FEWEST_ROWS)
        rows, weights = filled_with_means(self.rows[:count], self.weights[:count])[0], self.weights[:count]
        totals = [k] if kind == "random" else sorted({-(-k * quarters // 4) for quarters in (2, 3, 4)})
        drawn, gaps = [draw_rows(rows, weights, totals[0], rng)], np.full(len(rows), np.inf)
        for before, after in itertools.pairwise(totals):
            gaps = np.minimum(gaps, self._match(self.job.quantizer(drawn[-1]).search, rows).distance)
            pull = weights * (gaps / (gaps.max() or 1)) ** 2
            drawn.append(draw_rows(rows, pull + 1e-200 * weights, after - before, rng))
        return np.concatenate(drawn)

    def train(self, centers: Array, n_epochs: int, boldness: float = _FIRST_BOLDNESS) -> Array:
        """With a `boldness` of 0, only the centres of empty clusters jump to other places."""
        k, n_rows, halves = len(centers), len(self.rows), Halves.at(centers)
        search_for = search_series(self.job, self.rows, 32)
        n_batches = int(np.clip(round(n_rows / max(_ROWS_PER_CENTER * k, _FEWEST_ROWS)), 1, _MOST_BATCHES))
        n_steps = max(n_epochs * n_batches, min(_CHEAP_STEPS, int(_CHEAP_WORK * n_batches / (n_rows * centers.size))))
        hints: list[list[Hints]] = [[] for _ in range(n_batches)]
        for step, progress in enumerate(np.linspace(0, 1, n_steps)):
            search = search_for(halves.centers)
            batch = slice(n_rows * (step % n_batches) // n_batches, n_rows * (step % n_batches + 1) // n_batches)
            fading = np.interp(progress, [0, 1], [max(_FIRST_FADING, 1 / n_batches), 1 / n_batches])
            halves.masses[:] *= 1 - min(fading, _MOST_FADING)
            self._absorb(halves, batch, search, hints[step % n_batches])
            if progress < _EXCHANGING and (step % 2 or n_steps < 32):
                neighbour = nearest_others(search, self._match(search, search.nodes, second=True))
                factor = np.interp(progress, [0, _EXCHANGING], [boldness, min(boldness, 1)])
                exchange(halves, neighbour, float(factor), 1 + int(_MOST_MOVED * k))
        return halves.centers

    def _absorb(self, halves: Halves, batch: slice, search: Search, hints: list[Hints]) -> None:
        rows, weights = self.rows[batch], self.weights[batch]
        pieces = self._pieces(search, rows)
        hints += [Hints() for _ in pieces[len(hints) :]]
        matches = self.threads.map(lambda pair: search.recall(*pair), zip(pieces, hints, strict=True))
        node = np.concatenate([match.node for match in matches])
        parts = by_cluster(node, len(halves.centers), min(self.threads.count, 1 + rows.size // 2**17))
        self.threads.map(lambda part: absorb(halves, rows, weights, node, part), parts)
