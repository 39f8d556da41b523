"""Parquet output, with a checksum on every page."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from ..columns import Columns
from ..location import Location
from ..notes import PARQUET_MARKER, Notes, part_name
from ..replacing import PARQUET_FILE
from ..staging import written_whole
from ..table import Perform
from .base import Writer, as_arrow_table


def write_parquet(file: IO[bytes] | pa.NativeFile, row_groups: Iterable[pa.Table]) -> None:
    """There is at least one, and it gives the schema."""
    rows = next(groups := iter(row_groups))
    flat = [field for field in rows.schema if not pa.types.is_nested(field.type)]
    options = {
        "use_dictionary": [field.name for field in flat if not pa.types.is_floating(field.type)],
        "write_statistics": [field.name for field in flat],
    }
    with pq.ParquetWriter(file, rows.schema, write_page_checksum=True, **options) as writer:
        while rows is not None:
            writer.write_table(rows if rows.schema == writer.schema else rows.cast(writer.schema), max(len(rows), 1))
            rows = next(groups, None)


def _write_part(part: Location, columns: Columns, notes: Notes) -> None:
    with part.open("wb") as file:
        write_parquet(file, [as_arrow_table(columns, notes)])


def _read_part(part: Location) -> pa.Table:
    with part.open() as file:
        return pq.ParquetFile(file, page_checksum_verification=True).read()


class ParquetFolder(Writer):
    """One file for each block. Each says how many there are, so that a lost one is noticed."""

    task_name = "write-parts"

    def __init__(self, stage: Location, notes: Notes, empty: Columns, starts: Sequence[int]) -> None:
        self.marker = None if stage.local else PARQUET_MARKER
        super().__init__(stage, replace(notes, n_parts=len(starts) - 1, marker=self.marker), empty, starts)
        if self.marker:
            stage.fs.pipe_file((stage / self.marker).path, b"")

    def write(self, number: int, columns: Columns) -> list[str]:
        _write_part(self.stage / part_name(number), columns, self.notes)
        return [part_name(number)]


class ParquetFile(Writer):
    """One file, which the driver joins from the workers' parts."""

    task_name, kind = "write-parquet", PARQUET_FILE

    def write(self, number: int, columns: Columns) -> list[str]:
        _write_part(self.stage / part_name(number), columns, self.notes)
        return [part_name(number)]

    def finish(self, target: Location, perform: Perform | None) -> None:
        with written_whole(target, PARQUET_FILE) as file:
            write_parquet(file, (_read_part(self.stage / part_name(number)) for number in range(self.n_blocks)))
