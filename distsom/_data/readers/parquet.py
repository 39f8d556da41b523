"""Parquet files, alone or as one table, with hive partitions."""

import json
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..._errors import InputError, listing
from ..._numerics import Array
from .. import notes
from ..columns import Column, Columns, Numbered, check_names, check_same_names, check_width
from ..inputs import glob_root, is_glob, matches_glob
from ..location import Location, reading
from ..stamps import Stamp, unchanged
from ..table import Partition, Read, Stacked, Table, rows_per_block
from .format import Format, Request
from .memory import STORED_INDEX


@contextmanager
def _opened(file: Location) -> Iterator[pq.ParquetFile]:
    with reading(file, "Parquet"), pa.OSFile(file.path) if file.local else file.open() as stream:
        yield pq.ParquetFile(stream, pre_buffer=not file.local, page_checksum_verification=True)


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _plain(kind: pa.DataType) -> pa.DataType:
    """The type without its encoding."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if _is_list(kind):
        return pa.large_list(kind.value_type)
    return pa.large_string() if kind in (pa.string(), pa.string_view()) else kind


class Footer(NamedTuple):
    stamp: Stamp
    types: dict[str, pa.DataType]
    groups: list[int]  # The number of rows in each row group.
    keys: dict[str, str | None]  # What the folders named key=value say.
    notes: notes.Notes
    pandas_index: list[str] | None  # The columns that pandas' metadata calls the index, if the file has such metadata.

    @property
    def file(self) -> Location:
        return self.stamp.file


def read_footer(file: Location, root: str = "") -> Footer:
    stamp = Stamp.of(file)
    with _opened(file) as parquet:
        schema, metadata = parquet.schema_arrow, parquet.metadata
        stored = {key: json.loads((schema.metadata or {}).get(key.encode(), "null")) for key in (notes.KEY, "pandas")}
        own = notes.Notes.decode(stored[notes.KEY])
        index = stored["pandas"] and [
            name for name in stored["pandas"].get("index_columns", []) if isinstance(name, str)
        ]
    check_names(schema.names, file)
    groups = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
    types = {field.name: _plain(field.type) for field in schema}
    pairs = [unquote(folder).split("=", 1) for folder in file.path[len(root) :].split("/")[:-1] if "=" in folder]
    keys = {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs if key not in types}
    return Footer(stamp, types, groups, keys, own, index)


def _check_no_part_is_lost(at: Location, footers: list[Footer]) -> None:
    """Each file of a folder that we wrote says how many there are."""
    found = {footer.file.path for footer in footers}
    ours = {footer.file.parent.path: footer for footer in footers if footer.file.name.startswith("part-")}
    is_pattern = is_glob(at)
    for footer in ours.values():
        parts = (footer.file.parent / notes.part_name(number) for number in range(footer.notes.n_parts or 0))
        absent = (part for part in parts if part.path not in found)
        if lost := [part.name for part in absent if not is_pattern or matches_glob(part, at)]:
            raise InputError(
                f"{footer.file.parent} has lost {len(lost):,} of its {footer.notes.n_parts:,} parts: {listing(lost)}. "
                "Write it again."
            )


def _common_types(footers: list[Footer]) -> dict[str, pa.DataType]:
    first, types = footers[0], dict(footers[0].types)
    for footer in footers[1:]:
        check_same_names(first.file, [*first.types, *first.keys], footer.file, [*footer.types, *footer.keys])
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


def _vector_length(footers: list[Footer], name: str) -> int:
    for footer in footers:
        with _opened(footer.file) as parquet:
            for batch in parquet.iter_batches(256, columns=[name]):
                if len(lengths := pc.list_value_length(batch[0]).drop_null()):
                    return check_width(lengths[0].as_py(), footer.file)
    return 0


def _common_columns(footers: list[Footer]) -> dict[str, Column]:
    first = footers[0]
    columns: dict[str, Column] = {}
    for name, kind in _common_types(footers).items():
        column = Column(pd.ArrowDtype(kind))
        if _is_list(kind) and (dtype := Column(pd.ArrowDtype(kind.value_type)).number_type) is not None:
            stored_names = None if columns else first.notes.feature_names
            column = Column(dtype, stored_names or Numbered(name, range(_vector_length(footers, name))))
        if name in first.keys:
            column = column._replace(aside="partition key")
        elif name in (first.pandas_index or ()) or STORED_INDEX.fullmatch(name):
            column = column._replace(aside="row index")
        columns[name] = first.notes.applied(name, column)
    return columns


def _vectors(cells: pa.ChunkedArray, width: int, name: str, partition: Partition) -> Array:
    lengths = pc.list_value_length(cells).fill_null(width).to_numpy()
    if (wrong := np.flatnonzero(lengths != width)).size:
        raise InputError(
            f"{partition.where(wrong[0])}: column {name!r} holds {lengths[wrong[0]]} numbers, not {width}."
        )
    flat = pc.list_flatten(cells).to_numpy().reshape(len(cells) - cells.null_count, width)
    if not cells.null_count:
        return flat
    rows = np.full((len(cells), width), np.nan)
    rows[cells.is_valid().to_numpy()] = flat
    return rows


def _read_groups(
    stamp: Stamp,
    groups: range,
    partition: Partition,
    keys: Mapping[str, str | None],
    wanted: Mapping[str, pa.DataType | int],
) -> Columns:
    """`wanted` gives the type of each plain column, and the width of each column of vectors."""
    with unchanged([stamp]), _opened(stamp.file) as parquet:
        table = parquet.read_row_groups(groups, [name for name in wanted if name not in keys], use_threads=False)
        stored, columns = dict(zip(table.column_names, table.columns, strict=True)), {}
        for name, kind in wanted.items():
            cells = pa.repeat(keys[name], table.num_rows) if name in keys else stored[name]
            if isinstance(kind, int):
                columns[name] = _vectors(cells, kind, name, partition)
            else:
                columns[name] = pd.arrays.ArrowExtensionArray(cells.cast(kind))
    return columns


class ParquetTable(Table):
    """One file, in runs of whole row groups of about `step` rows."""

    def __init__(self, footer: Footer, columns: dict[str, Column], step: int) -> None:
        super().__init__(str(footer.file))
        self.columns, self.named, self.roles = columns, footer.notes.named, dict(footer.notes.roles)
        self.stamps, self.file_sizes, self._keys = [footer.stamp], [footer.stamp.size or 0], footer.keys
        self.details, self.recipe = {"format": "Parquet"}, footer.notes.recipe
        self._groups: list[range] = []
        first, first_row, n_rows = 0, 0, 0
        for group, following in enumerate([*footer.groups, None]):
            if following is None or (n_rows and n_rows + following / 2 > step):
                self.partitions.append(Partition(n_rows, self.name, first_row))
                self._groups.append(range(first, group))
                first, first_row, n_rows = group, first_row + n_rows, 0
            n_rows += following or 0

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        columns = ((name, self.columns[name]) for name in names)
        wanted = {name: getattr(column.dtype, "pyarrow_dtype", column.width) for name, column in columns}
        return Read(_read_groups, self.stamps[0], self._groups[number], self.partitions[number], self._keys, wanted)


class Parquet(Format):
    name, suffixes, magic = "Parquet", (".parquet", ".parq", ".pq"), b"PAR1"

    def open(self, at: Location, files: list[Location], request: Request) -> Table:
        root = glob_root(at)
        with ThreadPoolExecutor(16) as pool:
            footers = list(pool.map(lambda file: read_footer(file, root), files))
        for source in request.sources:
            below = f"{glob_root(source)}/"
            _check_no_part_is_lost(source, [footer for footer in footers if footer.file.path.startswith(below)])
        columns = _common_columns(footers)
        row_bytes = sum(max(getattr(c.number_type, "itemsize", 8), 4) * max(c.width, 1) for c in columns.values())
        step = rows_per_block(sum(sum(footer.groups) for footer in footers), row_bytes)
        table = Stacked(str(at), [ParquetTable(footer, columns, step) for footer in footers])
        table.details["row_groups"] = sum(len(footer.groups) for footer in footers)
        return table
