"""Nodes in groups, of which a row looks into only the few nearest: an inverted file, in bytes.

Nothing here is exact. But a row's result does not depend on the rows beside it, nor on the shape of a tile.
"""

import math
from typing import NamedTuple

import numpy as np

from .. import Array
from ..jit import frozen, helper, kernel
from ..pairs import as_float
from ..quads import with_low_bits
from ..records import record
from ..simd import GROUP, LANES, fma, lanes_at_most, load, maximum, minimum, splat, store
from ..sums import divide, sum_by_node
from .base import tiles
from .branches import sorted_by
from .codes import SPARE, Codes, Lanes, encode, into_lanes, products, take_row
from .table import Frame, aligned, frame_around
from .tile import expect

_RUN = 1024  # Nodes whose numbers fit in the last bits of a score.
_NONE = np.float32(3e38)  # The score of no node.
_ROWS_PER_GROUP, _FEWEST_ROWS, _MOST_ROWS = 512, 2**13, 2**16  # At a time: enough to fill lanes, and few for the cache.
_FEWEST_PROBES = 2
_FAR, _NEAR_SHARE = 2.5, 0.98  # A squared distance is far at so many times the mean, if that leaves this share near.
_GROUPS_PER_ROOT = 2  # Times the square root of the number of nodes.


@record
class Found(NamedTuple):
    """Each row's best few nodes, in order, both as (rows, ranks). -1 is no node."""

    node: Array
    score: Array  # About |w|² - 2 x·w, in the frame.


@helper
def _sift(lanes: Lanes, nodes: Codes, first: int, stop: int, keys: Array) -> None:
    """Leave in the first lines of `keys` the lowest scores of a run of nodes. Its last GROUP lines are working room."""
    count, units = len(keys) - GROUP, load(lanes.units, 0) * splat(np.float32(-2))
    for rank in range(count):
        store(keys, rank * LANES, splat(_NONE))
    for start in range(first, stop, GROUP):
        sums, lowest = products(lanes, nodes, start), splat(_NONE)
        for k in range(GROUP):
            norm = nodes.norms[start + k] if start + k < stop else _NONE
            score = fma(as_float(sums[k]) * units, splat(nodes.units[start + k]), splat(norm))
            key = with_low_bits(score, _RUN - 1, (start + k - first) % _RUN)
            store(keys, (count + k) * LANES, key)
            lowest = minimum(key, lowest)
        if count == 1:
            store(keys, 0, minimum(lowest, load(keys, 0)))
        elif lanes_at_most(lowest, load(keys, (count - 1) * LANES)):
            for rank in range(count):
                held = load(keys, rank * LANES)
                for k in range(GROUP):
                    key = load(keys, (count + k) * LANES)
                    store(keys, (count + k) * LANES, maximum(key, held))
                    held = minimum(key, held)
                store(keys, rank * LANES, held)


@helper
def _note(keys: Array, lane: int, first: int, found: Found, row: int) -> None:
    """Merge one lane's keys into what has been found for its row."""
    count, is_first = found.node.shape[1], found.node[row, 0] < 0
    for rank in range(count):
        key, place = keys[rank, lane], rank if is_first else count - 1
        if not key < found.score[row, place]:
            break
        while place > 0 and key < found.score[row, place - 1]:
            found.node[row, place], found.score[row, place] = found.node[row, place - 1], found.score[row, place - 1]
            place -= 1
        found.node[row, place], found.score[row, place] = first + (np.float32(key).view(np.int32) & (_RUN - 1)), key


@kernel
def _scan(
    rows: Codes,
    members: Array,
    row_ends: Array,
    nodes: Codes,
    node_ends: Array,
    lanes: Lanes,
    keys: Array,
    found: Found,
) -> None:
    """Each group's `members` meet its nodes."""
    for group in range(len(node_ends) - 1):
        for start in range(row_ends[group], row_ends[group + 1], LANES):
            count = min(LANES, row_ends[group + 1] - start)
            for lane in range(LANES):
                take_row(rows, members[start + min(lane, count - 1)], lanes, lane)
                expect(rows.words, members, start + count + lane)
            into_lanes(lanes)
            for first in range(node_ends[group], node_ends[group + 1], _RUN):
                _sift(lanes, nodes, first, min(first + _RUN, node_ends[group + 1]), keys)
                for lane in range(count):
                    _note(keys, lane, first, found, members[start + lane])


def _ends(group: Array, n_groups: int) -> Array:
    return np.concatenate([[0], np.cumsum(np.bincount(group, minlength=n_groups))])


def _best(rows: Codes, members: Array, row_ends: Array, nodes: Codes, node_ends: Array, count: int) -> Found:
    shape, lanes = (len(rows.units), count), Lanes.for_width(rows.cells.shape[1])
    found = Found(np.full(shape, -1, np.int32), np.full(shape, _NONE / 2, np.float32))
    ends = frozen(row_ends, np.int64), frozen(node_ends, np.int64)
    _scan(rows.frozen(), frozen(members), ends[0], nodes.frozen(), ends[1], lanes, aligned(count + GROUP, LANES), found)
    return found


