"""Each feature's mean, spread and range."""

from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._numerics import Array
from .._numerics.sums import Moments, moments
from .aggregation import Aggregation
from .survey import Range


class FeatureSummary(NamedTuple):
    moments: Moments
    range: Range
    missing: Array


class Summary(Aggregation):
    name = "summary"

    def chunk(self, block: Block) -> FeatureSummary:
        rows = block.rows
        return FeatureSummary(moments(rows, block.weights), Range.of(rows), np.isnan(rows).sum(axis=0))
