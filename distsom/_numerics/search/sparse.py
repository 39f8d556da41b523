"""The Euclidean and cosine searches on sparse rows, by |x - w|² = |x|² - 2 x·w + |w|² in float64.

The work goes with the stored cells. A distance may differ from that of the dense row by the rounding of that sum.
"""

import numpy as np

from .. import Array
from ..sparse import SparseRows
from ..sums import count_by_node, divide
from .base import Match, Search, tiles


class SparseSearch(Search):
    def __init__(self, nodes: Array, *, on_sphere: bool = False) -> None:
        """With `on_sphere`, the distance is 1 - cosine."""
        super().__init__(nodes)
        self.on_sphere, self.norms = on_sphere, np.einsum("ij,ij->i", nodes, nodes)
        self.columns = np.ascontiguousarray(divide(nodes.T, np.sqrt(self.norms), 0.0) if on_sphere else nodes.T)

    def _scores(self, rows: SparseRows) -> Array:
        """Cosine distances, or squared Euclidean ones."""
        products, squares = rows.products(self.columns), rows.squared_lengths()[:, None]
        return 1 - divide(products, np.sqrt(squares), 0.0) if self.on_sphere else self.norms - 2 * products + squares

    def _as_distances(self, scores: Array) -> Array:
        return np.maximum(scores, 0) if self.on_sphere else np.sqrt(np.maximum(scores, 0))

    def nearest(self, rows: SparseRows, *, second: bool = False) -> Match:  # type: ignore[override]
        out = Match.empty(len(rows))
        for tile in tiles(len(rows), len(self.nodes), 1 << 20):
            scores = self._scores(rows[tile])
            out.node[tile] = scores.argmin(axis=1)
            best = np.arange(len(scores)), out.node[tile]
            out.distance[tile], scores[best] = self._as_distances(scores[best]), np.inf
            out.second[tile] = scores.argmin(axis=1) if second and len(self.nodes) > 1 else -1
        return out

    def distances(self, rows: SparseRows) -> Array:  # type: ignore[override]
        return self._as_distances(self._scores(rows)).astype(rows.dtype)

    def sums(self, rows: SparseRows, node: Array, weights: Array) -> tuple[Array, Array]:  # type: ignore[override]
        factors = divide(weights, np.sqrt(rows.squared_lengths()), 0.0) if self.on_sphere else weights
        return count_by_node(node, weights, len(self.nodes))[:, None], rows.sums(node, factors, len(self.nodes))
