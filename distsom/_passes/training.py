"""What every fit does: survey the rows, then run the passes that its trainer asks for."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from .. import __version__
from .._errors import listing, warn, warn_of_skipped
from .._execution import Blocks, Progress
from .._execution.shelf import Shelf
from .._log import timestamp
from .._numerics import Array
from .._numerics.sampling import child_seed
from .._numerics.sums import distance_totals, filled_with_means, moments
from .._quantizer import Fitted, Matching, Normalization, Quantizer, Setup
from .._quantizer.quantizer import LabelLayer
from .series import Ask, Passes
from .statistic import Together
from .survey import Census, Draw, Survey

if TYPE_CHECKING:
    from .._store.checkpoint import CheckpointFile

_NEARLY_ALL = 0.95


State: TypeAlias = Mapping[str, Any]  # Numbers and arrays, under the names that a checkpoint has for them.
Save: TypeAlias = Callable[[State], None]


class SurveyNeeds(NamedTuple):
    """What a trainer wants from the first pass."""

    sample_size: int
    seeded: bool = True  # A sample that only feeds statistics is not seeded, and so is the same in every fit.
    variance: bool = False
    seeded_quartiles: bool = False  # Whether the sample is seeded even where it gives quartiles.
    spread_share: float = 0  # That of the rows which the workers are to keep as a sample of their own.
    most_passes: int = 0  # With such a sample a fit cannot be rehearsed, so a plan goes by these two.
    model_bytes: int = 0


@dataclass(frozen=True)
class Job:
    """What is known of a fit once its rows have been surveyed."""

    census: Census
    setup: Setup
    matching: Matching
    base_seed: int
    progress: Progress
    layer: LabelLayer | None = None  # If there is one, rows and nodes end in their labels.
    shelf: Shelf | None = None  # The workers' own sample, in pieces that are `Drawn`.

    def seed(self, *purpose: int) -> int:
        """Each use of chance has its own seed, so a resumed fit needs no generator's state."""
        return child_seed(self.base_seed, *purpose)

    def sample(self, count: int) -> tuple[Array, Array]:
        """Normalised rows, and weights that make them stand for all rows."""
        rows, _, *labels = self.census.drawn(count)
        rows = self.setup.scaling(rows)
        return self.layer.joined(rows, *labels) if self.layer else rows, self.weights(count)

    def weights(self, count: int) -> Array:
        _, weights, *labels = self.census.drawn(count)
        return self.layer.weights(weights, *labels) if self.layer else weights

    def quantizer(self, nodes: Array) -> Quantizer:
        if self.layer:  # A row without a label is one with missing cells.
            quantizer = Quantizer.of(nodes, self.setup.scaling, replace(self.matching, missing="allow"))
            return replace(quantizer, layer=self.layer)
        return Quantizer.of(nodes, self.setup.scaling, self.matching)

    def points(self, count: int) -> tuple[Array, Array]:
        """The sample as places where centres could lie: complete, and in the form that the distance averages."""
        rows, weights = self.sample(count)
        return filled_with_means(self.matching.distance.starting_rows(rows), weights)[0], weights


class Outcome(NamedTuple):
    fitted: Fitted
    labels: Array | None = None  # Each row's node, if the rows are in memory.


class Trainer(ABC):
    """An algorithm with its settings, and the rows that it is to learn from."""

    blocks: Blocks
    needs: SurveyNeeds

    @abstractmethod
    def train(self, job: Job, saved: State, save: Save) -> Passes[Outcome]:
        """Ask for passes, and `save` the state after each. `saved` is the state to go on from, and empty at first."""


