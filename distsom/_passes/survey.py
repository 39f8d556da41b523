"""The first pass of a fit: it checks every row, and learns what the start needs."""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.blocks import Block
from .._data.feed import Feed
from .._errors import InputError
from .._numerics import Array
from .._numerics.normalize import PER_COLUMN, Normalizer, column_quartiles, usable_scale
from .._numerics.sampling import Sample, priority_keys
from .._numerics.sums import Moments, moments
from .aggregation import Aggregation
from .labels import Classes, required_labels


def exact_quartile_rows(n_features: int) -> int:
    return max(20_000, 2**24 // n_features)


class Range(NamedTuple):
    low: Array
    high: Array

    @classmethod
    def of(cls, rows: Array) -> "Range":
        return cls(np.fmin.reduce(rows, initial=np.inf), np.fmax.reduce(rows, initial=-np.inf))

    def merged_with(self, other: "Range") -> "Range":
        return Range(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


class Findings(NamedTuple):
    n_rows: int  # that have weight
    weight: float
    sample: Sample  # of rows, their weights, and their labels if there are any
    moments: Moments | None
    range: Range | None
    classes: Classes | None
    targets: Moments | None
    checksum: int

    def drawn(self, count: int) -> tuple[Array, ...]:
        """The first `count` sampled rows, weights that make them stand for all rows, and any labels."""
        rows, weights, *labels = (field[:count] for field in self.sample.fields)
        if len(self.sample.keys) > count:  # priority sampling: a light row stands for those passed over
            weights = np.maximum(weights, 1 / self.sample.keys[count])
        return rows, weights, *labels

    def normalizer(self, kind: str) -> Normalizer:
        if kind not in PER_COLUMN:
            return Normalizer(kind)
        rows, weights, *_ = self.drawn(self.sample.size - 1)
        if self.moments and kind == "zscore":
            center, spread = self.moments.mean[0], np.sqrt(self.moments.variance[0])
        elif self.range and kind == "01scale":
            center = np.where(np.isfinite(self.range.low), self.range.low, 0).astype(np.float64)
            spread = self.range.high - center
        else:
            low, center, high = column_quartiles(rows, weights)
            spread = high - low
        return Normalizer(kind, center, usable_scale(center, spread, rows.dtype))


class Survey(Aggregation):
    name = "survey"

    def __init__(self, feed: Feed, seed: int, size: int, normalization: str, *, spread: bool, checksum: bool) -> None:
        layout, width = feed.layout, len(feed.layout.features)
        self.seed, self.checksum, self.targets = seed, checksum, layout.targets
        self.spread, self.range = spread or normalization == "zscore", normalization == "01scale"
        self.size = 1 + max(size, exact_quartile_rows(width) if normalization == "robust" else 0)
        self.gaps, self.source = layout.missing == "ignore", feed.source.name
        # Where all rows weigh the same, all but a few keys are known beforehand to be too high.
        share = (self.size + 8 * np.sqrt(self.size) + 30) / max(feed.n_rows or 0, 1)
        self.below = np.inf if layout.weight or self.gaps else share
        self.partial_bytes = min(self.size, feed.n_rows or 0) * (width * layout.dtype.itemsize + 24)

    def chunk(self, block: Block) -> Findings:
        rows, weights, labels = block.rows, block.weights, block.labels
        if self.gaps:
            weights = np.where(np.isnan(rows).all(axis=1), 0.0, weights)
        keys = priority_keys(self.seed, block.start or 0, weights)
        classes = targets = None
        if labels is not None and self.targets:
            targets = moments(labels, weights)
        elif labels is not None:
            classes = Classes(required_labels(block)[0])
        return Findings(
            n_rows=int(np.count_nonzero(weights)),
            weight=weights.sum(),
            sample=Sample.of(self.size, keys, rows, weights, *([] if labels is None else [labels]), below=self.below),
            moments=moments(rows, weights) if self.spread else None,
            range=Range.of(rows[weights > 0]) if self.range else None,
            classes=classes,
            targets=targets,
            checksum=_checksum(block) if self.checksum else 0,
        )

    def finalize(self, total: Findings) -> Findings:
        if not total.n_rows:
            raise InputError(f"{self.source} has no row to learn from: each is empty, or its weight is zero.")
        return total


def _checksum(block: Block) -> int:
    value = zlib.crc32(block.weights.tobytes(), zlib.crc32(block.rows.reshape(-1).data, (block.start or 0) % 2**32))
    if block.labels is not None:
        value = zlib.crc32(pd.util.hash_array(block.labels.ravel().astype(_hashable(block.labels))), value)
    return value


def _hashable(labels: Array) -> np.dtype:
    return np.dtype(object) if labels.dtype.kind in "UST" else labels.dtype
