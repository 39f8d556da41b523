"""Gaussian bases at a quantizer's nodes, under a linear layer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._numerics import Array
from ..._numerics.basis import Basis
from ..._numerics.search.base import tiles
from ..._quantizer.normalizations import Normalization


class Network(NamedTuple):
    normalization: Normalization
    basis: Basis
    weights: Array
    temperature: float
    classes: Array | None
    target_names: Array | None

    @property
    def n_outputs(self) -> int:
        return self.weights.shape[1]

    def features(self, rows: Array) -> Array:
        return self.basis.features(self.normalization(rows))

    def outputs(self, rows: Array) -> Array:
        return self.basis.outputs(self.normalization(rows), self.weights)

    def runs(self, n_rows: int) -> Iterator[slice]:
        """Runs of rows whose outputs take little memory, however many classes there are."""
        return tiles(n_rows, self.weights.shape[1], 1 << 21)

    def probabilities(self, rows: Array) -> Array:
        scores = self.outputs(rows)
        for run in self.runs(len(rows)) if len(rows) else ():
            scores[run] = special.softmax(scores[run] / self.temperature, axis=1)
        return scores

    def best_outputs(self, rows: Array) -> Array:
        return np.concatenate([best_places(self.outputs(rows[run])) for run in self.runs(len(rows))])


def best_places(scores: Array) -> Array:
    """The place of each row's highest score, or -1 for a row that has none."""
    return np.where(np.isnan(scores[:, 0]), -1, scores.argmax(axis=1))
