"""Whether clusters and groups come back in fits to other parts of the rows.

A refit is compared with the model through one table of node against node, so no row's label is held.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._errors import check_count
from .._execution import Blocks, Progress
from .._numerics import Array
from .._numerics.agreement import adjusted_rand_index, best_overlaps
from .._numerics.sampling import child_seed, uniform
from .._numerics.search import Hints
from .._passes import Outcome, Passes, Rows, Statistic, Trainer, checked_pass, run_together
from .._passes.journal import Journal
from .._passes.results import Stability
from .._passes.statistic import task_name
from .._passes.training import training, training_blocks
from .._quantizer import Arguments, Fitted, Quantizer

N_REFITS = 6
_KEPT = 0.9  # The share of the rows in a refit.


class _OnPart(Statistic):
    """Another statistic, which sees a weight of 0 for the rows that one refit leaves out."""

    def __init__(self, inner: Statistic, seed: int) -> None:
        self.inner, self.seed, self.task_name, self.partial_bytes = inner, seed, task_name(inner), inner.partial_bytes
        self.takes_sparse, self.uses_second_node = inner.takes_sparse, inner.uses_second_node

    def chunk(self, rows: Rows) -> Any:
        is_kept = uniform(self.seed, rows.block.start, len(rows)) < _KEPT
        return self.inner.chunk(rows.with_weights(rows.weights * is_kept))

    def combine(self, a: Any, b: Any) -> Any:
        return self.inner.combine(a, b)

    def finalize(self, total: Any) -> Any:
        return self.inner.finalize(total)


def judged(level: str, groups: Array, n_rows: int, tables: Sequence[sparse.csr_array]) -> Stability:
    """Each table has a line for each of the groups, and a column for each of a refit's."""
    return Stability(
        n_samples=n_rows,
        n_refits=len(tables),
        level=level,
        groups=groups,
        jaccard=np.mean(list(map(best_overlaps, tables)), axis=0),
        agreement=float(np.mean(list(map(adjusted_rand_index, tables)))),
    )


@dataclass(frozen=True)
class Refitting(ABC):
    """How one kind of model is fitted anew, and compared with its refits."""

    fitted: Fitted

    def __post_init__(self) -> None:  # noqa: B027
        """It refuses a model that has no stability."""

    def arguments(self, usual_start: str) -> Arguments:
        """The model's, but for points to start from: refits that all began there would agree even on noise."""
        given = self.fitted.setup.arguments
        return {**given, "init": given["init"] if isinstance(given["init"], str) else usual_start}

    @abstractmethod
    def trainer(self, blocks: Blocks) -> Trainer: ...

    def stability(self, refits: Sequence[Quantizer], n_rows: int, tables: Sequence[sparse.csr_array]) -> Stability:
        """From the tables of node against node."""
        return judged("cluster", np.arange(len(self.fitted.quantizer.nodes)), n_rows, tables)


def _refit(model: Refitting, blocks: Blocks, seed: int, progress: Progress) -> Passes[Outcome]:
    """With the model's arguments and its normalisation."""
    job, result = training(model.trainer(blocks), model.fitted.setup, seed, None, progress), None
    while True:
        try:
            ask = job.send(result)
        except StopIteration as end:
            return end.value
        result = yield ask._replace(statistic=_OnPart(ask.statistic, child_seed(seed, 5)))


class _Crossing(Statistic):
    """The rows, and for each refit the weight at each pair of the model's node and its own."""

    task_name, takes_sparse = "compare-refits", True

    def __init__(self, refits: Sequence[Quantizer]) -> None:
        self.refits = refits

    def chunk(self, rows: Rows) -> tuple[Any, ...]:
        tables = []
        for refit in self.refits:
            other = Rows(replace(rows.block, hints=Hints()), refit).node
            kept, size = (rows.node >= 0) & (other >= 0), len(refit.nodes)
            tables.append(sparse.csr_array((rows.weights[kept], (rows.node[kept], other[kept])), (size, size)))
        return len(rows), *tables

    def combine(self, a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(left + right for left, right in zip(a, b, strict=True))


def stabilities(
    models: Sequence[Refitting], blocks: Blocks, n_refits: int, seed: int, verbose: bool, journal: Journal | None = None
) -> list[Stability]:
    """All refits of all these models share their passes."""
    n_refits = check_count("n_refits", n_refits)
    blocks = training_blocks(blocks).keep()
    with Progress(verbose) as progress:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # The model's own fit has given them.
            jobs = [_refit(own, blocks, child_seed(seed, n), progress) for own in models for n in range(n_refits)]
            found = [outcome.fitted.quantizer for outcome in run_together(blocks, jobs, progress, journal)]
        refits = [found[start : start + n_refits] for start in range(0, len(found), n_refits)]
        comparisons = [checked_pass(own.fitted, _Crossing(others)) for own, others in zip(models, refits, strict=True)]
        crossed = run_together(blocks, comparisons, progress)
    blocks.check_unchanged()
    return [
        own.stability(others, n_rows, tables)
        for own, others, [(n_rows, *tables)] in zip(models, refits, crossed, strict=True)
    ]
