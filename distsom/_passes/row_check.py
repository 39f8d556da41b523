"""What a call says about its rows, in passing: how many it skipped, and whether they lie far from the model."""

from typing import Any

import numpy as np

from .._data.block import Block
from .._errors import warn, warn_of_skipped
from .._numerics import Array
from .._numerics.search import Match
from .._numerics.sparse import SparseRows
from .._quantizer.fitted import Fitted
from .._quantizer.quantizer import Quantizer
from .rows import Rows
from .series import Ask, Series
from .statistic import Statistic, Together

TOO_FAR = 10  # Times the mean distance of the training rows.
_MOST_TRIED, _LEAST_STEP = 64, 8  # Of the rows of each block, so that the check costs little beside the work.


def match_some(quantizer: Quantizer, block: Block, step: int, known: Match | None = None) -> Match:
    """The nodes and distances of rows at even steps through a block, less those that have no node or no weight."""
    if known is None:
        rows = block.rows[::step]
        rows = rows[next(rows.runs())].dense() if isinstance(rows, SparseRows) else rows
        match = quantizer.search.nearest(quantizer.normalization(rows))
    else:
        match = Match(*(field[::step] for field in known))
    counts = (match.node >= 0) & (block.weights[::step][: len(match.node)] > 0)
    return match._replace(node=match.node[counts], distance=match.distance[counts])


class RowCheck(Statistic):
    columns, takes_sparse = (), True

    def __init__(self, fitted: Fitted | None = None) -> None:
        self.usual = fitted.usual_distance if fitted else 0.0
        self.quantizer = fitted.quantizer if fitted and self.usual else None

    def of_block(self, block: Block, known: Match | None = None) -> Array:
        """The rows, those that were skipped, those that were tried, and the sum of their distances."""
        n_rows, distances = len(block.rows), np.empty(0)
        if self.quantizer and n_rows:
            distances = match_some(self.quantizer, block, max(n_rows // _MOST_TRIED, _LEAST_STEP), known).distance
        return np.array([n_rows, block.n_skipped, len(distances), distances.sum(dtype=np.float64)])

    def chunk(self, rows: Rows) -> Array:
        return self.of_block(rows.block, rows.known_match)

    def far_rows(self, total: Array) -> str | None:
        """What to say if they are far."""
        *_, n_tried, distances = total
        if not distances > TOO_FAR * self.usual * n_tried:
            return None
        mean = distances / n_tried
        return (
            f"These rows lie {mean / self.usual:,.0f} times as far from their nodes as the training rows did "
            f"({mean:.3g} against {self.usual:.3g}). Are they in other units, or not prepared in the same way?"
        )

    def finalize(self, total: Array) -> None:
        warn_of_skipped(int(total[1]), int(total[0]))
        if message := self.far_rows(total):
            warn(message)


def checked_pass(fitted: Fitted, *statistics: Statistic) -> Series[list[Any]]:
    """The first pass of a fitted model over some rows, which also checks them."""
    return (yield Ask(Together(*statistics, RowCheck(fitted)), fitted.quantizer))[:-1]
