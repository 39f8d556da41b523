"""What every kind of input looks like from above: named columns, in parts that tasks can read."""

import bisect
import copy
import functools
import itertools
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from dask.task_spec import Task

from .._engines import Graph, current_engine
from .._errors import InputError, listing
from .location import Location

# A NumPy array with one or two dimensions, or a pandas extension array, for each column.
Columns: TypeAlias = dict[str, Any]

ARRAY = ""  # the name of a bare array's only column
INDEX = "\0index"  # a frame's index, as a column that no file can have
MAX_COLUMNS = 100_000
MAX_VECTOR = 10_000_000
_MOST_BYTES, _FEWEST_ROWS, _USUAL_BLOCKS = 32 * 2**20, 8192, 16


class Column(NamedTuple):
    dtype: Any
    elements: tuple[str, ...] | None = None  # the names in a column of vectors
    aside: str | None = None  # why it is no feature unless it is asked for
    problem: str | None = None  # why it cannot be read as numbers after all
    numeric_text: bool = False  # numbers that a frame holds as text or objects

    @property
    def number_type(self) -> np.dtype | None:
        """Its NumPy type, if it holds numbers."""
        if isinstance(self.dtype, pd.CategoricalDtype):
            return Column(self.dtype.categories.dtype).number_type
        if self.numeric_text or str(self.dtype).startswith("decimal"):
            return np.dtype(np.float64)
        dtype = getattr(self.dtype, "numpy_dtype", getattr(self.dtype, "subtype", self.dtype))
        return dtype if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else None

    def empty(self) -> Any:
        if self.elements is None and not isinstance(self.dtype, np.dtype):
            return pd.array([], self.dtype)
        return np.empty((0,) if self.elements is None else (0, len(self.elements)), self.dtype)


class Part(NamedTuple):
    n_rows: int | None
    origin: str  # the file, or what stands for it in a message
    first_row: int = 0  # within the origin


def unique_name(prefix: str) -> str:
    """Dask takes equal keys for equal values, so nothing here is ever named after its content."""
    return f"{prefix}-{uuid.uuid4().hex}"


def element_names(name: str, width: int, where: object) -> tuple[str, ...]:
    if width > MAX_VECTOR:
        raise InputError(f"{where} has vectors of {width:,} numbers, and the limit is {MAX_VECTOR:,}.")
    return tuple(f"{name}[{i}]" if name else str(i) for i in range(width))


def check_names(names: Sequence[str], where: object) -> None:
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{where} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    index = pd.Index(names)
    if index.has_duplicates:
        raise InputError(f"{where} has several columns named {listing(index[index.duplicated()].unique())}.")


def check_same_names(first: object, names: Any, other: object, other_names: Any) -> None:
    lacks, adds = [n for n in names if n not in other_names], [n for n in other_names if n not in names]
    if lacks or adds:
        raise InputError(f"{other} has other columns than {first}: it lacks {listing(lacks)} and adds {listing(adds)}.")


