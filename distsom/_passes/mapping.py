"""A result for every row: in memory for input in memory, a Dask collection for lazy input, or a file."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from dask.task_spec import DataNode, Task, TaskRef

from .._data.blocks import Block
from .._data.feed import Feed
from .._data.source import Columns, unique_name
from .._engines import Graph, current_engine
from .._errors import InputError
from .._numerics import Array
from .._numerics.threads import serial_blas


def _apply(function: Callable[[Block], Any], block: Block) -> Any:
    with serial_blas():
        return function(block)


def _graph(feed: Feed, function: Callable[[Block], Any], name: str, *suffix: int) -> tuple[Graph, list[Any]]:
    if feed.n_rows == 0:
        raise InputError(f"{feed.source.name} has no rows.")
    model = DataNode(unique_name("model"), function)
    tasks = [Task((name, i, *suffix), _apply, TaskRef(model.key), feed.block(i)) for i in range(feed.n_blocks)]
    return feed.upstream({node.key: node for node in [model, *tasks]}), [task.key for task in tasks]


def map_to_array(feed: Feed, function: Callable[[Block], Array], task: str) -> Any:
    name = unique_name(task)
    if feed.source.in_memory:
        pieces = current_engine().run(*_graph(feed, function, name), {})
        return np.concatenate(pieces)
    from dask.array import Array as DaskArray

    empty = _apply(function, feed.empty_block())
    graph, _ = _graph(feed, function, name, *[0] * (empty.ndim - 1))
    lengths = tuple(np.nan if part.n_rows is None else part.n_rows for part in feed.source.parts)
    return DaskArray(graph, name, (lengths, *((size,) for size in empty.shape[1:])), meta=empty)


def _with_carried(function: Callable[[Block], Columns], block: Block) -> Columns:
    results = _apply(function, block)
    # A coordinate may be called "row" or "node" too.
    return {f"{name}_" if name in results else name: cells for name, cells in block.carried.items()} | results


def _frame(function: Callable[[Block], Columns], block: Block) -> pd.DataFrame:
    start = block.start or 0
    index = pd.RangeIndex(start, start + len(block.rows)) if block.index is None else block.index
    frame = pd.DataFrame({name: pd.Series(cells, dtype=_kept(cells)) for name, cells in function(block).items()})
    return frame.set_axis(index)


def _kept(cells: Any) -> Any:
    """pandas would choose a type for objects by their values, and so differently in an empty block."""
    return object if cells.dtype == object else None


def map_to_frame(feed: Feed, function: Callable[[Block], Columns], task: str, *, carry: bool = True) -> Any:
    """The index is that of an input frame, or else counts the rows."""
    make = functools.partial(_frame, functools.partial(_with_carried, function) if carry else function)
    graph, keys = _graph(feed, make, unique_name(task))
    if feed.source.in_memory:
        return pd.concat(current_engine().run(graph, keys, {}))
    from dask.dataframe import from_graph

    return from_graph(_Opaque(graph), _apply(make, feed.empty_block()), (None,) * (len(keys) + 1), keys, task)


class _Opaque(dict[Any, Any]):
    """A graph that Dask names by its first key, which is unique, and not by hashing all that is in it."""

    def __dask_tokenize__(self) -> Any:
        return next(iter(self))


def map_to_file(feed: Feed, function: Callable[[Block], Columns], path: Any, verbose: bool) -> None:
    from .._data.writers import output_kind, write_table

    kind = output_kind(path, ("parquet", "zarr", "csv"))
    feed = feed.in_equal_blocks() if kind == "zarr" else feed
    if feed.n_rows == 0:
        raise InputError(f"{feed.source.name} has no rows.")
    make = functools.partial(_with_carried, function)
    write_table(feed.source, feed.graph, feed.block, make, make(feed.empty_block()), path, kind, {}, verbose)
