"""Rows that are mostly zeros, and stay so under a normalisation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from . import Array

_DENSE_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Row i is `matrix[i] - shifts[i] × offset`. It can be cut like an array, and never turns into one unasked."""

    matrix: sparse.csr_array
    dtype: np.dtype  # That of its dense form.
    shifts: Any = None  # An array wherever `offset` is one.
    offset: Array | None = None
    ndim = 2

    @classmethod
    def of(cls, matrix: Any, dtype: np.dtype | None = None) -> "SparseRows":
        own = sparse.csr_array(matrix.tocsr(), dtype=dtype)
        if not own.has_canonical_format:
            own = own.copy()  # The caller's matrix must not change.
            own.sum_duplicates()
        return cls(own, own.dtype)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def nbytes(self) -> int:
        return self.matrix.data.nbytes + self.matrix.indices.nbytes + self.matrix.indptr.nbytes

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        """Some rows, or of rows that are not normalised some columns. One column alone is dense."""
        if isinstance(key, slice | np.ndarray):
            return replace(self, matrix=self.matrix[key], shifts=None if self.shifts is None else self.shifts[key])
        assert key[0] == slice(None) and self.offset is None
        if np.isscalar(key[1]):
            return self.matrix[:, [key[1]]].toarray()[:, 0]
        is_all = isinstance(key[1], slice) and len(range(self.shape[1])[key[1]]) == self.shape[1]
        return self if is_all else replace(self, matrix=self.matrix[key])

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("Sparse rows were used as an array. Call dense() on each of their runs().")

    def dense(self) -> Array:
        rows = self.matrix.toarray()
        return (rows if self.offset is None else rows - np.outer(self.shifts, self.offset)).astype(
            self.dtype, copy=False
        )

    def take(self, chosen: Array, axis: int = 0) -> Array:
        """A few rows, dense."""
        return self[chosen].dense()

    def runs(self) -> Iterator[slice]:
        """Runs of rows that take little memory when they are dense."""
        step = max(_DENSE_CELLS // self.shape[1], 1)
        return (slice(start, start + step) for start in range(0, max(len(self), 1), step))

    def with_values(self, values: Array) -> sparse.csr_array:
        """The matrix with other values in its stored cells."""
        return sparse.csr_array((values, self.matrix.indices, self.matrix.indptr), self.shape)

    def gaps(self) -> Array:
        """Which rows have a missing cell."""
        found = np.zeros(len(self), bool)
        found[np.searchsorted(self.matrix.indptr, np.flatnonzero(np.isnan(self.matrix.data)), "right") - 1] = True
        return found

    def by_column(self, center: Array, scale: Array) -> "SparseRows":
        """(row - center) / scale. Rows that are shifted already can only be scaled."""
        matrix = self.with_values(self.matrix.data / scale[self.matrix.indices])
        if self.offset is not None:
            assert not center.any()
            return replace(self, matrix=matrix, offset=self.offset / scale)
        return SparseRows(matrix, self.dtype, *((np.ones(len(self)), center / scale) if center.any() else ()))

    def by_row(self, center: Array, scale: Array) -> "SparseRows":
        """The same with a centre and a scale for each row, for rows that are not normalised yet."""
        matrix = self.with_values(self.matrix.data / np.repeat(scale, np.diff(self.matrix.indptr)))
        return SparseRows(matrix, self.dtype, *((center / scale, np.ones(self.shape[1])) if center.any() else ()))

    def products(self, columns: Array) -> Array:
        """rows @ columns"""
        found = self.matrix @ columns
        return found if self.offset is None else found - np.multiply.outer(self.shifts, self.offset @ columns)

    def squared_lengths(self) -> Array:
        squares = self.with_values(np.square(self.matrix.data, dtype=np.float64)).sum(axis=1)
        if self.offset is None:
            return squares
        return np.maximum(
            squares + self.shifts * (self.shifts * (self.offset @ self.offset) - 2 * (self.matrix @ self.offset)), 0
        )

    def sums(self, node: Array, weights: Array, n_nodes: int) -> Array:
        """The weighted sum of each node's rows."""
        members = sparse.csr_array((weights, (node, np.arange(len(node)))), (n_nodes, len(node)))
        found = (members @ self.matrix).toarray()
        return found if self.offset is None else found - np.outer(members @ self.shifts, self.offset)

    def moments(self, weights: Array) -> tuple[Array, Array]:
        """Each column's mean and sum of squared deviations, for complete rows that are not shifted."""
        mean = weights @ self.matrix / weights.sum()
        stored = weights @ self.with_values((self.matrix.data - mean[self.matrix.indices]) ** 2)
        of_zeros = np.maximum(weights.sum() - weights @ self.with_values(np.ones(self.matrix.nnz)), 0)
        is_full = np.bincount(self.matrix.indices, minlength=self.shape[1]) == len(self)
        return mean, stored + np.where(is_full, 0, of_zeros) * mean**2


def as_matrix(rows: Any) -> sparse.csr_array:
    """Of rows that are dense or sparse, and not normalised."""
    return rows.matrix if isinstance(rows, SparseRows) else sparse.csr_array(rows)


def dense(rows: Any) -> Any:
    return rows.dense() if isinstance(rows, SparseRows) else rows
