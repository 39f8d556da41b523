"""Runs of rows from AnnData's encodings of matrices and columns, in an HDF5 file or a Zarr store."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..._numerics import Array
from ..._numerics.sparse import SparseRows
from ..columns import Values
from ..values import decoded_text
from .ranges import as_rows, native

SPARSE = ("csr_matrix", "csc_matrix")
SCANNED = 2**22  # The non-zeros of a matrix that is stored by column which are looked through at a time.


def _rows_by_row(group: Any, start: int, stop: int) -> sparse.csr_array:
    ends = group["indptr"][start : stop + 1]
    run = slice(int(ends[0]), int(ends[-1]))
    if len(ends) != stop - start + 1 or run.stop > group["data"].shape[0] or (np.diff(ends) < 0).any():
        raise ValueError("its sparse matrix is damaged")
    parts = native(group["data"][run]), group["indices"][run], ends - ends[0]
    return sparse.csr_array(parts, (stop - start, int(group.attrs["shape"][1])))


def _rows_by_column(group: Any, start: int, stop: int) -> sparse.csr_array:
    ends, found = group["indptr"][:], []
    for first in range(0, max(int(ends[-1]), 1), SCANNED):
        rows = group["indices"][first : first + SCANNED]
        own = np.flatnonzero((rows >= start) & (rows < stop))
        columns = np.searchsorted(ends, first + own, "right") - 1
        found.append((native(group["data"][first : first + SCANNED])[own], rows[own] - start, columns))
    values, rows, columns = map(np.concatenate, zip(*found, strict=True))
    return sparse.csr_array((values, (rows, columns)), (stop - start, len(ends) - 1))


def length_of(node: Any) -> int:
    """That of a column."""
    return int((node["codes" if "codes" in node else "values"] if hasattr(node, "keys") else node).shape[0])


def _levels(root: Any, path: str) -> str:
    """Before AnnData 0.8, an attribute pointed to the levels of a column: by reference in HDF5, by path in Zarr."""
    pointer = root[path].attrs["categories"]
    return f"{path.rpartition('/')[0]}/{pointer}" if isinstance(pointer, str) else root[pointer].name


def read_element(root: Any, path: str, rows: slice, encoding: str | None, file: object) -> Values:
    """Some rows of a matrix or of a column of a frame."""

    def plain(array: Any) -> Array:
        cells = as_rows(array[rows])
        return decoded_text(cells, encoding, f"{path} in {file}") if cells.dtype.kind in "SUTO" else native(cells)

    node = root[path]
    kind = node.attrs.get("encoding-type")
    if kind in SPARSE:
        matrix = (_rows_by_row if kind == "csr_matrix" else _rows_by_column)(node, rows.start, rows.stop)
        matrix.check_format(full_check=True)
        return SparseRows.of(matrix)
    if kind == "categorical" or "categories" in node.attrs:
        codes, levels = (node["codes"], f"{path}/categories") if kind == "categorical" else (node, _levels(root, path))
        return pd.Categorical.from_codes(codes[rows], read_element(root, levels, slice(None), encoding, file))
    if str(kind).startswith("nullable-"):
        values, is_absent = plain(node["values"]), node["mask"][rows]
        if values.dtype == object:
            return np.where(is_absent, np.array(None), values)
        return np.ma.masked_array(values, is_absent) if is_absent.any() else values
    return plain(node)
