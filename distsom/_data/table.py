"""What every kind of input looks like from above: named columns, in partitions that can be read one by one."""

import bisect
import copy
import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from .._errors import InputError, listing, warn
from .._numerics import Array
from .columns import Column, Columns, Numbered, check_same_names, concatenate
from .faults import again_if_broken
from .inputs import Inputs
from .location import Location, Need
from .recipe import Recipe, another_recipe
from .spillover import Spillover
from .stamps import Stamp
from .units import check_same_units

if TYPE_CHECKING:
    from .request import Request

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
    is_on_ray = False  # Whether its rows lie in Ray's object store.
    is_field = False  # Whether its rows are the samples of a gridded field.
    has_blanks = False  # Whether its file may mark a whole row as holding no data, as a scene does its empty pixels.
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
        self.originals: list[Stamp] = []  # The user's files, if its rows were parsed or unpacked from such.
        self.files: list[Location] = []  # Those that its rows come from.
        self.file_sizes: list[int] = []
        self.raw_vector_of: dict[str, str] = {}  # For each derived vector, a raw one with the same cells.
        self.details: dict[str, object] = {}  # How it was read.
        self.roles: dict[str, Sequence[str]] = {}  # The label, weight or id that the format itself names.
        self.unread: dict[str, str] = {}  # What else the file holds that could have been a column, and why it is not.
        self.aliases: dict[str, str] = {}  # Further names of columns.
        self.axes: dict[str, Array] = {}  # If the raw rows are points of a grid, its coordinates.
        self.axis_attributes: dict[str, Mapping[str, object]] = {}

    @abstractmethod
    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        """These columns of one partition."""

    def for_request(self, request: "Request") -> "Table":
        """The same rows as a later request needs them, for a reader whose types or names depend on what is asked."""
        return self

    def files_in(self, number: int) -> tuple[Sequence[int], Sequence[int]] | None:
        """If a partition may span files: the place in `files` of each run of its rows, and the length of each."""
        return None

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

    @property
    def is_held_in_memory(self) -> bool:
        """Whether its rows lie in the caller's memory or in Ray's, so that no worker can read them for itself."""
        return self.in_memory or self.innermost.is_on_ray

    @property
    def file_totals(self) -> dict[str, int]:
        """For logs and model files."""
        return {"n_files": len(self.files), "n_bytes": sum(self.file_sizes)} if self.file_sizes else {}

    def no_rows(self, more: str = "") -> InputError:
        return InputError(f"{self.name} has no rows{' that pass the filter in where' * self.filters_rows}{more}.")

    @functools.cached_property
    def starts(self) -> list[int]:
        """The number of each partition's first row, and then the number of rows, if they have been counted."""
        return [0, *itertools.accumulate(partition.n_rows or 0 for partition in self.partitions)]

    @functools.cached_property
    def n_rows(self) -> int | None:
        return None if any(partition.n_rows is None for partition in self.partitions) else self.starts[-1]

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
            check_same_names(first, names, other, own, "List features that every file has, or leave a file out.")
    if odd:
        warn(f"These columns were not read, since only some of the files have them: {listing(odd, 20)}.")
    return [name for name in names if name in shared]


def _common_type(one: Column, other: Column) -> np.dtype | None:
    """For columns of two types: the type that holds the cells of both, if there is one."""
    kinds = {one.dtype.kind, other.dtype.kind}
    if all(isinstance(own.dtype, np.dtype) for own in (one, other)) and any(map(kinds.issubset, ("biuf", "M", "S"))):
        return np.result_type(one.dtype, other.dtype)
    return np.dtype(object) if kinds <= set("OU") else None


def _check_same_elements(name: str, first: Table, other: Table) -> None:
    """Elements with names of their own may come in any order."""
    own, others = first.columns[name].elements, other.columns[name].elements
    if own == others:
        return
    if own is None or others is None or isinstance(own, Numbered) or isinstance(others, Numbered):
        raise InputError(
            f"{other.name} holds {other.columns[name].width:,} values in each row{f' of {name!r}' * bool(name)}, "
            f"but {first.name} holds {first.columns[name].width:,}, or under other names."
        )
    check_same_names(first.name, own, other.name, others, "Save the files with the same features.")


