"""Parsed text as Arrow files in a scratch folder. A worker that lacks one parses its piece again."""

import os
import uuid
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import feather

from ...columns import Columns
from ...location import Location, Need, writing
from ...scratch import SHARE_IT, Scratch
from .cells import to_numbers
from .pieces import Piece
from .spill import Spill, Stored
from .words import as_read


class Part(NamedTuple):
    number: int  # The name of its file.
    piece: Piece | None  # None if its text can only be read from the start.
    decimal: str | None  # As it was known then.


def store(table: pa.Table, scratch: Scratch, number: int, origin: Location) -> None:
    unfinished = f"{scratch.path}/{uuid.uuid4().hex}"  # A task may run twice.
    with writing(f"the parsed rows of {origin} to the scratch folder {scratch.path}"):
        feather.write_feather(table, unfinished, "uncompressed", chunksize=table.num_rows)
        os.replace(unfinished, f"{scratch.path}/{number}")


def need_of(part: Part, scratch: Scratch) -> Need:
    folder, what = Location.of(scratch.path), f"the folder {scratch.path}, which holds the parsed text"
    if part.piece is None:
        return Need((folder,), what, SHARE_IT)
    return Need((folder, part.piece.file), f"{part.piece.file}, nor {what}")


def _load(scratch: Scratch, part: Part, known: Spill) -> pa.Table:
    try:
        return feather.read_table(f"{scratch.path}/{part.number}", memory_map=False, use_threads=False)
    except FileNotFoundError:
        if part.piece is None:
            raise need_of(part, scratch).unmet("A worker") from None
    spill = known.twin()
    spill.decimal = part.decimal
    [batch] = part.piece.batches(spill.expected, 0, min(part.piece.start, 1))
    return spill.add(batch)


def read_part(scratch: Scratch, part: Part, known: Spill, wanted: dict[str, Stored]) -> Columns:
    table, columns = _load(scratch, part, known), {}
    if "numbers" in table.schema.names:
        matrix = pc.list_flatten(table["numbers"]).to_numpy().reshape(-1, table.num_rows)
    for name, (dtype, place, default, missing, has_quoted_na) in wanted.items():
        if isinstance(place, int):
            columns[name] = matrix[place].astype(dtype, copy=False)
            continue
        cells = as_read(table[place].combine_chunks(), missing, has_quoted_na)
        cells = cells if default is None else cells.fill_null(default)
        if dtype.kind == "f":
            cells = pa.array(to_numbers(cells, known.decimal)[0], from_pandas=True)
        columns[name] = pd.arrays.ArrowExtensionArray(cells.cast(getattr(dtype, "pyarrow_dtype", None)))
    return columns
