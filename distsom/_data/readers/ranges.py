"""Files in which a plain function can read any run of rows."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import IO, TypeAlias

import numpy as np

from ..._errors import listing, warn
from ..._numerics import Array
from ..columns import Column, Columns
from ..location import Location, reading
from ..request import Request
from ..stamps import Stamp, unchanged
from ..table import Partition, Read, Stacked, Table, rows_per_block

# Gives these columns of the rows from a start to a stop. It goes to the workers, so it must be small and picklable.
Reader: TypeAlias = Callable[[Location, int, int, Sequence[str]], Columns]

_BESIDE_EACH_ROW = 40  # The bytes of a row's weight and results, which outweigh a few narrow cells.
_LARGEST_STRIP = 2**28  # Stored bytes that are decoded together, and then shared by several blocks.


def _checked(
    stamps: Sequence[Stamp], kind: str, reader: Reader, start: int, stop: int, names: Sequence[str]
) -> Columns:
    with unchanged(stamps), reading(stamps[0].file, kind):
        return reader(stamps[0].file, start, stop, names) if names else {}


def _part(columns: Columns, start: int, stop: int) -> Columns:
    return {name: cells[start:stop] for name, cells in columns.items()}


def _with_coordinates(columns: Columns, axes: dict[str, Array], start: int, stop: int, names: Sequence[str]) -> Columns:
    places = np.unravel_index(np.arange(start, stop), [len(values) for values in axes.values()])
    found = columns | {name: values[at] for (name, values), at in zip(axes.items(), places, strict=True)}
    return {name: found[name] for name in names}


def fill(items: Array, stream: IO[bytes], offset: int) -> Array:
    """Read the bytes of a C-ordered array from a place in a file."""
    stream.seek(offset)
    if items.size and stream.readinto(items.reshape(-1).view(np.uint8)) != items.nbytes:  # type: ignore[attr-defined]
        raise EOFError("it has been cut short")
    return items


def native(cells: Array) -> Array:
    return cells.astype(cells.dtype.newbyteorder("="), copy=False)


def as_rows(cells: Array) -> Array:
    """Cells with more than two dimensions, as a vector for each row."""
    return cells.reshape(len(cells), math.prod(cells.shape[1:])) if cells.ndim > 2 else cells


class RangeTable(Table):
    """A subclass sets the columns, the `reader` and the `length`. `stack` then cuts the rows into partitions."""

    reader: Reader
    length: int  # The number of rows.
    unit = 1  # The rows that are stored together, and are best read together.
    other_tables: Sequence[str] = ()  # What else the file holds, if this table was chosen unasked.

    def __init__(self, file: Location, kind: str) -> None:
        super().__init__(str(file))
        self.file, self.kind, self.stamps = file, kind, [Stamp.of(file)]
        self.file_sizes, self.details = [self.stamps[0].size or 0], {"format": kind}

    def set_axes(self, axes: dict[str, Array]) -> None:
        """Make the rows the points of a grid, the last axis running fastest."""
        self.axes, self.coordinates, self.length = axes, tuple(axes), math.prod(map(len, axes.values()))
        self.columns |= {name: Column(values.dtype, excluded="coordinate") for name, values in axes.items()}

    def _bytes(self, least: int) -> float:
        sizes = ((column, getattr(column.number_type, "itemsize", 8)) for column in self.columns.values())
        return sum(max(size, least) * column.stored_cells for column, size in sizes if column.excluded != "coordinate")

    def row_bytes(self) -> float:
        """What a row takes in a block."""
        return self._bytes(4) + _BESIDE_EACH_ROW

    def cut(self, n_rows_in_all: int) -> None:
        """Into strips of whole units and whole lines of a grid, and each strip that is too long into several blocks."""
        line = max(math.prod(map(len, list(self.axes.values())[1:])), 1)
        row_bytes, unit = self.row_bytes(), max(self.unit, line)
        unit = unit if unit * self._bytes(1) <= _LARGEST_STRIP else line
        self._strip, step = (rows_per_block(n_rows_in_all, row_bytes, size) for size in (unit, line))
        step = self._strip if self._strip < 2 * step else step
        self.partitions = [
            Partition(min(step, self.length - start, first + self._strip - start), self.name, start)
            for first in range(0, max(self.length, 1), self._strip)
            for start in range(first, min(first + self._strip, max(self.length, 1)), step)
        ]

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        start, stop = self.starts[number : number + 2]
        first = start - start % self._strip
        last, stored = min(first + self._strip, self.length), [name for name in names if name not in self.axes]
        read = Read(_checked, self.stamps, self.kind, self.reader, first, last, stored)
        if (start, stop) != (first, last):
            read.shared = (id(self), first, tuple(stored))
            read = Read(_part, read, start - first, stop - first)
        return read if len(stored) == len(names) else Read(_with_coordinates, read, self.axes, start, stop, names)


def stack(at: Location, tables: Sequence[RangeTable], request: Request) -> Table:
    n_rows = sum(table.length for table in tables)
    if own := next((table for table in tables if table.other_tables), None):
        warn(
            f"Only the table {own.details['table']!r} of {own.file} is read, and not {listing(own.other_tables)}. "
            "The option table chooses."
        )
    for table in tables:
        table.cut(n_rows)
    return Stacked(str(at), tables, request.wanted)


def open_each(
    kind: Callable[[Location, Request], RangeTable], at: Location, files: list[Location], request: Request
) -> Table:
    return stack(at, [kind(file, request) for file in files], request)


def _masked(
    reader: Reader, masks: Mapping[str, str], file: Location, start: int, stop: int, names: Sequence[str]
) -> Columns:
    own = {name: masks[name] for name in names if name in masks}
    columns = reader(file, start, stop, list(dict.fromkeys([*names, *own.values()])))
    for name, mask in own.items():
        cells, is_missing = columns[name], np.asarray(columns[mask])
        is_text = cells.dtype == object
        columns[name] = (
            np.where(is_missing, np.array(None), cells) if is_text else np.ma.masked_array(cells, is_missing)
        )
    return {name: columns[name] for name in names}


def apply_mask_columns(table: RangeTable) -> None:
    """Astropy may store a masked column as two: `flux`, and `flux.mask`, which is true where a cell is missing."""
    masks = {}
    for name, column in table.columns.items():
        mask = table.columns.get(f"{name}.mask")
        if mask and mask.dtype.kind == "b" and mask.width == column.width:
            masks[name] = f"{name}.mask"
    if masks:
        table.columns |= {name: table.columns[name]._replace(excluded="mask") for name in masks.values()}
        table.reader = functools.partial(_masked, table.reader, masks)
