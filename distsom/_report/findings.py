"""The passes behind a report. All but the scores are for each node, so a map may be grouped afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._answers.summaries import TableColumns, cell_totals, sorted_keys
from .._answers.timeline import Timeline
from .._answers.transitions import StepCounts
from .._data.layout import Layout
from .._data.selection import Selection
from .._dataset.opening import Names
from .._drawing.tables import MOST_NAMED
from .._errors import InputError
from .._models.base import Model, fitted_value, judging
from .._models.kmeans.fitted import FittedClusters
from .._models.kmeans.quality import judging_clusters
from .._models.rbf.fitted import FittedNetwork
from .._models.som.fitted import FittedMap
from .._models.som.quality import judging_map
from .._numerics import Array
from .._numerics.sums import Moments, moments
from .._passes.evaluation import weighted_rows
from .._passes.fingerprint import Fingerprint
from .._passes.keys import By
from .._passes.labels import LabelCounts
from .._passes.results import Result, Transitions
from .._passes.rows import Rows
from .._passes.statistic import Statistic
from .._passes.summary import FeatureSummary, Summary
from .._passes.tabulation import CellSums, Tabulation
from .._quantizer.fitted import Fitted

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
    known = fitted.setup.training_rows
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


def find(model: Model[Any], data: Selection, by: Names | None, verbose: bool) -> Findings:
    """One pass, and a second for k-means and for a map that predicts."""
    fitted = fitted_value(model)
    wanted, keyed_by = _about_the_rows(fitted), list[By]()
    quality: Any
    if isinstance(fitted, FittedNetwork):
        quality, labels, results = judging(model, data, list(wanted.values())).run(verbose)
    else:
        columns = TableColumns.of(weighted_rows(fitted, data).with_any_labels(), by, ())
        timeline, keyed_by = _timeline(fitted, data), columns.by
        layout = timeline.added_to(columns.layout) if timeline else columns.layout
        wanted |= _about_the_nodes(fitted, layout, keyed_by, timeline)
        if isinstance(fitted, FittedMap):
            quality, labels, results = judging_map(fitted, layout, list(wanted.values())).run(verbose)
        else:
            assert isinstance(fitted, FittedClusters)
            quality, labels, results = judging_clusters(fitted, layout, list(wanted.values())).run(verbose)
    found = dict(zip(wanted, results, strict=True))
    is_training = fitted.setup.training_rows == (quality.n_samples, found.pop("mark")) if "mark" in found else None
    if keyed_by:
        found["samples"] = _samples(found["samples"], keyed_by, len(fitted.quantizer.nodes))
    if found.get("measured"):
        quality, labels = replace(quality, purity=None, nmi=None), None
    if isinstance(fitted, FittedMap) and fitted.calibration and data.role("label"):
        found["scores"] = judging(model, data).run(verbose).quality
    return Findings(quality, is_training=is_training, labels=labels, **found)
