"""What every kind of input looks like from above: named columns, in partitions that can be read one by one."""

import bisect
import copy
import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from .._errors import InputError, listing, warn
from .._numerics import Array
from .columns import Column, Columns, check_same_names, concatenate
from .faults import again_if_broken
from .inputs import Inputs
from .location import Location, Need
from .recipe import Recipe, another_recipe
from .spillover import Spillover
from .stamps import Stamp

_MOST_BYTES, _FEWEST_ROWS, _USUAL_BLOCKS = 32 * 2**20, 8192, 16
_Result = TypeVar("_Result", covariant=True)


class Partition(NamedTuple):
    n_rows: int | None
    origin: str  # The file, or what stands for it in a message.
    first_row: int = 0  # Its number within the origin.
    numbers: Array | None = None  # That of each row, once it has been read and some rows have been left out.

    def from_row(self, row: int) -> "Partition":
        return self._replace(
            first_row=self.first_row + row, numbers=None if self.numbers is None else self.numbers[row:]
        )

    def where(self, row: int) -> str:
        return f"{self.origin}, row {(self.first_row + row if self.numbers is None else self.numbers[row]) + 1:,}"


class Read(Generic[_Result]):
    """A call that is to be made later, perhaps on another machine. Its arguments may be further reads.

    Reads of one pass that have the same `shared` key are made only once.
    """

    def __init__(self, function: Callable[..., _Result], *arguments: object, shared: Hashable = None) -> None:
        self.function, self.arguments, self.shared = function, arguments, shared

    def deferred(self) -> "Read[Callable[[], _Result]]":
        """The read that fetches this one's arguments, and leaves the call itself to whoever gets its result."""
        return Read(functools.partial, self.function, *self.arguments)

    def __call__(self) -> _Result:
        arguments = (given() if isinstance(given, Read) else given for given in self.arguments)
        return again_if_broken(self.function, *arguments)


class Chunk(NamedTuple):
    """An argument of a read that stands for one chunk of the caller's lazy array or frame. The engine computes it."""

    collection: object
    number: int  # Its place among all chunks, in row-major order.


class Scan(Protocol):
    """Makes one pass now, and gives what `function` returns for these columns of each partition."""

    def __call__(
        self, table: "Table", task_name: str, names: Sequence[str], function: Callable[[Columns], _Result]
    ) -> list[_Result]: ...


class Perform(Protocol):
    """Makes these reads now, on the workers."""

    def __call__(self, task_name: str, reads: Sequence[Read[_Result]]) -> list[_Result]: ...


