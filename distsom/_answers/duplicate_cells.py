"""The tasks that look for near-duplicates among the rows of a cell: those that lie at one centre, or near its border.

A cell that is too large to compare all its pairs is split in the same way, with a few of its own rows as landmarks.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._data.writers.spills import KEY, Spills
from .._numerics import Array
from .._numerics.search import Ranks
from .._quantizer.distances import Distance

# A spilled row has these columns, and perhaps an id.
BLOCK, NUMBER, VECTOR = "block", "number", "vector"
N_CELLS = 2  # That a row may be in.
_MOST_SEGMENTS = 32  # That landmarks are drawn from.


def vectors(rows: pa.Table) -> Array:
    cells = rows[VECTOR].combine_chunks() if rows[VECTOR].num_chunks != 1 else rows[VECTOR].chunk(0)
    return cells.flatten().to_numpy().reshape(len(rows), cells.type.list_size)


def _in_order(*parts: pa.Table) -> pa.Table:
    """Each row once."""
    rows = pa.concat_tables(parts, promote_options="permissive")
    return rows.take(np.unique(rows[NUMBER].to_numpy(), return_index=True)[1])


class Way(IntEnum):
    """How a large cell is split. In each, equal rows stay together."""

    AROUND_ROWS = 0  # Each row goes to its nearest landmark and, near a border, to the second too.
    BY_DIRECTION = 1  # The same with points in random directions, for rows that all landmarks are about as far from.
    WITHOUT_OVERLAP = 2  # Only to the nearest of those.


class Landmarks(NamedTuple):
    """Rows of a large cell, in their order."""

    rows: pa.Table
    heads: pa.Table  # Those, and for each the first row of the cell that is near it.
    way: Way

    @classmethod
    def of(cls, rows: pa.Table, found: "list[tuple[Array, pa.Table]]", way: Way) -> "Landmarks":
        """From what `earlier_than` has found in each piece of the cell."""
        is_open, heads = np.ones(len(rows), bool), [rows]
        for places, earlier in found:
            heads.append(earlier.take(places[is_open & (places >= 0)]))
            is_open &= places < 0
        return cls(rows, _in_order(*heads), way)

    def in_random_directions(self) -> Array:
        """Points at one distance from the landmarks' middle, so that none draws more rows than another."""
        points = vectors(self.rows).astype(np.float64)
        middle = np.median(points, axis=0)
        radius = np.median(np.linalg.norm(points - middle, axis=1)) or 1.0
        steps = np.random.default_rng([self.way, *self.rows[NUMBER].to_pylist()]).standard_normal(points.shape)
        return middle + radius * steps / np.linalg.norm(steps, axis=1, keepdims=True)


@dataclass(frozen=True)
class CellSearch:
    """It goes to the workers. The pairs that it finds are spilled by the block of their later row."""

    distance: Distance
    within: float
    spills: Spills
    block_edges: Array
    most_rows: int  # That are compared with each other.

    def into_cells(self, rows: pa.Table, ranks: Ranks, is_wanted: Array, edges: Array) -> Array:
        """Spill rows by their nearest nodes.

        If two rows within r differ in their nodes, one lies at most r farther from the other's than from its own.
        """
        lengths = np.asarray(self.distance.as_length(ranks.distance))
        row, rank = np.nonzero((is_wanted & (lengths - lengths[0] <= self.distance.as_length(self.within))).T)
        keys = ranks.node[rank, row]
        order = np.argsort(keys, kind="stable")
        return self.spills.write(rows.take(row[order]).append_column(KEY, pa.array(keys[order])), edges)

    def _first_earlier(self, rows: pa.Table, others: pa.Table) -> tuple[Array, Array]:
        own, ends = vectors(rows), np.searchsorted(others[NUMBER].to_numpy(), rows[NUMBER].to_numpy())
        return self.distance.first_within(own, own if others is rows else vectors(others), ends, self.within)

    def _pairs(self, rows: pa.Table, others: pa.Table) -> pa.Table:
        place, distance = self._first_earlier(rows, others)
        found = np.flatnonzero(place >= 0)
        later, earlier = rows.select([BLOCK, NUMBER]).take(found), others.drop_columns(VECTOR).take(place[found])
        return pa.table({
            KEY: later[BLOCK],
            NUMBER: later[NUMBER],
            "earlier": earlier[NUMBER],
            "duplicate_of": earlier["id" if "id" in earlier.column_names else NUMBER],
            "distance": distance[found],
        })  # fmt: skip

    def _spill_pairs(self, pairs: list[pa.Table]) -> Array:
        return self.spills.write(pa.concat_tables(pairs, promote_options="permissive"), self.block_edges)

    def compare(self, segments: Array) -> Array:
        """All pairs in each cell of these segments. A cell that could not be split is taken in runs."""
        cells = (rows for _, rows in self.spills.each_key(segments))
        runs = (rows.slice(start, self.most_rows) for rows in cells for start in range(0, len(rows), self.most_rows))
        return self._spill_pairs([self._pairs(run, run) for run in runs])

    def landmarks(self, segments: Array, count: int) -> pa.Table:
        """About so many distinct rows from all over a cell."""
        ends = np.cumsum(segments["n_rows"])
        places = np.searchsorted(ends, np.linspace(0, ends[-1] - 1, _MOST_SEGMENTS), "right")
        parts = []
        for place, times in zip(*np.unique(places, return_counts=True), strict=True):
            rows, wanted = self.spills.read(segments[place : place + 1]), count * times // _MOST_SEGMENTS
            parts.append(rows.take(np.arange(wanted) * len(rows) // wanted))
        rows = _in_order(*parts)
        return rows.take(np.sort(np.unique(vectors(rows), axis=0, return_index=True)[1]))

    def earlier_than(self, landmarks: pa.Table, segments: Array) -> tuple[Array, pa.Table]:
        """The first of these rows that is near each landmark and before it, as its place among those that are given."""
        rows = self.spills.read(segments)
        place = self._first_earlier(landmarks, rows)[0]
        found = np.unique(place[place >= 0])
        return np.where(place < 0, -1, np.searchsorted(found, place)), rows.take(found)

    def split(self, landmarks: Landmarks, segments: Array) -> tuple[Array, Array]:
        """The segments of these rows' pairs with the heads, and of their smaller cells.

        A later copy of a landmark goes no further. The heads have its answer, and the landmark serves in its place.
        """
        rows, points = self.spills.read(segments).drop_columns(KEY).combine_chunks(), vectors(landmarks.rows)
        cells = vectors(rows)
        ranks = self.distance.search(points.astype(np.float64)).ranked(cells, min(N_CELLS, len(points)))
        is_later = rows[NUMBER].to_numpy() > landmarks.rows[NUMBER].to_numpy()[ranks.node[0]]
        is_copy = is_later & (cells == points[ranks.node[0]]).all(axis=1)
        pairs = self._spill_pairs([self._pairs(rows, landmarks.heads)])
        if landmarks.way is not Way.AROUND_ROWS:
            count = 1 if landmarks.way is Way.WITHOUT_OVERLAP else len(ranks.node)
            ranks = self.distance.search(landmarks.in_random_directions()).ranked(cells, count)
        return pairs, self.into_cells(rows, ranks, ~is_copy, np.arange(len(points) + 1))