def _best_of_all(rows: Codes, nodes: Codes, count: int) -> Found:
    n_rows, n_nodes = len(rows.units), len(nodes.units) - SPARE
    return _best(rows, np.arange(n_rows, dtype=np.int32), np.array([0, n_rows]), nodes, np.array([0, n_nodes]), count)


def unit_frame(width: int) -> Frame:
    """For points that are in their frame already."""
    return frame_around(np.zeros(width), np.zeros((1, width)))


class Probes(NamedTuple):
    """How far a row looks."""

    n_groups: int
    beyond: float = math.inf  # If it finds no node within this squared distance, it searches all of them.

    def scaled(self, factor: float) -> "Probes":
        """For rows that are multiplied by a factor."""
        return self._replace(beyond=self.beyond * factor * factor)


class Groups(NamedTuple):
    middles: Codes  # Of the groups that have a node.
    nodes: Codes  # In order of their groups.
    ends: Array  # Where each group begins among those, and where the last one ends.
    labels: Array  # The index of each, and then -1.

    @property
    def n_groups(self) -> int:
        return len(self.ends) - 1

    def nearest(self, rows: Codes, probes: Probes, count: int = 1) -> Found:
        n_probes = min(probes.n_groups, self.n_groups)
        step = int(np.clip(_ROWS_PER_GROUP * self.n_groups // n_probes, _FEWEST_ROWS, _MOST_ROWS))
        parts = [self._of_few(rows.part(run), n_probes, count) for run in tiles(len(rows.units), 1, step)]
        node, score = map(np.concatenate, zip(*parts, strict=True))
        if len(far := np.flatnonzero(score[:, 0] + rows.norms > np.float64(probes.beyond))):
            node[far], score[far] = _best_of_all(rows.part(far), self.nodes, count)
        return Found(self.labels[node], score)

    def _of_few(self, rows: Codes, n_probes: int, count: int) -> Found:
        probed = np.maximum(_best_of_all(rows, self.middles, n_probes).node.ravel(), 0)  # A row with NaN finds none.
        members = sorted_by(probed, self.n_groups, np.repeat(np.arange(len(rows.units), dtype=np.int32), n_probes))
        return _best(rows, members, _ends(probed, self.n_groups), self.nodes, self.ends, count)

    def enough_probes(self, rows: Codes, excess: float) -> Probes:
        """So many that the squared error of these rows is within a share of what all groups would give.

        Where clusters lie far apart, a row that misses its own would drag another centre away. So far rows look again.
        """
        best = _best_of_all(rows, self.nodes, 1).score[:, 0].astype(np.float64)
        errors = np.maximum(best + rows.norms, 0)
        errors = np.minimum(errors, np.quantile(errors, _NEAR_SHARE))  # A few outliers must not decide.
        probes = Probes(_FEWEST_PROBES, float(max(_FAR * errors.mean(), errors.max())))
        while probes.n_groups < self.n_groups:
            found = self.nearest(rows, Probes(probes.n_groups)).score[:, 0]
            is_near = found + rows.norms <= probes.beyond
            if (found - best)[is_near].sum() <= excess * errors.sum() and is_near.mean() >= _NEAR_SHARE**2:
                break
            probes = probes._replace(n_groups=probes.n_groups + max(probes.n_groups // 4, 1))
        return probes


def first_middles(points: Array) -> Array:
    count = min(round(_GROUPS_PER_ROOT * math.sqrt(len(points))), len(points))
    return points[np.linspace(0, len(points) - 1, count).astype(int)]


def regroup(points: Array, middles: Array, n_rounds: int = 1) -> tuple[Groups, Array]:
    """Lloyd's iterations on float32 points in their frame. It gives the groups, and their middles for the next time."""
    frame, weights = unit_frame(points.shape[1]), np.ones(len(points))
    codes = encode(points, frame)
    for _ in range(n_rounds):
        coded = encode(middles, frame, SPARE)
        group = _best_of_all(codes, coded, 1).node[:, 0]
        counts, sums = sum_by_node(points, group.astype(np.int64), weights, len(middles))
        middles = divide(sums, counts, middles).astype(np.float32)
    # The groups keep the middles that chose their nodes, so a row that lies on a node finds it with one probe.
    labels, in_use = sorted_by(group, len(middles), np.arange(len(points), dtype=np.int32)), np.flatnonzero(counts)
    coded, codes = (
        whole.part(np.append(chosen, np.zeros(SPARE, int))) for whole, chosen in ((coded, in_use), (codes, labels))
    )
    return Groups(coded, codes, np.unique(_ends(group, len(middles))), np.append(labels, -1)), middles
