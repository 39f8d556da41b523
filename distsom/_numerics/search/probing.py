"""The search that is not exact: a row probes a few groups of nodes, and is measured against the one that it finds."""

from typing import NamedTuple

import numpy as np

from .. import Array
from ..jit import frozen, kernel
from ..rowwise import squared_distance
from .base import Match, Ranks, Search, tiles
from .codes import WIDEST, encode, padded_width
from .groups import Groups, Probes, first_middles, regroup, unit_frame
from .table import Frame, frame_around
from .tile import REACH, expect

_ROUNDS = 6
_TRIED = 1024  # Points that show where the middle of all is, and whether bytes can tell neighbours apart.
_NOISE = 0.03  # Of the squared distance between neighbours. Rounding may move a typical score by so much.
_AT_ONCE = 2**16  # Rows.


@kernel
def _measure(rows: Array, nodes: Array, node: Array, distance: Array) -> None:
    for row in range(len(rows)):
        expect(nodes, node, row + 2)
        distance[row] = np.sqrt(squared_distance(rows, row, nodes, node[row])) if node[row] >= 0 else np.inf


def measured(rows: Array, nodes: Array, node: Array) -> Array:
    _measure(frozen(rows), frozen(nodes, np.float64), frozen(node, np.int64), distance := np.empty(len(rows)))
    return distance


def _few(points: Array) -> Array:
    return points[:: -(-len(points) // _TRIED)]


def median_frame(points: Array) -> Frame:
    """It goes by a typical point. A single far one would move a mean, and shrink the others until they underflow."""
    few = _few(points)
    center = np.median(few, axis=0).astype(np.float64)
    reaches = np.abs(few - center).max(axis=1)
    return frame_around(center, few[reaches <= np.median(reaches[reaches > 0]) if reaches.any() else slice(1)])


def framed(points: Array, frame: Frame) -> Array:
    """As float32, and padded with zeros to the width of their codes."""
    width = points.shape[1]
    out = np.zeros((len(points), padded_width(width)), np.float32)
    for run in tiles(len(points), width, 2**16):
        out[run, :width] = np.clip((points[run] - frame.center[:width]) * frame.scale, -REACH, REACH)
    return out


def bytes_will_do(points: Array, groups: Groups) -> bool:
    """Not where points lie in clumps that are tiny beside the whole, as in data of few true dimensions."""
    if len(points) < 2:
        return False
    rows, width = _few(points), points.shape[1]
    codes = encode(rows, unit_frame(width))
    other = groups.nearest(codes, Probes(4), 2).node[:, 1]
    used, places = np.unique(other[other >= 0], return_inverse=True)
    gaps = measured(rows[other >= 0], points[used], places) ** 2
    # The errors of two nodes, and the bits that a score gives up for its node's number.
    noise = (3 * codes.errors * np.sqrt(codes.norms / width) + codes.norms * 2.0**-13)[other >= 0]
    return 2 * int(np.count_nonzero(noise < _NOISE * gaps)) > len(gaps)


class Index(NamedTuple):
    frame: Frame
    groups: Groups

    @classmethod
    def of(cls, nodes: Array) -> "Index | None":
        """None if bytes are too coarse for these nodes."""
        if nodes.shape[1] > WIDEST:
            return None
        points = framed(nodes, frame := median_frame(nodes))
        groups, _ = regroup(points, first_middles(points), _ROUNDS)
        return cls(frame, groups) if bytes_will_do(points, groups) else None


class ProbingSearch(Search):
    def __init__(self, exact: Search, index: Index, probes: Probes) -> None:
        super().__init__(exact.nodes)
        self.nodes = exact.nodes  # The same object, so that it is pickled once.
        self.exact, self.index, self.probes = exact, index, probes.scaled(index.frame.scale)

    def _of_few(self, rows: Array, count: int) -> Ranks:
        node = self.index.groups.nearest(encode(rows, self.index.frame), self.probes, count).node.T.astype(np.int64)
        found = Ranks(node, np.array([measured(rows, self.nodes, own) for own in node]))
        if count > 1:
            order = np.lexsort(found, axis=0)
            found = Ranks(*(np.take_along_axis(field, order, axis=0) for field in found))
        if len(short := np.flatnonzero(found.node[-1] < 0)):  # Their groups have fewer nodes than are wanted.
            found.node[:, short], found.distance[:, short] = self.exact.ranked(rows[short], count)
        return found

    def ranked(self, rows: Array, count: int) -> Ranks:
        return Ranks.joined(self._of_few(rows[run], count) for run in tiles(len(rows), 1, _AT_ONCE))

    def nearest(self, rows: Array, *, second: bool = False) -> Match:
        return self.ranked(rows, 1 + second).match()

    def distances(self, rows: Array) -> Array:
        return self.exact.distances(rows)
