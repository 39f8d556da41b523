"""Each feature's mean, spread and range."""

from typing import NamedTuple

import numpy as np

from .._numerics import Array
from .._numerics.sums import Moments, Range, moments
from .rows import Rows
from .statistic import Statistic


class FeatureSummary(NamedTuple):
    moments: Moments
    range: Range
    missing: Array


class Summary(Statistic):
    def chunk(self, rows: Rows) -> FeatureSummary:
        cells = rows.features
        return FeatureSummary(moments(cells, rows.weights), Range.of(cells), np.isnan(cells).sum(axis=0))
