"""k-means on a sample in the driver's memory, by mini-batches, in time that is nearly linear in k.

Each cluster is a running mean whose past fades, quickly at first and then slowly, so that the centres can leave a poor
arrangement early and come to rest later. Meanwhile centres of little use move to split long clusters. Fading means and
such moves are the ideas of e-means (Bessa et al. 2026).
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._execution.driver import DriverThreads
from ..._numerics import Array
from ..._numerics.halves import Halves, absorb, by_cluster, exchange
from ..._numerics.sampling import draw_rows
from ..._numerics.search import Hints, Match, Probes, Search
from ..._numerics.search.codes import Codes
from ..._numerics.sums import distance_totals, filled_with_means
from ..._passes import Job
from ..._passes.budget import search_series

_ROWS_PER_CENTER, _FEWEST_ROWS, _MOST_BATCHES = 8, 1024, 20  # Of a batch, and of an epoch.
_CHEAP_STEPS, _CHEAP_WORK = 120, 4e9  # A small job takes up to so many steps, within so many multiply-adds.
_FIRST_FADING, _MOST_FADING = 0.45, 0.8  # The share of a cluster's past that one step forgets.
_EXCHANGING = 0.8  # The share of the steps in which centres may jump.
FIRST_BOLDNESS, _MOST_MOVED = 4.0, 0.08  # How readily they do so at first, and the share that may in one step.
_PIECE_WORK = 1e10  # The multiply-adds that one thread takes on at once, so that Ctrl-C never waits long.


def nearest_others(search: Search, match: Match) -> Array:
    """From a match of the centres with themselves, each one's nearest other centre. A lone one has only itself."""
    own = np.arange(len(search.nodes))
    return np.maximum(np.where(match.node == own, match.second, match.node), 0)


class Start(NamedTuple):
    """What a sample has led to."""

    centers: Array
    error: float  # The mean squared distance from its rows.
    probes: Probes | None = None  # How far a row should look in training, if not at every centre.


def batches_in(n_rows: int, k: int) -> int:
    return int(np.clip(round(n_rows / max(_ROWS_PER_CENTER * k, _FEWEST_ROWS)), 1, _MOST_BATCHES))


def spaced_rows(
    rows: Array, weights: Array, kind: str, k: int, rng: np.random.Generator, gaps_to: Callable[[Array], Array]
) -> Array:
    """Random rows. In k-means|| half of them are, and further rounds draw rows far from the centres so far."""
    totals = [k] if kind == "random" else sorted({-(-k * quarters // 4) for quarters in (2, 3, 4)})
    drawn, gaps = [draw_rows(rows, weights, totals[0], rng)], np.full(len(rows), np.inf)
    for before, after in itertools.pairwise(totals):
        gaps = np.minimum(gaps, gaps_to(drawn[-1]))
        pull = weights * (gaps / (gaps.max() or 1)) ** 2
        drawn.append(draw_rows(rows, pull + 1e-200 * weights, after - before, rng))
    return np.concatenate(drawn)


def absorb_in_threads(
    halves: Halves, rows: Array | Codes, weights: Array, node: Array, order: Array, threads: DriverThreads
) -> None:
    k, width = halves.centers.shape
    parts = by_cluster(node, order, k, min(threads.count, 1 + len(node) * width // 2**17))
    threads.map(lambda part: absorb(halves, rows, weights, node, part), parts)


class Schedule(NamedTuple):
    """What happens around each batch. With a `boldness` of 0, only the centres of empty clusters jump."""

    n_steps: int
    n_batches: int
    boldness: float
    lightest: float  # The least weight of a row.

    def _progress(self, step: int) -> float:
        return step * (1 / max(self.n_steps - 1, 1))

    def _kept(self, step: int) -> float:
        last = 1 / self.n_batches
        return 1 - min(np.interp(self._progress(step), [0, 1], [max(_FIRST_FADING, last), last]), _MOST_FADING)

    def fade(self, halves: Halves, step: int) -> None:
        """A half that has had no row for over an epoch is empty. Far from all others, its trace would hold a centre."""
        halves.masses[:] *= self._kept(step)
        halves.masses[halves.masses < self.lightest * self._kept(step - self.n_batches) ** (self.n_batches + 1)] = 0

    def exchanges(self, step: int) -> bool:
        return self._progress(step) < _EXCHANGING and (step % 2 == 1 or self.n_steps < 32)

    def exchange(self, halves: Halves, neighbour: Array, step: int) -> None:
        factor = np.interp(self._progress(step), [0, _EXCHANGING], [self.boldness, min(self.boldness, 1)])
        exchange(halves, neighbour, float(factor), 1 + int(_MOST_MOVED * len(neighbour)))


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

    def _error(self, centers: Array, n_rows: int | None) -> float:
        """The mean squared distance from the rows, or the first so many, to their centres."""
        match = self._match(self.job.quantizer(centers).search, self.rows[:n_rows])
        weight, _, squared = distance_totals(match.node, match.distance, self.weights[:n_rows])
        return squared / weight

    def _start(self, kind: str, k: int, rng: np.random.Generator) -> Array:
        count = max(8 * k, 4 * _FEWEST_ROWS)
        rows, weights = filled_with_means(self.rows[:count], self.weights[:count])[0], self.weights[:count]
        return spaced_rows(
            rows, weights, kind, k, rng, lambda drawn: self._match(self.job.quantizer(drawn).search, rows).distance
        )

    def _train(self, centers: Array, n_epochs: int, boldness: float) -> Array:
        n_rows, halves = len(self.rows), Halves.at(centers)
        search_for, n_batches = search_series(self.job, self.rows, 32), batches_in(n_rows, len(centers))
        n_steps = max(n_epochs * n_batches, min(_CHEAP_STEPS, int(_CHEAP_WORK * n_batches / (n_rows * centers.size))))
        schedule = Schedule(n_steps, n_batches, boldness, self.weights.min())
        hints: list[list[Hints]] = [[] for _ in range(n_batches)]
        for step in range(n_steps):
            search = search_for(halves.centers)
            batch = slice(n_rows * (step % n_batches) // n_batches, n_rows * (step % n_batches + 1) // n_batches)
            schedule.fade(halves, step)
            self._absorb(halves, batch, search, hints[step % n_batches])
            if schedule.exchanges(step):
                schedule.exchange(halves, nearest_others(search, self._match(search, search.nodes, second=True)), step)
        return halves.centers

    def best_start(self, init: str | Array, k: int, n_starts: int, n_epochs: int) -> Start:
        self.job.progress.say(f"kmeans-seed: {n_epochs} epochs on a sample of {len(self.rows):,} rows")
        found = []
        for number in range(n_starts):
            if isinstance(init, str):
                rng = np.random.default_rng(self.job.seed(1, number))
                centers = self._train(self._start(init, k, rng), n_epochs, FIRST_BOLDNESS)
            else:
                centers = self._train(init, n_epochs, boldness=0)
            found.append(Start(centers, self._error(centers, None if n_starts > 1 else 4096)))
        return min(found, key=lambda start: start.error)

    def _absorb(self, halves: Halves, batch: slice, search: Search, hints: list[Hints]) -> None:
        rows, weights = self.rows[batch], self.weights[batch]
        pieces = self._pieces(search, rows)
        hints += [Hints() for _ in pieces[len(hints) :]]
        matches = self.threads.map(lambda pair: search.recall(*pair), zip(pieces, hints, strict=True))
        node = np.concatenate([match.node for match in matches])
        absorb_in_threads(halves, rows, weights, node, np.arange(len(node)), self.threads)
