"""Any input, written again as well-chunked Zarr or Parquet."""

import functools
from typing import Any

from dask.task_spec import Task

from .._errors import InputError
from .blocks import Assembler, Layout
from .dataset import Dataset
from .feed import Feed
from .source import ARRAY, INDEX, Columns, Reblocked, rows_per_block
from .writers import output_kind, write_table


def _converted(assemble: Assembler, layout: Layout, name: str, others: dict[str, Any], read: Any) -> Columns:
    columns, part = read
    rows = assemble(columns, part, None).rows
    features = {name: rows} if name else {cell.name: rows[:, i] for i, cell in enumerate(layout.features)}
    if not name:  # Parquet has a type for each column, so each keeps its own
        features |= {cell.name: columns[cell.column] for cell in layout.features if cell.element is None}
    return features | {new: columns[old] if i is None else columns[old][:, i] for new, (old, i) in others.items()}


def _pair(*values: Any) -> tuple[Any, ...]:
    return values


def convert(data: Dataset, path: Any, verbose: bool) -> None:
    """In Zarr the features are one array. In Parquet each is a column, unless there are very many."""
    kind = output_kind(path, ("zarr", "parquet"))
    feed = Feed(data, missing="ignore")
    source, layout = data._source.counted(), feed.layout
    if not source.n_rows:
        raise InputError(f"{source.name} has no rows.")
    used = {cell.column for cell in layout.features} | {INDEX, ARRAY}
    others: dict[str, Any] = {name: (name, None) for name in source.columns if name not in used}
    others |= {cell.name: (cell.column, cell.element) for role in data._roles for cell in data._role(role)}
    others = {name: place for name, place in others.items() if kind == "zarr" or name not in data.feature_names}
    for name, _ in others.values():
        if (problem := source.columns[name].problem) and source.columns[name].number_type is not None:
            raise InputError(problem.replace(", or leave the column out of the features", ""))
    names = list(dict.fromkeys([*feed.assemble.names, *(old for old, _ in others.values())]))
    row_bytes = len(layout.features) * layout.dtype.itemsize + 8 * len(others)
    source = Reblocked(source, rows_per_block(source.n_rows, 2 * row_bytes))
    matrix = "features" + "_" * sum(name.startswith("features") for name in others)
    matrix = matrix if kind == "zarr" or len(layout.features) > 10_000 else ""
    make = functools.partial(_converted, feed.assemble, layout, matrix, others)
    notes = {
        "named": source.named,
        "roles": {role: [cell.name for cell in data._role(role)] for role in data._roles},
        "aside": {name: data.left_out.get(name, "not chosen") for name in others},
        **({"feature_names": data.feature_names} if matrix else {}),
    }
    empty = make(({name: source.columns[name].empty() for name in names}, source.parts[0]))

    def block(part: int) -> Any:
        return Task(None, _pair, source.read(part, names), source.parts[part])

    write_table(source, source.graph, block, make, empty, path, kind, notes, verbose)
