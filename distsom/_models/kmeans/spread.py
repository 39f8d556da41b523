"""The sample of a fit with many centres. It lies on the workers, in a byte for each cell, and they do its searches."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._data import Block
from ..._execution import Blocks
from ..._execution.connection import current_engine
from ..._execution.progress import Pass
from ..._execution.refusals import require_memory_in_all
from ..._execution.shelf import Shelf
from ..._numerics import Array
from ..._numerics.sampling import zeros_for_sample
from ..._numerics.search.codes import WIDEST, Codes, encode_into
from ..._numerics.search.groups import Groups, Probes
from ..._numerics.search.table import Frame
from ..._passes import Ask, Job, Passes
from ..._passes.survey import Draw, Drawn
from ..._quantizer import Normalization
from ..._quantizer.distances import Distance
from .sums import RowCount

# With fewer centres, cells in all centres, or multiply-adds in an exact pass, the driver's own sample is as quick.
_FEWEST_CENTERS, _FEWEST_CELLS, _LEAST_WORK = 1024, 2**18, 2**35
# Rows of the sample for each centre. In bytes the fewest lie between two limits, and else are one in so many of all.
_MOST_PER_CENTER, _FEWEST_AS_READ, _FEWEST_IN_BYTES, _ONE_IN = 400, 10, (32, 128), 100
_SAMPLE_BYTES, _POOL_CELLS = 2**29, 2**22
_FEWEST_IN_TASK = 4096  # Rows of a batch.


def has_many_centers(k: int, blocks: Blocks) -> bool:
    layout, cells = blocks.layout, k * len(blocks.layout.features)
    if layout.is_sparse or layout.missing == "allow" or len(layout.features) > WIDEST:
        return False
    return k >= _FEWEST_CENTERS and cells >= _FEWEST_CELLS and cells * (blocks.n_rows or 0) >= _LEAST_WORK


class SampleSizes(NamedTuple):
    """In rows. The survey cannot draw them in bytes, since only its end shows how they are to be scaled."""

    pool: int  # For the driver: those that the starts are drawn from.
    as_read: int  # Those that the survey leaves on the workers.
    in_bytes: int  # Those that a pass of its own then draws in their place, or 0.

    @classmethod
    def of(cls, k: int, blocks: Blocks, may_take_a_pass: bool) -> "SampleSizes":
        width, n_rows = len(blocks.layout.features), blocks.n_rows or 0
        pool = int(np.clip(_POOL_CELLS // width, 2 * k, 8 * k))
        row_bytes = width + 32 if may_take_a_pass else blocks.layout.row_bytes
        fewest = np.clip(n_rows // (_ONE_IN * k), *_FEWEST_IN_BYTES) if may_take_a_pass else _FEWEST_AS_READ
        size = int(max(min(_SAMPLE_BYTES // row_bytes, _MOST_PER_CENTER * k), fewest * k))
        described = f"The sample for {k:,} centres of {width:,} features"
        require_memory_in_all(described, min(size, n_rows) * row_bytes, "Give it more, or ask for fewer centres.")
        return cls(pool, pool, size) if may_take_a_pass else cls(pool, size, 0)


class Batch(NamedTuple):
    rows: Codes
    weights: Array
    keys: Array  # In their order the rows are shuffled, in the same way on every engine.

    def between(self, low: float, high: float) -> "Batch":
        """For rows that are in that order."""
        run = slice(*self.keys.searchsorted([low, high]))
        return Batch(self.rows.part(run), self.weights[run], self.keys[run])

    @classmethod
    def joined(cls, parts: "list[Batch]") -> "Batch":
        rows, *others = zip(*parts, strict=True)
        return cls(Codes.joined(rows), *map(np.concatenate, others))


@dataclass(frozen=True)
class Encoding:
    scaling: Normalization
    distance: Distance
    frame: Frame

    def of_piece(self, piece: Drawn) -> Batch:
        order, places = np.argsort(piece.keys), np.empty(len(piece.keys), np.int64)
        places[order] = np.arange(len(order))
        codes = Codes.zeros(len(order), piece.rows.shape[1], zeros_for_sample)
        encode_into(codes, places, self.distance.starting_rows(self.scaling(piece.rows)), self.frame)
        return Batch(codes, piece.weights[order], piece.keys[order])

    def of_pieces(self, pieces: list[Drawn | Batch]) -> list[Batch]:
        return [self.of_piece(piece) if isinstance(piece, Drawn) else piece for piece in pieces]

    def of_block(self, draw: Draw, block: Block) -> Batch:
        return self.of_piece(draw(block))


def _with_keys_below(limit: float, pieces: list[Drawn]) -> Drawn:
    chosen = [[field[piece.keys < limit] for field in piece] for piece in pieces]
    return Drawn(*map(np.concatenate, zip(*chosen, strict=True)))


def _matched(groups: Groups, probes: Probes, low: float, high: float, items: list[list[Batch]]) -> tuple[Batch, Array]:
    """The rows go back with their centres, since in bytes they are smaller than their sums would be."""
    batch = Batch.joined([piece.between(low, high) for piece in items[0]])
    return batch, groups.nearest(batch.rows, probes).node[:, 0]


@dataclass(frozen=True)
class SpreadSample:
    job: Job
    shelf: Shelf
    n_rows: int  # Give or take what chance makes of it.

    def drawn_anew(self, count: int, encoding: Encoding | None = None) -> "Passes[SpreadSample]":
        """Another in its place, of so many rows, by a pass of its own."""
        self.shelf.clear()
        count = min(count, self.job.census.n_rows)
        draw = Draw(self.job.seed(5), count / self.job.census.n_rows)
        shelf = Shelf(functools.partial(encoding.of_block, draw) if encoding else draw)
        yield Ask(RowCount(), shelf=shelf)
        return SpreadSample(self.job, shelf, count)

    def fetch(self, count: int) -> tuple[Array, Array]:
        """For the driver: about so many of its rows, in the form that the distance averages, and their weights."""
        with self.job.progress.one_pass("kmeans-fetch", len(self.shelf), None) as current:
            below = functools.partial(_with_keys_below, count / self.n_rows)
            parts = self.shelf.map(below, "kmeans-fetch", current)
        rows, weights, keys = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(keys)
        return self.job.matching.distance.starting_rows(self.job.setup.scaling(rows[order])), weights[order]

    def get_ready(self, encoding: Encoding, n_batches: int) -> None:
        """Have all of it in bytes, and in parts that are each worth a task."""
        n_parts = int(np.clip(self.n_rows // n_batches // _FEWEST_IN_TASK, 1, current_engine().capacity().threads))
        with self.job.progress.one_pass("kmeans-encode", len(self.shelf), None) as current:
            self.shelf.gather(encoding.of_pieces, "kmeans-encode", n_parts, current)

    def match(self, number: int, n_batches: int, groups: Groups, probes: Probes, current: Pass) -> tuple[Batch, Array]:
        """One batch, and the centre that each of its rows has found."""
        matching = functools.partial(_matched, groups, probes, number / n_batches, (number + 1) / n_batches)
        found = self.shelf.map(matching, "kmeans-seed", current)
        return Batch.joined([batch for batch, _ in found]), np.concatenate([node for _, node in found])
