"""The passes behind a report. All but the scores are for each node, so a map may be grouped afterwards."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._answers.summaries import TableColumns, cell_totals, sorted_keys
from .._answers.timeline import Timeline
from .._answers.transitions import StepCounts
from .._dataset import Dataset, Names
from .._drawing.tables import MOST_NAMED
from .._errors import InputError
from .._execution import Progress
from .._models.base import Model, fitted_value, judging
from .._models.kmeans.quality import cluster_quality
from .._models.rbf.fitted import FittedNetwork
from .._models.som.fitted import FittedMap
from .._models.som.quality import map_quality
from .._numerics import Array
from .._numerics.sums import Moments
from .._passes import Rows, Statistic, Together, once, run, run_together
from .._passes.checksum import Fingerprint
from .._passes.labels import LabelCounts, LabelsByNode
from .._passes.node_sums import MomentsByNode
from .._passes.results import Result, Transitions
from .._passes.survey import FeatureSummary, Summary
from .._passes.tabulation import By, CellSums, Tabulation
from .._quantizer import Fitted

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


def _features_at(places: Array, rows: Rows) -> Array:
    return rows.features.take(places, axis=1)


def _label_and_fraction(rows: Rows) -> Array:
    """A label of decimals, and beside it 1 where that is no whole number."""
    values = rows.labels if rows.labels is not None and rows.labels.dtype.kind == "f" else np.full(len(rows), np.nan)
    values = np.where(np.isfinite(values), values, np.nan).astype(np.float64)
    return np.column_stack([values, values % 1 > 0])


def _about_the_rows(fitted: Fitted) -> dict[str, Statistic]:
    known = fitted.setup.training_rows
    return {"summary": Summary()} | ({"mark": Fingerprint(known[0], fitted.n_features)} if known else {})


def _about_the_nodes(
    fitted: Fitted, weighted: bool, by: Sequence[By], timeline: Timeline | None
) -> dict[str, Statistic]:
    n_nodes, places = len(fitted.quantizer.nodes), most_varied(fitted)
    wanted: dict[str, Statistic] = {
        "labels": LabelsByNode(),
        "values": MomentsByNode("report", (n_nodes, len(places)), functools.partial(_features_at, places)),
        "measured": MomentsByNode("report", (n_nodes, 2), _label_and_fraction),
    }
    if by:
        wanted["samples"] = cell_totals(Tabulation(by, np.arange(n_nodes), "nothing"), 0)
    if timeline:
        wanted["steps"] = StepCounts((), timeline, n_nodes, weighted)
    return wanted


def _timeline(fitted: Fitted, data: Dataset) -> Timeline | None:
    """That of a field which is one series, in the order of its time."""
    if not data.table.is_field or len(data.table.coordinates) > 1 or len(fitted.quantizer.nodes) > MOST_PATTERNS:
        return None
    try:
        return Timeline.of(data.table)
    except InputError:
        return None


def _samples(totals: CellSums, by: Sequence[By], n_nodes: int) -> Samples:
    keys, (key, node) = sorted_keys(list(totals.keys), by), np.divmod(totals.cells, n_nodes)
    counts = sparse.csr_array((totals.counts[:, 1], (node, np.argsort(keys.index)[key])), (n_nodes, len(keys)))
    return Samples(keys.reset_index(drop=True), counts)


def find(model: Model[Any], data: Dataset, by: Names | None, verbose: bool) -> Findings:
    """One pass, and a second for k-means and for a map that predicts."""
    fitted = fitted_value(model)
    wanted, keyed_by = _about_the_rows(fitted), list[By]()
    if isinstance(fitted, FittedNetwork):
        blocks, passes = judging(model, data)
    else:
        columns = TableColumns.of(data.blocks(fitted.missing, classes=data.classes()), by, ())
        timeline, keyed_by = _timeline(fitted, data), columns.by
        blocks = timeline.added_to(columns.blocks) if timeline else columns.blocks
        wanted |= _about_the_nodes(fitted, bool(blocks.layout.weight), keyed_by, timeline)
        passes = map_quality(fitted, blocks) if isinstance(fitted, FittedMap) else cluster_quality(fitted, blocks)
    with Progress(verbose) as progress:
        quality, results = run_together(blocks, [passes, once(Together(*wanted.values()), fitted.quantizer)], progress)
    found = dict(zip(wanted, results, strict=True))
    is_training = fitted.setup.training_rows == (quality.n_samples, found.pop("mark")) if "mark" in found else None
    if keyed_by:
        found["samples"] = _samples(found["samples"], keyed_by, len(fitted.quantizer.nodes))
    if "values" in found:
        found["values"], measured = found["values"].moments, found.pop("measured").moments
        if measured.mean[:, 1].any():
            found |= {"measured": Moments(*(field[:, :1] for field in measured)), "labels": None}
            quality = replace(quality, purity=None, nmi=None, ari=None)
    if isinstance(fitted, FittedMap) and fitted.calibration and data.roles.get("label"):
        blocks, passes = judging(model, data)
        found["scores"] = run(passes, blocks, verbose)
    return Findings(quality, is_training=is_training, **found)
