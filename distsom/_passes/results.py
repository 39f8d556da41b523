"""The frozen results of `evaluate`, and how they are shown."""

import dataclasses
import functools
import importlib
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._numerics import Array
from .._numerics.histogram import Histogram


def as_counts(weights: Array, weighted: bool) -> Array:
    """Sums of weights, as whole numbers if the rows have no weights of their own."""
    return weights if weighted else weights.astype(np.int64)


def group_name(group: object) -> str:
    """Group 3 is shown as G3, so that it is never taken for a label."""
    return f"G{group}" if str(group).isdecimal() else str(group)


def as_in_data(group: str, known: Collection[str]) -> str:
    """A group as a user has written it, which may be as it is shown."""
    return group[1:] if group not in known and group == group_name(group[1:]) else group


def plain(value: object) -> Any:
    """The value as JSON can hold it. NaN and infinity become None."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.astype(str).tolist() if value.dtype.kind in "mM" else value.tolist())
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("list"))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def shown(value: object) -> str:
    if isinstance(value, np.ndarray):
        if value.ndim == 1 and len(value) <= 12:
            return ", ".join(f"{item:.3g}" if isinstance(item, float) else str(item) for item in value.tolist())
        return f"array of {' × '.join(map(str, value.shape))}"
    if isinstance(value, pd.DataFrame):
        return f"frame of {len(value)} rows"
    if isinstance(value, tuple):
        return shown(np.array(value, object))
    return f"{value:,}" if type(value) is int else f"{value:.6g}" if isinstance(value, float) else str(value)


def notebook_view(value: object, facts: list[tuple[str, str]]) -> str:
    """Pictures are drawn by a higher layer, which is loaded only for this."""
    return str(importlib.import_module("distsom._report.notebook").view(value, facts))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Result:
    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def _items(self) -> dict[str, object]:
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if not f.name.startswith("_")}

    def to_dict(self) -> dict[str, Any]:
        """The same names with plain Python values, as `distsom evaluate --json` prints them."""
        return plain(self._items())

    def _rows(self) -> list[tuple[str, str]]:
        return [(name, shown(value)) for name, value in self._items().items() if value is not None]

    def __repr__(self) -> str:
        width = max(len(name) for name, _ in self._rows())
        return "\n".join([type(self).__name__, *(f"  {name:{width}}  {text}" for name, text in self._rows())])

    def _repr_html_(self) -> str:
        return notebook_view(self, self._rows())


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class MapQuality(Result):
    """What `SOM.evaluate` returns. Maps have the grid's shape, and NaN at a node without hits.

    Attributes
    ----------
    n_samples, n_unassigned
        The rows read, and those among them that have no value and so no node.
    quantization_error, quantization_error_euclidean
        The mean distance from a row to its node, in the map's distance and in the Euclidean one.
    topographic_error
        The share of rows whose two nearest nodes are not neighbours.
    distortion
        The mean squared distance to all nodes, weighted by a Gaussian on the grid.
    explained_variance
        1 − the squared Euclidean distances to the nodes over those to the mean. None where nodes are only shapes:
        under "cosine", "correlation" and "cross_correlation".
    purity, nmi, ari
        How well the nodes agree with the labels. `ari`, the adjusted Rand index, is that of the groups if the map has
        any. None without labels, or with labels that are no classes.
    hits
        Rows per node; their weight, if they have weights.
    quantization_error_map, topographic_error_map
        The two errors for each node's rows.
    u_matrix
        Distances between neighbouring nodes.
    """

    n_samples: int
    n_unassigned: int
    quantization_error: float
    quantization_error_euclidean: float
    topographic_error: float
    distortion: float
    explained_variance: float | None = None
    purity: float | None
    nmi: float | None
    ari: float | None = None
    hits: Array
    quantization_error_map: Array
    topographic_error_map: Array
    u_matrix: Array


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class NodeStatistics(Result):
    """What `SOM.node_statistics` returns. Arrays start with the grid's two axes.

    Attributes
    ----------
    hits
        Rows per node; their weight, if they have weights.
    names
        The columns, in the order of the last axis of the next three.
    count, mean, std
        For each node and column: the present cells, their mean, and their population standard deviation.
    classes, label_counts, majority_label
        With labels: the sorted labels, each one's rows per node, and the commonest (None without rows).
    """

    hits: Array
    names: tuple[str, ...]
    count: Array
    mean: Array
    std: Array
    classes: Array | None
    label_counts: Array | None
    majority_label: Array | None


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Transitions(Result):
    """What `transitions` returns. A map's nodes count in row-major order.

    Attributes
    ----------
    counts
        (nodes, nodes): how often a row at the one is followed by a row at the other. A step has its first row's weight.
    probabilities
        The same, as shares of the steps from each node. NaN for a node from which there is none.
    mean_dwell
        For each node, the mean number of rows in a run that stays there.
    """

    counts: Array
    probabilities: Array
    mean_dwell: Array


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ClusterQuality(Result):
    """What `KMeans.evaluate` returns.

    Attributes
    ----------
    n_samples
        The rows read.
    inertia, inertia_per_cluster
        The sum of squared distances from rows to their centres.
    explained_variance
        1 − the squared Euclidean distances to the centres over those to the mean.
    davies_bouldin, calinski_harabasz
        As in scikit-learn, about the means of these rows. NaN with fewer than two clusters in use.
    purity, nmi, ari
        How well the clusters agree with the labels. None without labels, or with labels that are no classes.
    sizes
        Rows per cluster; their weight, if they have weights.
    """

    n_samples: int
    inertia: float
    explained_variance: float | None = None
    davies_bouldin: float
    calinski_harabasz: float
    purity: float | None
    nmi: float | None
    ari: float | None = None
    sizes: Array
    inertia_per_cluster: Array


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ClassificationQuality(Result):
    """What `evaluate` returns for classes. The figures are those of `sklearn.metrics`, with 0 for 0 / 0.

    Attributes
    ----------
    n_samples, accuracy, balanced_accuracy, log_loss
        Over all rows.
    precision_macro, recall_macro, f1_macro, precision_weighted, recall_weighted, f1_weighted
        Means over the classes that occur or are predicted: plain, and weighted by support.
    classes
        The model's classes and any others in the data, sorted.
    precision, recall, f1, support
        For each class.
    confusion_matrix
        True classes in rows, predicted ones in columns. It is made when first asked for, as it may be large.
    """

    n_samples: int
    accuracy: float
    balanced_accuracy: float
    log_loss: float
    precision_macro: float
    recall_macro: float
    f1_macro: float
    precision_weighted: float
    recall_weighted: float
    f1_weighted: float
    classes: Array
    precision: Array
    recall: Array
    f1: Array
    support: Array
    _confusion: sparse.coo_array

    @functools.cached_property
    def confusion_matrix(self) -> Array:
        counts = self._confusion.toarray()
        counts.flags.writeable = False
        return counts

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"confusion_matrix": self.confusion_matrix.tolist()}

    def _rows(self) -> list[tuple[str, str]]:
        return [*super()._rows(), ("confusion_matrix", f"array of {len(self.classes)} × {len(self.classes)}")]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Releases before 0.3 pickled the dense matrix alone."""
        vars(self).update(state)
        if "_confusion" not in state:
            vars(self)["_confusion"] = sparse.coo_array(state["confusion_matrix"])


