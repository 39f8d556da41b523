"""Parquet files, alone or as one table, with hive partitions."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..._errors import InputError, listing
from ..._numerics import Array
from ..._urls import without_query
from .. import notes
from ..columns import Column, Columns, check_names, check_same_names, shown_name, twin_column, twin_of
from ..inputs import glob_root, is_glob, matches_glob
from ..location import Location, reading
from ..request import Request
from ..stamps import Stamp, unchanged
from ..table import Partition, Read, Stacked, Table, rows_per_block, shared_names
from .memory import STORED_INDEX
from .vectors import as_vectors, holds_vectors, is_list, vector_column


@contextmanager
def _opened(file: Location) -> Iterator[pq.ParquetFile]:
    with reading(file, "Parquet"), pa.OSFile(file.path) if file.local else file.open() as stream:
        # Spark's INT96 times may lie in any year, and nanoseconds reach only from 1677 to 2262.
        yield pq.ParquetFile(
            stream, pre_buffer=not file.local, page_checksum_verification=True, coerce_int96_timestamp_unit="us"
        )


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type without its encoding."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    if isinstance(kind, pa.FixedShapeTensorType):
        return plain_type(kind.storage_type)
    if is_list(kind):
        return pa.large_list(kind.value_type)
    return pa.large_string() if kind in (pa.string(), pa.string_view()) else kind


class Footer(NamedTuple):
    stamp: Stamp
    types: dict[str, pa.DataType]
    groups: list[int]  # The number of rows in each row group.
    keys: dict[str, object]  # The columns that have one value in the whole file, as folders named key=value give.
    notes: notes.Notes
    pandas_index: list[str] | None  # The columns that pandas' metadata calls the index, if the file has such metadata.
    schema: pa.Schema
    kept: Array | None = None  # Which rows count, if a table's log has deleted some.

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
    types = {field.name: plain_type(field.type) for field in schema}
    below = (file.path if file.local else without_query(file.path))[len(root) :]
    pairs = [unquote(folder).split("=", 1) for folder in below.split("/")[:-1] if "=" in folder]
    keys: dict[str, object] = {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs if key not in types
    }
    return Footer(stamp, types, groups, keys, own, index, schema)


def read_footers(files: Sequence[Location], root: str | None = None) -> list[Footer]:
    """Only the folders below `root` give keys, and without it none does."""
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda file: read_footer(file, file.path if root is None else root), files))


def _check_no_part_is_lost(at: Location, footers: list[Footer]) -> None:
    """Each file of a folder that we wrote says how many there are."""
    found = {footer.file.path for footer in footers}
    ours = {footer.file.parent.path: footer for footer in footers if footer.file.name.startswith("part-")}
    is_pattern = is_glob(at)
    marked = (notes.where_marked(footer.file.parent, footer.notes.marker) for footer in ours.values())
    for folder, marker in {folder.path: (folder, marker) for folder, marker in marked if marker}.values():
        notes.check_finished(folder, marker)
    for footer in ours.values():
        parts = (footer.file.parent / notes.part_name(number) for number in range(footer.notes.n_parts or 0))
        absent = (part for part in parts if part.path not in found)
        if lost := [part.name for part in absent if not is_pattern or matches_glob(part, at)]:
            raise InputError(
                f"{footer.file.parent} has lost {len(lost):,} of its {footer.notes.n_parts:,} parts: {listing(lost)}. "
                "Write it again."
            )


def _common_types(footers: list[Footer], wanted: Sequence[str] | None) -> dict[str, pa.DataType]:
    first, names = footers[0], [(own.file, own.types | own.keys) for own in footers]
    indexes = {name for _, own in names for name in own if STORED_INDEX.fullmatch(name)}
    if not all(indexes <= own.keys() for _, own in names):  # pandas stores an index only if it is no plain range.
        names = [(file, {name: own[name] for name in own if name not in indexes}) for file, own in names]
    shared = shared_names(names, wanted)
    types = {name: first.types[name] for name in shared if name in first.types}
    for footer in footers[1:]:
        check_same_names(first.file, first.keys, footer.file, footer.keys)
        for name in types:
            if (kind := footer.types[name]) != types[name]:
                try:
                    pair = [pa.schema([(name, kind)]), pa.schema([(name, types[name])])]
                    types[name] = pa.unify_schemas(pair, promote_options="permissive")[0].type
                except pa.ArrowException:
                    raise InputError(
                        f"Column {name!r} holds {kind} in {footer.file}, but {types[name]} in {first.file}."
                    ) from None
    for name in first.keys:
        values = {str(footer.keys[name]) for footer in footers if footer.keys[name] is not None}
        whole = all(v and len(v) < 19 and v.removeprefix("-").isdecimal() and str(int(v)) == v for v in values)
        types[name] = pa.int64() if whole else pa.large_string()
    return types


def _first_cells(footers: list[Footer], name: str) -> pa.Array | None:
    """A few of a column's first cells that are not null."""
    for footer in (footer for footer in footers if name in footer.types):
        with _opened(footer.file) as parquet:
            for batch in parquet.iter_batches(256, columns=[name]):
                if len(cells := batch[0].drop_null()):
                    return cells
    return None


