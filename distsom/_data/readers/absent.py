"""Chunks that an array lacks. Zarr and HDF5 read such a chunk as the fill value, and say nothing.

A writer may leave out a chunk that is all fill value. But a store that was written or copied only in part looks the
same, and its false rows would draw nodes to themselves. The written values tell the two apart.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._errors import InputError, warn
from ..._numerics import Array
from .marks import Marks, decode

_FAR = 3  # Standard deviations beyond the nearest written value.
SAMPLED_CHUNKS, _SAMPLED_CELLS = 8, 2**18  # The cells are those of each chunk.
_FEWEST_ROWS = 30  # With fewer, a column's own spread is not known.


class Absent(NamedTuple):
    found: str  # How many chunks which array lacks, for a message.
    sides: tuple[int, ...]  # Those of a chunk.
    written: Sequence[tuple[int, ...]]  # The places, counted in chunks, of some that are there.


def _as_floats(cells: Array, marks: Marks) -> Array:
    return np.ma.masked_invalid(decode(np.asarray(cells), marks).astype(np.float64))


def _written_values(array: Any, absent: Absent, marks: Marks) -> Array:
    """A sample of them. It has the array's columns if each chunk holds whole rows, and is else one column."""
    sides, written, pieces = absent.sides, sorted(absent.written), []
    n_rows = min(sides[0], max(_SAMPLED_CELLS // math.prod(sides[1:]), 1))
    for place in written[:: -(-len(written) // SAMPLED_CHUNKS)]:
        corner = np.multiply(place, sides).tolist()
        window = tuple(slice(start, start + side) for start, side in zip(corner, (n_rows, *sides[1:]), strict=True))
        pieces.append(_as_floats(array[window], marks))
    if len(sides) == 2 and sides[1] >= array.shape[1] and sum(map(len, pieces)) >= _FEWEST_ROWS:
        return np.ma.concatenate(pieces)
    return np.ma.concatenate([piece.ravel() for piece in pieces])[:, None]


def _far_column(values: Array, fill: float) -> Array | None:
    with np.errstate(over="ignore", invalid="ignore"):
        spread = values.std(axis=0)
        are_whole = (values == values.round()).all(axis=0)  # As class labels are, of which a chunk may hold only one.
        gap = np.ma.maximum(values.min(axis=0) - fill, fill - values.max(axis=0))
        is_far = np.ma.filled(gap > _FAR * np.ma.maximum(spread, are_whole), False)
    return values[:, is_far.argmax()] if is_far.any() else None


def account_for_absent(array: Any, absent: Absent, fill_value: object, marks: Marks, absent_chunks: str | None) -> None:
    """Refuse a fill value that is no mark of a missing cell and lies far outside the written values."""
    if absent_chunks == "fill" or array.dtype.kind not in "biuf":
        return
    fill = _as_floats(np.array([fill_value or 0], array.dtype), marks)[0]
    if fill is np.ma.masked:
        return
    found = f"{absent.found}, whose cells are read as {fill:g}"
    if absent.written and (far := _far_column(_written_values(array, absent, marks), fill)) is not None:
        raise InputError(
            f"{found}, far from written values of {far.min():g} to {far.max():g}. It may have been written or copied "
            f'only in part. If those cells are meant, pass absent_chunks="fill".'
        )
    warn(f'{found}. Writers leave out chunks of that value. Pass absent_chunks="fill" to say that this one did.')
