"""The one abstraction of every pass: a few sums for each block, a way to add them, and what to make of the total."""

import functools
import numbers
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data import Block
from .._errors import InputError
from .._execution import Blocks, Progress
from .._execution.shelf import Shelf
from .._execution.tree import Halfway
from .._numerics.threads import serial_blas
from .._quantizer import Quantizer
from .rows import Rows


class Statistic(ABC):
    """Something that one pass over the data computes. Subclass it, and give an instance to `aggregate`.

    The instance is sent to the workers, so it must be small and picklable, and its methods must not change it.

    Attributes
    ----------
    columns
        The names that `chunk` looks up in `rows.columns`. By default every column is read, and naming few is faster.
    """

    columns: Sequence[str] | None = None

    # These serve the built-in statistics.
    task_name = ""  # Its name on a dashboard. By default that of the class.
    partial_bytes = 0  # About the size of what `chunk` returns, which bounds how many such sums are held at once.
    uses_second_node = False
    takes_sparse = False  # Whether it never asks for `features` or `normalized`, and so may get a sparse block whole.

    @abstractmethod
    def chunk(self, rows: Rows) -> Any:
        """The sums of one block, which has at least one row.

        `rows` has `features` (not normalised), `weights`, `labels` and `columns[name]`, and with a model also `node`
        and `distance`. All are read-only NumPy arrays.
        """

    def combine(self, a: Any, b: Any) -> Any:
        """The sums of two neighbouring runs of rows as one. This adds numbers, arrays, and tuples and dicts of them."""
        return add(a, b, type(self).__name__)

    def finalize(self, total: Any) -> Any:
        """The result, from the sums of all rows. This returns them as they are."""
        return total

    def progress_error(self, result: Any) -> float | None:
        """The figure to show beside the progress of this pass."""
        return None


def sums_of(statistic: Statistic, rows: Rows) -> Any:
    return functools.reduce(statistic.combine, map(statistic.chunk, rows.runs(statistic.takes_sparse)))


def add(a: Any, b: Any, statistic: str) -> object:
    if a is None and b is None:
        return None
    if hasattr(type(a), "merged_with"):
        return a.merged_with(b)
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        fields = [add(left, right, statistic) for left, right in zip(a, b, strict=True)]
        return a._make(fields) if hasattr(a, "_make") else tuple(fields)
    if isinstance(a, dict) and isinstance(b, dict):
        return {**a, **{key: add(a[key], value, statistic) if key in a else value for key, value in b.items()}}
    if _is_summable(a) and _is_summable(b) and np.shape(a) == np.shape(b):
        return a + b
    found = " and ".join(
        type(sums).__name__ + (f" of shape {sums.shape}" if type(sums) is np.ndarray else "") for sums in (a, b)
    )
    raise InputError(
        f"The sums of {statistic} hold {found}, which cannot be added. By default only numbers, arrays of one shape, "
        "and tuples and dicts of them are. Write a method combine(self, a, b)."
    )


def _is_summable(value: object) -> bool:
    return value.dtype.kind in "iufc" if isinstance(value, np.ndarray) else isinstance(value, numbers.Number)


class Together(Statistic):
    """Several statistics from one reading and one matching of each block."""

    takes_sparse = True

    def __init__(self, *parts: Statistic) -> None:
        self.parts, self.task_name = parts, task_name(parts[0])
        self.partial_bytes = sum(part.partial_bytes for part in parts)
        self.uses_second_node = any(part.uses_second_node for part in parts)

    def chunk(self, rows: Rows) -> list[object]:
        return [sums_of(part, rows) for part in self.parts]

    def combine(self, a: list[object], b: list[object]) -> list[object]:
        return [part.combine(left, right) for part, left, right in zip(self.parts, a, b, strict=True)]

    def finalize(self, total: list[object]) -> list[object]:
        return [part.finalize(sums) for part, sums in zip(self.parts, total, strict=True)]

    def progress_error(self, result: list[object]) -> float | None:
        return self.parts[0].progress_error(result[0])


UNUSABLE = ", or each is empty or has a weight of zero"


class NoRows(Exception):
    """Raised by `finalize` where the result is a mean over no rows. The pass adds the name of the data."""


def task_name(statistic: Statistic) -> str:
    """`MeanSquare` becomes `mean-square`. A digit would collapse its group on Dask's dashboard."""
    return statistic.task_name or "-".join(re.findall(r"[A-Z]?[a-z]+", type(statistic).__name__)).lower() or "statistic"


class _OnBlocks:
    """A statistic and its model as the engine runs them. The sums are in a list, which is empty for no rows."""

    def __init__(self, statistic: Statistic, quantizer: Quantizer | None, feature_names: Sequence[str]) -> None:
        self.statistic, self.quantizer, self.feature_names = statistic, quantizer, feature_names
        self.task_name, self.partial_bytes = task_name(statistic), statistic.partial_bytes

    def chunk(self, block: Block) -> list[object]:
        if not len(block.rows):
            return []
        rows = Rows(block, self.quantizer, self.feature_names, self.statistic.uses_second_node)
        return [sums_of(self.statistic, rows)]

    def combine(self, a: list[object], b: list[object]) -> list[object]:
        return [self.statistic.combine(a[0], b[0])] if a and b else a or b


def compute(
    blocks: Blocks,
    statistic: Statistic,
    quantizer: Quantizer | None = None,
    progress: Progress | None = None,
    number: int = 1,
    of: int | None = None,
    feature_names: Sequence[str] = (),
    only: Sequence[int] | None = None,
    shelf: Shelf | None = None,
    halfway: Halfway | None = None,
) -> Any:
    """Run one pass, which is `number` of a series `of` so many. `feature_names` lets `rows.columns` give features.

    `only` has the numbers of the blocks to read, if not all. A `shelf` is filled on the way.
    """
    reduction = _OnBlocks(statistic, quantizer, feature_names)
    n_blocks, n_rows = (blocks.n_blocks, blocks.n_rows) if only is None else (len(only), None)
    if halfway and halfway.subtrees:
        n_done, n_rows = sum(subtree.size for subtree in halfway.subtrees), None
        (progress or Progress()).say(f"Resuming {reduction.task_name}: {n_done:,} of {n_blocks:,} blocks are done")
    with (progress or Progress()).one_pass(reduction.task_name, n_blocks, n_rows, number, of) as current:
        total = blocks.reduce(reduction, current, only, shelf, halfway)
        try:
            if not total:
                raise NoRows
            with serial_blas():
                result = statistic.finalize(total[0])
        except NoRows:
            raise blocks.table.no_rows(UNUSABLE) from None
        current.error = statistic.progress_error(result)
    return result
