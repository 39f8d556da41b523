"""Zarr output: a group with an array for each column, in which every chunk is written and has a checksum."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..._errors import InputError
from ..._numerics import Array
from ..columns import Columns, Values
from ..location import Location
from ..notes import KEY, MARKER_KEY, ZARR_MARKER, Notes, quote_name
from .base import Writer, as_arrow, text_for_format


def _storable(name: str, cells: Values) -> Array:
    if isinstance(cells, np.ma.MaskedArray) and cells.dtype.kind == "f":
        return cells.filled(np.nan)
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biufM" and not np.ma.is_masked(cells):
        return np.asarray(cells)
    array = as_arrow(np.ravel(cells) if np.ma.is_masked(cells) else cells)
    if pa.types.is_integer(array.type) or pa.types.is_boolean(array.type):
        if array.null_count:
            raise InputError(f"Zarr cannot store the empty cells of the integer column {name!r}. Write Parquet.")
    elif not pa.types.is_floating(array.type) and not pa.types.is_timestamp(array.type):
        return np.array(text_for_format(name, array, "Zarr").fill_null("").to_pylist(), np.dtypes.StringDType())
    return array.to_numpy(zero_copy_only=False)


class ZarrGroup(Writer):
    task_name, vectors = "write-zarr", "matrix"
    needs_equal_blocks = True  # Two tasks that wrote one chunk would lose rows.

    def __init__(self, stage: Location, notes: Notes, empty: Columns, starts: Sequence[int]) -> None:
        import zarr  # It is slow to import.
        from zarr.codecs import Crc32cCodec, ZstdCodec

        from ..readers.zarr_chunks import zarr_store

        super().__init__(stage, replace(notes, columns=list(empty), feature_names=None), empty, starts)
        group = zarr.open_group(zarr_store(stage), mode="a", attributes={KEY: self.notes.encode()})
        self.marker = None if stage.local else ZARR_MARKER
        self.step = max(starts[1], 1)
        self.arrays: dict[str, zarr.Array] = {}
        along = "sample" + "_" * sum(name.startswith("sample") for name in empty)
        for name, cells in empty.items():
            cells, has_names = _storable(name, cells), notes.feature_names and not self.arrays
            attributes = {"feature_names": notes.feature_names if has_names else None, MARKER_KEY: self.marker}
            (stage / quote_name(name) / ZARR_MARKER).remove()  # That of an earlier try, whose chunks stay.
            self.arrays[name] = group.create_array(
                quote_name(name),
                shape=(starts[-1], *cells.shape[1:]),
                chunks=(self.step, *cells.shape[1:]),
                dtype=str if cells.dtype.kind == "T" else cells.dtype,
                fill_value=np.nan if cells.dtype.kind == "f" else None,
                compressors=[ZstdCodec(), Crc32cCodec()],
                attributes={key: value for key, value in attributes.items() if value},
                dimension_names=[along, f"{quote_name(name)}_element"][: cells.ndim],  # xarray needs these.
                config={"write_empty_chunks": True},
            )

    def write(self, number: int, columns: Columns) -> list[str]:
        for name, cells in columns.items():
            self.arrays[name][number * self.step : number * self.step + len(cells)] = _storable(name, cells)
        chunks = {name: (number, 0)[: array.ndim] for name, array in self.arrays.items()}
        return [f"{quote_name(name)}/c/{'/'.join(map(str, place))}" for name, place in chunks.items()]
