"""What each node of a map predicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._numerics import Array
from .._numerics.search.base import tiles
from .quantizer import Quantizer


@dataclass(frozen=True, eq=False, kw_only=True)
class Calibration:
    values: Array  # (nodes, outputs): the share of each class, or the median of each target.
    support: Array  # (nodes, 1) for classes, and else (nodes, targets): the weight of the node's own labelled rows.
    classes: Array | None = None
    spread: Array | None = None  # (nodes, targets)
    target_names: Array | None = None


def nearest_with(quantizer: Quantizer, has: Array) -> Array:
    """For each node, itself if it `has` something, and else the nearest node that has, in the model's own distance."""
    places, own = np.arange(len(has)), np.flatnonzero(has)
    places[~has] = own[quantizer.matching.distance.search(quantizer.nodes[own]).nearest(quantizer.nodes[~has]).node]
    return places


def at_nodes(values: Array, node: Array, otherwise: float = np.nan) -> Array:
    """Each row's entry in a table by node. A row with no node has `otherwise`."""
    return np.concatenate([values, np.full((1, *values.shape[1:]), otherwise)])[node]


class NodePredictor(NamedTuple):
    """A map with a calibration, under the methods of a `Network`."""

    quantizer: Quantizer
    calibration: Calibration

    def outputs(self, rows: Array) -> Array:
        return at_nodes(self.calibration.values, self.quantizer.search.nearest(self.quantizer.normalization(rows)).node)

    def probabilities(self, rows: Array) -> Array:
        return self.outputs(rows)

    def runs(self, n_rows: int) -> Iterator[slice]:
        return tiles(n_rows, self.calibration.values.shape[1], 1 << 21)
