"""Each node as a star with a wedge for each feature, on the grid or along a minimum spanning tree."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection, PolyCollection
from matplotlib.patches import Circle, Patch
from scipy.sparse import csgraph
from scipy.spatial.distance import pdist, squareform

from .._numerics import Array
from .._numerics.sums import divide
from .categories import label_colours
from .common import font, literal

MOST_WEDGES, MOST_IN_TREE = 12, 1024


def tree_layout(nodes: Array) -> tuple[Array, Array]:
    """Places for the nodes, about 1 apart along the tree, and the pairs that it joins.

    The places keep the lengths of the paths as well as a plane allows: classical scaling, then stress majorisation.
    """
    distances = squareform(pdist(nodes))
    tree = csgraph.minimum_spanning_tree((distances + (distances.max() or 1)) * ~np.eye(len(nodes), dtype=bool))
    steps = csgraph.shortest_path(tree, directed=False, unweighted=True)
    centred = steps**2 - (steps**2).mean(axis=0)
    values, vectors = np.linalg.eigh((centred - centred.mean(axis=1, keepdims=True)) / -2)
    places = np.random.default_rng(0).normal(0, 0.1, (len(nodes), 2))  # Two leaves of one node would coincide.
    places += (vectors * np.sqrt(np.abs(values)))[:, :-3:-1]
    weights = divide(np.ones(1), steps**2, 0.0)
    for _ in range(200):
        pushes = divide(weights * steps, squareform(pdist(places)), 0.0)
        moved = (weights - pushes) @ places + pushes.sum(axis=1, keepdims=True) * places
        places = divide(moved, weights.sum(axis=1, keepdims=True), 0.0)
    return places, np.column_stack(tree.nonzero())


def draw_stars(
    ax: Axes, places: Array, radii: Array, values: Array, features: Sequence[str], backgrounds: Sequence[str] | None
) -> None:
    """A wedge's length runs from the feature's least value on the map to its greatest."""
    lengths = divide(values - values.min(axis=0), np.ptp(values, axis=0), 0.0)
    angles = (
        2 * np.pi * (np.arange(len(features))[:, None] + np.linspace(0, 1, 2 + 24 // len(features))) / len(features)
    )
    arcs = np.insert(np.stack([np.sin(angles), -np.cos(angles)], axis=2), 0, 0, axis=1)
    wedges = places[:, None, None] + (radii[:, None] * lengths)[..., None, None] * arcs
    colours, many = label_colours(len(features)), len(places) > 30
    if backgrounds is not None:
        halos = [Circle(place, radius + 0.11) for place, radius in zip(places, radii, strict=True)]
        ax.add_collection(PatchCollection(halos, facecolors=backgrounds, linewidths=0, rasterized=many))
    discs = [Circle(place, radius) for place, radius in zip(places, radii, strict=True)]
    ax.add_collection(PatchCollection(discs, facecolors="white", edgecolors="0.5", linewidths=0.3, rasterized=many))
    ax.add_collection(
        PolyCollection(wedges.reshape(-1, *arcs.shape[1:]), facecolors=colours, linewidths=0, rasterized=many)
    )
    ax.legend(
        [Patch(color=colour) for colour in colours], [f" {literal(name, 24)}" for name in features],
        loc="upper left", bbox_to_anchor=(1, 1), frameon=False, title="clockwise\nfrom the top", title_fontsize="small",
        prop={"family": font()["fontfamily"], "size": "small"},
    )  # fmt: skip


def draw_tree(ax: Axes, places: Array, pairs: Array) -> None:
    ax.add_collection(LineCollection(list(places[pairs]), colors="0.5", linewidths=0.7, zorder=0))
    (left, top), (right, bottom) = places.min(axis=0) - 0.7, places.max(axis=0) + 0.7
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    ax.set_axis_off()
