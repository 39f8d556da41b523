"""Parquet files, alone or as one table, with hive partitions."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from dask.task_spec import Task

from ..._errors import InputError
from ..location import Location, reading
from ..source import (
    Column,
    Columns,
    Part,
    Source,
    check_names,
    check_same_names,
    element_names,
    rows_per_block,
)


@contextmanager
def _opened(file: Location) -> Any:
    with reading(file, "Parquet"), pa.OSFile(file.path) if file.local else file.open() as stream:
        yield pq.ParquetFile(stream, pre_buffer=not file.local)


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _plain(kind: pa.DataType) -> pa.DataType:
    """The type without its encoding."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if _is_list(kind):
        return pa.large_list(kind.value_type)
    return pa.large_string() if kind in (pa.string(), pa.string_view()) else kind


class _Footer(NamedTuple):
    file: Location
    size: int
    types: dict[str, pa.DataType]
    notes: dict[bytes, bytes]
    groups: list[int]  # rows in each row group
    keys: dict[str, str | None]  # from the folders named key=value


def _inspect(file: Location, root: int) -> _Footer:
    with _opened(file) as parquet:
        schema, metadata = parquet.schema_arrow, parquet.metadata
    check_names(schema.names, file)
    groups = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
    pairs = [unquote(folder).split("=", 1) for folder in file.path[root:].split("/")[:-1] if "=" in folder]
    keys = {k: None if v == "__HIVE_DEFAULT_PARTITION__" else v for k, v in pairs if k not in schema.names}
    types = {field.name: _plain(field.type) for field in schema}
    return _Footer(file, file.fs.size(file.path), types, schema.metadata or {}, groups, keys)


def _common_types(footers: list[_Footer]) -> dict[str, pa.DataType]:
    first, types = footers[0], dict(footers[0].types)
    for footer in footers:
        check_same_names(first.file, first.types | first.keys, footer.file, footer.types | footer.keys)
        check_same_names(first.file, first.keys, footer.file, footer.keys)
        for name, kind in footer.types.items():
            if kind != types[name]:
                try:
                    pair = [pa.schema([(name, kind)]), pa.schema([(name, types[name])])]
                    types[name] = pa.unify_schemas(pair, promote_options="permissive")[0].type
                except pa.ArrowException:
                    raise InputError(
                        f"Column {name!r} holds {kind} in {footer.file}, but {types[name]} in {first.file}."
                    ) from None
    for name in first.keys:
        values = {footer.keys[name] for footer in footers} - {None}
        whole = all(v and len(v) < 19 and v.removeprefix("-").isdecimal() and str(int(v)) == v for v in values)
        types[name] = pa.int64() if whole else pa.large_string()
    return types


def _vector_length(footers: list[_Footer], name: str) -> int:
    for footer in footers:
        with _opened(footer.file) as parquet:
            for batch in parquet.iter_batches(256, columns=[name]):
                if len(lengths := pc.list_value_length(batch[0]).drop_null()):
                    return lengths[0].as_py()
    return 0


def _vectors(cells: Any, width: int, name: str, file: Location, first_row: int) -> np.ndarray:
    lengths = pc.list_value_length(cells).fill_null(width).to_numpy()
    if (wrong := np.flatnonzero(lengths != width)).size:
        row = wrong[0]
        raise InputError(
            f"{file}, row {first_row + row + 1:,}: column {name!r} holds {lengths[row]} numbers, not {width}."
        )
    flat = pc.list_flatten(cells).to_numpy().reshape(len(cells) - cells.null_count, width)
    if not cells.null_count:
        return flat
    rows = np.full((len(cells), width), np.nan)
    rows[cells.is_valid().to_numpy()] = flat
    return rows


def _read(file: Location, groups: range, first_row: int, keys: dict[str, Any], wanted: dict[str, Column]) -> Columns:
    with _opened(file) as parquet:
        table = parquet.read_row_groups(groups, [name for name in wanted if name not in keys], use_threads=False)
        columns: Columns = {}
        for name, column in wanted.items():
            if column.elements is not None:
                columns[name] = _vectors(table[name], len(column.elements), name, file, first_row)
                continue
            cells = pa.repeat(keys[name], table.num_rows) if name in keys else table[name]
            columns[name] = pd.arrays.ArrowExtensionArray(cells.cast(column.dtype.pyarrow_dtype))
    return columns


class ParquetSource(Source):
    def __init__(self, at: Location, files: list[Location]) -> None:
        super().__init__()
        self.name, self.files, self.columns, self.parts = str(at), files, {}, []
        root = len(at.folder)
        with ThreadPoolExecutor(16) as pool:
            footers = list(pool.map(lambda file: _inspect(file, root), files))
        first = footers[0]
        with reading(first.file, "Parquet"):
            notes = json.loads(first.notes.get(b"distsom", "{}"))
            index = json.loads(first.notes.get(b"pandas", "{}")).get("index_columns", [])
        aside = {name: "row index" for name in index if isinstance(name, str)}
        aside |= dict.fromkeys(first.keys, "partition key") | notes.get("aside", {})
        self.roles, self.named = notes.get("roles", {}), notes.get("named", True)
        for name, kind in _common_types(footers).items():
            column = Column(pd.ArrowDtype(kind))
            if _is_list(kind) and (dtype := Column(pd.ArrowDtype(kind.value_type)).number_type) is not None:
                column = Column(dtype, element_names(name, _vector_length(footers, name), at))
                if "feature_names" in notes and not self.columns:
                    column = column._replace(elements=tuple(notes["feature_names"]))
            self.columns[name] = column._replace(aside=aside.get(name))
        row_bytes = sum(
            max(getattr(c.number_type, "itemsize", 8), 4) * len(c.elements or "1") for c in self.columns.values()
        )
        step = rows_per_block(sum(sum(footer.groups) for footer in footers), row_bytes)
        self.reads: list[tuple[_Footer, range]] = []
        for footer in footers:
            self._add_parts(footer, step)
        self.sizes = [footer.size for footer in footers]
        self.details = {
            "format": "Parquet",
            "files": len(files),
            "row_groups": sum(len(f.groups) for f in footers),
        }

    def _add_parts(self, footer: _Footer, step: int) -> None:
        """Runs of whole row groups, each of about `step` rows."""
        first, first_row, n_rows = 0, 0, 0
        for group, following in enumerate([*footer.groups, None]):
            if following is None or (n_rows and n_rows + following / 2 > step):
                self.parts.append(Part(n_rows, str(footer.file), first_row))
                self.reads.append((footer, range(first, group)))
                first, first_row, n_rows = group, first_row + n_rows, 0
            n_rows += following or 0

    def read(self, part: int, names: Sequence[str]) -> Any:
        footer, groups = self.reads[part]
        wanted = {name: self.columns[name] for name in names}
        return Task(None, _read, footer.file, groups, self.parts[part].first_row, footer.keys, wanted)
