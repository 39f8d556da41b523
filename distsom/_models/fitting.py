"""What every fit has: blocks kept for many passes, a seed, a checkpoint and a progress display."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._data.feed import Feed
from .._engines.progress import Progress
from .._errors import InputError
from .._numerics import Array
from .._numerics.sampling import child_seed
from .._numerics.threads import serial_blas
from .._passes.aggregation import Aggregation, aggregate
from .._passes.survey import Findings, Survey
from .checkpoint import Checkpoint


class Fit:
    def __init__(self, feed: Feed, checkpoint: Checkpoint, progress: Progress) -> None:
        self.feed, self.checkpoint, self.progress = feed, checkpoint, progress

    def seed(self, *purpose: int) -> int:
        """Each use of chance has its own seed, so a resumed fit needs no generator's state."""
        return child_seed(self.checkpoint.seed, *purpose)

    def run(self, aggregation: Aggregation, number: int = 1, of: int | None = None) -> Any:
        return aggregate(self.feed, aggregation, self.progress, number, of)

    def survey(self, size: int, normalization: str, *, spread: bool = False, seeded: bool = True) -> Findings:
        """A sample that only feeds statistics is not `seeded`, and so the same in every fit."""
        seed = self.seed(0) if seeded and normalization != "robust" else 0
        checksum = self.checkpoint.file is not None
        findings = self.run(Survey(self.feed, seed, size, normalization, spread=spread, checksum=checksum))
        self.checkpoint.confirm_rows(findings.checksum)
        return findings


def _seed(random_state: Any) -> int:
    try:
        if isinstance(random_state, np.random.Generator):
            return int(random_state.integers(2**31))
        return int(check_random_state(random_state).randint(2**31))
    except ValueError:
        raise InputError(
            f"random_state must be None, a whole number from 0 to 2**32 - 1 or a generator, not {random_state!r}."
        ) from None


@contextmanager
def fitting(model: Any, feed: Feed, path: Any) -> Iterator[Fit]:
    settings = model._arguments()
    settings.pop("verbose", None)
    seed = _seed(model.random_state)
    feed = feed.over(feed.source.counted())
    if not feed.n_rows:
        raise InputError(f"{feed.source.name} has no rows (0 samples), and a fit needs at least 1.")
    checkpoint = Checkpoint(path, type(model).__name__, settings, seed, feed)
    with Progress(model._verbose) as progress, serial_blas():
        if checkpoint.resumed:
            progress.say(f"Resuming from {checkpoint.file}")
        yield Fit(feed.resident(), checkpoint, progress)


def given_points(name: str, value: Any, n_features: int | None, dimensions: tuple[int, ...] = (2,)) -> Array:
    """An array of centres or nodes from the user, checked and copied."""
    try:
        points = np.array(value, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers, not {value!r:.80}.") from None
    if points.ndim not in dimensions or not points.size or n_features not in (None, points.shape[-1]):
        layout = "(rows, columns, features)" if 3 in dimensions else "(centres, features)"
        width = "" if n_features is None else f", with {n_features} features"
        raise InputError(f"{name} must have the shape {layout}{width}, not {points.shape}.")
    if not (np.abs(points) < 1e150).all():
        raise InputError(f"{name} holds NaN, infinity or a value beyond ±1e150.")
    return points


def draw_rows(rows: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Rows in proportion to their weights, none twice unless there are too few."""
    order = np.argsort(rng.exponential(size=len(rows)) / weights)
    return rows[np.resize(order, count)].astype(np.float64)