def _n_checked(blocks: Blocks) -> int:
    """The number of sampled rows on which a fit is checked."""
    return min(1024, 2**21 // len(blocks.layout.features) + 1)


def _survey(trainer: Trainer, blocks: Blocks, kind: type[Normalization], seed: int) -> Survey:
    needs = trainer.needs
    seeded = needs.seeded and (needs.seeded_quartiles or kind.needs != "sample")
    size = max(needs.sample_size, _n_checked(blocks))
    return Survey(blocks, child_seed(seed, 0) if seeded else 0, size, kind, needs.variance)


def _shelf(trainer: Trainer, seed: int) -> Shelf | None:
    return Shelf(Draw(child_seed(seed, 4), share)) if (share := trainer.needs.spread_share) else None


def _empty_features(census: Census, blocks: Blocks) -> tuple[int, ...]:
    empty = () if census.counts.n_present is None else tuple(np.flatnonzero(census.counts.n_present == 0).tolist())
    if empty:
        names = listing([blocks.layout.features.names[place] for place in empty])
        warn(f"These features have no value in any row, so the model learns nothing about them: {names}.")
    return empty


def _warn_of_one_column(job: Job, names: Sequence[str], n_rows: int) -> None:
    setup = job.setup
    if "normalization" not in setup.arguments or setup.normalization.name != "none" or job.census.n_rows < 20:
        return
    variance = moments(*job.sample(n_rows)).variance[0]
    if np.count_nonzero(variance) > 1 and (share := variance.max() / variance.sum()) > _NEARLY_ALL:
        warn(
            f"Column {names[int(variance.argmax())]!r} holds {min(share, 0.999):.1%} of the variance, so the "
            'others count for next to nothing. Unless that is meant, pass normalization="zscore".'
        )


def _made_of(blocks: Blocks) -> dict[str, object]:
    """A table's name holds no credential."""
    made = {"version": __version__, "time": timestamp(time.time())}
    return {**made, "source": blocks.table.name, "n_rows": blocks.n_rows, **blocks.table.file_totals}


def training_blocks(blocks: Blocks) -> Blocks:
    blocks = blocks.counted()
    if not blocks.n_rows:
        raise blocks.table.no_rows(" (0 samples), and a fit needs at least 1")
    return blocks


def training(
    trainer: Trainer, setup: Setup, seed: int, checkpoint: "CheckpointFile | None", progress: Progress
) -> Passes[Outcome]:
    """Survey the rows, learn the normalisation, and hand over to the trainer."""
    blocks, kind, names = trainer.blocks, type(setup.normalization), trainer.blocks.layout.features.names
    saved: State = {}
    if checkpoint is None:
        shelf = _shelf(trainer, seed)
        census = yield Ask(_survey(trainer, blocks, kind, seed), shelf=shelf)
    else:
        seed, of_rows = checkpoint.begin(blocks, seed)
        shelf = _shelf(trainer, seed)
        census, checksum = yield Ask(Together(_survey(trainer, blocks, kind, seed), of_rows), shelf=shelf)
        saved = checkpoint.resume(checksum, progress)
    warn_of_skipped(census.counts.n_skipped, blocks.n_rows or 0)
    is_learnt = len(setup.normalization.center) > 0  # It is, if it has carried over from another model.
    normalization = setup.normalization if is_learnt else kind.learn(census.profile(blocks))
    setup = replace(setup, normalization=normalization, empty_features=_empty_features(census, blocks))
    job = Job(census, setup, Matching.parse(setup.arguments), seed, progress, shelf=shelf)
    _warn_of_one_column(job, names, _n_checked(blocks))
    fitted, labels = yield from trainer.train(job, saved, checkpoint.save if checkpoint else lambda state: None)
    blocks.check_unchanged()
    rows, weights = replace(job, setup=fitted.setup).sample(_n_checked(blocks))
    weight, distance, _ = distance_totals(*fitted.training_distances(rows)[:2], weights)
    rows_seen = blocks.n_rows or 0, census.counts.fingerprint
    setup = replace(
        fitted.setup, usual_distance=distance / weight, training_rows=rows_seen, provenance=_made_of(blocks)
    )
    return Outcome(replace(fitted, setup=setup, feature_names=names if blocks.table.named else None), labels)
