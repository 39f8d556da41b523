"""Small networks on a sample, each judged on rows that it has not seen."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.spatial.distance import pdist

from ..._execution.driver import DriverThreads
from ..._numerics import Array
from ..._numerics.basis import Basis, widths
from ..._numerics.metric import MOST_SQUARE, Metric
from ..._numerics.ridge import FreeBiasRidge, Gram, softmax_temperature
from ..._numerics.search.base import tiles

_RUN = 1024  # Rows that a thread takes at once.
_GRADIENT_ROWS, _MOST_MIXES = 4096, 4
_RIDGE_STEP, _RIDGE_RANGE = 4, (1e-9, 1e4)  # In weights of a row.


class Shape(NamedTuple):
    """What a network has beside its metric and its centres."""

    is_laplace: bool
    reach: float  # Its width, in median distances between two centres.
    ridge: float
    on_linear_term: float  # The penalty there, as a multiple of the ridge.


def downhill(error_at: Callable[[float], float], start: float, factor: float, low: float, high: float) -> float:
    """From a start, up or else down by a factor, for as long as the error clearly falls."""
    error_at, best = functools.cache(error_at), start
    for step in (factor, 1 / factor):
        while low <= best * step <= high and error_at(best * step) < 0.9995 * error_at(best):
            best *= step
        if best != start:
            break
    return best


def usual_gap(centers: Array) -> float:
    """The median distance from a centre to its nearest other, which is the unit of `width_scaling`."""
    return float(np.median(widths(centers, 1.0, merge=True)))


def basis_of(centers: Array, shape: Shape, width_scaling: float | None) -> Basis:
    """For centres that are points of a metric. A `width_scaling` overrides the shape's reach."""
    if width_scaling:
        sigma = width_scaling * usual_gap(centers)
    else:
        apart = pdist(centers[:: len(centers) // 128 + 1])
        sigma = shape.reach * (np.median(apart[apart > 0]) if apart.any() else 1.0)
    has_linear_term = centers.shape[1] <= MOST_SQUARE
    return Basis(centers, np.full(len(centers), sigma), False, shape.is_laplace, None, has_linear_term)


class Trial(NamedTuple):
    error: float
    outputs: Array  # For the rows that were left out.
    metric: Metric
    shape: Shape
    basis: Basis
    weights: Array


@dataclass(frozen=True, eq=False)
class Trials:
    inputs: Array  # The first `n_judged` of these rows are left out.
    weights: Array
    targets: Array  # Each row's class, counted from 0, or its standardised targets.
    n_judged: int
    width_scaling: float | None  # Where the user gave them.
    ridge: float | None
    threads: DriverThreads

    @property
    def _n_outputs(self) -> int:
        return self.targets.shape[1] if self.targets.ndim == 2 else int(self.targets.max()) + 1

    def _runs(self, start: int, stop: int) -> list[slice]:
        return [slice(start + run.start, min(start + run.stop, stop)) for run in tiles(stop - start, 1, _RUN)]

    def _error(self, outputs: Array) -> float:
        """For classes it is the Brier score, which follows the accuracy with far less noise."""
        truth, weights = self.targets[: self.n_judged], self.weights[: self.n_judged]
        if not self.n_judged:
            return 0.0
        if truth.ndim == 2:
            return math.sqrt(weights @ ((outputs - truth) ** 2).sum(axis=1))
        temperature = softmax_temperature(outputs, truth, weights, precision=0.02)
        chances = special.softmax(outputs / temperature, axis=1)
        chances[np.arange(len(truth)), truth] -= 1
        return float(weights @ (chances**2).sum(axis=1)) + 1e-3 * weights.mean()

    def __call__(self, metric: Metric, centers: Array, shape: Shape) -> Trial:
        """With the best ridge near the shape's. The centres are inputs."""
        basis = basis_of(metric.points(centers), shape, self.width_scaling)

        def gram_of(run: slice) -> Gram:
            return basis.gram(metric.points(self.inputs[run]), self.weights[run], self.targets[run], self._n_outputs)

        parts = self.threads.map(gram_of, self._runs(self.n_judged, len(self.inputs)))
        gram, penalty = functools.reduce(Gram.merged_with, parts), basis.penalty(shape.on_linear_term)
        design = basis.design(metric.points(self.inputs[: self.n_judged]))

        @functools.cache
        def with_ridge(ridge: float) -> Trial:
            weights = FreeBiasRidge(gram, ridge, len(self.inputs), penalty).weights
            outputs = design @ weights
            return Trial(self._error(outputs), outputs, metric, shape._replace(ridge=ridge), basis, weights)

        if self.ridge is not None:
            return with_ridge(self.ridge)
        low, high = (limit * self.weights.mean() for limit in _RIDGE_RANGE)
        return with_ridge(downhill(lambda ridge: with_ridge(ridge).error, shape.ridge, _RIDGE_STEP, low, high))

    def gradients(self, trial: Trial) -> Array:
        """With respect to the inputs, at some of the rows that it has seen. Many outputs are mixed at random."""
        count = self._n_outputs

        def of_run(run: slice) -> Array:
            points, rng = trial.metric.points(self.inputs[run]), np.random.default_rng(run.start)
            design, size = trial.basis.design(points), (len(points), count)
            if count > _MOST_MIXES:
                mixes = [rng.choice([-1.0, 1.0], size) for _ in range(_MOST_MIXES)]
            else:
                mixes = [np.broadcast_to(one, size) for one in np.eye(count)]
            found = np.stack([trial.basis.gradients(points, design, trial.weights, mix) for mix in mixes])
            return np.concatenate(found * np.sqrt(self.weights[run, None]))

        runs = self._runs(self.n_judged, min(self.n_judged + _GRADIENT_ROWS, len(self.inputs)))
        return trial.metric.by_input(np.concatenate(self.threads.map(of_run, runs)))
