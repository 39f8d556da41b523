"""The blocks that a model reads: a dataset, checked against what the model needs."""

import copy
import functools
import operator
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from dask.task_spec import Task, TaskRef

from .._engines import Graph, current_engine
from .._errors import InputError, listing
from .blocks import Assembler, Block, Cell, Layout
from .dataset import Dataset, open_dataset
from .readers import is_path
from .readers.memory import MemorySource, from_object
from .source import ARRAY, INDEX, Joined, Part, Reblocked, Source, unique_name

_BESIDE_EACH_ROW = 36  # bytes of weight and hints
_LONGEST_RUN, _RUNS_PER_THREAD = 8, 8


def as_dataset(data: Any, y: Any = None, sample_weight: Any = None) -> Dataset:
    """`data` with the arguments that go beside it, each a column's name or something with a value per row."""
    if is_path(data):
        data = open_dataset(data, label=y if isinstance(y, str) else None)
    elif not isinstance(data, Dataset):
        source = from_object(data, "X")
        if ARRAY in source.columns and source.columns[ARRAY].elements is None:
            raise InputError(
                "X is one-dimensional, but a model needs the shape (rows, features). Reshape your data: "
                "X.reshape(1, -1) for one row, or X.reshape(-1, 1) for one feature."
            )
        data = Dataset(source)
    for role, name, given in (("label", "y", y), ("weight", "sample_weight", sample_weight)):
        if isinstance(given, str):
            data = data._with(**{role: given})
        elif role == "weight" and np.isscalar(given):
            raise InputError(f"sample_weight must have one value for each row, not be {given!r}.")
        elif given is not None:
            joined = join(data._source, given, name)
            data = data._with(joined, **{role: list(joined.added)})
    return data


def join(source: Source, other: Any, name: str) -> Joined:
    return Joined(source, from_object(other, name), f"\0{name}\0")


def pick_features(data: Dataset, names: Sequence[str] | None, count: int, model: str) -> Dataset:
    """The features that a model was fitted on: by name where both sides have names, else by position."""
    source = data._source
    if names is not None and source.named:
        absent = [name for name in names if name not in data._places]
        if absent:
            raise InputError(
                f"The feature names should match those that were passed during fit: {source.name} lacks "
                f"{listing(absent)}. It has {listing(data.feature_names)}."
            )
        if data._chosen is not None and set(data.feature_names) != set(names):
            raise InputError(f"{model} was fitted on {listing(names)}, not on {listing(data.feature_names)}.")
        return data._with(features=list(names))
    if len(data._features) != count:
        raise InputError(
            f"{source.name} has {len(data._features)} features, but {model} is expecting {count} features as input."
        )
    return data


def warn_of_left_out(data: Dataset) -> None:
    if text := [name for name, reason in data.left_out.items() if reason == "not numeric"]:
        warnings.warn(f"Columns that are not numeric were left out: {listing(text)}.", UserWarning, stacklevel=4)


def _number_type(source: Source, cells: tuple[Cell, ...]) -> np.dtype:
    """float32 if that holds every cell exactly."""
    types: list[np.dtype] = [np.dtype(np.float32)]
    for name in dict.fromkeys(cell.column for cell in cells):
        column = source.columns[name]
        if column.problem:
            raise InputError(column.problem)
        kind = getattr(column.dtype, "kind", "O")
        if kind == "c":
            raise InputError(f"Complex data not supported: {source.name} holds {column.dtype}.")
        if column.number_type is None and not pd.api.types.is_string_dtype(column.dtype):
            raise InputError(f"Column {name!r} of {source.name} holds {column.dtype}, not numbers.")
        types.append(column.number_type or np.dtype(np.float64))
    return np.dtype(np.float32 if np.result_type(*set(types)) == np.float32 else np.float64)


