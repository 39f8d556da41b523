"""What an output format must do."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._errors import InputError
from ..columns import Columns, Values
from ..location import Location
from ..notes import KEY, Notes
from ..replacing import FileKind
from ..roles import Vectors
from ..staging import move_into_place
from ..table import Perform


class Writer(ABC):
    """Writes blocks into the folder `stage`. It is made on the driver, and goes to the workers."""

    task_name: ClassVar[str]
    kind: ClassVar[FileKind | None] = None  # None stands for a folder.
    needs_equal_blocks: ClassVar[bool] = False
    vectors: ClassVar[Vectors] = "nested"
    marker: str | None = None  # The object of a folder that goes into an object store last.

    def __init__(self, stage: Location, notes: Notes, empty: Columns, starts: Sequence[int]) -> None:
        self.stage, self.notes, self.n_blocks = stage, notes, len(starts) - 1

    @abstractmethod
    def write(self, number: int, columns: Columns) -> list[str]:
        """Gives the paths within the stage of the files that it has written."""

    def finish(self, target: Location, perform: Perform | None) -> None:
        """Put the output in its place, once every block has been written."""
        move_into_place(self.stage, target, self.marker, perform)


def columns_of(frame: pd.DataFrame) -> Columns:
    return {str(name): pa.array(cells, from_pandas=True) for name, cells in frame.items()}


def as_arrow(cells: Values) -> pa.Array:
    if getattr(cells, "ndim", 1) == 2:
        return pa.FixedSizeListArray.from_arrays(pa.array(np.ravel(cells)), cells.shape[1])
    if getattr(cells, "dtype", None) == np.dtype(object) and len(cells) and hasattr(cells[0], "calendar"):
        # Arrow has one calendar, and few years.
        cells = np.array([date.isoformat() for date in cells], object)
    array = pa.array(cells)
    array = array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array
    return array.cast(pa.large_string()) if array.type in (pa.null(), pa.string(), pa.string_view()) else array


def text_for_format(name: str, cells: pa.Array, format: str) -> pa.Array:
    """For a format that has no type for these cells. It refuses a type even if there are no rows."""
    try:
        return cells.cast(pa.large_string())
    except pa.ArrowInvalid:
        what = "bytes"
    except pa.ArrowNotImplementedError:
        what = f"values of the type {cells.type}"
    raise InputError(f"{format} cannot hold the {what} in the column {name!r}. Write Parquet.")


def as_arrow_table(columns: Columns, notes: Notes | None = None) -> pa.Table:
    metadata = {KEY: json.dumps(notes.encode())} if notes else None
    return pa.table({name: as_arrow(cells) for name, cells in columns.items()}, metadata=metadata)
