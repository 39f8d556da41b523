"""Ridge regression from Gram sums, and the calibration of its class scores."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

from .._errors import warn
from . import Array
from .search.base import tiles


class Gram(NamedTuple):
    """With the design D and weighted rows: DᵀD, DᵀY and the sum of Y²."""

    design: Array
    cross: Array
    squares: float

    def merged_with(self, other: "Gram") -> "Gram":
        return Gram(self.design + other.design, self.cross + other.cross, self.squares + other.squares)


class _Solver:
    """Applies the inverse of a symmetric matrix plus a ridge, or its pseudo-inverse if it is singular."""

    def __init__(self, matrix: Array, ridge: float, penalty: Array | None = None, noise: float = 0) -> None:
        """A `penalty` may be nearly singular itself, so then the `noise` of the matrix is added too."""
        system = matrix.copy() if penalty is None else matrix + ridge * penalty
        system[np.diag_indices_from(system)] += ridge if penalty is None else noise
        try:
            self.factor, self.inverse = linalg.cho_factor(system, check_finite=False), None
            singular = linalg.lapack.dpocon(self.factor[0], linalg.norm(system, 1))[0] < np.finfo(float).eps
        except linalg.LinAlgError:
            singular = True
        if singular:
            warn(
                f"The RBF system is singular at ridge={ridge:g}, so this is its least-squares solution. "
                "Raise ridge or lower width_scaling.",
                linalg.LinAlgWarning,
            )
            self.inverse = linalg.pinvh(system)

    def __call__(self, right: Array) -> Array:
        return linalg.cho_solve(self.factor, right) if self.inverse is None else self.inverse @ right


def solve_penalizing_bias(gram: Gram, ridge: float) -> Array:
    return _Solver(gram.design, ridge)(gram.cross)


class FreeBiasRidge:
    """The bias takes the means, so the penalty falls on a problem in centred Φ and Y."""

    def __init__(self, gram: Gram, ridge: float | None, n_rows: int, penalty: Array | None = None) -> None:
        """Without a `penalty` it is the squared weights. Only then can the ridge be None, to have it chosen."""
        self.total = gram.design[-1, -1]
        self.mean, target_mean = gram.design[-1, :-1] / self.total, gram.cross[-1] / self.total
        matrix = gram.design[:-1, :-1] - np.outer(self.total * self.mean, self.mean)
        cross = gram.cross[:-1] - np.outer(self.total * self.mean, target_mean)
        noise = np.trace(gram.design) * 1e-14
        if ridge is None:
            squares = gram.squares - self.total * target_mean @ target_mean
            ridge = _cross_validated_ridge(matrix, cross, squares, max(self.total, n_rows), noise)
        self.ridge, self._solve = ridge, _Solver(matrix, ridge, penalty, noise)
        slopes = self._solve(cross)
        self.weights = np.vstack([slopes, target_mean - self.mean @ slopes])

    def left_out(self, features: Array, targets: Array, row_weights: Array) -> Array:
        """What each training row would be given by a fit without it (without one copy, if it weighs more)."""
        centred = features - self.mean
        leverage = 1 / self.total + np.einsum("ij,ji->i", centred, self._solve(centred.T))
        scores = features @ self.weights[:-1]  # With many classes this is large, so it is changed in place.
        np.subtract(targets, scores, out=scores)
        scores -= self.weights[-1]
        scores /= np.maximum(1 - np.minimum(row_weights, 1) * leverage, 1e-6)[:, None]
        return np.subtract(targets, scores, out=scores)


def _cross_validated_ridge(matrix: Array, cross: Array, squares: float, n: float, noise: float) -> float:
    """The ridge λ of least RSS / (n - df)², from `noise`, the rounding error of the matrix, upwards.

    With eigenvalues s and z = Vᵀ cross: RSS = Y² - Σ z² (s + 2λ) / (s + λ)² and df = 1 + Σ s / (s + λ).
    """
    values, vectors = linalg.eigh(matrix, check_finite=False)
    values, energy = np.maximum(values, 0), ((vectors.T @ cross) ** 2).sum(axis=1)
    ridges = noise * np.logspace(0, 15, 121)[:, None]
    errors = np.maximum(squares - (energy * (values + 2 * ridges) / (values + ridges) ** 2).sum(axis=1), 0)
    freedom = n - 1 - (values / (values + ridges)).sum(axis=1)
    # A fit that leaves under one degree of freedom interpolates, and its score is 0 / 0.
    scores = np.where(freedom >= 1, errors / np.maximum(freedom, 1) ** 2, np.inf)
    return float(ridges[scores.argmin(), 0])


def softmax_temperature(scores: Array, truth: Array, weights: Array, precision: float = 1e-9) -> float:
    """The T of least log loss for softmax(scores / T).

    As in Platt's method, each row doubts its label by 1 / (n + 2), which keeps T finite on separable data.
    """
    doubt = 1 / (max(weights.sum(), len(weights)) + 2)
    runs, highest = list(tiles(len(scores), scores.shape[1], 1 << 16)), scores.max(axis=1)
    expected = (1 - doubt) * scores[np.arange(len(truth)), truth] + doubt * scores.mean(axis=1)

    def loss(log_temperature: float) -> float:
        sharpness = np.exp(-log_temperature)
        totals = [np.exp(sharpness * (scores[run] - highest[run, None])).sum(axis=1) for run in runs]
        return weights @ (np.log(np.concatenate(totals)) + sharpness * (highest - expected))

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-9, 5), options={"xatol": precision}).x))


def softmax_calibration(scores: Array, truth: Array, weights: Array, usual: float) -> tuple[float, Array]:
    """The T, and an offset for each class, of least log loss for softmax((scores + offsets) / T).

    A temperature alone cannot give the classes their shares where the scores say little. Standard normal priors on
    log(T / usual) and on offsets / T steady both on few rows.
    """
    weights, rows = weights / weights.mean(), np.arange(len(truth))

    def loss_and_slopes(point: Array) -> tuple[float, Array]:
        sharpened = scores * (np.exp(point[0]) / usual)
        logs = special.log_softmax(sharpened + point[1:], axis=1)
        misses = np.exp(logs)
        misses[rows, truth] -= 1
        slopes = np.append(weights @ (misses * sharpened).sum(axis=1), weights @ misses)
        return point @ point / 2 - weights @ logs[rows, truth], slopes + point

    bounds = [(-8, 8)] * (scores.shape[1] + 1)
    best = optimize.minimize(loss_and_slopes, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    temperature = float(usual * np.exp(-best[0]))
    return temperature, best[1:] * temperature