class Feed:
    def __init__(
        self,
        data: Dataset,
        *,
        label: str | None = None,  # read the label column as "classes" or as "targets"
        weighted: bool = False,
        values: Sequence[str] = (),
        carried: dict[str, str] | None = None,
        missing: str = "error",
    ) -> None:
        source = self.source = data._source
        if not data._features:
            raise InputError(
                f"{source.name} has 0 feature(s) (shape=({data.n_samples}, 0)) while a minimum of 1 is required. "
                f"Left out: {listing(f'{name} ({reason})' for name, reason in data.left_out.items())}."
            )
        self.layout = layout = Layout(
            features=data._features,
            dtype=_number_type(source, data._features),
            label=data._role("label") if label else (),
            weight=data._role("weight") if weighted else (),
            values=data._cells(values),
            carried=tuple((carried or {}).items()),
            targets=label == "targets",
            missing=missing,
        )
        if label == "classes" and len(layout.label) > 1:
            raise InputError(f"y should be a 1d array: classes take one column, not {len(layout.label)}.")
        _number_type(source, layout.weight + layout.values + layout.label * layout.targets)
        self.assemble = Assembler(layout, carried is not None and INDEX in source.columns)
        self.graph: Graph = source.graph
        self._kept: tuple[str, int] | None = None  # the name of the runs of blocks that are kept, and their length

    @property
    def n_blocks(self) -> int:
        return len(self.source.parts)

    @functools.cached_property
    def n_rows(self) -> int | None:
        return self.source.n_rows

    def run_length(self, n_blocks: int) -> int:
        """How many neighbours one task should take, of so many blocks at once: a power of two.

        A task costs a cluster milliseconds, and threads next to nothing. Blocks that come from the caller's
        graph may lie on different workers, so they go singly.
        """
        engine = current_engine()
        if engine.shares_memory or self.source.graph:
            return 1
        longest = self._kept[1] if self._kept else _LONGEST_RUN
        return min(longest, 1 << (n_blocks // (2 * _RUNS_PER_THREAD * engine.capacity().threads)).bit_length())

    def block(self, part: int) -> Any:
        """A task, perhaps on others in `graph`, that gives a `Block`."""
        if self._kept:
            name, length = self._kept
            return Task(None, operator.getitem, TaskRef((name, part // length)), part % length)
        start = None if self.n_rows is None else self.source.starts[part]
        return Task(None, self.assemble, self.source.read(part, self.assemble.names), self.source.parts[part], start)

    def upstream(self, tasks: Graph) -> Graph:
        """These tasks, and those of `graph` that they need."""
        graph = dict(tasks)
        needed = [key for task in tasks.values() for key in task.dependencies]
        while needed:
            key = needed.pop()
            if key not in graph and key in self.graph:
                graph[key] = self.graph[key]
                needed += getattr(graph[key], "dependencies", ())
        return graph

    def empty_block(self) -> Block:
        columns = {name: self.source.columns[name].empty() for name in self.assemble.names}
        if INDEX in columns:
            columns[INDEX] = self.source.empty_index
        return self.assemble(columns, Part(0, self.source.name), 0)

    def over(self, source: Source) -> "Feed":
        feed = copy.copy(self)
        feed.__dict__.pop("n_rows", None)
        feed.source = source
        return feed

    def in_equal_blocks(self) -> "Feed":
        source = self.source.counted()
        lengths = [part.n_rows or 0 for part in source.parts]
        equal = len(set(lengths[:-1])) <= 1 and 0 < lengths[-1] <= lengths[0]
        return self.over(source if equal else Reblocked(source, max(*lengths, 1)))

    def resident(self) -> "Feed":
        """For several passes: the same blocks, held in the workers' memory if they fit there."""
        engine, source, layout = current_engine(), self.source, self.layout
        row_bytes = len(layout.features) * layout.dtype.itemsize
        base = source
        while isinstance(base, Joined):
            base = base.base
        if engine.shares_memory and isinstance(base, MemorySource):
            array = base.data.get(ARRAY)
            if type(array) is np.ndarray and array.flags.c_contiguous and array[:1].nbytes == row_bytes:
                row_bytes *= array.dtype != layout.dtype  # blocks are then views of the caller's array
        label_bytes = 8 * len(layout.label) if layout.targets else 64 * len(layout.label)
        if (self.n_rows or 0) * (row_bytes + _BESIDE_EACH_ROW + label_bytes) > engine.capacity().cache:
            return self
        feed, name, length = copy.copy(self), unique_name("read-block"), self.run_length(self.n_blocks)
        runs = enumerate(in_runs(range(self.n_blocks), length))
        tasks = {(name, i): Task((name, i), _together, *map(self.block, run)) for i, run in runs}
        feed.graph, feed._kept = engine.keep(self.graph | tasks, list(tasks)), (name, length)
        return feed


def in_runs(items: Sequence[Any], length: int) -> list[Sequence[Any]]:
    return [items[first : first + length] for first in range(0, len(items), length)]


def _together(*blocks: Block) -> tuple[Block, ...]:
    return blocks


def identifying_columns(data: Dataset) -> dict[str, str]:
    """What per-row results carry, so that they join back to their rows."""
    source = data._source
    carried = {}
    for cell in data._role("id"):
        carried["id"] = cell.column
        if cell.element is not None:
            raise InputError(f"The id must be a column of its own, but {cell.name!r} is part of an array.")
    return carried | {name: name for name in source.coordinates}
