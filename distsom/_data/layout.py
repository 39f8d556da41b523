"""Which cells a job reads, and how a block is put together from them."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from .._errors import InputError
from .._numerics import Array
from .._numerics.search.missing import has_gap, is_empty
from .._numerics.sparse import dense
from .block import Block, NarrowBlock, checked_numbers, refuse_bad_cell
from .cells import Cells
from .columns import INDEX, ROW, Columns
from .table import Partition, Read, Table
from .values import as_labels

# Whether a missing feature is allowed, skips its row, or is refused. The last two refuse it and name the way out.
MissingCells = Literal["allow", "skip", "refuse", "suggest", "suggest skipping"]
_ADVICE: dict[MissingCells, str | None] = {
    "allow": None,
    "skip": None,
    "refuse": "",
    "suggest": ', or pass missing="ignore"',
    "suggest skipping": ', or pass missing="skip"',
}


Tables: TypeAlias = Mapping[str, Table]  # The data itself under "", and any others under their argument, such as y.


@dataclass(frozen=True, eq=False)
class Layout:
    """A block has the features, and whichever of the other parts are asked for."""

    features: Cells
    dtype: np.dtype  # That of the features in a block.
    missing: MissingCells = "refuse"
    has_blanks: bool = False  # Whether a row with no feature at all has no weight and no node, whatever `missing` is.
    weight: Cells | None = None
    classes: Cells | None = None
    targets: Cells | None = None
    values: Cells | None = None
    columns: Mapping[str, Cells] = field(default_factory=dict)
    index: bool = False
    learns_labels: bool = False  # Then a row with no feature at all is skipped.
    unlabelled: Literal["refuse", "keep"] = "refuse"  # What becomes of a row that lacks a label.
    stays_narrow: bool = False  # Whether its reads give a `NarrowBlock`.

    def __post_init__(self) -> None:
        if self.classes and len(self.classes) > 1:
            raise InputError(f"y should be a 1d array: classes take one column, not {len(self.classes)}.")
        for cells in filter(None, (self.weight, self.targets, self.values)):
            cells.number_type()

    @property
    def row_bytes(self) -> int:
        return len(self.features) * self.dtype.itemsize

    @property
    def is_sparse(self) -> bool:
        return any(span.kind.density is not None for span in self.features.spans)

    @property
    def stored_row_bytes(self) -> float:
        """What the features of a row take in a block, which is less than `row_bytes` if they are sparse."""
        if not self.is_sparse:
            return self.row_bytes
        return sum(span.width * (span.kind.density or 1) for span in self.features.spans) * (self.dtype.itemsize + 4)

    @property
    def narrow_type(self) -> np.dtype | None:
        """That of the features, if they are one dense vector whose cells take less room than a float32."""
        span, *others = self.features.spans
        own = None if others or self.is_sparse or span.elements is None else span.kind.number_type
        return own if own is not None and own.itemsize < 4 else None

    @functools.cached_property
    def _sources(self) -> dict[str, list[str]]:
        """The columns of each table that these cells lie in, the data's own first."""
        wanted: dict[str, dict[str, None]] = {"": {}}
        parts = (self.features, self.weight, self.classes, self.targets, self.values, *self.columns.values())
        for cells in filter(None, parts):
            wanted.setdefault(cells.argument, {}).update(dict.fromkeys(cells.columns))
        return {argument: list(names) for argument, names in wanted.items()}

    def _to_read(self, tables: Tables) -> list[tuple[Table, list[str]]]:
        main, (own, *others) = tables[""], self._sources.items()
        extras = {INDEX: self.index and main.empty_index is not None, ROW: main.filters_rows}
        names = [*(name for name, is_wanted in extras.items() if is_wanted), *own[1]]
        return [(main, names), *((tables[argument], names) for argument, names in others)]

    @functools.cached_property
    def _for_workers(self) -> "Layout":
        return replace(self, features=self.features.for_workers())

    @property
    def _assembly(self) -> Callable[..., Any]:
        return self._for_workers.assemble_narrow if self.stays_narrow else self._for_workers.assemble

    def empty_block(self, tables: Tables) -> Block:
        """A block of no rows, from which the types of results are learnt."""
        sources = [
            {name: table.empty_index if name == INDEX else table.columns[name].empty() for name in names if name != ROW}
            for table, names in self._to_read(tables)
        ]
        return self.assemble(Partition(0, tables[""].name), 0, *sources)

    def read(self, tables: Tables, number: int) -> Read[Block]:
        """The block of one partition. Several tables must have been counted."""
        (main, own), *others = self._to_read(tables)
        start, stop = main.starts[number : number + 2]
        reads = [table.read_rows(start, stop, names) for table, names in others]
        return Read(self._assembly, main.partitions[number], start, main.read(number, own), *reads)

    def read_rows(self, tables: Tables, start: int, stop: int) -> Read[Block]:
        """The block of any run of rows."""
        main, number = tables[""], tables[""].partition_of(start)
        whole = main.partitions[number]
        partition = Partition(stop - start, whole.origin, whole.first_row + start - main.starts[number])
        if main.partitions[main.partition_of(max(stop - 1, start))].origin != whole.origin:
            partition = Partition(stop - start, main.name, start)
        reads = [table.read_rows(start, stop, names) for table, names in self._to_read(tables)]
        return Read(self._assembly, partition, start, *reads)

    def assemble(self, partition: Partition, start: int, *read: Columns) -> Block:
        """On a worker: a block from the columns that were read of each table."""
        sources = dict(zip(self._sources, read, strict=True))
        partition, advice = partition._replace(numbers=read[0].get(ROW)), _ADVICE[self.missing]
        rows = checked_numbers(self.features, read[0], partition, self.dtype, None if self.has_blanks else advice)
        is_blank = is_empty(rows) if self.has_blanks else np.zeros(len(rows), bool)
        if self.has_blanks and advice is not None:
            refuse_bad_cell(self.features, rows, partition, advice, is_blank)

        def numbers(cells: Cells, advice: str | None) -> Array:
            found = dense(checked_numbers(cells, sources[cells.argument], partition, np.float64, None))
            if advice is not None:
                refuse_bad_cell(cells, found, partition, advice, is_blank)
            return found

        weights = numbers(self.weight, "")[:, 0] if self.weight else np.ones(len(rows))
        if self.weight and (negative := np.flatnonzero(weights < 0)).size:
            raise InputError(f"{partition.where(negative[0])}: the weight {weights[negative[0]]} is negative.")
        unlabelled = "skip" if self.missing == "skip" and self.learns_labels else self.unlabelled
        labels = as_labels(self.classes.spans[0].values(sources[self.classes.argument])) if self.classes else None
        if self.targets:
            could_skip = self.learns_labels and self.missing != "refuse"
            way_out = _ADVICE["suggest skipping"] if could_skip else ""
            labels = numbers(self.targets, way_out if unlabelled == "refuse" else None)
        values = numbers(self.values, None) if self.values else None
        columns = {name: cells.spans[0].values(sources[cells.argument]) for name, cells in self.columns.items()}
        skipped = self._skipped(rows, labels if unlabelled == "skip" else None)
        if (is_unused := skipped | is_blank).any():
            weights = np.where(is_unused, 0.0, weights)
        index, n_skipped = read[0].get(INDEX), int(np.count_nonzero(skipped & ~is_blank))
        return Block(rows, weights, labels, values, columns, index, start, partition, n_skipped, self.has_blanks)

    def assemble_narrow(self, partition: Partition, start: int, *read: Columns) -> Block | NarrowBlock:
        """For a layout with a `narrow_type`: the same block, checked, but with the cells that were read."""
        block, [span] = self.assemble(partition, start, *read), self.features.spans
        cells = read[0][span.column]
        if type(cells) is not np.ndarray or cells.dtype != self.narrow_type:  # It has missing cells.
            return block
        return NarrowBlock(replace(block, rows=np.ascontiguousarray(cells[:, span.at])), self.dtype)

    def _skipped(self, rows: Array, needed_labels: Array | None) -> Array:
        skipped = has_gap(rows) if self.missing == "skip" else np.zeros(len(rows), bool)
        if self.learns_labels and _ADVICE[self.missing] is None:
            skipped |= is_empty(rows)
        if needed_labels is not None:
            skipped |= pd.isna(needed_labels) if needed_labels.ndim == 1 else np.isnan(needed_labels).any(axis=1)
        return skipped
