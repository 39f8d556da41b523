"""The passes behind a report. All but the scores are for each node, so a map may be grouped afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._data.layout import Layout
from .._data.selection import Selection
from .._dataset.dataset import Names
from .._drawing.tables import MOST_NAMED
from .._errors import InputError
from .._estimators.evaluation import evaluate_clusters, evaluate_map, evaluate_predictions, weighted_rows
from .._estimators.tables import TableColumns, cell_totals, sorted_keys
from .._numerics import Array
from .._numerics.sums import Moments, moments
from .._quantizer.fitted import Fitted, FittedClusters, FittedMap, FittedNetwork
from .._statistics.base import Statistic
from .._statistics.cells import CellSums, Tabulation
from .._statistics.fingerprint import Fingerprint
from .._statistics.keys import By
from .._statistics.labels import LabelCounts
from .._statistics.results import Result, Transitions
from .._statistics.rows import Rows
from .._statistics.summary import FeatureSummary, Summary
from .._statistics.timeline import Timeline
from .._statistics.transitions import StepCounts

MOST_PATTERNS = 64  # The nodes of a field's model that are drawn as maps, and whose transitions are counted.


class Samples(NamedTuple):
    keys: pd.DataFrame  # The values of `by`, in order.
    counts: sparse.csr_array  # (nodes, keys)


@dataclass(frozen=True)
class Findings:
    quality: Result
    summary: FeatureSummary
    is_training: bool | None  # None if the model does not know its rows.
    values: Moments | None = None  # At each node, those of the features that `most_varied` gives.
    labels: LabelCounts | None = None
    measured: Moments | None = None  # At each node, those of a label that is no class.
    samples: Samples | None = None
    steps: Transitions | None = None
    scores: Result | None = None  # Those of a map that predicts.


def most_varied(fitted: Fitted, count: int = MOST_NAMED) -> Array:
    """The places, in order, of the features that differ most between the nodes."""
    return np.sort(np.argsort(-fitted.quantizer.nodes.var(axis=0), kind="stable")[:count])


def is_field(data: Selection) -> bool:
    return hasattr(data.table.innermost, "unstack_features")


class _ValuesByNode(Statistic):
    def __init__(self, places: Array, n_nodes: int) -> None:
        self.places, self.n_nodes, self.partial_bytes = places, n_nodes, 24 * n_nodes * len(places)

    def chunk(self, rows: Rows) -> Moments:
        return moments(rows.features.take(self.places, axis=1), rows.weights, rows.node, self.n_nodes)


class _MeasuredByNode(Statistic):
    """The moments of a label of decimals, and how many of its values are no whole numbers."""

    def __init__(self, n_nodes: int) -> None:
        self.n_nodes = n_nodes

    def chunk(self, rows: Rows) -> tuple[Moments, int]:
        labels = rows.labels
        values = labels if labels is not None and labels.dtype.kind == "f" else np.full(len(rows), np.nan)
        values = np.where(np.isfinite(values), values, np.nan).astype(np.float64).reshape(-1, 1)
        return moments(values, rows.weights, rows.node, self.n_nodes), int((values % 1 > 0).sum())

    def finalize(self, total: tuple[Moments, int]) -> Moments | None:
        return total[0] if total[1] else None


def _about_the_rows(fitted: Fitted) -> dict[str, Statistic]:
    known = fitted.origin.training_rows
    return {"summary": Summary()} | ({"mark": Fingerprint(known[0], fitted.n_features)} if known else {})


def _about_the_nodes(
    fitted: Fitted, layout: Layout, by: Sequence[By], timeline: Timeline | None
) -> dict[str, Statistic]:
    n_nodes = len(fitted.quantizer.nodes)
    wanted = {"values": _ValuesByNode(most_varied(fitted), n_nodes), "measured": _MeasuredByNode(n_nodes)}
    if by:
        wanted["samples"] = cell_totals(Tabulation(by, np.arange(n_nodes), "nothing"), 0)
    if timeline:
        wanted["steps"] = StepCounts((), timeline, n_nodes, bool(layout.weight))
    return wanted


def _timeline(fitted: Fitted, data: Selection) -> Timeline | None:
    """That of a field which is one series, in the order of its time."""
    if not is_field(data) or len(data.table.coordinates) > 1 or len(fitted.quantizer.nodes) > MOST_PATTERNS:
        return None
    try:
        return Timeline.of(data.table)
    except InputError:
        return None


def _samples(totals: CellSums, by: Sequence[By], n_nodes: int) -> Samples:
    keys, (key, node) = sorted_keys(list(totals.keys), by), np.divmod(totals.cells, n_nodes)
    counts = sparse.csr_array((totals.counts[:, 1], (node, np.argsort(keys.index)[key])), (n_nodes, len(keys)))
    return Samples(keys.reset_index(drop=True), counts)


def find(fitted: Fitted, data: Selection, by: Names | None, verbose: bool) -> Findings:
    """One pass, and a second for k-means and for a map that predicts."""
    wanted, keyed_by = _about_the_rows(fitted), list[By]()
    quality: Any
    if isinstance(fitted, FittedNetwork):
        quality, labels, results = evaluate_predictions(fitted, data, verbose, list(wanted.values()))
    else:
        columns = TableColumns.of(weighted_rows(fitted, data).with_any_labels(), by, ())
        timeline, keyed_by = _timeline(fitted, data), columns.by
        layout = timeline.added_to(columns.layout) if timeline else columns.layout
        wanted |= _about_the_nodes(fitted, layout, keyed_by, timeline)
        if isinstance(fitted, FittedMap):
            quality, labels, results = evaluate_map(fitted, layout, verbose, others=list(wanted.values()))
        else:
            assert isinstance(fitted, FittedClusters)
            quality, labels, results = evaluate_clusters(fitted, layout, verbose, list(wanted.values()))
    found = dict(zip(wanted, results, strict=True))
    is_training = fitted.origin.training_rows == (quality.n_samples, found.pop("mark")) if "mark" in found else None
    if keyed_by:
        found["samples"] = _samples(found["samples"], keyed_by, len(fitted.quantizer.nodes))
    if found.get("measured"):
        quality, labels = replace(quality, purity=None, nmi=None), None
    if isinstance(fitted, FittedMap) and fitted.calibration and data.role("label"):
        found["scores"] = evaluate_predictions(fitted, data, verbose).quality
    return Findings(quality, is_training=is_training, labels=labels, **found)
