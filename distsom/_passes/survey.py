"""The first pass of a fit: it checks every row, and learns what the normalisation and the start need."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data import Block
from .._data.columns import variables_of
from .._errors import InputError
from .._execution import Blocks
from .._numerics import Array
from .._numerics.sampling import Drawing, Sample, priority_keys, uniform, zeros_for_sample
from .._numerics.sums import Moments, Range, moments
from .._quantizer import Normalization
from .._quantizer.normalizations import PerRow, Profile, Units
from .checksum import Fingerprint
from .labels import LabelCounts, required_labels
from .rows import Rows
from .statistic import Statistic

_MOST_NAMES = 10_000


def _units(blocks: Blocks) -> Units:
    table, is_one_variable = blocks.table, len(variables_of(blocks.layout.features.names)[0]) == 1
    if table.is_field:
        return "one" if is_one_variable else "one for each variable"
    if blocks.layout.is_sparse:  # Such rows hold counts, whose rare features z-scores would blow up.
        return "one"
    if table.recipe.rescale_all or str(table.details.get("format")).startswith(("GeoTIFF", "FCS")):
        return "likely one"
    stems = {re.sub(r"\d+", "", name) for name in blocks.layout.features.names[:_MOST_NAMES]}  # As of pixel_3_7.
    return "one vector" if is_one_variable or len(stems) == 1 or not table.named else "unknown"


class Counts(NamedTuple):
    """A part that the fit does not need is None."""

    n_rows: int  # Those that have weight.
    n_skipped: int
    weight: float
    moments: Moments | None
    range: Range | None
    classes: LabelCounts | None  # As if there were one node.
    targets: Moments | None
    n_present: Array | None  # For each feature, in how many rows it has a value.
    fingerprint: int


class Census(NamedTuple):
    """What the first pass has found."""

    counts: Counts
    sample: Sample  # Of rows, their weights, and their labels if there are any.

    @property
    def n_rows(self) -> int:
        return self.counts.n_rows

    def drawn(self, count: int) -> tuple[Array, ...]:
        """The first `count` sampled rows, weights that make them stand for all rows, and any labels."""
        rows, weights, *labels = (field[:count] for field in self.sample.fields)
        if len(self.sample.keys) > count:  # In priority sampling, a light row stands for those that were passed over.
            weights = np.maximum(weights, 1 / self.sample.keys[count])
        return rows, weights, *labels

    def profile(self, blocks: Blocks) -> Profile:
        rows, weights, *_ = self.drawn(self.sample.size - 1)
        return Profile(
            self.counts.moments, self.counts.range, rows, weights, blocks.layout.features.names, _units(blocks)
        )


class Survey(Statistic):
    def __init__(self, blocks: Blocks, seed: int, size: int, normalization: type[Normalization], spread: bool) -> None:
        """`size` rows are sampled. `spread` asks for each feature's variance, whatever the normalisation."""
        layout, needs = blocks.layout, normalization.needs
        self.seed, self.source, self.has_targets = seed, blocks.table.name, bool(layout.targets)
        self.spread, self.range, self.gaps = spread or needs == "moments", needs == "range", layout.missing == "allow"
        self.fingerprint = Fingerprint(blocks.n_rows or 0, len(layout.features))
        self.may_lack, self.takes_sparse = layout.unlabelled == "keep", not self.gaps
        self.per_row = normalization() if issubclass(normalization, PerRow) else Normalization()
        self.size = 1 + max(size, normalization.n_sampled(len(layout.features), layout.is_sparse))
        # Where all rows weigh the same, all but a few keys are known beforehand to be too high.
        share = (self.size + 8 * np.sqrt(self.size) + 30) / max(blocks.n_rows or 0, 1)
        self.below = np.inf if layout.weight or self.gaps or layout.missing == "skip" or layout.has_blanks else share
        n_drawn = min(self.size, max(blocks.lengths) * min(self.below, 1) + 1)
        self.partial_bytes = int(n_drawn * (layout.row_bytes + 24))

    def chunk(self, rows: Rows) -> tuple[Counts, Drawing]:
        cells, weights, labels = rows.block.rows if self.takes_sparse else rows.features, rows.weights, rows.labels
        n_present = classes = targets = None
        if self.gaps:
            present = ~np.isnan(cells)
            weights = np.where(present.any(axis=1), weights, 0.0)
            n_present = np.count_nonzero(present if weights.all() else present[weights > 0], axis=0)
        if labels is not None and self.has_targets:
            targets = moments(labels, weights)
        elif labels is not None:
            classes = LabelCounts.of(*required_labels(rows, self.may_lack), np.zeros(len(rows), int), weights, 1)
        keys = priority_keys(self.seed, rows.block.start, weights)
        counts = Counts(
            n_rows=int(np.count_nonzero(weights)),
            n_skipped=rows.block.n_skipped,
            weight=weights.sum(),
            moments=moments(self.per_row(cells), weights) if self.spread else None,
            range=Range.of(cells[weights > 0]) if self.range else None,
            classes=classes,
            targets=targets,
            n_present=n_present,
            fingerprint=self.fingerprint.chunk(rows),
        )
        fields = (cells, weights) if labels is None else (cells, weights, labels)
        return counts, Drawing.of(self.size, keys, *fields, below=self.below)

    def finalize(self, total: tuple[Counts, Drawing]) -> Census:
        counts, drawing = total
        if not counts.n_rows:
            raise InputError(
                f"{self.source} has no row to learn from: each is empty or skipped, or its weight is zero."
            )
        return Census(counts, drawing.finished())


class Drawn(NamedTuple):
    """One block's part of a sample that stays on the workers."""

    rows: Array
    weights: Array
    keys: Array  # Spread evenly between 0 and 1.


@dataclass(frozen=True)
class Draw:
    """Takes each row that has weight with the same chance, so that no block needs to know of the others."""

    seed: int
    share: float

    def __call__(self, block: Block) -> Drawn:
        every = Drawn(block.rows, block.weights, uniform(self.seed, block.start, len(block.rows)) / self.share)
        chosen = np.flatnonzero((every.keys < 1) & (every.weights > 0))
        if len(chosen) == len(block.rows):
            return every
        rows = zeros_for_sample((len(chosen), block.rows.shape[1]), block.rows.dtype)
        return Drawn(block.rows.take(chosen, axis=0, out=rows, mode="clip"), every.weights[chosen], every.keys[chosen])


class FeatureSummary(NamedTuple):
    moments: Moments
    range: Range
    missing: Array


class Summary(Statistic):
    """A survey of the features for people to read, and for `explore` to choose by."""

    def chunk(self, rows: Rows) -> FeatureSummary:
        cells = rows.features
        return FeatureSummary(moments(cells, rows.weights), Range.of(cells), np.isnan(cells).sum(axis=0))