def rows_per_block(n_rows: int, row_bytes: float, unit: int = 1) -> int:
    """A multiple of `unit` that depends on the data alone: enough blocks to share out, of bounded size."""
    rows = min(max(n_rows / _USUAL_BLOCKS, _FEWEST_ROWS), _MOST_BYTES / max(row_bytes, 1))
    even = -(-n_rows // max(1, int(np.ceil(n_rows / max(rows, 1)))))
    return max(1, round(even / unit)) * unit


def even_parts(n_rows: int, step: int, origin: str) -> list[Part]:
    return [Part(min(step, n_rows - start), origin, start) for start in range(0, max(n_rows, 1), step)]


class Source(ABC):
    name: str
    columns: dict[str, Column]
    parts: list[Part]
    named = True  # False if the columns are only numbered
    in_memory = False
    empty_index: Any = None  # a frame's index, with no rows

    def __init__(self) -> None:
        self.graph: Graph = {}  # tasks that reading depends on
        self.files: list[Location] = []
        self.sizes: list[int] = []
        self.details: dict[str, Any] = {}  # how it was read
        self.roles: dict[str, Any] = {}  # the label, weight or id that the format itself names
        self.coordinates: tuple[str, ...] = ()  # columns that say where each row lies

    @abstractmethod
    def read(self, part: int, names: Sequence[str]) -> Any:
        """A task, to be nested in another, that gives these `Columns` of one part."""

    @property
    def n_rows(self) -> int | None:
        counts = [part.n_rows for part in self.parts]
        return None if None in counts else sum(count or 0 for count in counts)

    @functools.cached_property
    def starts(self) -> list[int]:
        return [0, *itertools.accumulate(part.n_rows or 0 for part in self.parts)]

    def scan(self, prefix: str, names: Sequence[str], function: Callable[[Columns], Any]) -> list[Any]:
        """Run `function` on each part now."""
        name = unique_name(prefix)
        tasks = [Task((name, i), function, self.read(i, names)) for i in range(len(self.parts))]
        return current_engine().run(self.graph | {task.key: task for task in tasks}, [t.key for t in tasks], {})

    def counted(self) -> "Source":
        """The same source with every part's length known, which may take a pass."""
        if self.n_rows is not None:
            return self
        counts = self.scan("count-rows", list(self.columns)[:1], _length)
        twin = copy.copy(self)
        twin.__dict__.pop("starts", None)
        twin.parts = [part._replace(n_rows=count) for part, count in zip(self.parts, counts, strict=True)]
        return twin

    def read_rows(self, start: int, stop: int, names: Sequence[str]) -> Any:
        """Like `read`, for any run of rows of a counted source."""
        first = min(bisect.bisect_right(self.starts, start), len(self.parts)) - 1
        last = max(first + 1, bisect.bisect_left(self.starts, stop))
        offset = self.starts[first]
        reads = (self.read(part, names) for part in range(first, last))
        return Task(None, _cut, start - offset, stop - offset, *reads)


def _length(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def _cut(start: int, stop: int, *pieces: Columns) -> Columns:
    def join(arrays: list[Any]) -> Any:
        if len(arrays) == 1:
            return arrays[0]
        if all(isinstance(array, np.ndarray) for array in arrays):
            return np.ma.concatenate(arrays) if np.ma.isMaskedArray(arrays[0]) else np.concatenate(arrays)
        return pd.concat(map(pd.Series, arrays)).array

    return {name: join([piece[name] for piece in pieces])[start:stop] for name in pieces[0]}


class View(Source):
    """Another source with something changed."""

    def __init__(self, base: Source) -> None:
        self.__dict__.update({name: getattr(base, name) for name in _INHERITED}, base=base)

    base: Source


_INHERITED = (
    "name", "columns", "parts", "named", "in_memory", "graph", "files", "sizes", "details", "roles",
    "coordinates", "empty_index",
)  # fmt: skip


class Reblocked(View):
    """Parts of equal length."""

    def __init__(self, base: Source, step: int) -> None:
        super().__init__(base)
        self.parts = even_parts(base.n_rows or 0, step, base.name)

    def read(self, part: int, names: Sequence[str]) -> Any:
        return self.base.read_rows(self.starts[part], self.starts[part + 1], names)


class Joined(View):
    """The columns of a second source beside the first's, row by row, under names that start with `prefix`."""

    def __init__(self, base: Source, other: Source, prefix: str) -> None:
        base, other = base.counted(), other.counted()
        if base.n_rows != other.n_rows:
            raise InputError(
                f"Found inconsistent numbers of samples: {base.name} has {base.n_rows:,} rows, "
                f"but {other.name} has {other.n_rows:,}."
            )
        super().__init__(base)
        self.other, self.graph = other, base.graph | other.graph
        self.added = {prefix + name: name for name in other.columns if name != INDEX}
        self.columns = dict(base.columns)
        for new, old in self.added.items():
            column = other.columns[old]
            elements = column.elements and tuple(prefix + name for name in column.elements)
            self.columns[new] = column._replace(aside=other.name, elements=elements)

    def read(self, part: int, names: Sequence[str]) -> Any:
        added = {name: self.added[name] for name in names if name in self.added}
        own = self.base.read(part, [name for name in names if name not in added])
        if not added:
            return own
        beside = self.other.read_rows(self.starts[part], self.starts[part + 1], list(added.values()))
        return Task(None, _beside, own, beside, added)


def _beside(own: Columns, other: Columns, names: dict[str, str]) -> Columns:
    return own | {new: other[old] for new, old in names.items()}
