"""k-means by passes: the k-means|| start, and Lloyd's iterations."""

from typing import Any

import numpy as np

from .._numerics import Array
from .._numerics.condense import condense
from .._numerics.normalize import Normalizer
from .._numerics.search import DriftingSearch, EuclideanSearch
from .._numerics.sums import divide
from .._passes.survey import Findings
from .._passes.training import Codebook, FarRows, NodeSums, Sums
from .fitting import Fit, draw_rows

_ROUNDS = 2


def _per_round(k: int) -> int:
    return max(2 * k, 256)


def sample_size(k: int) -> int:
    """Data of no more rows than there would be candidates is its own set of candidates."""
    return (1 + _ROUNDS) * _per_round(k)


class Lloyd:
    """One run. Its state lies in the checkpoint, under names that the next run clears."""

    def __init__(self, fit: Fit, findings: Findings, normalizer: Normalizer, k: int, run: int = 0) -> None:
        self.fit, self.findings, self.normalizer, self.k, self.run = fit, findings, normalizer, k, run
        self.state = fit.checkpoint.state

    def codebook(self, centers: Array) -> Codebook:
        return Codebook(EuclideanSearch(centers), self.normalizer)

    def start(self, kind: str) -> Array:
        if self.state.get("centers") is None:
            rows, weights, *_ = self.findings.drawn(sample_size(self.k))
            rows, rng = self.normalizer(rows), np.random.default_rng(self.fit.seed(1, self.run))
            if kind == "random":
                centers = draw_rows(rows, weights, self.k, rng)
            else:
                if self.findings.n_rows > len(rows):
                    rows, weights = self._candidates(draw_rows(rows, weights, _per_round(self.k), rng))
                centers = condense(rows, weights, self.k, rng)
            self.fit.checkpoint.save(centers=centers, candidates=None, rounds=0)
        return self.state["centers"]

    def _candidates(self, points: Array) -> tuple[Array, Array]:
        """k-means||: each round adds rows far from the candidates so far. A last pass weighs and centres them."""
        done = self.state.get("rounds", 0)
        points = self.state["candidates"] if done else points
        for number in range(done + 1, _ROUNDS + 1):
            draw = FarRows("kmeans-seed", self.codebook(points), _per_round(self.k), self.fit.seed(2, self.run, number))
            points = np.concatenate([points, self.fit.run(draw, number, _ROUNDS + 1).fields[0]])
            self.fit.checkpoint.save(candidates=points, rounds=number)
        sums = self.fit.run(NodeSums("kmeans-seed", self.codebook(points), squared_error=True), *[_ROUNDS + 1] * 2)
        used = sums.counts[:, 0] > 0
        return sums.sums[used] / sums.counts[used], sums.counts[used, 0]

    def iterate(self, centers: Array, max_iter: int, tolerance: float) -> tuple[Array, list[dict[str, Any]]]:
        """Stop when the centres' squared moves add up to no more than `tolerance`."""
        history = self.state.get("history") or []
        centers = self.state["centers"] if history else centers
        search = None
        while len(history) < max_iter and not (history and history[-1]["shift"] <= tolerance):
            search = DriftingSearch(centers, search)
            codebook = Codebook(search, self.normalizer)
            sums = self.fit.run(NodeSums("kmeans-step", codebook, squared_error=True), len(history) + 1)
            moved = divide(*self._refilled(sums, codebook), centers)
            shift, centers = float(((moved - centers) ** 2).sum()), moved
            history.append({"iteration": len(history) + 1, "inertia": float(sums.squared), "shift": shift})
            self.fit.checkpoint.save(centers=centers, history=history)
        return centers, history

    def _refilled(self, found: Sums, codebook: Codebook) -> tuple[Array, Array]:
        """Sums and counts in which each empty cluster has taken one of the farthest rows."""
        empty = np.flatnonzero(found.counts[:, 0] == 0)
        if not len(empty) or not found.squared > 0:
            return found.sums, found.counts
        sums, counts = found.sums.copy(), found.counts.copy()
        far = self.fit.run(FarRows("kmeans-refill", codebook, len(empty)))
        for cluster, row, weight, donor in zip(empty, *far.fields, strict=False):
            sums[cluster], counts[cluster] = weight * row.astype(np.float64), weight
            if counts[donor] > weight * (1 + 1e-9):
                sums[donor], counts[donor] = sums[donor] - sums[cluster], counts[donor] - weight
        return sums, counts
