"""How far two ways of grouping the same rows agree, from the table of one against the other."""

import numpy as np
from scipy import sparse

from . import Array


def by_group(table: sparse.csr_array, groups: Array) -> sparse.csr_array:
    """A table with a line for each node, as one with a line for each group, in the order in which they first appear."""
    place: dict[object, int] = {}
    places = [place.setdefault(group, len(place)) for group in np.ravel(groups).tolist()]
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
