"""The nodes' main directions, in which distances are cheap to bound.

With orthonormal axes, split a row as x = x' + x", inside and outside their span, and a node likewise. Then

    |x - w|²  =  |x' - w'|² + |x" - w"|²  >=  |x' - w'|² + (|x"| - |w"|)².

The axes need not be the true principal ones: poorer ones only give looser bounds.
"""

from typing import NamedTuple

import numpy as np

from .. import Array
from ..jit import frozen, helper
from ..principal import principal_axes
from ..records import record
from ..simd import GROUP, LANES, fma, load, maximum, root, splat, splat_group, store
from .table import ROUNDING, Points, Tile, consecutive_labels, in_groups
from .tile import multiply

NARROW = 64  # features
_MOST_POINTS = 1024  # nodes that the axes are fitted to
_ENOUGH = 0.999  # of the nodes' variance; axes past it cost more than they prune


@record
class Subspace(NamedTuple):
    axes: Array  # (groups, features, GROUP)
    zeros: Array  # (GROUP,)
    error: float  # |x'|² as computed is within error × |x|² of its true value, and so is |x|²


def main_axes(points: Array) -> Array:
    """(features, axes) for centred nodes: one group of axes for narrow nodes, and more for wider ones.

    A map in its first epochs is nearly flat, and so gets few.
    """
    width = points.shape[1]
    n_axes = GROUP * max(1, (width > NARROW) * round(min(1.3 * np.sqrt(width), 96, len(points) / 4) / GROUP))
    sample = points[:: -(-len(points) // _MOST_POINTS)].astype(np.float32)
    axes, squares = principal_axes(sample, min(n_axes, width), iterations=1)
    needed = np.searchsorted(np.cumsum(squares), _ENOUGH * np.vdot(sample, sample))
    return np.pad(axes, ((0, 0), (0, n_axes - axes.shape[1])))[:, : (needed // GROUP + 1) * GROUP]


def share_along(points: Array, axes: Array) -> float:
    """Of the variance of centred nodes."""
    sample = points[:: -(-len(points) // _MOST_POINTS)]
    inside = sample @ axes
    return float(np.vdot(inside, inside) / (np.vdot(sample, sample) or 1))


def fit_subspace(points: Points, axes: Array) -> tuple[Subspace, Array, Array]:
    """The subspace of these axes, each centred node's coordinates in it, and each node's distance from it."""
    width, n_axes = axes.shape
    # Each coordinate is a float32 sum of `width` products, off by at most (width + 2) roundings of |x|.
    error = (2 * np.sqrt(n_axes) * (width + 2) + width + n_axes + 16) * ROUNDING
    # The nodes' sums are in float64, whose rounding is 2⁻²⁹ of that. Adding more keeps |w"| from falling short.
    inside, norms = points.scaled @ axes, points.norms * (1 + error * 2.0**-28)
    outside = np.sqrt(np.maximum(norms - np.einsum("ij,ij->i", inside, inside), 0))
    zeros = frozen(np.zeros(GROUP), np.float32)
    return Subspace(in_groups(axes.T, consecutive_labels(n_axes)), zeros, float(error)), inside, outside


@helper
def project(space: Subspace, tile: Tile) -> None:
    """Fill `tile.projected` with x', then an upper and a lower bound on |x"|."""
    inside = splat(np.float32(0))
    for group in range(len(space.axes)):
        sums = multiply(tile.coordinates, space.axes, group, splat_group(space.zeros, 0))
        for k in range(GROUP):
            store(tile.projected, (group * GROUP + k) * LANES, sums[k])
            inside = fma(sums[k], sums[k], inside)
    norms, end = load(tile.norms, 0), len(space.axes) * GROUP * LANES
    doubt = fma(norms, splat(np.float32(space.error)), splat(np.float32(1e-30)))  # the constant covers underflow
    store(tile.projected, end, root(norms - inside + doubt))
    store(tile.projected, end + LANES, root(maximum(norms - inside - doubt, splat(np.float32(0)))))
