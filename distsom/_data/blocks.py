"""From the columns of one part to a block of checked, aligned rows."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._errors import InputError
from .._numerics import Array
from .._numerics.search import Hints
from .._numerics.search.base import tiles
from .source import INDEX, Columns, Part

_LARGEST = 1e150  # its square, summed over many rows, is still finite


@dataclass(frozen=True)
class Block:
    rows: Array  # C-ordered float32 or float64
    weights: Array  # float64; ones if none were given
    labels: Array | None  # any values, or float64 (rows, targets)
    values: Array | None  # further numeric columns, which may have missing cells
    carried: Columns  # columns that go into the results unchanged
    index: Any
    start: int | None  # the number of its first row, if known
    part: Part
    # All that a pass may change. It holds what spares the next one work, and may be lost at any time.
    hints: Hints = field(default_factory=Hints)

    def __sizeof__(self) -> int:
        """By this a Dask worker counts its memory."""
        return sum(getattr(part, "nbytes", 0) for part in (self.rows, self.weights, self.labels, self.values))

    def where(self, row: int) -> str:
        return _where(self.part, row)


class Cell(NamedTuple):
    """Where a named number lies in each row."""

    name: str
    column: str
    element: int | None


class Layout(NamedTuple):
    """Which cells make a block, and what they may hold."""

    features: tuple[Cell, ...]
    dtype: np.dtype
    label: tuple[Cell, ...] = ()
    weight: tuple[Cell, ...] = ()
    values: tuple[Cell, ...] = ()
    carried: tuple[tuple[str, str], ...] = ()  # (name in the results, column)
    targets: bool = False  # the labels are numbers to regress on
    missing: str = "error"  # "ignore" lets cells be missing; "offer" refuses them and names that option


class Assembler:
    """A layout worked out once for all blocks, and small enough to go with each task."""

    def __init__(self, layout: Layout, has_index: bool) -> None:
        self.dtype, self.targets, self.missing = layout.dtype, layout.targets, layout.missing
        self.features, self.label = _Picker(layout.features), _Picker(layout.label)
        self.weight, self.values = _Picker(layout.weight), _Picker(layout.values)
        self.carried = dict(layout.carried)
        pickers = (self.features, self.label, self.weight, self.values)
        names = [run.column for picker in pickers for run in picker.runs]
        self.names = list(dict.fromkeys([*names, *self.carried.values(), *[INDEX] * has_index]))

    def __call__(self, columns: Columns, part: Part, start: int | None) -> Block:
        advice = ', or pass missing="ignore"' if self.missing == "offer" else ""
        rows = self.features.numbers(columns, part, self.dtype, None if self.missing == "ignore" else advice)
        weights, labels, values = np.ones(len(rows)), None, None
        if self.weight.runs:
            weights = self.weight.numbers(columns, part, np.float64, "")[:, 0]
            if (negative := np.flatnonzero(weights < 0)).size:
                raise InputError(f"{_where(part, negative[0])}: the weight {weights[negative[0]]} is negative.")
        if self.label.runs:
            labels = self.label.numbers(columns, part, np.float64, "") if self.targets else self.label.raw(columns)
        if self.values.runs:
            values = self.values.numbers(columns, part, np.float64, None)
        carried = {name: columns[column] for name, column in self.carried.items()}
        return Block(rows, weights, labels, values, carried, columns.get(INDEX), start, part)


def _where(part: Part, row: int) -> str:
    return f"{part.origin}, row {part.first_row + row + 1:,}"


class _Run(NamedTuple):
    column: str
    elements: slice | None
    first: int  # its place among the picked cells


class _Picker:
    def __init__(self, cells: tuple[Cell, ...]) -> None:
        self.width = len(cells)
        self.runs: list[_Run] = []
        for place, (_, column, element) in enumerate(cells):
            last = self.runs[-1] if self.runs else None
            if last and last.elements and last.column == column and last.elements.stop == element:
                self.runs[-1] = last._replace(elements=slice(last.elements.start, last.elements.stop + 1))
            else:
                self.runs.append(_Run(column, None if element is None else slice(element, element + 1), place))
        # A task for a very wide array would be mostly names, so there a message gives the position.
        self.names = [cell.name for cell in cells] if len(cells) <= 1000 * len(self.runs) else None

    def raw(self, columns: Columns) -> Array:
        """The only cell, as it is."""
        column, elements, _ = self.runs[0]
        cells = columns[column] if elements is None else columns[column][:, elements.start].copy()
        if np.ma.isMaskedArray(cells):
            return np.where(cells.mask, np.array(None), cells.data) if cells.mask.any() else cells.data
        if isinstance(cells, np.ndarray):
            return cells
        return np.asarray(cells.astype(object) if cells.isna().any() else cells)

    def _place(self, part: Part, row: int, place: int) -> str:
        name = self.names[place] if self.names else str(place)
        beside = name.startswith("\0")  # an argument such as y, joined on
        return f"{_where(part, row)}: " + (name.replace("\0", " ").strip() if beside else f"column {name!r}")

    def numbers(self, columns: Columns, part: Part, dtype: Any, advice: str | None) -> Array:
        """The cells as a matrix. Missing ones are refused with `advice`, or allowed if that is None."""
        pieces = []
        for column, elements, first in self.runs:
            cells = columns[column] if elements is None else columns[column][:, elements]
            try:
                pieces.append(_floats(cells, dtype))
            except ValueError:
                flat = np.asarray(cells, object).reshape(len(cells), -1)
                row, offset = next(at for at, cell in np.ndenumerate(flat) if not _is_number(cell))
                found = f"holds {flat[row, offset]!r}, which is not a number."
                raise InputError(f"{self._place(part, row, first + offset)} {found}") from None
        rows = _side_by_side(pieces, self.width, dtype)
        if rows.size and not -_LARGEST < float(rows.min()) <= float(rows.max()) < _LARGEST:
            sizes = np.abs(rows, dtype=np.float64)
            bad = sizes >= _LARGEST if advice is None else ~(sizes < _LARGEST)
            if bad.any():
                row, place = divmod(int(bad.argmax()), self.width)
                found = f"holds {rows[row, place]}, and values must lie within ±{_LARGEST:g}"
                if np.isnan(rows[row, place]):
                    found = f"is empty (NaN). Fill it{advice}"
                raise InputError(f"{self._place(part, row, place)} {found}.")
        return rows


def _is_number(cell: Any) -> bool:
    try:
        return pd.isna(cell) is True or float(cell) is not None
    except ValueError:
        return False


def _floats(cells: Any, dtype: Any) -> Array:
    """(rows, columns) of a type that converts to `dtype` safely, with NaN where a cell is missing."""
    if np.ma.isMaskedArray(cells):
        cells = np.ma.filled(cells.astype(dtype), np.nan)
    elif isinstance(cells, pd.arrays.ArrowExtensionArray) and cells.dtype.kind in "iuf":
        cells = cells.__arrow_array__().to_numpy()
    elif not isinstance(cells, np.ndarray):
        cells = pd.Series(cells).to_numpy(dtype, na_value=np.nan)
    if cells.dtype.kind not in "biuf":
        cells = np.where(pd.isna(cells), np.nan, cells.astype(object)).astype(dtype)
    return cells if cells.ndim == 2 else cells[:, None]


def _side_by_side(pieces: list[Array], width: int, dtype: Any) -> Array:
    if len(pieces) == 1:
        return np.ascontiguousarray(pieces[0], dtype)
    rows = np.empty((len(pieces[0]), width), dtype)
    for tile in tiles(len(rows), min(width, 32), 1 << 17):  # transposing within the cache is several times faster
        rows[tile] = np.concatenate([piece[tile].T for piece in pieces], dtype=dtype).T
    return rows
