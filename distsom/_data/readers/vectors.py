"""Arrow columns in which each cell is a vector: lists, tensors, and Spark ML's dense or sparse vectors."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ..._errors import InputError
from ..._numerics import Array
from ..._numerics.sparse import SparseRows
from ..columns import Column, Numbered, Values, check_width
from ..table import Partition


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def is_spark_vector(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and [field.name for field in kind] == ["type", "size", "indices", "values"]


def holds_vectors(kind: pa.DataType) -> bool:
    return is_spark_vector(kind) or (is_list(kind) and Column(pd.ArrowDtype(kind.value_type)).number_type is not None)


def _plain(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return cells.storage if isinstance(cells, pa.ExtensionArray) else cells


def _lengths(cells: pa.Array) -> pa.Array:
    if not is_spark_vector(cells.type):
        return pc.list_value_length(cells)
    return pc.coalesce(pc.struct_field(cells, "size"), pc.list_value_length(pc.struct_field(cells, "values")))


def vector_column(name: str, kind: pa.DataType, first_cells: pa.Array | None, file: object) -> Column:
    """Its `first_cells` tell the width, and whether Spark's vectors are so sparse that they should stay so."""
    dtype = np.dtype(np.float64) if is_spark_vector(kind) else Column(pd.ArrowDtype(kind.value_type)).number_type
    lengths = [] if first_cells is None else _lengths(_plain(first_cells)).to_pylist()
    width = check_width(next(filter(None, lengths), 0), file)
    density = 1.0
    if is_spark_vector(kind) and first_cells is not None and width:
        density = len(pc.struct_field(first_cells, "values").flatten()) / (width * len(first_cells))
    return Column(dtype, Numbered(name, range(width)), density=density if density < 0.1 else None)


def _spark_matrix(cells: pa.Array, width: int) -> sparse.csr_array:
    values, indices = pc.struct_field(cells, "values"), pc.struct_field(cells, "indices")
    counts = pc.list_value_length(values).to_numpy()
    ends = np.concatenate([[0], np.cumsum(counts)])
    places = np.arange(ends[-1]) - np.repeat(ends[:-1], counts)  # Those of a dense vector.
    places[np.repeat(indices.is_valid().to_numpy(zero_copy_only=False), counts)] = indices.flatten().to_numpy()
    matrix = sparse.csr_array((values.flatten().to_numpy(zero_copy_only=False), places, ends), (len(cells), width))
    matrix.check_format(full_check=True)
    return matrix


def _with_empty_rows(rows: Array, cells: pa.Array) -> Array:
    if not cells.null_count:
        return rows
    out = np.full((len(cells), rows.shape[1]), np.nan)
    out[cells.is_valid().to_numpy(zero_copy_only=False)] = rows
    return out


def as_vectors(cells: pa.ChunkedArray, width: int, is_sparse: bool, name: str, partition: Partition) -> Values:
    cells = _plain(cells)
    if pa.types.is_null(cells.type):
        return np.full((len(cells), width), np.nan)
    lengths = _lengths(cells).fill_null(width).to_numpy()
    if (wrong := np.flatnonzero(lengths != width)).size:
        raise InputError(
            f"{partition.where(wrong[0])}: column {name!r} holds {lengths[wrong[0]]} numbers, not {width}. "
            "Give its rows one length, or list the features without it."
        )
    if not is_spark_vector(cells.type):
        flat = cells.flatten().to_numpy(zero_copy_only=False)
        return _with_empty_rows(flat.reshape(len(cells) - cells.null_count, width), cells)
    matrix = _spark_matrix(cells.drop_null(), width)
    return SparseRows.of(matrix) if is_sparse and not cells.null_count else _with_empty_rows(matrix.toarray(), cells)
