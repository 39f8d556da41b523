"""Parquet output, with a checksum on every page."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from ..columns import Columns
from ..location import Location
from ..notes import PARQUET_MARKER, Notes, part_name
from ..replacing import PARQUET_FILE
from ..staging import written_whole
from .base import Writer, as_arrow_table


def _parquet_writer(file: IO[bytes], schema: pa.Schema) -> pq.ParquetWriter:
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return pq.ParquetWriter(file, schema, use_dictionary=repeating, write_page_checksum=True)


def _write_part(part: Location, columns: Columns, notes: Notes) -> None:
    table = as_arrow_table(columns, notes)
    with part.open("wb") as file, _parquet_writer(file, table.schema) as writer:
        writer.write_table(table, max(table.num_rows, 1))


class ParquetFolder(Writer):
    """One file for each block. Each says how many there are, so that a lost one is noticed."""

    task_name = "write-parts"

    def __init__(self, stage: Location, notes: Notes, empty: Columns, starts: Sequence[int]) -> None:
        self.marker = None if stage.local else PARQUET_MARKER
        super().__init__(stage, replace(notes, n_parts=len(starts) - 1, marker=self.marker), empty, starts)
        if self.marker:
            stage.fs.pipe_file((stage / self.marker).path, b"")

    def write(self, number: int, columns: Columns) -> None:
        _write_part(self.stage / part_name(number), columns, self.notes)


class ParquetFile(Writer):
    """One file, which the driver joins from the workers' parts."""

    task_name, kind = "write-parquet", PARQUET_FILE

    def write(self, number: int, columns: Columns) -> None:
        _write_part(self.stage / part_name(number), columns, self.notes)

    def finish(self, target: Location) -> None:
        with written_whole(target, PARQUET_FILE) as file, ExitStack() as closing:
            writer = None
            for number in range(self.n_blocks):
                with (self.stage / part_name(number)).open() as part:
                    table = pq.ParquetFile(part, page_checksum_verification=True).read()
                writer = writer or closing.enter_context(_parquet_writer(file, table.schema))
                writer.write_table(table.cast(writer.schema), max(table.num_rows, 1))