class Table(ABC):
    """A schema and partitions. A subclass sets the attributes and says how a partition is read."""

    named = True  # False if the columns are only numbered.
    in_memory = False
    is_callers_chunks = False  # Whether the caller chose its partitions, and so expects results in the same ones.
    empty_index: pd.Index | None = None  # A frame's index, with no rows. It is read as the column INDEX.
    coordinates: tuple[str, ...] = ()  # The columns that say where each row lies.
    view_type: np.dtype | None = None  # The type in which its rows are views of the caller's memory.
    filters_rows = False  # Whether it has the column ROW.
    recipe = Recipe()  # What has been done to its rows, on the way here or before they were stored.

    def __init__(self, name: str) -> None:
        self.name = name
        self.columns: dict[str, Column] = {}
        self.partitions: list[Partition] = []
        self.inputs = Inputs()  # What no output may replace or join.
        self.stamps: list[Stamp] = []  # The files that must not change while it is in use.
        self.files: list[Location] = []  # Those that its rows come from.
        self.file_sizes: list[int] = []
        self.made_like: dict[str, str] = {}  # For each derived vector, a raw one with the same cells.
        self.details: dict[str, object] = {}  # How it was read.
        self.roles: dict[str, Sequence[str]] = {}  # The label, weight or id that the format itself names.
        self.unread: dict[str, str] = {}  # What else the file holds that could have been a column, and why it is not.
        self.aliases: dict[str, str] = {}  # Further names of columns.
        self.axes: dict[str, Array] = {}  # If the raw rows are points of a grid, its coordinates.
        self.axis_attributes: dict[str, Mapping[str, object]] = {}

    @abstractmethod
    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        """These columns of one partition."""

    def with_classes(self, name: str, *, as_text: bool = False) -> "Table":
        """The table in which a column is read as class labels, for formats where that differs from numbers."""
        return self

    def for_recipe(self, recipe: Recipe) -> "Table":
        """The table that knows of a recipe's missing words and categories, for formats that guess columns' types."""
        return self

    def sparing(self, names: Sequence[str]) -> "Table":
        """The table in which these columns, which have been given a role, are not rescaled with the measurements."""
        return self

    def files_in(self, number: int) -> tuple[Sequence[int], Sequence[int]] | None:
        """If a partition may span files: the place in `files` of each run of its rows, and the length of each."""
        return None

    def for_features(self, names: Sequence[str]) -> "Table":
        """The table that spells its features as a model does, for formats whose names are made from numbers."""
        return self

    def spillover(self, number: int) -> Spillover:
        """The matrix that the file of a partition holds."""
        raise InputError(f"compensate needs FCS files, which {self.name} is not. Give the matrix in spillover.")

    def on_grid(self, number: int) -> Array | None:
        """Which of the points of the grid that a partition spans are rows of it, if not all are."""
        return None

    @property
    def parts(self) -> "Sequence[Table]":
        """The table of each file, if it has been stacked from such."""
        return [self]

    def need_of_workers(self) -> Need | None:
        """Its first file stands for all."""
        return next((stamp.file.need() for stamp in self.stamps if stamp.size is not None), None)

    def latitudes(self, name: str) -> Array | None:
        """For a variable of a field: the latitude of each of its cells, in degrees."""
        return None

    @property
    def visible(self) -> list[str]:
        return [name for name, column in self.columns.items() if not column.hidden]

    @property
    def innermost(self) -> "Table":
        return self

    @functools.cached_property
    def starts(self) -> list[int]:
        """The number of each partition's first row, and then the number of rows, if they have been counted."""
        return [0, *itertools.accumulate(partition.n_rows or 0 for partition in self.partitions)]

    @functools.cached_property
    def n_rows(self) -> int | None:
        return None if any(partition.n_rows is None for partition in self.partitions) else self.starts[-1]

    def with_counts(self, counts: Sequence[int]) -> Self:
        """The same table, with the length of every partition known."""
        return self.with_partitions([old._replace(n_rows=n) for old, n in zip(self.partitions, counts, strict=True)])

    def with_partitions(self, partitions: list[Partition]) -> Self:
        twin = copy.copy(self)
        twin.partitions = partitions
        for cached in ("starts", "n_rows"):
            vars(twin).pop(cached, None)
        return twin

    def partition_of(self, row: int) -> int:
        return min(bisect.bisect_right(self.starts, row), len(self.partitions)) - 1

    def read_rows(self, start: int, stop: int, names: Sequence[str]) -> Read[Columns]:
        """Like `read`, for any run of rows of a counted table."""
        first = self.partition_of(start)
        reads = []
        for number in range(first, max(first + 1, bisect.bisect_left(self.starts, stop))):
            read = self.read(number, names)
            if self.starts[number + 1] - self.starts[number] > 2 * (stop - start):  # Many runs will want it.
                read.shared = (id(self), number, tuple(names))
            reads.append(read)
        return Read(_cut, start - self.starts[first], stop - self.starts[first], *reads)


def _cut(start: int, stop: int, *pieces: Columns) -> Columns:
    return {name: concatenate([piece[name] for piece in pieces])[start:stop] for name in pieces[0]}


