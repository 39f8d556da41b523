"""The exact search whose first bound comes from products of bytes.

With x̂ and ŵ for what the codes of x and w stand for,

    x·w  =  x̂·ŵ + (x - x̂)·w + x̂·(w - ŵ),    so    |x·w - x̂·ŵ|  <=  |x - x̂| |w| + |x̂| |w - ŵ|.

Twice the right side is the doubt that is taken off the bound in `tile`. Each vector's error is measured as it is
rounded. The slack covers the float32 arithmetic, as it does there, and 1% more doubt covers that of the errors.
"""

import numpy as np

from .. import Array
from ..jit import frozen, helper, kernel
from ..pairs import as_float
from ..quads import MULTIPLIER
from ..simd import GROUP, LANES, SIDE, Vector, fma, lanes_at_most, load, minimum, root, splat, store
from . import tile as steps
from .base import Ranks
from .codes import SPARE, Codes, Lanes, encode, encode_row, into_lanes, products, take_row
from .plans import FullPlan
from .table import Points, Table, Tile, aligned, bare_table, consecutive_labels, dot_slack, new_tile

_BOUND = 8  # What a bound costs beside its product, in multiply-adds.
_DOUBT = np.float32(2.02)


@helper
def _bound_group(
    table: Table, nodes: Codes, lengths: Array, own: Codes, lanes: Lanes, tile: Tile, group: int, slot: int
) -> Vector:
    """Fill a slot with lower bounds, and return the least of the upper ones."""
    sums, units = products(lanes, nodes, group * GROUP), load(own.units, 0) * splat(np.float32(-2))
    errors, reaches = load(own.errors, 0) * splat(_DOUBT), load(tile.scratch, 0)
    lowest = upper = splat(steps.INFINITY)
    for k in range(GROUP):
        node = group * GROUP + k
        middle = fma(as_float(sums[k]) * units, splat(nodes.units[node]), splat(table.offsets[group, k]))
        doubt = fma(errors, splat(lengths[node]), reaches * splat(nodes.errors[node]))
        store(tile.bounds, (slot * GROUP + k) * LANES, middle - doubt)
        lowest, upper = minimum(middle - doubt, lowest), minimum(middle + doubt, upper)
    store(tile.minima, slot * LANES, lowest)
    tile.groups[slot] = group
    return upper


@kernel
def _search(
    rows: Array, order: Array, table: Table, nodes: Codes, lengths: Array, work: tuple[Tile, Codes, Lanes, Array],
    out: Ranks,
) -> int:  # fmt: skip
    (tile, own, lanes, cells), n_groups, measured, wanted = work, len(table.labels), 0, len(out.node)
    fetches = -(-LANES // n_groups)
    for start in range(0, len(order), LANES):
        steps.take_members(tile, order, start)
        for lane in range(LANES):
            encode_row(rows, tile.members[lane], table.frame, cells, own, lane)
            take_row(own, lane, lanes, lane)
        into_lanes(lanes)
        norms, upper, n_slots = load(own.norms, 0), splat(steps.INFINITY), 0
        store(tile.norms, 0, norms)
        store(tile.scratch, 0, (root(norms) + load(own.errors, 0)) * splat(_DOUBT))  # At least 2 |x̂|.
        for group in range(n_groups):
            upper = minimum(_bound_group(table, nodes, lengths, own, lanes, tile, group, n_slots), upper)
            least = fma(load(tile.norms, 0), splat(np.float32(1 - table.slack)), load(tile.minima, n_slots * LANES))
            n_slots += wanted > 1 or lanes_at_most(least, steps.reach(table, tile, upper)) != 0
            for lane in range(group * fetches, min((group + 1) * fetches, LANES)):
                steps.expect(rows, order, start + LANES + lane)
        measured += steps.settle(rows, table, tile, n_slots, wanted)
        steps.write_out(tile, out.node, out.distance)
    return measured


def least_work(n_nodes: int, width: int) -> float:
    """That of bounding all nodes for one row."""
    return n_nodes * (MULTIPLIER.cost * width / 4 + _BOUND)


class BytePlan(FullPlan):
    def __init__(self, points: Points, axes: Array | None = None) -> None:
        n_nodes, width = points.nodes.shape
        self.axes, self.table = None, bare_table(points, consecutive_labels(n_nodes), dot_slack(width + 8))
        self.codes = encode(points.nodes, points.frame, SPARE).frozen()
        self.lengths = frozen(np.sqrt(self.codes.norms))

    def run(self, rows: Array, order: Array, out: Ranks) -> float:
        width = rows.shape[1]
        tile = new_tile(self.table, n_ranks=len(out.node))
        work = tile, Codes.zeros(LANES, width), Lanes.for_width(width), aligned(width + SIDE)
        measured = _search(rows, frozen(order), self.table, self.codes, self.lengths, work, out)
        return len(order) * least_work(*self.table.nodes.shape) + self.measuring(measured)
