"""Bringing the rows of each key together, with bounded memory, through spills beside the output.

Each block's rows are spilled in a few ranges of keys, called buckets. A bucket that is too large for one task is
spilled again in narrower ranges, until it fits or has a single key. So the reads and writes grow with the bytes, and
not with blocks × keys. Within a key, rows never change their order.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from .._data import Block
from .._data.table import Read
from .._data.writers.spills import SEGMENT, Spills
from .._numerics import Array
from .blocks import Blocks
from .steps import Steps

if TYPE_CHECKING:
    from .._passes.row_check import RowCheck

_TASK_BYTES = 2**26
_FEWEST_BUCKETS, MOST_BUCKETS = 8, 64  # Of one spill.
_Result = TypeVar("_Result")


class Limit(NamedTuple):
    """What one task may take."""

    n_bytes: float
    n_rows: float = np.inf

    @classmethod
    def usual(cls, n_rows: float = np.inf) -> "Limit":
        return cls(_TASK_BYTES, n_rows)

    def shares(self, segments: Array) -> Array:
        """How much of a task each segment fills."""
        return np.maximum((segments["stop"] - segments["start"]) / self.n_bytes, segments["n_rows"] / self.n_rows)

    def pieces(self, segments: Array) -> list[Array]:
        """Runs of segments that are within it, or else are one segment."""
        filled, cuts = np.append(0, np.cumsum(self.shares(segments))), [0]
        while cuts[-1] < len(segments):
            cuts.append(max(int(np.searchsorted(filled, filled[cuts[-1]] + 1, "right")) - 1, cuts[-1] + 1))
        return [segments[start:stop] for start, stop in itertools.pairwise(cuts)]


class Bucket(NamedTuple):
    keys: range
    segments: Array  # In the order of their rows.

    @property
    def n_rows(self) -> int:
        return int(self.segments["n_rows"].sum())


def edges_of(keys: range, n_tasks: float) -> Array:
    """Those of the buckets for rows that would fill about so many tasks. There are spare ones, as keys are uneven."""
    count = min(int(np.clip(4 * n_tasks, _FEWEST_BUCKETS, MOST_BUCKETS)), len(keys))
    return keys.start + len(keys) * np.arange(count + 1) // count


def buckets_of(spilled: Sequence[Array], edges: Array) -> list[Bucket]:
    """From the segments of neighbouring tasks that have spilled by the same edges. None is empty."""
    segments = np.concatenate([np.empty(0, SEGMENT), *spilled])
    segments = segments[np.argsort(segments["bucket"], kind="stable")]
    places, starts = np.unique(segments["bucket"], return_index=True)
    parts = np.split(segments, starts[1:]) if len(places) else []
    return [Bucket(range(edges[i], edges[i + 1]), own) for i, own in zip(places, parts, strict=True)]


def _files(buckets: Sequence[Bucket]) -> Array:
    return np.unique(np.concatenate([np.empty(0, np.uint64), *(bucket.segments["file"] for bucket in buckets)]))


def _spill_again(spills: Spills, segments: Array, edges: Array) -> Array:
    return spills.write(spills.read(segments), edges)


class Shuffle:
    def __init__(self, steps: Steps) -> None:
        self.steps, self.spills, self.perform = steps, Spills(steps.place.folder("spills")), steps.perform

    def of_blocks(
        self, blocks: Blocks, function: Callable[[int, Block], tuple[_Result, Array]], check: "RowCheck"
    ) -> Sequence[_Result]:
        """The pass that spills the rows. The function also gives what `check` has found of its block."""
        results, sums = zip(*self.steps.of_blocks(blocks, function, "spill-rows"), strict=True)
        if not (total := np.sum(sums, axis=0))[0]:
            raise blocks.table.no_rows()
        check.finalize(total)
        return results

    def perform_each(self, task_name: str, groups: Sequence[Sequence[Read[_Result]]]) -> list[list[_Result]]:
        """All at once, with the results in the same groups."""
        results = iter(self.perform(task_name, list(itertools.chain(*groups))))
        return [list(itertools.islice(results, len(group))) for group in groups]

    def let_go(self, spent: Sequence[Bucket], wanted: Sequence[Bucket]) -> None:
        self.spills.remove(np.setdiff1d(_files(spent), _files(wanted)))

    def narrowed(self, buckets: list[Bucket], limit: Limit | None) -> list[Bucket]:
        """The same rows in buckets that each have a single key, or are within the limit if there is one."""
        done: list[Bucket] = []
        while True:
            wide: list[tuple[Bucket, Array]] = []
            for bucket in buckets:
                n_tasks = limit.shares(bucket.segments).sum() if limit else np.inf
                if len(bucket.keys) > 1 and n_tasks > 1:
                    wide.append((bucket, edges_of(bucket.keys, n_tasks)))
                else:
                    done.append(bucket)
            if not wide:
                return done
            reads = [
                [Read(_spill_again, self.spills, piece, edges) for piece in Limit.usual().pieces(bucket.segments)]
                for bucket, edges in wide
            ]
            spilled = self.perform_each("regroup-rows", reads)
            self.let_go([bucket for bucket, _ in wide], done)
            buckets = [each for own, (_, edges) in zip(spilled, wide, strict=True) for each in buckets_of(own, edges)]
