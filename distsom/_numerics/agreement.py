"""How far two ways of grouping the same rows agree, from the table of one against the other."""

import numpy as np
from scipy import sparse

from . import Array


def by_group(table: sparse.csr_array, groups: Array) -> sparse.csr_array:
    """A table with a line for each node, as one with a line for each group, in their sorted order."""
    _, places = np.unique(np.ravel(groups.astype(str) if groups.dtype == object else groups), return_inverse=True)
    return sparse.csr_array((np.ones(len(places)), (places, np.arange(len(places))))) @ table


def adjusted_rand_index(table: sparse.csr_array) -> float:
    """A whole weight acts as that many rows. With other weights, a row's pair with itself is not taken off."""
    own = float((table.data % 1 == 0).all())

    def pairs(counts: Array) -> float:
        return float(np.sum(counts * (counts - own)))

    both, left, right, every = map(pairs, (table.data, table.sum(axis=1), table.sum(axis=0), table.sum()))
    expected = left * right / every if every else 0.0
    most = (left + right) / 2 - expected
    return (both - expected) / most if most > 1e-12 * every else 1.0


def best_overlaps(table: sparse.csr_array) -> Array:
    """For each line, its highest Jaccard index with any column. NaN for a line without rows."""
    cells, lines, columns = table.tocoo(), table.sum(axis=1), table.sum(axis=0)
    best, is_used = np.full(len(lines), np.nan), cells.data > 0
    line, both = cells.row[is_used], cells.data[is_used]
    np.fmax.at(best, line, both / (lines[line] + columns[cells.col[is_used]] - both))
    return best
