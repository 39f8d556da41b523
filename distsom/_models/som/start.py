"""Where the nodes of a map lie before its first epoch."""

import numpy as np

from ..._numerics import Array
from ..._numerics.grid import Grid
from ..._numerics.principal import principal_axes
from ..._numerics.sampling import draw_rows
from ..._numerics.sums import divide, filled_with_means


def starting_nodes(kind: str, grid: Grid, rows: Array, weights: Array, rng: np.random.Generator) -> Array:
    """Nodes from a sample of normalised rows."""
    rows, mean = filled_with_means(rows, weights)
    if kind == "sample":
        return draw_rows(rows, weights, grid.size, rng)
    if kind == "random":
        return rng.uniform(rows.min(axis=0), rows.max(axis=0), (grid.size, rows.shape[1]))
    axes, squares = principal_axes((rows - mean) * np.sqrt(weights / weights.sum())[:, None], 2)
    positions = grid.positions()
    positions -= positions.mean(axis=0)
    extent = positions.std(axis=0)
    longest_first = np.argsort(-extent, kind="stable")[: len(squares)]
    # The nodes get the rows' spread along the two main axes.
    return mean + (divide(positions, extent, 0.0)[:, longest_first] * np.sqrt(squares)) @ axes.T
