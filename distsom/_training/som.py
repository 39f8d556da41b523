"""The batch SOM: its settings, its start and its epochs."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from .._errors import InputError, check_choice, check_count, check_number
from .._execution.blocks import Blocks
from .._execution.memory import require_memory
from .._numerics import Array
from .._numerics.grid import Grid
from .._numerics.principal import principal_axes
from .._numerics.sampling import draw_rows
from .._numerics.sums import divide
from .._quantizer.fitted import FittedMap, History, checked_points, default_sigma, parse_grid
from .._quantizer.normalizations import Normalization, parse_normalization
from .._quantizer.quantizer import Arguments, Matching
from .._statistics.training import EveryNode, NodeSums, Sums
from .loop import Job, Outcome, Step, SurveyNeeds, Trainer

_LEAST_WEIGHT = 1e-290  # Below this, products of Gaussians lose their digits.


@dataclass(frozen=True, kw_only=True)
class SomSettings:
    arguments: Arguments
    shape: tuple[int, int] | None
    n_epochs: int
    sigma_start: float | None
    sigma_end: float | None
    init: str | Array
    bubble: bool
    matching: Matching
    normalization: type[Normalization]

    @classmethod
    def parse(cls, arguments: Arguments) -> "SomSettings":
        shape, init = arguments["shape"], arguments["init"]
        if shape is not None:
            if np.shape(shape) != (2,):
                raise InputError(f"shape must be (rows, columns), not {shape!r}.")
            shape = check_count("Each side of shape", shape[0]), check_count("Each side of shape", shape[1])
        parse_grid(arguments, shape or (2, 2))
        first, last = (
            None if arguments[name] is None else check_number(name, arguments[name], positive=True)
            for name in ("sigma_start", "sigma_end")
        )
        if (last or 0) > (first or np.inf):
            raise InputError(f"sigma_end={last} must not exceed sigma_start={first}.")
        if isinstance(init, str):
            check_choice("init", init, ("pca", "sample", "random"))
        check_choice("neighborhood", arguments["neighborhood"], ("gaussian", "bubble"))
        return cls(
            arguments=arguments,
            shape=shape,
            n_epochs=check_count("n_epochs", arguments["n_epochs"]),
            sigma_start=first,
            sigma_end=last,
            init=init,
            bubble=arguments["neighborhood"] == "bubble",
            matching=Matching.parse(arguments),
            normalization=parse_normalization(arguments["normalization"]),
        )

    def schedule(self, shape: tuple[int, int]) -> list[float]:
        """The neighbourhood's radius in each epoch."""
        first = self.sigma_start or max(default_sigma(shape), self.sigma_end or 0)
        last = self.sigma_end or min(first, 1.0 if self.bubble else 0.7)
        return np.geomspace(first, last, self.n_epochs).tolist() if first != last else [float(first)] * self.n_epochs


def default_shape(n_rows: int) -> tuple[int, int]:
    """About 5 √N nodes, Vesanto's rule, up to 40 × 40. The side is even, so that any grid can close."""
    side = int(np.clip(2 * round(np.sqrt(5 * np.sqrt(n_rows)) / 2), 2, 40))
    return side, side


def starting_nodes(kind: str, grid: Grid, rows: Array, weights: Array, rng: np.random.Generator) -> Array:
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


@dataclass(frozen=True)
class MapState:
    nodes: Array | None = None  # None before the first epoch.
    history: History = ()
    labels: Array | None = None  # A checkpoint does not keep these.


class BatchSom(Trainer[MapState]):
    initial = MapState()

    def __init__(self, settings: SomSettings, blocks: Blocks) -> None:
        self.arguments = settings.arguments
        self.settings, self.normalization, self.in_memory = settings, settings.normalization, blocks.table.in_memory
        width, n_rows, init = len(blocks.layout.features), blocks.n_rows or 0, settings.init
        self.given = given = None if isinstance(init, str) else checked_points("init", init, width, (2, 3))
        shape = settings.shape or (given.shape[:2] if given is not None and given.ndim == 3 else default_shape(n_rows))
        self.grid = grid = parse_grid(settings.arguments, shape)
        if given is not None and given.shape[:-1] not in (grid.shape, (grid.size,)):
            raise InputError(f"init has the shape {given.shape}, but the map's shape is {grid.shape}.")
        self.schedule = settings.schedule(grid.shape)

        by_chance = given is None and init != "pca"
        size = max(int(np.clip(2**21 // width, 256, 8192)), grid.size * by_chance)
        self.needs = SurveyNeeds(size if given is None else 1, seeded=by_chance)
        described = f"A codebook of {grid.shape[0]:,} × {grid.shape[1]:,} nodes and {width:,} features"
        require_memory(described, 8 * (grid.size * width + max(grid.shape) ** 2), "Choose a smaller shape.")
        warping = settings.matching.distance.working_bytes(width)
        require_memory(f"Warping series of {width:,} points", warping / 4, "Give a dtw_band, or a narrower one.")

    def _start(self, job: Job) -> Array:
        if self.given is not None:
            return self.given.reshape(self.grid.size, -1)
        rows, weights = job.sample(self.needs.sample_size)
        rows = job.matching.distance.starting_rows(rows)
        return starting_nodes(str(self.settings.init), self.grid, rows, weights, np.random.default_rng(job.seed(1)))

    def _epoch(self, nodes: Array, history: History, sums: Sums) -> MapState:
        """Each node moves to the mean of all rows, weighted by how near their nodes are to it on the grid."""
        sigma, bubble = self.schedule[len(history)], self.settings.bubble
        counts = self.grid.smooth(sums.counts, sigma, bubble)
        moved = divide(self.grid.smooth(sums.sums, sigma, bubble), counts * (counts > _LEAST_WEIGHT), nodes)
        entry = {"epoch": len(history) + 1, "sigma": sigma, "quantization_error": float(sums.distance / sums.weight)}
        return MapState(moved, (*history, entry))

    def step(self, state: MapState, job: Job) -> Step[MapState] | None:
        nodes, done = self._start(job) if state.nodes is None else state.nodes, len(state.history)
        if done < len(self.schedule):
            statistic, update = NodeSums("som-epoch", nodes), functools.partial(self._epoch, nodes, state.history)
            return Step(statistic, job.quantizer(nodes), update, done + 1, len(self.schedule))
        if self.in_memory and state.labels is None:
            return Step(EveryNode(), job.quantizer(nodes), lambda labels: replace(state, labels=labels))
        return None

    def outcome(self, state: MapState, job: Job) -> Outcome:
        assert state.nodes is not None
        origin = job.origin if self.given is None else replace(job.origin, empty_features=())
        fitted = FittedMap(origin=origin, quantizer=job.quantizer(state.nodes), grid=self.grid, history=state.history)
        return Outcome(fitted, state.labels)
