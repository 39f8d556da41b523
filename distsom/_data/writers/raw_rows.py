"""Results that go back onto the rows as their file has them: its events, pixels or coordinates.

The workers store each block's results as numbers. The driver then takes them in the order of the raw rows, with a gap
for each row that `where` left out, and writes the format's own file.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..._errors import InputError, listing
from ..._numerics import Array
from ..block import Block
from ..columns import PLACE, Column, Columns, Values
from ..location import Location
from ..notes import Notes
from ..values import as_labels, as_numbers
from .base import Writer

NO_CODE = -1  # Among whole numbers, this stands for no result. Among others, NaN does.


@dataclass(frozen=True)
class AsNumbers:
    """Gives the `names` among a block's results, each as int32 or as floats, and the places of its rows."""

    results: Callable[[Block], Columns]
    names: Sequence[str]
    codes: Mapping[str, Array]  # For each column of labels that are no plain numbers, the label of each code.
    kept: Sequence[str]  # The columns of the input, among whose whole numbers -1 may be a value.

    def _numbers(self, name: str, cells: Values) -> Array:
        if name in self.codes:
            return pd.Index(self.codes[name]).get_indexer(as_labels(cells)).astype(np.int32)
        if Column(cells.dtype).number_type is None or cells.ndim > 1:
            raise InputError(f"This format holds only numbers, and the column {name!r} has others. Write Parquet.")
        if cells.dtype.kind in "biu" and name not in self.kept:
            return np.asarray(cells, np.int32)
        numbers = as_numbers(cells, np.float64)[:, 0].astype(np.float64, copy=False)
        if cells.dtype.kind in "iu" and (np.abs(numbers) >= 2**53).any():
            raise InputError(f"This format would round the large whole numbers of the column {name!r}. Write Parquet.")
        return numbers

    def __call__(self, block: Block) -> Columns:
        found = self.results(block)
        return {name: self._numbers(name, found[name]) for name in self.names} | {PLACE: block.row_numbers}


def needing_codes(labels: Mapping[str, Array | None]) -> dict[str, Array]:
    """Of the possible values of some columns, those that are not small whole numbers from 0."""
    return {
        name: values
        for name, values in labels.items()
        if values is not None and not (values.dtype.kind in "iu" and 0 <= values.min() <= values.max() < 2**24)
    }


def chosen_bands(names: Sequence[str], bands: Sequence[str] | None) -> list[str]:
    """By default the model's answer. A name such as `probability` stands for all the columns that begin with it."""

    def named(band: str) -> list[str]:
        return [band] if band in names else [name for name in names if name.startswith(f"{band}_")]

    if bands is None:
        return next(filter(None, map(named, ("prediction", "group", "node", "cluster"))))
    if not bands or not all(map(named, bands)):
        raise InputError(f"bands must be among this model's results, {listing(names)}, not {listing(bands)}.")
    return [name for band in bands for name in named(band)]


class NumberParts(Writer):
    """What the workers write. The file itself is the driver's work."""

    task_name = "write-results"

    def __init__(self, stage: Location, notes: Notes, empty: Columns, starts: Sequence[int]) -> None:
        super().__init__(stage, notes, empty, starts)
        self.types = {name: np.dtype(cells.dtype) for name, cells in empty.items() if name != PLACE}

    def write(self, number: int, columns: Columns) -> list[str]:
        places = np.asarray(columns[PLACE])
        is_run = len(places) and places[-1] - places[0] == len(places) - 1
        with (self.stage / str(number)).open("wb") as file:
            np.savez(file, places[:1] if is_run else places, *(columns[name] for name in self.types))
        return [str(number)]

    def parts(self) -> Iterator[tuple[Array, list[Array]]]:
        for number in range(self.n_blocks):
            with (self.stage / str(number)).open() as file, np.load(file) as stored:
                places, *columns = (stored[f"arr_{place}"] for place in range(1 + len(self.types)))
            yield places if len(places) == len(columns[0]) else places + np.arange(len(columns[0])), columns


class Results:
    """The stored results, to be taken in the order of the raw rows."""

    def __init__(self, writer: NumberParts, codes: Mapping[str, Array], inputs: Collection[str]) -> None:
        self.types, self.codes = writer.types, {name: codes[name] for name in writer.types if name in codes}
        self._writer, self._inputs = writer, inputs
        self._parts, self._taken = writer.parts(), 0
        self._part = next(self._parts, None)

    def largest(self) -> dict[str, float]:
        """The largest finite value of each column, and at least 0."""
        found = np.zeros(len(self.types))
        for _, columns in self._writer.parts():
            found = np.maximum(found, [cells.max(initial=0, where=np.isfinite(cells)) for cells in columns])
        return dict(zip(self.types, found.tolist(), strict=True))

    def kept_fit_float32(self) -> bool:
        """Whether float32 would leave every value of the input's own columns as it is."""
        kept = [place for place, name in enumerate(self.types) if name in self._inputs]
        pieces = (columns[place] for _, columns in self._writer.parts() for place in kept)
        with np.errstate(over="ignore"):
            return not kept or all(np.array_equal(cells, cells.astype(np.float32), equal_nan=True) for cells in pieces)

    def empty(self, count: int) -> dict[str, Array]:
        return {
            name: np.full(count, NO_CODE if kind.kind == "i" else np.nan, kind) for name, kind in self.types.items()
        }

    def take(self, count: int) -> dict[str, Array]:
        """Those of the next so many raw rows."""
        out, start = self.empty(count), self._taken
        self._taken += count
        while self._part:
            places, columns = self._part
            run = slice(*np.searchsorted(places, [start, self._taken]))
            for own, cells in zip(out.values(), columns, strict=True):
                own[places[run] - start] = cells[run]
            if run.stop < len(places):
                break
            self._part = next(self._parts, None)
        return out
