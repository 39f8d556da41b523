"""A block of checked rows, and how it is put together from the columns of a partition."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy import sparse

from .._errors import InputError
from .._numerics import Array
from .._numerics.search import Hints
from .._numerics.search.base import tiles
from .._numerics.search.missing import has_gap, is_empty
from .._numerics.sparse import SparseRows, as_matrix
from .cells import Cells
from .columns import INDEX, ROW, Columns, Numbered, Values
from .table import Partition, Table, rows_per_block

_LARGEST = 1e150  # Its square, summed over many rows, is still finite.


@dataclass(frozen=True)
class Block:
    rows: Array  # The features, as C-ordered float32 or float64. `SparseRows` may stand in for them.
    weights: Array  # float64, and all ones if none were given.
    labels: Array | None  # Classes of any type, or float64 of the shape (rows, targets).
    values: Array | None  # Further numbers, as float64, which may have missing cells.
    columns: Columns  # Further columns, as they were read.
    index: pd.Index | None
    start: int  # The number of its first row in the whole table.
    partition: Partition
    n_skipped: int = 0  # Rows that lack a cell which they need, and so have been given a weight of 0.
    hints: Hints = field(default_factory=Hints)  # This is all that a pass may change.
    sparse: SparseRows | None = None  # The same rows, if this is a dense piece of a sparse block.

    def dense_pieces(self) -> "Iterator[Block]":
        """For whatever has met the `SparseRows` of this block with `NeedsDense`."""
        rows = self.rows
        assert isinstance(rows, SparseRows)
        for run in rows.runs():
            labels, values, index = (
                None if part is None else part[run] for part in (self.labels, self.values, self.index)
            )
            yield Block(
                rows=(own := rows[run]).dense(),
                weights=self.weights[run],
                labels=labels,
                values=values,
                columns={name: cells[run] for name, cells in self.columns.items()},
                index=index,
                start=self.start + run.start,
                partition=self.partition.from_row(run.start),
                n_skipped=0 if run.start else self.n_skipped,
                sparse=own,
            )

    def __sizeof__(self) -> int:
        """A Dask worker counts its memory by this."""
        return sum(getattr(part, "nbytes", 0) for part in (self.rows, self.weights, self.labels, self.values))


class BadCell(InputError):
    """It says where the cell lies, so that the driver can look for an earlier one, and name the cell in full."""

    def __init__(self, partition: Partition, row: int, cell: str, found: str, feature: int | None = None) -> None:
        super().__init__(partition, row, cell, found, feature)
        self.partition, self.row, self.cell, self.found, self.feature = partition, row, cell, found, feature

    def __str__(self) -> str:
        return f"{self.partition.where(self.row)}: {self.cell} {self.found}"


class _Piece(NamedTuple):
    column: str
    elements: slice | None
    names: Sequence[str]
    why_empty: str | None  # What else than an empty cell in the file may leave it without a value.


def _why_empty(table: Table, name: str) -> str | None:
    if name.endswith("=") and name[:-1] in table.recipe.categorical:
        return f"{name[:-1]!r} has no value there, or a level that the fit never saw"
    made_by = table.columns[name].made_by
    return made_by and f"{made_by} has no finite value there"


def _is_sound(cells: Array) -> bool:
    """One quick sweep clears nearly every block."""
    with np.errstate(all="ignore"):
        return float(np.vdot(cells, cells)) < _LARGEST**2 / 2


def plain_block(data: object, n_features: int) -> Block | None:
    """A small array of sound floats is a block as it is. Finding that out by a table takes longer than its search."""
    if type(data) is not np.ndarray or data.shape[1:] != (n_features,) or data.dtype not in (np.float32, np.float64):
        return None
    if not 0 < len(data) <= rows_per_block(len(data), data.itemsize * n_features):
        return None
    rows = np.ascontiguousarray(data)
    return (
        Block(rows, np.ones(len(rows)), None, None, {}, None, 0, Partition(len(rows), "X")) if _is_sound(rows) else None
    )


class Picker:
    """Takes some cells out of the columns that were read. It holds no table, so it is small enough for a task."""

    def __init__(self, cells: Cells, source: int, are_features: bool = False) -> None:
        self.are_features = are_features
        self.source, self.width, self.argument = source, len(cells), cells.argument
        self.pieces: list[_Piece] = []
        place = 0
        for run in cells.runs:
            names = cells.names_in(run)
            if len(names) > 1000 and not isinstance(names, Numbered):
                # A task for so wide a vector would be mostly names, so there a message gives the position.
                names = Numbered("", range(place, place + run.width))
            elements = None if run.elements is None else slice(run.elements.start, run.elements.stop)
            self.pieces.append(_Piece(run.column, elements, names, _why_empty(cells.table, run.column)))
            place += run.width

    def _find(self, place: int) -> tuple[_Piece, int]:
        for piece in self.pieces:
            if place < len(piece.names):
                break
            place -= len(piece.names)
        return piece, place

    def _describe(self, place: int) -> str:
        piece, place = self._find(place)
        name = piece.names[place]
        if self.argument is None:
            return f"column {name!r}"
        return name if name == self.argument else f"{self.argument} {name}"

    def values(self, sources: Sequence[Columns]) -> Values:
        """The only piece, as it was read. One element of a vector is a plain column."""
        column, elements, names, _ = self.pieces[0]
        cells = sources[self.source][column]
        if elements is None:
            return cells
        if len(names) == 1:
            return cells[:, elements.start].copy()
        return cells[:, elements].dense() if isinstance(cells, SparseRows) else cells[:, elements]

    def numbers(self, sources: Sequence[Columns], partition: Partition, dtype: DTypeLike, advice: str | None) -> Array:
        """The cells as a matrix. Missing ones are refused with `advice`, or allowed if that is None."""
        if any(isinstance(sources[self.source][piece.column], SparseRows) for piece in self.pieces):
            return self._sparse(sources[self.source], partition, np.dtype(dtype), advice)
        matrices, first = [], 0
        for column, elements, names, _ in self.pieces:
            cells = sources[self.source][column]
            cells = cells if elements is None else cells[:, elements]
            try:
                matrices.append(as_numbers(cells, dtype))
            except ValueError:
                row, offset, cell = first_non_number(cells)
                found = f"holds {cell!r}, which is not a number."
                raise BadCell(partition, row, self._describe(first + offset), found) from None
            first += len(names)
        rows = _side_by_side(matrices, self.width, dtype)
        if not _is_sound(rows):
            self._refuse_bad_cell(rows, partition, advice)
        return rows

    def _sparse(self, columns: Columns, partition: Partition, dtype: np.dtype, advice: str | None) -> Any:
        """Only features stay sparse."""
        matrices = []
        for column, own in itertools.groupby(self.pieces, lambda piece: piece.column):
            cells, runs = columns[column], [piece.elements or slice(0, 1) for piece in own]
            cells = cells if isinstance(cells, SparseRows) else as_numbers(cells, dtype)
            matrices.append(as_matrix(cells[:, runs[0] if len(runs) == 1 else np.r_[*runs]]))
        rows = SparseRows.of(matrices[0] if len(matrices) == 1 else sparse.hstack(matrices), dtype)
        if not _is_sound(rows.matrix.data):
            for run in rows.runs():
                self._refuse_bad_cell(rows[run].dense(), partition.from_row(run.start), advice)
        return rows if self.are_features else rows.dense()

    def _refuse_bad_cell(self, rows: Array, partition: Partition, advice: str | None) -> None:
        largest = min(_LARGEST, float(np.finfo(rows.dtype).max))
        if advice is None and max(np.fmax.reduce(rows, None), -np.fmin.reduce(rows, None)) <= largest:
            return
        bad = np.abs(rows) > largest if advice is None else ~(np.abs(rows) <= largest)
        if bad.any():
            row, place = divmod(int(bad.argmax()), self.width)
            found = f"holds {rows[row, place]}, and values must lie within ±{_LARGEST:g}"
            if np.isnan(rows[row, place]):
                why = self._find(place)[0].why_empty
                found = f"is empty (NaN){f': {why}' if why else ''}. Fill it{advice}"
            raise BadCell(partition, row, self._describe(place), f"{found}.", place if self.are_features else None)


@dataclass(frozen=True, repr=False)
class Assembler:
    """Makes a block from the columns of a partition, and from those of any tables beside it."""

    features: Picker
    dtype: np.dtype
    advice: str | None  # What to add when a missing feature is refused. None allows such cells.
    weight: Picker | None
    classes: Picker | None
    targets: Picker | None
    values: Picker | None
    columns: Mapping[str, Picker]
    skips: bool  # Whether a row with any missing feature is skipped.
    learns_labels: bool  # Whether a row with no feature at all is skipped.
    unlabelled: str  # "refuse", "keep" or "skip".

    def __call__(self, partition: Partition, start: int, *sources: Columns) -> Block:
        partition = partition._replace(numbers=sources[0].get(ROW))
        rows = self.features.numbers(sources, partition, self.dtype, self.advice)
        weights, labels, values = np.ones(len(rows)), None, None
        if self.weight:
            weights = self.weight.numbers(sources, partition, np.float64, "")[:, 0]
            if (negative := np.flatnonzero(weights < 0)).size:
                raise InputError(f"{partition.where(negative[0])}: the weight {weights[negative[0]]} is negative.")
        if self.classes:
            labels = as_labels(self.classes.values(sources))
        if self.targets:
            labels = self.targets.numbers(sources, partition, np.float64, "" if self.unlabelled == "refuse" else None)
        if self.values:
            values = self.values.numbers(sources, partition, np.float64, None)
        columns = {name: picker.values(sources) for name, picker in self.columns.items()}
        skipped = self._skipped(rows, labels)
        if n_skipped := int(np.count_nonzero(skipped)):
            weights = np.where(skipped, 0.0, weights)
        return Block(rows, weights, labels, values, columns, sources[0].get(INDEX), start, partition, n_skipped)

    def _skipped(self, rows: Array, labels: Array | None) -> Array:
        skipped = has_gap(rows) if self.skips else np.zeros(len(rows), bool)
        if self.learns_labels and self.advice is None:
            skipped |= is_empty(rows)
        if self.unlabelled == "skip" and labels is not None:
            skipped |= pd.isna(labels) if labels.ndim == 1 else np.isnan(labels).any(axis=1)
        return skipped


def _is_number(cell: object) -> bool:
    try:
        return pd.isna(cell) is True or float(cell) is not None  # type: ignore[arg-type]
    except ValueError:
        return False


def first_non_number(cells: Values) -> tuple[int, int, object]:
    """Its row, its place in the row, and the cell."""
    flat = np.asarray(cells, object).reshape(len(cells), -1)
    return next((row, place, cell) for (row, place), cell in np.ndenumerate(flat) if not _is_number(cell))


def as_labels(cells: Values) -> Array:
    """A NumPy array of the values, which keep their type. If any is missing, they are objects."""
    if isinstance(cells, np.ma.MaskedArray):
        return np.where(cells.mask, np.array(None), cells.data) if cells.mask.any() else cells.data
    if isinstance(cells, np.ndarray):
        return cells
    return np.asarray(cells.astype(object) if cells.isna().any() else cells)


def as_numbers(cells: Values, dtype: DTypeLike) -> Array:
    """(rows, columns) of a type that converts to `dtype` safely, with NaN where a cell is missing."""
    if isinstance(cells, np.ma.MaskedArray):
        cells = np.ma.filled(cells.astype(dtype), np.nan)
    elif isinstance(cells, pd.arrays.ArrowExtensionArray) and cells.dtype.kind in "iuf":
        cells = cells.__arrow_array__().to_numpy()
    elif not isinstance(cells, np.ndarray):
        cells = pd.Series(cells).to_numpy(dtype, na_value=np.nan)
    if cells.dtype.kind not in "biuf":
        cells = np.where(pd.isna(cells), np.nan, cells.astype(object)).astype(dtype)
    return cells if cells.ndim == 2 else cells[:, None]


def _side_by_side(matrices: list[Array], width: int, dtype: DTypeLike) -> Array:
    if len(matrices) == 1:
        return np.ascontiguousarray(matrices[0], dtype)
    rows = np.empty((len(matrices[0]), width), dtype)
    for tile in tiles(len(rows), min(width, 32), 1 << 17):  # Transposing within the cache is several times faster.
        rows[tile] = np.concatenate([matrix[tile].T for matrix in matrices], dtype=dtype).T
    return rows