def rows_per_block(n_rows: int, row_bytes: float, unit: int = 1) -> int:
    """A multiple of `unit` that depends on the data alone: enough blocks to share out, of bounded size."""
    rows = min(max(n_rows / _USUAL_BLOCKS, _FEWEST_ROWS), _MOST_BYTES / max(row_bytes, 1))
    even = -(-n_rows // max(1, int(np.ceil(n_rows / max(rows, 1)))))
    return max(1, round(even / unit)) * unit


def even_partitions(n_rows: int, step: int, origin: str) -> list[Partition]:
    return [Partition(min(step, n_rows - start), origin, start) for start in range(0, max(n_rows, 1), step)]


def shared_names(tables: Sequence[tuple[object, Collection[str]]], wanted: Collection[str] | None) -> list[str]:
    """The columns that all these have. They may differ only in those that are known not to be `wanted`."""
    (first, names), *others = tables
    shared = set(names).intersection(*(own for _, own in others))
    odd = dict.fromkeys(name for _, own in tables for name in own if name not in shared)
    for other, own in others if odd else ():
        if wanted is None or any((name in own) != (name in names) for name in odd.keys() & set(wanted)):
            check_same_names(first, names, other, own)
    if odd:
        warn(f"These columns were not read, since only some of the files have them: {listing(odd, 20)}.")
    return [name for name in names if name in shared]


def _common_column(name: str, tables: Sequence[Table]) -> Column:
    first = tables[0]
    common = first.columns[name]
    for table in tables[1:]:
        twin = table.columns[name]
        are_numbers = all(isinstance(own.dtype, np.dtype) and own.dtype.kind in "iuf" for own in (common, twin))
        are_labels = all(own.dtype.kind == "O" for own in (common, twin))
        if twin.elements != common.elements or not (twin.dtype == common.dtype or are_numbers or are_labels):
            raise InputError(
                f"{table.name} holds {twin.width:,} of {twin.dtype} in each row{f' of {name!r}' * bool(name)}, "
                f"but {first.name} holds {common.width:,} of {common.dtype}, or under other names."
            )
        if twin.dtype != common.dtype:
            common = common._replace(
                dtype=np.result_type(common.dtype, twin.dtype) if are_numbers else np.dtype(object)
            )
        if twin.density is not None:
            common = common._replace(density=max(twin.density, common.density or 0))
    return common


def _in_types(types: dict[str, np.dtype], columns: Columns) -> Columns:
    return columns | {name: columns[name].astype(dtype) for name, dtype in types.items()}


class Stacked(Table):
    """The rows of several tables with the same columns, such as the files of a folder, one after another."""

    def __init__(self, name: str, tables: Sequence[Table], wanted: Collection[str] | None = None) -> None:
        """`wanted` has the columns that the job names, if it names its features."""
        super().__init__(name)
        first, self._tables = tables[0], tables
        distinct = [first, *(table for table in tables if table.columns is not first.columns)]
        names = shared_names([(table.name, table.columns) for table in distinct], wanted)
        self.columns = {name: _common_column(name, distinct) for name in names}
        for table in tables:
            if table.recipe != first.recipe:
                raise another_recipe(first.name, first.recipe, table.name, table.recipe)
        self.aliases = {a: name for a, name in first.aliases.items() if all(t.aliases.get(a) == name for t in tables)}
        self.recipe, self.named, self.roles, self.unread = first.recipe, first.named, first.roles, first.unread
        self.empty_index, self.coordinates, self.axes = (
            first.empty_index,
            first.coordinates,
            {} if tables[1:] else first.axes,
        )
        self.details = first.details | {"files": len(tables)}
        self._places = [(table, number) for table in tables for number in range(len(table.partitions))]
        self.partitions = [table.partitions[number] for table, number in self._places]
        self.stamps = [stamp for table in tables for stamp in table.stamps]
        self.file_sizes = [size for table in tables for size in table.file_sizes]

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        table, own_number = self._places[number]
        common = {name: self.columns[name] for name in names if name in self.columns}
        types = {n: c.dtype for n, c in common.items() if c.dtype != table.columns[n].dtype and c.density is None}
        return Read(_in_types, types, table.read(own_number, names)) if types else table.read(own_number, names)

    def spillover(self, number: int) -> Spillover:
        table, own_number = self._places[number]
        return table.spillover(own_number)

    @property
    def parts(self) -> Sequence[Table]:
        return self._tables


class Derived(Table):
    """A table that is made from the rows of another, each on its own. It starts out as that one."""

    def __init__(self, base: Table) -> None:
        super().__init__(base.name)
        self.base, self.columns, self.partitions, self.made_like = (
            base,
            dict(base.columns),
            base.partitions,
            dict(base.made_like),
        )
        self.inputs, self.stamps, self.files, self.file_sizes = base.inputs, base.stamps, base.files, base.file_sizes
        self.details, self.roles, self.unread, self.recipe = base.details, base.roles, base.unread, base.recipe
        self.named, self.in_memory, self.view_type = base.named, base.in_memory, base.view_type
        self.is_callers_chunks, self.filters_rows = base.is_callers_chunks, base.filters_rows
        self.empty_index, self.coordinates, self.aliases = base.empty_index, base.coordinates, base.aliases

    @abstractmethod
    def on(self, base: Table) -> Table:
        """The same step, made from another reading of the same rows."""

    def _after(self, base: Table) -> Table:
        return self if base is self.base else self.on(base)

    def with_classes(self, name: str, *, as_text: bool = False) -> Table:
        is_raw = name in self.base.columns and not self.columns[name].made_by
        return self._after(self.base.with_classes(name, as_text=as_text)) if is_raw else self

    def for_recipe(self, recipe: Recipe) -> Table:
        return self._after(self.base.for_recipe(recipe))

    def for_features(self, names: Sequence[str]) -> Table:
        return self._after(self.base.for_features(names))

    def spillover(self, number: int) -> Spillover:
        return self.base.spillover(number)

    def sparing(self, names: Sequence[str]) -> Table:
        return self._after(self.base.sparing(names))

    def latitudes(self, name: str) -> Array | None:
        return self.base.latitudes(self.made_like.get(name, name))

    @property
    def innermost(self) -> Table:
        return self.base.innermost
