"""Labels as a second layer of a map's nodes, while it is trained."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._numerics import Array


@dataclass(frozen=True, eq=False)
class LabelLayer:
    classes: Array | None  # Each has a cell of 0 or 1. Without them, the labels are numbers.
    center: Array
    factor: Array
    emphasis: float  # What multiplies the weight of a labelled row.

    def joined(self, rows: Array, labels: Array) -> Array:
        """The normalised rows, followed by their scaled labels or by missing cells."""
        if self.classes is not None:
            places = pd.Index(self.classes).get_indexer(labels)[:, None]
            labels = np.where(places < 0, np.nan, places == np.arange(len(self.classes)))
        return np.concatenate(
            [rows, (labels - self.center) * self.factor], axis=1, dtype=rows.dtype, casting="same_kind"
        )

    def weights(self, weights: Array, labels: Array) -> Array:
        is_unlabelled = pd.isna(labels).reshape(len(labels), -1).all(axis=1)
        return np.where(is_unlabelled, weights, weights * self.emphasis)
