"""A few rows of each cluster, or of each value of any columns. One pass picks them, and another fetches them."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from .._data import Block, Columns, Location, StorageOptions
from .._data.cells import absent_names
from .._data.columns import PLACE
from .._data.notes import RESULTS
from .._data.roles import Vectors
from .._data.staging import check_writable
from .._data.writers.output import Output
from .._dataset import Data, Dataset, Names, as_names, request_of
from .._dataset.dataset import with_places
from .._errors import InputError, check_choice, check_count, listing
from .._execution import Blocks, Progress
from .._execution.per_row import as_frame, map_to_file, row_bytes
from .._execution.refusals import driver_memory, require_shared
from .._numerics import Array
from .._passes import checked_pass, matching_rows, run
from .._passes.picking import PICKS, Picking
from .._passes.results import as_in_data
from .._quantizer import Fitted
from .carrying import joining, kept_cells, notes_for, numbered, places
from .nearest import Nearest
from .per_row import with_results
from .summaries import columns_of_by, levels_of, resolve_by

Only: TypeAlias = int | str | Iterable[int | str] | None
_PICKING_BYTES = 250  # For each row of the sample: 24, the copies in a merge, and several such sums at once.


def _of_picked(results: Callable[[Block], Columns], numbers: Array, block: Block) -> Columns:
    return results(_picked(numbers, block))


def _without_places(results: Callable[[Block], Columns], block: Block) -> Columns:
    return {name: cells for name, cells in results(block).items() if name != PLACE}


def _picked(numbers: Array, block: Block) -> Block:
    own = block.row_numbers
    near = numbers[numbers.searchsorted(own[0]) : numbers.searchsorted(own[-1], "right")] if len(own) else own
    return block.rows_at(own.searchsorted(near))


def _frame(results: Callable[[Block], Columns], numbers: Array, _: int, block: Block) -> pd.DataFrame:
    return as_frame(results, _picked(numbers, block))


@dataclass(frozen=True)
class Sampling:
    """The arguments of `sample`."""

    fitted: Fitted
    count: int
    by: list[str]
    only: list[int | str] | None
    pick: str
    keep: list[str]
    seed: int
    verbose: bool

    @classmethod
    def parse(
        cls,
        fitted: Fitted,
        n: int,
        by: Names | None,
        only: Only,
        pick: str,
        keep: Names | None,
        seed: int,
        verbose: bool,
    ) -> "Sampling":
        check_choice("pick", pick, PICKS)
        named = [_usual_level(fitted)] if by is None else list(dict.fromkeys(as_names(by)))
        listed = (
            None if only is None else list(only) if isinstance(only, Iterable) and not isinstance(only, str) else [only]
        )
        return cls(fitted, check_count("n", n), named, listed, pick, as_names(keep), seed, verbose)

    def open(self, X: Data, storage_options: StorageOptions = None) -> Dataset:
        own = self.fitted.levels[: 1 if self.fitted.groups is None else None]
        carried = [*self.keep, *columns_of_by([name for name in self.by if name not in own])]
        call = request_of(carried=carried, carries_id=True, storage_options=storage_options)
        return matching_rows(self.fitted, with_places(X), call)

    def _levels(self, data: Dataset) -> list[str]:
        """Those in `by`, the finest first. Unless the map has groups, "group" may be a column."""
        is_column = self.fitted.groups is None and not absent_names(data.table, ["group"])
        return [level for level in self.fitted.levels if level in self.by and not (level == "group" and is_column)]

    def _level_of_node(self, levels: list[str]) -> Array:
        level, values, of_node = levels_of(self.fitted, levels[-1] if levels else _usual_level(self.fitted), "by")
        cells = levels_of(self.fitted, levels[0], "by")[2] if levels else np.zeros_like(of_node)
        if self.only is None:
            return cells
        known = {str(value): place for place, value in enumerate(values.tolist())}  # A command line has only text.
        only = [as_in_data(str(value), known) if level == "group" else str(value) for value in self.only]
        if (unknown := [value for value in only if value not in known]) or not only:
            raise InputError(f"only lists {listing(unknown)}, but the {level}s are {listing(known)}.")
        return np.where(np.isin(of_node, [known[value] for value in only]), cells, -1)

    def fetching(self, data: Dataset, vectors: Vectors) -> tuple[Blocks, Callable[[Block], Columns], Array]:
        """After the first pass: the blocks of the second, what gives their results, and the numbers of the rows."""
        levels = self._levels(data)
        by, by_columns = resolve_by(data.table, [name for name in self.by if name not in levels])
        picking = Picking(
            self.count, self.pick, self.seed, by, self._level_of_node(levels), driver_memory() / _PICKING_BYTES
        )
        shown = [one.name.removesuffix(f".{one.time_part}") for one in by]
        kept = kept_cells(data, [*self.keep, *shown], vectors)
        blocks, results, _ = with_results(self.fitted, Nearest(), data, kept, joining(data) | places(data))
        blocks = blocks if places(data) else blocks.counted()
        first = blocks.with_parts(weight=data.roles.get("weight"), columns=by_columns | places(data), index=False)
        [numbers] = run(checked_pass(self.fitted, picking), first, self.verbose)
        return blocks, functools.partial(_without_places, results), numbers


def _usual_level(fitted: Fitted) -> str:
    return fitted.levels[0] if fitted.groups is None else "group"


def sample_frame(sampling: Sampling, X: Data) -> pd.DataFrame:
    blocks, results, numbers = sampling.fetching(sampling.open(X), "nested")
    blocks = blocks.for_results_of(row_bytes(results(blocks.empty())))
    with Progress(sampling.verbose) as progress, progress.one_pass("sample", blocks.n_blocks, blocks.n_rows) as current:
        frames = blocks.map(functools.partial(_frame, results, numbers), "sample", current)
    blocks.check_unchanged()
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1])


def write_sample(sampling: Sampling, X: Data, target: Location, storage_options: StorageOptions) -> None:
    data = sampling.open(X, storage_options)
    output = Output.of(target, ("parquet", "csv"), data.inputs)
    output.check_free(RESULTS)
    check_writable(target)
    require_shared(target)
    blocks, results, numbers = sampling.fetching(data, output.writer.vectors)
    results = results if joining(data) else functools.partial(numbered, results)
    notes = notes_for(sampling.keep, results(blocks.empty()), kept_cells(data, sampling.keep, output.writer.vectors))
    map_to_file(blocks, functools.partial(_of_picked, results, numbers), output, notes, sampling.verbose)
