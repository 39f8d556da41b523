"""The sample of a fit with many centres. It lies on the workers, in a byte for each cell, and they do its searches."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._execution import Blocks
from ..._execution.progress import Pass
from ..._execution.shelf import Shelf
from ..._numerics import Array
from ..._numerics.search.codes import WIDEST, Codes, encode_into
from ..._numerics.search.groups import Groups, Probes
from ..._numerics.search.table import Frame
from ..._passes import Job
from ..._passes.survey import Drawn
from ..._quantizer import Normalization
from ..._quantizer.distances import Distance

# With fewer centres, cells in all centres, or multiply-adds in an exact pass, the driver's own sample is as quick.
_FEWEST_CENTERS, _FEWEST_CELLS, _LEAST_WORK = 1024, 2**18, 2**35
_MOST_PER_CENTER, _FEWEST_PER_CENTER, _SAMPLE_BYTES = 600, 10, 2**30
_FEWEST_IN_TASK = 4096  # Rows of a batch.


def has_many_centers(k: int, blocks: Blocks) -> bool:
    layout, cells = blocks.layout, k * len(blocks.layout.features)
    if layout.is_sparse or layout.missing == "allow" or len(layout.features) > WIDEST:
        return False
    return k >= _FEWEST_CENTERS and cells >= _FEWEST_CELLS and cells * (blocks.n_rows or 0) >= _LEAST_WORK


def spread_rows(k: int, blocks: Blocks) -> int:
    """The size of the sample. Until the survey has ended, its rows are held as they were read."""
    return max(min(_MOST_PER_CENTER * k, _SAMPLE_BYTES // blocks.layout.row_bytes), _FEWEST_PER_CENTER * k)


class Batch(NamedTuple):
    rows: Codes
    weights: Array
    keys: Array  # In their order the rows are shuffled, in the same way on every engine.

    def part(self, run: slice) -> "Batch":
        return Batch(self.rows.part(run), self.weights[run], self.keys[run])

    @classmethod
    def joined(cls, parts: "list[Batch]") -> "Batch":
        rows, *others = zip(*parts, strict=True)
        return cls(Codes.joined(rows), *map(np.concatenate, others))


def _with_keys_below(limit: float, pieces: list[Drawn]) -> Drawn:
    chosen = [[field[piece.keys < limit] for field in piece] for piece in pieces]
    return Drawn(*map(np.concatenate, zip(*chosen, strict=True)))


def _in_batches(
    scaling: Normalization, distance: Distance, frame: Frame, n_batches: int, pieces: list[Drawn]
) -> list[Batch]:
    """Each batch has the rows of one range of keys."""
    keys = np.concatenate([piece.keys for piece in pieces])
    order, places = np.argsort(keys), np.empty(len(keys), np.int64)
    places[order] = np.arange(len(order))
    codes, first = Codes.zeros(len(order), pieces[0].rows.shape[1]), 0
    for piece in pieces:
        encode_into(codes, places[first : first + len(piece.rows)], distance.starting_rows(scaling(piece.rows)), frame)
        first += len(piece.rows)
    whole = Batch(codes, np.concatenate([piece.weights for piece in pieces])[order], keys[order])
    ends = np.searchsorted(whole.keys, np.linspace(0, 1, n_batches + 1))
    return [whole.part(slice(*ends[number : number + 2])) for number in range(n_batches)]


def _matched(groups: Groups, probes: Probes, number: int, items: list[list[Batch]]) -> tuple[Batch, Array]:
    """The rows go back with their centres, since in bytes they are smaller than their sums would be."""
    batch = items[0][number]
    return batch, groups.nearest(batch.rows, probes).node[:, 0]


@dataclass(frozen=True)
class SpreadSample:
    job: Job
    shelf: Shelf
    n_rows: int  # As many as chance would have it.

    def fetch(self, count: int) -> tuple[Array, Array]:
        """For the driver: about so many of its rows, in the form that the distance averages, and their weights."""
        with self.job.progress.one_pass("kmeans-sample", len(self.shelf), None) as current:
            below = functools.partial(_with_keys_below, count / self.n_rows if count < self.n_rows else 1)
            rows, weights, keys = map(
                np.concatenate, zip(*self.shelf.map(below, "kmeans-sample", current), strict=True)
            )
        order = np.argsort(keys)
        return self.job.matching.distance.starting_rows(self.job.setup.scaling(rows[order])), weights[order]

    def into_batches(self, frame: Frame, n_batches: int, n_threads: int) -> None:
        """This lets go of the rows as they were read."""
        job, n_parts = self.job, int(np.clip(self.n_rows // n_batches // _FEWEST_IN_TASK, 1, n_threads))
        encoding = functools.partial(_in_batches, job.setup.scaling, job.matching.distance, frame, n_batches)
        with job.progress.one_pass("kmeans-encode", len(self.shelf), self.n_rows) as current:
            self.shelf.gather(encoding, "kmeans-encode", n_parts, current)

    def match(self, number: int, groups: Groups, probes: Probes, current: Pass) -> tuple[Batch, Array]:
        """One batch, and the centre that each of its rows has found."""
        found = self.shelf.map(functools.partial(_matched, groups, probes, number), "kmeans-seed", current)
        return Batch.joined([batch for batch, _ in found]), np.concatenate([node for _, node in found])
