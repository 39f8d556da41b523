"""Parquet files in a folder for each value of one column, named as Hive does: `cluster=17/part-00000000.parquet`."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from urllib.parse import quote

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._errors import InputError, listing
from ..._numerics import Array
from ..inputs import Inputs
from ..location import Location, writing
from ..notes import KEY, PARQUET_MARKER, RESULTS, Notes, part_name
from ..staging import move_into_place
from ..workplace import Workplace
from .earlier import check_replaceable
from .parquet import write_parquet

_OTHER_FORMATS = (".csv", ".zarr", ".nc", ".tif", ".tiff", ".fcs", ".tsv", ".txt", ".gz", ".h5", ".npy")
_SMALL_BYTES = 2**20


@dataclass(frozen=True)
class HiveWriter:
    """It goes to the workers."""

    stage: Location
    column: str
    notes: Notes

    def _file(self, value: str, number: int) -> str:
        """Its path within the stage."""
        folder = f"{self.column}={quote(value, safe='')}"
        if self.stage.local:
            with suppress(FileExistsError):
                os.mkdir(f"{self.stage.path}/{folder}")
        return f"{folder}/{part_name(number)}"

    def _metadata(self, n_parts: int) -> dict[str, str]:
        notes = replace(self.notes, n_parts=n_parts, marker=None if self.stage.local else f"../{PARQUET_MARKER}")
        return {KEY: json.dumps(notes.encode())}

    def write_part(self, value: str, number: int, n_parts: int, pieces: Iterable[pa.Table]) -> str:
        """One of the `n_parts` files of a value, with a row group for each piece."""
        metadata, name = self._metadata(n_parts), self._file(value, number)
        with self.stage.fs.open(f"{self.stage.path}/{name}", "wb") as file:
            write_parquet(file, (piece.replace_schema_metadata(metadata) for piece in pieces))
        return name

    def write_each(self, found: Iterable[tuple[str, pa.Table]]) -> list[str]:
        """The one file of each of several values.

        Small ones are made in memory first. Then threads seldom wait for each other, and a store takes all at once.
        """
        metadata, large, small = self._metadata(1), [], []
        for value, rows in found:
            if self.stage.local and rows.nbytes > _SMALL_BYTES:
                large.append(self.write_part(value, 0, 1, [rows]))
            else:
                write_parquet(file := pa.BufferOutputStream(), [rows.replace_schema_metadata(metadata)])
                small.append((value, file.getvalue().to_pybytes()))
        contents = {self._file(value, 0): content for value, content in small}
        self.stage.fs.pipe({f"{self.stage.path}/{name}": content for name, content in contents.items()})
        return [*large, *contents]


def folder_values(values: Sequence[object]) -> tuple[Array, list[str]]:
    """The place of each value among the distinct names of their folders, and those names.

    A missing value is -1, since pandas and Dask cannot read Hive's own name for one.
    """
    spelt = ["-1" if pd.isna(value) else str(value) for value in values]
    places, names = pd.factorize(np.array(spelt, object))
    if (is_twin := pd.Index([name.lower() for name in names]).duplicated(keep=False)).any():
        raise InputError(f"{listing(names[is_twin])} differ only in case, so on some disks they would share a folder.")
    return places, list(names)


def check_hive_output(target: Location, inputs: Inputs) -> None:
    if target.suffix in _OTHER_FORMATS:
        raise InputError(f"partition_by writes folders of Parquet files, not {target}. Name a folder.")
    inputs.check_output(target)
    check_replaceable(target, RESULTS.kind)


@contextmanager
def written_as_hive(target: Location, column: str, notes: Notes, place: Workplace) -> Iterator[HiveWriter]:
    stage = place.folder("output")
    if marker := None if stage.local else PARQUET_MARKER:
        with writing(target):
            stage.fs.pipe_file((stage / marker).path, b"")
    yield HiveWriter(stage, column, notes)
    place.close()
    check_replaceable(target, RESULTS.kind)  # Hours may have passed.
    move_into_place(stage, target, marker, place.perform)
