"""A block of rows, and the checks that its numbers have been through."""

import itertools
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy import sparse

from .._errors import InputError
from .._numerics import Array
from .._numerics.search import Hints
from .._numerics.search.base import tiles
from .._numerics.sparse import SparseRows, as_matrix
from .._numerics.widening import widened
from .cells import Cells
from .columns import PLACE, Columns
from .table import Partition, rows_per_block
from .values import as_numbers, first_non_number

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
    has_blanks: bool = False  # Whether its file may mark rows as holding no data. They too have a weight of 0.
    hints: Hints = field(default_factory=Hints)  # This is all that a pass may change.

    def part(self, chosen: slice | Array) -> "Block":
        """Some of its rows, without the further columns."""
        labels, values = (None if cells is None else cells[chosen] for cells in (self.labels, self.values))
        rows, weights = self.rows[chosen], self.weights[chosen]
        return Block(rows, weights, labels, values, {}, None, self.start, self.partition, 0, self.has_blanks)

    def run(self, run: slice) -> "Block":
        """Neighbouring rows, with all that they have."""
        return replace(
            self.part(run),
            columns={name: cells[run] for name, cells in self.columns.items()},
            index=None if self.index is None else self.index[run],
            start=self.start + run.start,
            partition=self.partition.from_row(run.start),
            n_skipped=0 if run.start else self.n_skipped,
        )

    def rows_at(self, places: Array) -> "Block":
        """Some of its rows, with all that they have. Without an index of their own, they get their numbers for one."""
        numbers = self.row_numbers[places]
        index = pd.Index(numbers) if self.index is None else self.index[places]
        columns = {name: cells[places] for name, cells in self.columns.items()} | {PLACE: numbers}
        return replace(self.part(places), columns=columns, index=index)

    @property
    def row_numbers(self) -> Array:
        """Those among the raw rows, if the block has the column `PLACE`."""
        return np.asarray(self.columns[PLACE]) if PLACE in self.columns else self.start + np.arange(len(self.weights))

    def __sizeof__(self) -> int:
        """A Dask worker counts its memory by this."""
        return sum(getattr(part, "nbytes", 0) for part in (self.rows, self.weights, self.labels, self.values))


@dataclass(frozen=True)
class NarrowBlock:
    """A block as it is kept between passes, if its file has vectors of one or two bytes for each cell."""

    block: Block  # With those cells for its rows.
    dtype: np.dtype

    @property
    def hints(self) -> Hints:
        return self.block.hints

    def widened(self) -> Block:
        return replace(self.block, rows=widened(self.block.rows, self.dtype))

    def __sizeof__(self) -> int:
        return self.block.__sizeof__()


class BadCell(InputError):
    """The driver looks for an earlier one, and names a `feature` that the worker knew only by its position."""

    def __init__(self, where: str, cell: str, found: str, feature: int | None) -> None:
        super().__init__(where, cell, found, feature)
        self.where, self.cell, self.found, self.feature = where, cell, found, feature

    def __str__(self) -> str:
        return f"{self.where}: {self.cell} {self.found}"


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
    if not _is_sound(rows := np.ascontiguousarray(data)):
        return None
    return Block(rows, np.ones(len(rows)), None, None, {}, None, 0, Partition(len(rows), "X"))


def _side_by_side(matrices: list[Array], width: int, dtype: DTypeLike) -> Array:
    if len(matrices) == 1:
        return widened(matrices[0], dtype)
    rows = np.empty((len(matrices[0]), width), dtype)
    for tile in tiles(len(rows), min(width, 32), 1 << 17):  # Transposing within the cache is several times faster.
        rows[tile] = np.concatenate([matrix[tile].T for matrix in matrices], dtype=dtype).T
    return rows


def _bad_cell(cells: Cells, partition: Partition, row: int, place: int, found: str) -> BadCell:
    name, argument = cells.names[place], cells.argument
    described = f"column {name!r}" if not argument else name if name == argument else f"{argument} {name}"
    return BadCell(partition.where(row), described, found, place if cells.lacks_names else None)


def refuse_bad_cell(
    cells: Cells, rows: Array, partition: Partition, advice: str | None, is_spared: Array | None = None
) -> None:
    largest = min(_LARGEST, float(np.finfo(rows.dtype).max))
    if advice is None and max(np.fmax.reduce(rows, None), -np.fmin.reduce(rows, None)) <= largest:
        return
    bad = np.abs(rows) > largest if advice is None else ~(np.abs(rows) <= largest)
    if is_spared is not None:
        bad[is_spared] = False
    if bad.any():
        row, place = divmod(int(bad.argmax()), len(cells))
        found = f"holds {rows[row, place]}, and values must lie within ±{_LARGEST:g}"
        if np.isnan(rows[row, place]):
            why = cells.spans[
                np.searchsorted(np.cumsum([span.width for span in cells.spans]), place, "right")
            ].kind.why_empty
            if len(cells) > 1 and advice and np.isnan(rows[row]).all():
                why, advice = why or "so is the rest of its row", ', or pass missing="skip"'
            found = f"is empty (NaN){f': {why}' if why else ''}. Fill it{advice}"
        raise _bad_cell(cells, partition, row, place, f"{found}.")


def _sparse_rows(cells: Cells, columns: Columns, dtype: DTypeLike) -> SparseRows:
    matrices = []
    for column, spans in itertools.groupby(cells.spans, lambda span: span.column):
        values, runs = columns[column], [span.at for span in spans]
        values = values if isinstance(values, SparseRows) else as_numbers(values, dtype)
        matrices.append(as_matrix(values[:, runs[0] if len(runs) == 1 else np.r_[*runs]]))
    return SparseRows.of(matrices[0] if len(matrices) == 1 else sparse.hstack(matrices), np.dtype(dtype))


def checked_numbers(cells: Cells, columns: Columns, partition: Partition, dtype: DTypeLike, advice: str | None) -> Any:
    """The cells as a matrix, dense or sparse. Missing ones are refused with `advice`, or allowed if that is None."""
    if any(isinstance(columns[span.column], SparseRows) for span in cells.spans):
        stored = _sparse_rows(cells, columns, dtype)
        for run in () if _is_sound(stored.matrix.data) else stored.runs():
            refuse_bad_cell(cells, stored[run].dense(), partition.from_row(run.start), advice)
        return stored
    matrices, first = [], 0
    for span in cells.spans:
        values = columns[span.column] if span.elements is None else columns[span.column][:, span.at]
        try:
            matrices.append(as_numbers(values, dtype))
        except ValueError:
            row, place, cell = first_non_number(values)
            raise _bad_cell(cells, partition, row, first + place, f"holds {cell!r}, which is not a number.") from None
        first += span.width
    if not _is_sound(rows := _side_by_side(matrices, first, dtype)):
        refuse_bad_cell(cells, rows, partition, advice)
    return rows