def confused_pairs(quality: ClassificationQuality) -> sparse.coo_array:
    """The cells of the confusion matrix that are not 0, row by row."""
    return quality._confusion


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RegressionQuality(Result):
    """What `evaluate` returns for regression. The figures are those of `sklearn.metrics`.

    Attributes
    ----------
    n_samples
        The rows read.
    mse, mae, r2
        Means over the targets.
    bias, nmad
        The median of prediction − truth, and 1.4826 times the median distance from that. Both are means over the
        targets, and come from a sample where there are over 100,000 rows.
    mse_per_target, mae_per_target, r2_per_target, bias_per_target, nmad_per_target
        For each target.
    """

    n_samples: int
    mse: float
    mae: float
    r2: float
    bias: float | None = None
    nmad: float | None = None
    mse_per_target: Array
    mae_per_target: Array
    r2_per_target: Array
    bias_per_target: Array | None = None
    nmad_per_target: Array | None = None
    _residuals: tuple[Histogram, ...] = field(default=())


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class MapClassificationQuality(MapQuality, ClassificationQuality):
    """What `SOMClassifier.evaluate` returns: a `ClassificationQuality` that is also a `MapQuality`."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class MapRegressionQuality(MapQuality, RegressionQuality):
    """What `SOMRegressor.evaluate` returns: a `RegressionQuality` that is also a `MapQuality`."""


UNSTEADY = 0.6  # Below this `jaccard`, a group should not be trusted.


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Stability(Result):
    """What `stability` returns.

    Attributes
    ----------
    n_samples, n_refits
        The rows read, and the refits.
    level, groups
        "cluster" or "group", and those in their order.
    jaccard
        For each, its mean overlap with its best match in a refit: the rows in both over those in either. Over 0.75 it
        is steady, and under 0.6 it is not. NaN without rows.
    agreement
        The mean adjusted Rand index with a refit.
    method, by_n_groups
        For a map: how the refits' nodes were grouped, and a frame of the `agreement` for each `n_groups`.
    """

    n_samples: int
    n_refits: int
    level: str
    groups: Array
    jaccard: Array
    agreement: float
    method: str | None = None
    by_n_groups: pd.DataFrame | None = None

    @property
    def names(self) -> list[str]:
        """The groups as they are shown."""
        return list(map(group_name if self.level == "group" else str, self.groups))

    def _rows(self) -> list[tuple[str, str]]:
        rows, pairs = dict(super()._rows()), list(zip(self.names, self.jaccard, strict=True))
        del rows["level"], rows["groups"]
        rows["jaccard"] = ", ".join(f"{name}: {own:.2f}" for name, own in pairs[:40]) + ", …" * (len(pairs) > 40)
        return list(rows.items())


def unsteady_names(found: Stability) -> list[str]:
    return [name for name, own in zip(found.names, found.jaccard, strict=True) if own < UNSTEADY]


def residual_histograms(quality: RegressionQuality) -> tuple[Histogram, ...]:
    """For the first few targets, the errors against the predictions, which the pictures draw."""
    return quality._residuals
