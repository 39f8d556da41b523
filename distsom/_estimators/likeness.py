"""Noticing new rows that are nothing like those that a model was fitted on."""

import numpy as np

from .._data.block import Block
from .._data.layout import Layout
from .._dataset.dataset import Data
from .._errors import warn
from .._execution.blocks import Blocks
from .._execution.progress import Pass
from .._numerics import Array
from .._numerics.sparse import SparseRows
from .._numerics.sums import distance_totals
from .._quantizer.fitted import Fitted, FittedMap
from .._quantizer.quantizer import Quantizer
from .base import FittedValue, Model, fitted_value
from .recall import matching_rows

_TOO_FAR = 10
_MOST_BLOCKS, _ROWS_PER_BLOCK = 8, 512


class _SomeDistances:
    """The number and the sum of the distances of a few rows in each block."""

    task_name, partial_bytes = "check-rows", 0

    def __init__(self, quantizer: Quantizer) -> None:
        self.quantizer = quantizer

    def chunk(self, block: Block) -> Array:
        rows = block.rows[:: len(block.rows) // _ROWS_PER_BLOCK + 1]
        rows = rows[next(rows.runs())].dense() if isinstance(rows, SparseRows) else rows
        match = self.quantizer.search.nearest(self.quantizer.normalization(rows))
        return np.array(distance_totals(match.node, match.distance, np.ones(len(rows)))[:2])

    def combine(self, a: Array, b: Array) -> Array:
        return a + b


def _usual_distance(fitted: Fitted) -> float:
    """A map of the first release has its history to tell it. 0 is unknown, or a model with a node on every row."""
    usual = fitted.origin.usual_distance
    if usual is None and isinstance(fitted, FittedMap) and fitted.history:
        usual = fitted.history[-1]["quantization_error"]
    return usual if usual and usual > 1e-6 * np.ptp(fitted.quantizer.nodes, axis=0).max() else 0.0


def warn_if_far(model: Model[FittedValue], X: Data) -> None:
    """This looks at a few blocks from all over the data, so it costs little and comes before the work."""
    fitted = fitted_value(model)
    if not (usual := _usual_distance(fitted)):
        return
    blocks = Blocks.of(Layout(matching_rows(fitted, X), fitted.quantizer.matching.missing))
    numbers = np.unique(np.linspace(0, blocks.n_blocks - 1, _MOST_BLOCKS).round().astype(int)).tolist()
    count, total = blocks.reduce(_SomeDistances(fitted.quantizer), Pass(lambda _: lambda: None), numbers)
    if total > _TOO_FAR * usual * count:
        warn(
            f"These rows lie {total / count / usual:,.0f} times as far from their nodes as the training rows did "
            f"({total / count:.3g} against {usual:.3g}). Are they in other units, or not prepared in the same way?"
        )
