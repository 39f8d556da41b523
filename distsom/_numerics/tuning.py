"""The width and the ridge of an RBF network, chosen by what each row of a sample would score if it were left out.

With centred Φ = U S Vᵀ, a row's leverage at the ridge λ is 1/n + Σ (φ·v)² / (s² + λ), and its residual without it is
its residual over 1 less that. So one decomposition serves every ridge.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import linalg

from . import Array
from .basis import Basis

_FIRST, _NARROWEST, _WIDEST = 4, -2, 12  # Widths, as powers of √2.
_RIDGES = np.logspace(-10, -1, 19)  # Over the sample's weight. Below these, a row outside the data can swing far.
_AS_GOOD = 1.002  # Of ridges whose errors lie within this factor, the largest is the safest.


class Tuned(NamedTuple):
    error: float
    width_scaling: float
    ridge: float


def _left_out_errors(basis: Basis, rows: Array, targets: Array, weights: Array, ridges: Array) -> Array:
    gram, total = np.zeros((len(basis.centers) + 1,) * 2), weights.sum()
    targets, cross = targets - weights @ targets / total, np.zeros((len(gram) - 1, targets.shape[1]))
    for run, tile in basis.tiles(rows):
        cross += tile[:, :-1].T @ (weights[run, None] * targets[run])
        tile *= np.sqrt(weights[run, None])
        gram += tile.T @ tile
    mean = gram[-1, :-1] / total
    values, vectors = linalg.eigh(gram[:-1, :-1] - np.outer(total * mean, mean), check_finite=False, driver="evd")
    inverses, along = 1 / (np.maximum(values, 0)[:, None] + ridges), vectors.T @ cross
    errors = np.zeros(len(ridges))
    for run, tile in basis.tiles(rows):
        rotated = (tile[:, :-1] - mean) @ vectors
        kept = np.maximum(1 - weights[run, None] * (1 / total + rotated**2 @ inverses), 1e-6)
        for place in range(len(ridges)):
            residuals = targets[run] - rotated @ (along * inverses[:, place, None])
            errors[place] += weights[run] @ ((residuals**2).sum(axis=1) / kept[:, place] ** 2)
    return errors


def tune(unit: Basis, rows: Array, targets: Array, weights: Array, ridge: float | None) -> Tuned:
    """`unit` has the widths of a scaling of 1. The search goes downhill by doubling, and then tries in between."""
    ridges = _RIDGES * weights.sum() if ridge is None else np.array([max(ridge, 1e-14 * weights.sum())])

    @functools.cache
    def at(power: int) -> Tuned:
        scaling = 2 ** (power / 2)
        errors = _left_out_errors(
            Basis(unit.centers, scaling * unit.sigmas, unit.ignores_gaps), rows, targets, weights, ridges
        )
        place = np.flatnonzero(errors <= _AS_GOOD * errors.min())[-1]
        return Tuned(float(errors[place]), scaling, float(ridges[place]))

    best = _FIRST
    for step in (-2, 2, -1, 1):
        while _NARROWEST <= best + step <= _WIDEST and at(best + step).error < at(best).error / (
            _AS_GOOD if step > 0 else 1
        ):
            best += step
    return at(best)
