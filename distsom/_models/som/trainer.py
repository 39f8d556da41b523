"""The batch SOM: its start and its epochs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._errors import InputError
from ..._execution import Blocks, require_memory
from ..._execution.driver import DriverThreads
from ..._numerics import Array
from ..._numerics.grid import Grid
from ..._numerics.principal import principal_axes
from ..._numerics.sampling import draw_rows
from ..._numerics.sums import divide, filled_with_means
from ..._passes import Ask, Job, Outcome, Passes, Save, State, Trainer
from ..._passes.budget import passes_after_survey, search_series
from ..._passes.node_sums import EveryRow, NodeSums, Sums
from ..._passes.training import SurveyNeeds
from ..._quantizer import History, checked_points
from .calibrating import calibrating, label_layer
from .fitted import FittedMap, parse_grid
from .sample import MapSample, sample_size
from .settings import SomSettings, default_shape

_USUAL_PASSES = 3
_LEAST_WEIGHT = 1e-290  # Below this, products of Gaussians lose their digits.
# A sample has missed something if rows so many times as far as is usual hold this share of the squared error.
_FAR, _MISSED_SHARE = 8, 0.02


def _starting_nodes(kind: str, grid: Grid, rows: Array, weights: Array, rng: np.random.Generator) -> Array:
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


class _Epochs(NamedTuple):
    """A map after some epochs, as a checkpoint has it."""

    nodes: Array
    history: History = ()
    hits: Array | None = None  # The weight of each node's rows in the last of them.


class BatchSom(Trainer):
    def __init__(self, settings: SomSettings, blocks: Blocks) -> None:
        n_reserved = settings.n_reserved
        self.settings, self.blocks = settings, blocks
        width, n_rows, init = len(blocks.layout.features), blocks.n_rows or 0, settings.init
        self.given = given = None if isinstance(init, str) else checked_points("init", init, width, (2, 3))
        shape = settings.shape or (given.shape[:2] if given is not None and given.ndim == 3 else default_shape(n_rows))
        self.grid = grid = parse_grid(settings.arguments, shape)
        if given is not None and given.shape[:-1] not in (grid.shape, (grid.size,)):
            raise InputError(f"init has the shape {given.shape}, but the map's shape is {grid.shape}.")
        self.schedule = settings.schedule(grid.shape)

        by_chance = given is None and init != "pca"
        self.n_starting = max(int(np.clip(2**21 // width, 256, 8192)), grid.size * by_chance) if given is None else 1
        n_sampled = sample_size(blocks, grid.size, self.schedule[-1])
        self.passes = passes_after_survey(
            settings.n_passes, blocks, n_reserved, usual=_USUAL_PASSES, n_sampled=n_sampled if given is None else None
        )
        self.n_sampled_epochs = 0 if self.passes is None else max(settings.n_epochs - self.passes, 0)
        self.n_sampled = n_sampled if self.n_sampled_epochs else 0
        if self.n_sampled and not by_chance:  # The main axes need no more rows than the first epochs use.
            self.n_starting = min(self.n_starting, self.n_sampled // 4)
        self.needs = SurveyNeeds(
            max(self.n_sampled, self.n_starting), seeded=by_chance, variance=settings.label_weight > 0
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
        return _starting_nodes(str(self.settings.init), self.grid, rows, weights, np.random.default_rng(job.seed(1)))

    def _epoch(self, now: _Epochs, sums: Sums) -> _Epochs:
        """Each node moves to the mean of all rows, weighted by how near their nodes are to it on the grid."""
        done = len(now.history)
        sigma, bubble = self.schedule[done], self.settings.bubble
        counts = self.grid.smooth(sums.counts, sigma, bubble)
        moved = divide(self.grid.smooth(sums.sums, sigma, bubble), counts * (counts > _LEAST_WEIGHT), now.nodes)
        entry = {"epoch": done + 1, "sigma": sigma, "quantization_error": float(sums.distance / sums.weight)}
        return _Epochs(moved, [*now.history, entry], sums.counts.max(axis=1))

    def _on_sample(self, job: Job, sample: MapSample, now: _Epochs, n_epochs: int) -> tuple[_Epochs, float]:
        """The first epochs, and the root mean square distance in the last of them."""
        job.progress.say(f"som-epoch 1 to {n_epochs}: on a sample of {len(sample.rows):,} rows")
        search_for = search_series(job, sample.rows, 6)
        with DriverThreads() as threads:
            for sigma in self.schedule[:n_epochs]:
                # A node averages the rows of about sigma² others, so the rows that are needed fall in that proportion.
                share = (max(self.schedule[n_epochs - 1], 0.7) / sigma) ** 2
                sums = sample.sums(search_for(now.nodes), share, threads)
                now = self._epoch(now, sums)
        return now, float(np.sqrt(sums.squared / sums.weight))

    def _full_pass(self, job: Job, now: _Epochs, beyond: float = np.inf) -> Ask:
        statistic = NodeSums("som-epoch", now.nodes, beyond=beyond)
        return Ask(statistic, job.quantizer(now.nodes), len(now.history) + 1, len(self.schedule))

    def _first_epochs(self, job: Job) -> Passes[_Epochs]:
        """Those on the sample, and one on all rows. If that meets far rows which the sample lacked, they start over."""
        sample, start, n_sampled = MapSample.of(job, self.n_sampled), _Epochs(self._start(job)), self.n_sampled_epochs
        now, usual = self._on_sample(job, sample, start, n_sampled)
        has_another_pass = n_sampled + 1 < len(self.schedule)
        asked = self._full_pass(job, now, _FAR * usual if has_another_pass else np.inf)
        sums = yield asked
        if sums.far is None or sums.far.squared <= _MISSED_SHARE * sums.squared:
            return self._epoch(now, sums)
        assert asked.quantizer is not None
        enriched = sample.with_far_rows(asked.quantizer.search, _FAR * usual, sums.far)
        return self._on_sample(job, enriched, start, n_sampled + 1)[0]

    def _epochs(self, job: Job, saved: State, save: Save) -> Passes[_Epochs]:
        if saved:
            now = _Epochs(saved["nodes"], saved["history"], saved.get("hits"))
        elif self.n_sampled_epochs:
            now = yield from self._first_epochs(job)
            save(now._asdict())
        else:
            now = _Epochs(self._start(job))
        while len(now.history) < len(self.schedule):
            now = self._epoch(now, (yield self._full_pass(job, now)))
            save(now._asdict())
        return now

    def train(self, job: Job, saved: State, save: Save) -> Passes[Outcome]:
        weight = self.settings.label_weight
        nodes, history, hits = yield from self._epochs(
            replace(job, layer=label_layer(job, weight)) if weight else job, saved, save
        )
        quantizer = job.quantizer(nodes[:, : len(self.blocks.layout.features)])  # Any labels have done their work.
        setup = job.setup if self.given is None else replace(job.setup, empty_features=())
        fitted = FittedMap(setup=setup, quantizer=quantizer, grid=self.grid, history=tuple(history), hits=hits)
        if self.settings.n_reserved:
            calibration = yield from calibrating(fitted, self.blocks, self.settings.node_model, self.passes is not None)
            return Outcome(replace(fitted, calibration=calibration))
        return Outcome(fitted, (yield Ask(EveryRow(), quantizer)) if self.blocks.table.in_memory else None)