def _columns(footers: list[Footer], types: dict[str, pa.DataType], keys: Collection[str]) -> dict[str, Column]:
    first = footers[0]
    columns: dict[str, Column] = {}
    for name, kind in types.items():
        column = Column(pd.ArrowDtype(kind))
        if holds_vectors(kind):
            column = vector_column(name, kind, _first_cells(footers, name), first.file)
            column = column._replace(elements=(None if columns else first.notes.feature_names) or column.elements)
        if name in keys:
            column = column._replace(excluded="partition key")
        elif name in (first.pandas_index or ()) or STORED_INDEX.fullmatch(name):
            column = column._replace(excluded="row index")
        columns[name] = first.notes.applied(name, column)
        if is_list(kind) or column.elements is not None:
            stored = {footer.schema.field(name).type if name in footer.types else None for footer in footers}
            own = stored.pop() if len(stored) == 1 else None
            columns[twin_of(name, "carried")] = twin_column(pd.ArrowDtype(own or kind))
    return columns


def _read_groups(
    stamp: Stamp,
    groups: range,
    partition: Partition,
    keys: Mapping[str, object],
    kept: Array | None,
    wanted: Mapping[str, pa.DataType | tuple[int, bool]],
) -> Columns:
    """`wanted` gives the type of each plain column, and for one of vectors its width and whether it is sparse."""
    names = list(dict.fromkeys(shown_name(name) for name in wanted if name not in keys))
    with unchanged([stamp]), _opened(stamp.file) as parquet:
        table = parquet.read_row_groups(groups, names, use_threads=False)
        stored, columns = dict(zip(table.column_names, table.columns, strict=True)), {}
        for name, kind in wanted.items():
            cells = pa.repeat(keys[name], table.num_rows) if name in keys else stored[shown_name(name)]
            cells = cells if kept is None else cells.filter(kept)
            if isinstance(kind, tuple):
                columns[name] = as_vectors(cells, kind[0], kind[1], name, partition)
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
        self.has_blanks = footer.notes.has_blanks
        self._runs: list[tuple[range, Array | None]] = []
        first, first_row, n_rows = 0, 0, 0
        for group, following in enumerate([*footer.groups, None]):
            if following is None or (n_rows and n_rows + following / 2 > step):
                kept = None if footer.kept is None else footer.kept[first_row : first_row + n_rows]
                self.partitions.append(Partition(n_rows if kept is None else int(kept.sum()), self.name, first_row))
                self._runs.append((range(first, group), kept))
                first, first_row, n_rows = group, first_row + n_rows, 0
            n_rows += following or 0

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        columns, (groups, kept) = ((name, self.columns[name]) for name in names), self._runs[number]
        wanted = {name: getattr(c.dtype, "pyarrow_dtype", (c.width, c.density is not None)) for name, c in columns}
        return Read(_read_groups, self.stamps[0], groups, self.partitions[number], self._keys, kept, wanted)


def parquet_table(name: str, footers: list[Footer], types: dict[str, pa.DataType], keys: Collection[str]) -> Table:
    columns = _columns(footers, types, keys)
    row_bytes = sum(max(getattr(c.number_type, "itemsize", 8), 4) * max(c.stored_cells, 1) for c in columns.values())
    step = rows_per_block(sum(sum(footer.groups) for footer in footers), row_bytes)
    table = Stacked(name, [ParquetTable(footer, columns, step) for footer in footers])
    table.details["row_groups"] = sum(len(footer.groups) for footer in footers)
    return table


def open_parquet(at: Location, files: list[Location], request: Request) -> Table:
    footers = read_footers(files, glob_root(at))
    for source in request.sources:
        below = f"{glob_root(source)}/"
        _check_no_part_is_lost(source, [footer for footer in footers if footer.file.path.startswith(below)])
    return parquet_table(str(at), footers, _common_types(footers, request.wanted), footers[0].keys)
