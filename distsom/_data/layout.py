"""Which cells of a selection a job reads, and how each block of them is read."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from .._errors import InputError, listing
from .block import Assembler, Block, Picker
from .cells import Cells
from .columns import INDEX, ROW
from .inputs import Inputs
from .selection import Selection
from .stamps import Stamp
from .table import Partition, Read, Table

# Whether a missing feature is allowed, skips its row, or is refused. The last two refuse it and name the way out.
MissingCells = Literal["allow", "skip", "refuse", "suggest", "suggest skipping"]
_ADVICE: dict[MissingCells, str | None] = {
    "allow": None,
    "skip": None,
    "refuse": "",
    "suggest": ', or pass missing="ignore"',
    "suggest skipping": ', or pass missing="skip"',
}


@dataclass(frozen=True, eq=False)
class Layout:
    """A block has the features, and whichever of the other parts are asked for."""

    selection: Selection
    missing: MissingCells = "refuse"
    weight: Cells | None = None
    classes: Cells | None = None
    targets: Cells | None = None
    values: Cells | None = None
    columns: Mapping[str, Cells] = field(default_factory=dict)
    index: bool = False
    learns_labels: bool = False
    unlabelled: Literal["refuse", "keep", "skip"] = (
        "refuse"  # What becomes of a row without a label, where that matters.
    )

    def __post_init__(self) -> None:
        table, left_out = self.selection.table, self.selection.left_out
        if not self.features:
            raise InputError(
                f"{table.name} has 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of 1 is required. "
                f"Left out: {listing(f'{name} ({reason})' for name, reason in left_out.items())}."
            )
        if self.classes and len(self.classes) > 1:
            raise InputError(f"y should be a 1d array: classes take one column, not {len(self.classes)}.")
        for cells in filter(None, (self.features, self.weight, self.targets, self.values)):
            cells.number_type()

    @classmethod
    def weighted(cls, selection: Selection, missing: MissingCells) -> "Layout":
        return cls(selection, missing, selection.role("weight"))

    def with_classes(self) -> "Layout":
        """With the label as classes. If the request has said so, text keeps `01` and `1` apart."""
        label = self.selection.role("label")
        if label and len(label) == 1:
            label.table.columns[label.columns[0]].refuse_doubt()
            label = self.selection.twin(label, "classes") or label
        return replace(self, classes=label)

    def with_any_labels(self) -> "Layout":
        """With the label as classes if it is one column. Several are targets, which say nothing about clusters."""
        label = self.selection.role("label")
        return self.with_classes() if label and len(label) == 1 else self

    @property
    def features(self) -> Cells:
        return self.selection.features

    def _every_choice(self) -> Iterator[Cells]:
        parts = (self.features, self.weight, self.classes, self.targets, self.values, *self.columns.values())
        return (cells for cells in parts if cells)

    @functools.cached_property
    def sources(self) -> dict[Table, list[str]]:
        """The columns to read from each table, the main one first."""
        main = self.selection.table
        wanted: dict[Table, dict[str, None]] = {
            main: {INDEX: None} if self.index and main.empty_index is not None else {}
        }
        wanted[main] |= {ROW: None} if main.filters_rows else {}
        for cells in self._every_choice():
            wanted.setdefault(cells.table, {}).update(dict.fromkeys(cells.columns))
        return {table: list(names) for table, names in wanted.items()}

    @property
    def inputs(self) -> Inputs:
        return sum((table.inputs for table in list(self.sources)[1:]), self.selection.inputs)

    @property
    def stamps(self) -> list[Stamp]:
        return [stamp for table in self.sources for stamp in table.stamps]

    @functools.cached_property
    def assembler(self) -> Assembler:
        tables = list(self.sources)

        def picker(cells: Cells) -> Picker:
            return Picker(cells, tables.index(cells.table))

        return Assembler(
            features=Picker(self.features, tables.index(self.features.table), are_features=True),
            dtype=self.features.number_type(),
            advice=_ADVICE[self.missing],
            weight=picker(self.weight) if self.weight else None,
            classes=picker(self.classes) if self.classes else None,
            targets=picker(self.targets) if self.targets else None,
            values=picker(self.values) if self.values else None,
            columns={name: picker(cells) for name, cells in self.columns.items()},
            skips=self.missing == "skip",
            learns_labels=self.learns_labels,
            unlabelled="skip" if self.missing == "skip" and self.learns_labels else self.unlabelled,
        )

    @property
    def row_bytes(self) -> int:
        return len(self.features) * self.assembler.dtype.itemsize

    @property
    def is_sparse(self) -> bool:
        return any(self.features.table.columns[name].density is not None for name in self.features.columns)

    @property
    def stored_row_bytes(self) -> float:
        """What the features of a row take in a block, which is less than `row_bytes` if they are sparse."""
        if not self.is_sparse:
            return self.row_bytes
        columns = self.features.table.columns
        return sum(run.width * (columns[run.column].density or 1) for run in self.features.runs) * (
            self.assembler.dtype.itemsize + 4
        )

    def empty_block(self) -> Block:
        """A block of no rows, from which the types of results are learnt."""
        sources = [
            {name: table.empty_index if name == INDEX else table.columns[name].empty() for name in names if name != ROW}
            for table, names in self.sources.items()
        ]
        return self.assembler(Partition(0, self.selection.table.name), 0, *sources)

    def read(self, tables: list[Table], number: int) -> Read[Block]:
        """The block of one partition. `tables` are those of `sources`, counted if there are several."""
        (main, *beside), (own, *others) = tables, self.sources.values()
        start, stop = main.starts[number : number + 2]
        reads = [table.read_rows(start, stop, names) for table, names in zip(beside, others, strict=True)]
        return Read(self.assembler, main.partitions[number], start, main.read(number, own), *reads)

    def read_rows(self, tables: list[Table], start: int, stop: int) -> Read[Block]:
        """The block of any run of rows."""
        main, number = tables[0], tables[0].partition_of(start)
        whole = main.partitions[number]
        partition = Partition(stop - start, whole.origin, whole.first_row + start - main.starts[number])
        if main.partitions[main.partition_of(max(stop - 1, start))].origin != whole.origin:
            partition = Partition(stop - start, main.name, start)
        reads = [
            table.read_rows(start, stop, names) for table, names in zip(tables, self.sources.values(), strict=True)
        ]
        return Read(self.assembler, partition, start, *reads)
