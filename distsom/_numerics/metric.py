"""The space in which a tuned RBF network measures its distances.

A row's inputs are its cells less their means, with 0 for a missing one, and then a mark for each of some features that
is 1 where that is missing. Its point is those inputs times a projection. To learn one, the directions in which a
network's predictions change most are stretched (Radhakrishnan et al. 2024).
"""

from typing import NamedTuple

import numpy as np

from . import Array
from .principal import principal_axes
from .sums import moments

MOST_SQUARE, LOW_RANK = 256, 128  # More inputs than the first are projected on the second number of axes.
_SHRINKAGE = 0.3  # The share by which a full metric is drawn toward a diagonal one.


class Metric(NamedTuple):
    means: Array
    marked: Array  # The places of the features that have a mark.
    projection: Array  # A factor for each input, or (inputs, axes).

    @classmethod
    def euclidean(cls, rows: Array, weights: Array, feature_weights: Array | None = None) -> "Metric":
        """Of features that are missing together, as the levels of a category are, only the first has a mark.

        One that has no weight has none.
        """
        found, gaps = moments(rows, weights), np.isnan(rows) & (feature_weights is None or feature_weights > 0)
        marked = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
        if len(marked):
            marked = np.sort(marked[np.unique(np.packbits(gaps[:, marked], axis=0), axis=1, return_index=True)[1]])
        spread = np.sqrt(found.variance.mean()) or 1.0
        return cls(found.mean[0], marked, np.append(np.ones(rows.shape[1]), np.full(len(marked), spread)))

    def inputs(self, rows: Array) -> Array:
        cells = rows - self.means
        cells[gaps := np.isnan(cells)] = 0
        return np.column_stack([cells, gaps[:, self.marked]]) if len(self.marked) else cells

    def points(self, inputs: Array) -> Array:
        return inputs * self.projection if self.projection.ndim == 1 else inputs @ self.projection

    def by_input(self, gradients: Array) -> Array:
        """Gradients with respect to the points, as those with respect to the inputs."""
        return gradients * self.projection if self.projection.ndim == 1 else gradients @ self.projection.T

    def _with(self, projection: Array) -> "Metric":
        largest = np.abs(projection).max()
        return self._replace(projection=projection / largest) if largest > 0 else self

    def diagonal(self, gradients: Array) -> "Metric":
        """Each input is stretched by the usual size of its gradient."""
        return self._with(np.sqrt(np.mean(gradients**2, axis=0)))

    def full(self, gradients: Array) -> "Metric":
        """Squared distances follow the root of the gradients' mean outer product."""
        if gradients.shape[1] > MOST_SQUARE:
            axes, squares = principal_axes(gradients, min(LOW_RANK, len(gradients)), iterations=2)
        else:
            products = gradients.T @ gradients
            squares, axes = np.linalg.eigh((1 - _SHRINKAGE) * products + _SHRINKAGE * np.diag(np.diag(products)))
        return self._with(axes * np.maximum(squares, 0) ** 0.25)

    def importances(self, gradients: Array, inputs: Array) -> Array:
        """Each feature's share of the mean squared gradient times the variance. Its mark counts for it."""
        shares, marks = np.split(np.mean(gradients**2, axis=0) * inputs.var(axis=0), [len(self.means)])
        shares[self.marked] += marks
        return shares / shares.sum() if shares.sum() > 0 else np.full(len(shares), 1 / len(shares))
