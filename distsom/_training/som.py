"""The batch SOM: its settings, its start and its epochs."""

from dataclasses import dataclass, replace

import numpy as np

from .._errors import InputError, check_choice, check_count, check_number
from .._execution.blocks import Blocks
from .._execution.driver import DriverThreads
from .._execution.memory import require_memory
from .._numerics import Array
from .._numerics.sums import divide
from .._quantizer.fitted import FittedMap, History, checked_points, default_sigma, parse_grid
from .._quantizer.quantizer import Arguments, Matching
from .._statistics.training import EveryNode, NodeSums, Sums
from .budget import parse_passes, passes_after_survey
from .label_layer import label_layer
from .loop import Job, Outcome, Step, SurveyNeeds, Trainer
from .map_sample import MapSample, sample_size
from .map_start import starting_nodes
from .series import search_series

_LEAST_WEIGHT = 1e-290  # Below this, products of Gaussians lose their digits.
# A sample has missed something if rows so many times as far as is usual hold this share of the squared error.
_FAR, _MISSED_SHARE = 8, 0.02


@dataclass(frozen=True, kw_only=True)
class SomSettings:
    arguments: Arguments
    shape: tuple[int, int] | None
    n_epochs: int
    n_passes: int | None
    sigma_start: float | None
    sigma_end: float | None
    init: str | Array
    bubble: bool
    label_weight: float
    n_reserved: int  # The passes that must be left for what follows the training.
    matching: Matching

    @classmethod
    def parse(cls, arguments: Arguments, n_reserved: int = 0) -> "SomSettings":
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
        matching, label_weight = (
            Matching.parse(arguments),
            check_number("label_weight", arguments.get("label_weight", 0)),
        )
        if label_weight and matching.distance.name not in ("euclidean", "manhattan", "chebyshev"):
            raise InputError(
                f"label_weight adds cells to each row, which distance={matching.distance.name!r} cannot take."
            )
        return cls(
            arguments=arguments,
            shape=shape,
            n_epochs=check_count("n_epochs", arguments["n_epochs"]),
            n_passes=parse_passes(arguments, n_reserved),
            sigma_start=first,
            sigma_end=last,
            init=init,
            bubble=arguments["neighborhood"] == "bubble",
            label_weight=label_weight,
            n_reserved=n_reserved,
            matching=matching,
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


@dataclass(frozen=True)
class MapState:
    nodes: Array | None = None  # None before the first epoch.
    history: History = ()
    labels: Array | None = None  # A checkpoint does not keep these.


class BatchSom(Trainer[MapState]):
    initial = MapState()

    def __init__(self, settings: SomSettings, blocks: Blocks) -> None:
        n_reserved = settings.n_reserved
        self.settings, self.in_memory = settings, blocks.table.in_memory and not n_reserved
        width, n_rows, init = len(blocks.layout.features), blocks.n_rows or 0, settings.init
        self.given = given = None if isinstance(init, str) else checked_points("init", init, width, (2, 3))
        shape = settings.shape or (given.shape[:2] if given is not None and given.ndim == 3 else default_shape(n_rows))
        self.grid = grid = parse_grid(settings.arguments, shape)
        if given is not None and given.shape[:-1] not in (grid.shape, (grid.size,)):
            raise InputError(f"init has the shape {given.shape}, but the map's shape is {grid.shape}.")
        self.schedule = settings.schedule(grid.shape)

        by_chance = given is None and init != "pca"
        self.n_starting = max(int(np.clip(2**21 // width, 256, 8192)), grid.size * by_chance) if given is None else 1
        passes = passes_after_survey(settings.n_passes, blocks, n_reserved)
        self.n_sampled_epochs = 0 if passes is None else max(settings.n_epochs - passes, 0)
        self.n_sampled = sample_size(blocks, grid.size) if self.n_sampled_epochs else 0
        if self.n_sampled and not by_chance:  # The main axes need no more rows than the first epochs use.
            self.n_starting = min(self.n_starting, self.n_sampled // 4)
        self.needs = SurveyNeeds(
            max(self.n_sampled, self.n_starting), seeded=by_chance, variance=settings.label_weight > 0
        )
        self.saving = (
            (settings.n_epochs + 1 + n_reserved, 3 + n_reserved) if passes is None and settings.n_epochs >= 5 else None
        )
        described = f"A codebook of {grid.shape[0]:,} × {grid.shape[1]:,} nodes and {width:,} features"
        require_memory(described, 8 * (grid.size * width + max(grid.shape) ** 2), "Choose a smaller shape.")
        warping = settings.matching.distance.working_bytes(width)
        require_memory(f"Warping series of {width:,} points", warping / 4, "Give a dtw_band, or a narrower one.")

    def _start(self, job: Job) -> Array:
        if self.given is not None:
            return np.pad(
                self.given.reshape(self.grid.size, -1), [(0, 0), (0, len(job.layer.center) if job.layer else 0)]
            )
        rows, weights = job.sample(self.n_starting)
        rows = job.matching.distance.starting_rows(rows)
        return starting_nodes(str(self.settings.init), self.grid, rows, weights, np.random.default_rng(job.seed(1)))

    def _epoch(self, nodes: Array, history: History, sums: Sums) -> tuple[Array, History]:
        """Each node moves to the mean of all rows, weighted by how near their nodes are to it on the grid."""
        sigma, bubble = self.schedule[len(history)], self.settings.bubble
        counts = self.grid.smooth(sums.counts, sigma, bubble)
        moved = divide(self.grid.smooth(sums.sums, sigma, bubble), counts * (counts > _LEAST_WEIGHT), nodes)
        entry = {"epoch": len(history) + 1, "sigma": sigma, "quantization_error": float(sums.distance / sums.weight)}
        return moved, (*history, entry)

    def _on_sample(self, job: Job, sample: MapSample, nodes: Array, n_epochs: int) -> tuple[MapState, float]:
        """The state after the first epochs, and the root mean square distance in the last of them."""
        job.progress.say(f"som-epoch 1 to {n_epochs}: on a sample of {len(sample.rows):,} rows")
        history: History = ()
        search_for = search_series(job, sample.rows, 6)
        with DriverThreads() as threads:
            for sigma in self.schedule[:n_epochs]:
                # A node averages the rows of about sigma² others, so the rows that are needed fall in that proportion.
                share = (max(self.schedule[n_epochs - 1], 0.7) / sigma) ** 2
                sums = sample.sums(search_for(nodes), share, threads)
                nodes, history = self._epoch(nodes, history, sums)
        return MapState(nodes, history), float(np.sqrt(sums.squared / sums.weight))

    def _first_full_epoch(self, job: Job) -> Step[MapState]:
        """If it meets far rows that the sample lacked, and another pass follows, the sample's epochs start over."""
        sample, done = MapSample.of(job, self.n_sampled), self.n_sampled_epochs
        start = self._start(job)
        state, usual = self._on_sample(job, sample, start, done)
        step = self._full_epoch(state, job, _FAR * usual if done + 1 < len(self.schedule) else np.inf)

        def update(sums: Sums) -> MapState:
            if sums.far is None or sums.far.squared <= _MISSED_SHARE * sums.squared:
                return step.update(sums)
            enriched = sample.with_far_rows(step.quantizer.search, _FAR * usual, sums.far)
            return self._on_sample(job, enriched, start, done + 1)[0]

        return replace(step, update=update)

    def _full_epoch(self, state: MapState, job: Job, beyond: float = np.inf) -> Step[MapState]:
        nodes, history = self._start(job) if state.nodes is None else state.nodes, state.history
        statistic = NodeSums("som-epoch", nodes, beyond=beyond)

        def update(sums: Sums) -> MapState:
            return MapState(*self._epoch(nodes, history, sums))

        return Step(statistic, job.quantizer(nodes), update, len(history) + 1, len(self.schedule))

    def step(self, state: MapState, job: Job) -> Step[MapState] | None:
        if self.settings.label_weight:
            job = replace(job, layer=label_layer(job, self.settings.label_weight))
        if len(state.history) < self.n_sampled_epochs:
            return self._first_full_epoch(job)
        if state.nodes is None or len(state.history) < len(self.schedule):
            return self._full_epoch(state, job)
        if self.in_memory and state.labels is None:
            return Step(EveryNode(), job.quantizer(state.nodes), lambda labels: replace(state, labels=labels))
        return None

    def outcome(self, state: MapState, job: Job) -> Outcome:
        assert state.nodes is not None
        origin = job.origin if self.given is None else replace(job.origin, empty_features=())
        features = state.nodes[:, : job.census.sample.fields[0].shape[1]]  # Any layer of labels has done its work.
        fitted = FittedMap(origin=origin, quantizer=job.quantizer(features), grid=self.grid, history=state.history)
        return Outcome(fitted, state.labels)
