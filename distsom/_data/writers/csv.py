"""CSV output, in which users' text stays text."""

import io
import shutil
from collections.abc import Sequence
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..columns import Columns
from ..location import Location
from ..notes import Notes
from ..replacing import CSV_FILE
from ..staging import written_whole
from ..table import Perform
from ..values import UNSIGNED_NUMBER
from .base import Writer, as_arrow_table, text_for_format

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_PLAIN_NUMBER = rf"^[+-]{UNSIGNED_NUMBER}$"
_BYTES = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary, pa.types.is_binary_view)


def _guarded(name: str, cells: pa.Array) -> pa.Array:
    """A leading ' keeps a spreadsheet from running text as a formula. A number with a sign is none."""
    if any(is_kind(cells.type) for is_kind in _BYTES):
        cells = text_for_format(name, cells.cast(pa.large_binary()), "CSV")
    elif pa.types.is_nested(cells.type) or isinstance(cells.type, pa.BaseExtensionType):
        cells = text_for_format(name, cells, "CSV")
    if not pa.types.is_large_string(cells.type):
        return cells
    guarded = pc.replace_substring_regex(cells, _FORMULA, r"'\1", max_replacements=1)
    if guarded.equals(cells):
        return cells
    return pc.if_else(pc.match_substring_regex(cells, _PLAIN_NUMBER), cells, guarded)


def write_csv(columns: Columns, file: IO[bytes], with_header: bool = True) -> None:
    table = as_arrow_table(columns)
    header = _guarded("header", pa.array(table.column_names, pa.large_string())).to_pylist()
    safe = pa.table(list(map(_guarded, table.column_names, table.columns)), header)
    if safe.num_columns == 1 and safe[0].null_count:  # A blank line would be no row to any reader.
        safe = pa.table([safe[0].cast(pa.large_string()).fill_null("")], header)
    csv.write_csv(safe, file, csv.WriteOptions(include_header=with_header))


class CsvFile(Writer):
    """One file, which the driver joins from the workers' parts."""

    task_name, vectors, kind = "write-csv", "split", CSV_FILE

    def __init__(self, stage: Location, notes: Notes, empty: Columns, starts: Sequence[int]) -> None:
        super().__init__(stage, notes, empty, starts)
        write_csv(empty, io.BytesIO())  # A type that CSV cannot hold is refused before any work.

    def write(self, number: int, columns: Columns) -> list[str]:
        with (self.stage / str(number)).open("wb") as file:
            write_csv(columns, file, with_header=number == 0)
        return [str(number)]

    def finish(self, target: Location, perform: Perform | None) -> None:
        with written_whole(target, CSV_FILE) as file:
            for number in range(self.n_blocks):
                with (self.stage / str(number)).open() as part:
                    shutil.copyfileobj(part, file)
