"""Classes, and how often each occurs with each node. A row of weight 0 has no class."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from .._data.columns import MAX_CLASSES
from .._errors import InputError
from .._numerics import Array
from .._numerics.agreement import adjusted_rand_index, by_group
from .rows import Rows
from .statistic import Statistic


class TooManyClasses(InputError):
    pass


def _sorted(classes: Array) -> Array:
    try:
        classes = np.unique(classes)
    except TypeError:
        raise InputError("The labels are of mixed types, such as text and numbers. Give them one type.") from None
    if len(classes) > MAX_CLASSES:
        raise TooManyClasses(f"The labels have more than {MAX_CLASSES:,} classes, which is the limit.")
    return classes


def _encode(labels: Array, weights: Array) -> tuple[Array, Array]:
    """The sorted classes, and each row's place among them, which is -1 for a row that has none."""
    counts = weights > 0
    codes, found = pd.factorize(labels if counts.all() else labels[counts])
    found = found.astype(labels.dtype, copy=False)
    classes, places = _sorted(found), np.full(len(labels), -1)
    places[counts] = np.append(np.searchsorted(classes, found), -1)[codes]
    return classes, places


def required_labels(rows: Rows, may_lack: bool = False) -> tuple[Array, Array]:
    """The sorted classes and each row's place among them, where every row that has weight must have a class.

    A row that `may_lack` one has the place -1.
    """
    assert rows.labels is not None
    where = rows.block.partition.where
    classes, codes = _encode(rows.labels, rows.weights)
    if not may_lack and (empty := np.flatnonzero((codes < 0) & (rows.weights > 0))).size:
        raise InputError(
            f'{where(empty[0])}: the label is empty (NaN). Fill it, or leave it out as missing="skip" does.'
        )
    for code, label in enumerate(classes if classes.dtype.kind in "fO" else ()):
        if isinstance(label, float | np.floating) and not float(label).is_integer():
            raise InputError(
                f"{where(int((codes == code).argmax()))}: Unknown label type: {label} is continuous, "
                "and no class. Use regression, or whole numbers or text as labels."
            )
    return classes, codes


def union(a: Array, b: Array) -> Array:
    if not len(a) or not len(b):
        return a if len(a) else b
    mixed = (a.dtype.kind in "US") != (b.dtype.kind in "US")  # NumPy would turn the numbers into text.
    return _sorted(np.concatenate([a, b], dtype=object if mixed else None, casting="unsafe"))


class LabelCounts(NamedTuple):
    """The weight of each class at each node. Rows with no label, or no node, are left out."""

    classes: Array
    counts: sparse.csr_array  # (nodes, classes)

    @classmethod
    def of(cls, classes: Array, codes: Array, node: Array, weights: Array, n_nodes: int) -> "LabelCounts":
        kept = (codes >= 0) & (node >= 0)
        counts = sparse.csr_array((weights[kept], (node[kept], codes[kept])), (n_nodes, len(classes)))
        counts.sum_duplicates()  # SciPy 1.13.0 leaves an entry for each row.
        return cls(classes, counts)

    def over(self, classes: Array) -> sparse.csr_array:
        """The counts, with a column for each of a wider set of classes."""
        columns = np.searchsorted(classes, self.classes.astype(classes.dtype))[self.counts.indices]
        return sparse.csr_array((self.counts.data, columns, self.counts.indptr), (self.counts.shape[0], len(classes)))

    def merged_with(self, other: "LabelCounts") -> "LabelCounts":
        classes = union(self.classes, other.classes)
        return LabelCounts(classes, self.over(classes) + other.over(classes))

    def majority(self) -> Array:
        """Each node's commonest label, or None."""
        commonest = np.asarray(self.counts.argmax(axis=1)).ravel()
        return np.where(self.counts.sum(axis=1) > 0, self.classes.astype(object)[commonest], np.array(None))

    def agreement(self, groups: Array | None = None) -> dict[str, Any]:
        """`purity`, `nmi` and `ari`, which are None if no row has a label. The last is that of the groups, if any."""
        total = self.counts.sum()
        if not total > 0:
            return dict.fromkeys(("purity", "nmi", "ari"))
        shares = self.counts / total
        by_node, by_class, joint = (special.entr(p).sum() for p in (shares.sum(1), shares.sum(0), shares.data))
        entropy = (by_node + by_class) / 2
        nmi = max(by_node + by_class - joint, 0) / entropy if entropy > 1e-14 else 1.0
        ari = adjusted_rand_index(self.counts if groups is None else by_group(self.counts, groups))
        return {"purity": float(self.counts.max(axis=1).sum() / total), "nmi": float(nmi), "ari": ari}


class ClassesByNode(Statistic):
    """`LabelCounts` of labels that must be classes."""

    task_name, takes_sparse = "calibrate", True

    def __init__(self, n_nodes: int) -> None:
        self.n_nodes = n_nodes

    def chunk(self, rows: Rows) -> LabelCounts:
        return LabelCounts.of(*required_labels(rows, may_lack=True), rows.node, rows.weights, self.n_nodes)


class LabelsByNode(Statistic):
    """`LabelCounts`, or None where there are no labels or too many to be classes, as of a measured target."""

    takes_sparse = True

    def chunk(self, rows: Rows) -> LabelCounts | None:
        if rows.labels is None:
            return None
        try:
            classes, codes = _encode(rows.labels, rows.weights)
        except TooManyClasses:
            return None
        return LabelCounts.of(classes, codes, rows.node, rows.weights, len(rows.quantizer.nodes))

    def combine(self, a: LabelCounts | None, b: LabelCounts | None) -> LabelCounts | None:
        try:
            return a.merged_with(b) if a and b else None
        except TooManyClasses:
            return None

    def finalize(self, total: LabelCounts | None) -> LabelCounts | None:
        return total if total and len(total.classes) else None
