"""One block of a table in each output format."""

import json
import re
import shutil
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .._errors import InputError
from .location import Location, written_whole
from .source import Columns, Source

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def _arrow(cells: Any) -> Any:
    if getattr(cells, "ndim", 1) == 2:
        return pa.FixedSizeListArray.from_arrays(np.ravel(cells), cells.shape[1])
    array = pa.array(cells)
    array = array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array
    return array.cast(pa.large_string()) if array.type in (pa.null(), pa.string()) else array


def _table(columns: Columns, notes: dict[str, Any]) -> pa.Table:
    metadata = {"distsom": json.dumps(notes)} if notes else None
    return pa.table({name: _arrow(cells) for name, cells in columns.items()}, metadata=metadata)


def _as_text(cells: Any) -> Any:
    """A leading ' keeps a spreadsheet from running text as a formula."""
    if not pa.types.is_large_string(cells.type):
        return cells
    return pc.replace_substring_regex(cells, _FORMULA, r"'\1", max_replacements=1)


def _part(stage: Location, number: int) -> Location:
    return stage / f"part-{number:08d}.parquet"


def _parquet_writer(file: Any, schema: pa.Schema) -> pq.ParquetWriter:
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return pq.ParquetWriter(file, schema, use_dictionary=repeating)


def write_parquet(stage: Location, notes: dict[str, Any], number: int, start: int, columns: Columns) -> None:
    table = _table(columns, notes)
    with _part(stage, number).open("wb") as file, _parquet_writer(file, table.schema) as writer:
        writer.write_table(table, max(table.num_rows, 1))


def write_csv(stage: Location, notes: dict[str, Any], number: int, start: int, columns: Columns) -> None:
    from pyarrow import csv

    table = _table(columns, {})
    names = _as_text(pa.array(table.column_names, pa.large_string())).to_pylist()
    with _part(stage, number).open("wb") as file:
        safe = pa.table(list(map(_as_text, table.columns)), names)
        csv.write_csv(safe, file, csv.WriteOptions(include_header=number == 0))


def _for_zarr(name: str, cells: Any) -> np.ndarray:
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biufM":
        return cells
    array = _arrow(cells)
    if pa.types.is_integer(array.type) or pa.types.is_boolean(array.type):
        if array.null_count:
            raise InputError(f"Zarr cannot store the empty cells of the integer column {name!r}. Write Parquet.")
    elif not pa.types.is_floating(array.type) and not pa.types.is_timestamp(array.type):
        return np.array(array.cast(pa.large_string()).fill_null("").to_pylist(), np.dtypes.StringDType())
    return array.to_numpy(zero_copy_only=False)


def quote_name(name: str) -> str:
    return re.sub(r"[/\\%]|^(?:\.|__|zarr\.json$)", lambda found: "".join(f"%{ord(c):02X}" for c in found[0]), name)


def create_zarr(stage: Location, empty: Columns, source: Source, notes: dict[str, Any]) -> None:
    import zarr

    from .readers.zarr import zarr_store

    names = notes.pop("feature_names", None)
    group = zarr.open_group(zarr_store(stage), mode="a", attributes={"distsom": notes | {"columns": list(empty)}})
    for name, cells in empty.items():
        cells = _for_zarr(name, cells)
        group.create_array(
            quote_name(name),
            shape=(source.n_rows, *cells.shape[1:]),
            chunks=(max(source.parts[0].n_rows or 0, 1), *cells.shape[1:]),  # one writer for each chunk
            dtype=str if cells.dtype.kind == "T" else cells.dtype,
            fill_value=np.nan if cells.dtype.kind == "f" else None,  # so that a lost chunk is noticed
            attributes={"feature_names": names} if names and name == next(iter(empty)) else None,
        )


def write_zarr(stage: Location, notes: dict[str, Any], number: int, start: int, columns: Columns) -> None:
    import zarr

    from .readers.zarr import zarr_store

    for name, cells in columns.items():
        array = zarr.open_array(zarr_store(stage), path=quote_name(name), mode="r+")
        array[start : start + len(cells)] = _for_zarr(name, cells)


def join_parts(stage: Location, count: int, target: Location, kind: str) -> None:
    with written_whole(target) as out:
        writer = None
        for number in range(count):
            with _part(stage, number).open() as part:
                if kind == "csv":
                    shutil.copyfileobj(part, out)
                    continue
                table = pq.read_table(part)
            writer = writer or _parquet_writer(out, table.schema)
            writer.write_table(table.cast(writer.schema), max(table.num_rows, 1))
        if writer:
            writer.close()
