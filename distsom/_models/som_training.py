"""The batch SOM: its defaults, its start and its epochs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._numerics import Array
from .._numerics.grid import Grid
from .._numerics.principal import principal_axes
from .._numerics.sums import divide
from .._passes.training import Codebook, NodeSums
from .fitting import Fit, draw_rows

_LEAST_WEIGHT = 1e-290  # below this, products of Gaussians lose their digits


def default_shape(n_rows: int) -> tuple[int, int]:
    """About 5 √N nodes, Vesanto's rule, up to 40 × 40. The side is even, so that any grid can close."""
    side = int(np.clip(2 * round(np.sqrt(5 * np.sqrt(n_rows)) / 2), 2, 40))
    return side, side


def default_sigma(shape: tuple[int, ...]) -> float:
    return max(max(shape) / 4, 1.0)


def sample_size(n_features: int) -> int:
    return int(np.clip(2**21 // n_features, 256, 8192))


def start(kind: str, grid: Grid, rows: Array, weights: Array, rng: np.random.Generator) -> Array:
    """Nodes from a sample of normalised rows."""
    present = ~np.isnan(rows)
    whole = present.all()
    mean = weights @ rows / weights.sum() if whole else divide(weights @ np.nan_to_num(rows), weights @ present, 0.0)
    rows = rows if whole else np.where(present, rows, mean)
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


def train(
    fit: Fit, nodes: Array, grid: Grid, schedule: Array, bubble: bool, codebook: Callable[[Array], Codebook]
) -> tuple[Array, list[dict[str, Any]]]:
    nodes, history = fit.checkpoint.state.get("nodes", nodes), fit.checkpoint.state.get("history", [])
    for epoch, sigma in list(enumerate(schedule.tolist(), 1))[len(history) :]:
        sums = fit.run(NodeSums("som-epoch", codebook(nodes)), epoch, len(schedule))
        counts = grid.smooth(sums.counts, sigma, bubble)
        nodes = divide(grid.smooth(sums.sums, sigma, bubble), counts * (counts > _LEAST_WEIGHT), nodes)
        history.append({"epoch": epoch, "sigma": sigma, "quantization_error": float(sums.distance / sums.weight)})
        fit.checkpoint.save(nodes=nodes, history=history)
    return nodes, history