def _common_column(name: str, tables: Sequence[Table]) -> Column:
    first = tables[0]
    common = first.columns[name]
    check_same_units(name or "The array", ((table.name, table.columns[name].units) for table in tables))
    for table in tables[1:]:
        twin = table.columns[name]
        _check_same_elements(name, first, table)
        if twin.dtype != common.dtype:
            if (dtype := _common_type(common, twin)) is None:
                raise InputError(
                    f"{table.name} holds {twin.dtype}{f' in {name!r}' * bool(name)}, but {first.name} holds "
                    f"{common.dtype}. Save the files with the same types."
                )
            common = common._replace(dtype=dtype)
        if twin.density is not None:
            common = common._replace(density=max(twin.density, common.density or 0))
    return common


def _element_orders(common: Mapping[str, Column], table: Table) -> dict[str, Array]:
    """For each vector whose elements this table has in another order, the place there of each common element."""
    pairs = ((name, column.elements, table.columns[name].elements) for name, column in common.items())
    return {name: pd.Index(own).get_indexer(pd.Index(wanted)) for name, wanted, own in pairs if own != wanted}


def _in_common_form(types: dict[str, np.dtype], orders: dict[str, Array], columns: Columns) -> Columns:
    columns = columns | {name: columns[name][:, order] for name, order in orders.items()}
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
        self.recipe, self.named, self.roles = first.recipe, first.named, first.roles
        self.unread = {name: reason for table in tables for name, reason in table.unread.items()}
        orders = {id(table.columns): _element_orders(self.columns, table) for table in distinct}
        self._orders = [orders[id(table.columns)] for table in tables]
        self.empty_index, self.coordinates = first.empty_index, first.coordinates
        self.has_blanks = any(table.has_blanks for table in tables)
        self.axes = {} if tables[1:] else first.axes
        self.details = first.details | {"files": len(tables)}
        self._places = [(part, number) for part, table in enumerate(tables) for number in range(len(table.partitions))]
        self.partitions = [tables[part].partitions[number] for part, number in self._places]
        self.stamps = [stamp for table in tables for stamp in table.stamps]
        self.file_sizes = [size for table in tables for size in table.file_sizes]

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        part, own_number = self._places[number]
        table, common = self._tables[part], {name: self.columns[name] for name in names if name in self.columns}
        types = {n: c.dtype for n, c in common.items() if c.dtype != table.columns[n].dtype and c.density is None}
        orders = {name: order for name, order in self._orders[part].items() if name in common}
        read = table.read(own_number, names)
        return Read(_in_common_form, types, orders, read) if types or orders else read

    def for_request(self, request: "Request") -> Table:
        """Its parts then have the same columns and partitions as before."""
        tables = [table.for_request(request) for table in self._tables]
        if all(new is old for new, old in zip(tables, self._tables, strict=True)):
            return self
        twin = copy.copy(self)
        twin._tables = tables  # noqa: SLF001
        return twin

    def spillover(self, number: int) -> Spillover:
        part, own_number = self._places[number]
        return self._tables[part].spillover(own_number)

    @property
    def parts(self) -> Sequence[Table]:
        return self._tables


class Derived(Table, ABC):
    """A table that is made from the rows of another, each on its own. It starts out as that one."""

    def __init__(self, base: Table) -> None:
        super().__init__(base.name)
        self.base, self.partitions = base, base.partitions
        self.columns, self.raw_vector_of = dict(base.columns), dict(base.raw_vector_of)
        self.inputs, self.stamps, self.files, self.file_sizes = base.inputs, base.stamps, base.files, base.file_sizes
        self.details, self.roles, self.unread, self.recipe = base.details, base.roles, base.unread, base.recipe
        self.named, self.in_memory, self.view_type = base.named, base.in_memory, base.view_type
        self.is_field, self.has_blanks = base.is_field, base.has_blanks
        self.is_callers_chunks, self.filters_rows = base.is_callers_chunks, base.filters_rows
        self.empty_index, self.coordinates, self.aliases = base.empty_index, base.coordinates, base.aliases

    def spillover(self, number: int) -> Spillover:
        return self.base.spillover(number)

    def latitudes(self, name: str) -> Array | None:
        return self.base.latitudes(self.raw_vector_of.get(name, name))

    @property
    def innermost(self) -> Table:
        return self.base.innermost
