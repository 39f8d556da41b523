"""The passes behind a report. All but the scores are for each node, so a map may be grouped afterwards."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._answers.carrying import places
from .._answers.summaries import TableColumns, cell_totals
from .._answers.timeline import Timeline
from .._answers.transitions import StepCounts
from .._dataset import Dataset, Names, as_names, dataset_of, request_of
from .._drawing.tables import MOST_NAMED
from .._errors import InputError
from .._execution import Blocks, Progress
from .._models.base import Model, fitted_value, judging
from .._models.kmeans.quality import cluster_quality
from .._models.rbf.fitted import FittedNetwork
from .._models.som.fitted import FittedMap
from .._models.som.quality import map_quality
from .._numerics import Array
from .._numerics.sampling import Sample
from .._numerics.sums import Moments
from .._passes import Rows, Statistic, Together, once, run, run_together
from .._passes.checksum import Fingerprint
from .._passes.labels import LabelCounts, LabelsByNode
from .._passes.node_sums import MomentsByNode
from .._passes.results import MapQuality, Result, Stability, Transitions
from .._passes.survey import FeatureSummary, Summary
from .._passes.tabulation import Tabulation
from .._quantizer import Fitted
from .refits import RowsToRefit, stability_on
from .samples import SampleProfiles, Samples
from .scene import Scene, ScenePixels

MOST_PATTERNS = 64  # The nodes of a field's model that are drawn as maps, and whose transitions are counted.


@dataclass(frozen=True)
class Findings:
    quality: Result
    summary: FeatureSummary
    n_used: int  # The rows that have weight and, where they need one, a node.
    is_training: bool | None  # None if the model does not know its rows.
    values: Moments | None = None  # At each node, those of the features that `most_varied` gives.
    labels: LabelCounts | None = None
    measured: Moments | None = None  # At each node, those of a label that is no class.
    samples: Samples | None = None
    steps: Transitions | None = None
    scores: Result | None = None  # Those of a map that predicts.
    scene: Scene | None = None
    drawn: Sample | None = None  # Rows to refit.
    stability: Stability | None = None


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


class _UsedRows(Statistic):
    takes_sparse = True

    def __init__(self, needs_node: bool) -> None:
        self.needs_node = needs_node

    def chunk(self, rows: Rows) -> int:
        return int(np.count_nonzero(rows.weights * (rows.node >= 0) if self.needs_node else rows.weights))


def _about_the_rows(fitted: Fitted) -> dict[str, Statistic]:
    known = fitted.setup.training_rows
    return {"summary": Summary(), "n_used": _UsedRows(fitted.has_nearest)} | (
        {"mark": Fingerprint(known[0], fitted.n_features)} if known else {}
    )


def _about_the_nodes(
    fitted: Fitted, blocks: Blocks, columns: TableColumns, timeline: Timeline | None
) -> dict[str, Statistic]:
    n_nodes, places = len(fitted.quantizer.nodes), most_varied(fitted)
    wanted: dict[str, Statistic] = {
        "labels": LabelsByNode(),
        "values": MomentsByNode("report", (n_nodes, len(places)), functools.partial(_features_at, places)),
        "measured": MomentsByNode("report", (n_nodes, 2), _label_and_fraction),
    }
    wanted["drawn"] = RowsToRefit(fitted, blocks)
    if columns.by or columns.names:
        tabulation = Tabulation(columns.by, np.arange(n_nodes), "values", columns.distance_at)
        wanted["samples"] = Together(
            cell_totals(tabulation, len(columns.names)), SampleProfiles(fitted, columns.by, places)
        )
    if timeline:
        wanted["steps"] = StepCounts((), timeline, n_nodes, bool(blocks.layout.weight))
    return wanted


def _timeline(fitted: Fitted, data: Dataset) -> Timeline | None:
    """That of a field which is one series, in the order of its time."""
    if not data.table.is_field or len(data.table.coordinates) > 1 or len(fitted.quantizer.nodes) > MOST_PATTERNS:
        return None
    try:
        return Timeline.of(data.table)
    except InputError:
        return None


def _with_samples(data: Dataset, by: Names | None) -> tuple[Dataset, list[str]]:
    """The columns that tell samples apart. FCS files, and those of a sample sheet, are each one."""
    names, table = list(dict.fromkeys(as_names(by))), data.table
    is_study = data.request.samples is not None or str(table.details.get("format")).startswith("FCS")
    if names and is_study and len(table.files) > 1 and "file" not in names:
        return dataset_of(data, request_of(carried=["file"])), [*names, "file"]
    return data, names


def find(model: Model[Any], data: Dataset, by: Names | None, values: Names | None, verbose: bool) -> Findings:
    """One pass, and a second for k-means and for a map that predicts."""
    fitted = fitted_value(model)
    wanted = _about_the_rows(fitted)
    if isinstance(fitted, FittedNetwork):
        blocks, passes = judging(model, data)
    else:
        (data, keys), scene = _with_samples(data, by), ScenePixels.of(fitted, data.table)
        blocks = data.blocks(fitted.missing, classes=data.classes(), columns=places(data) if scene else {})
        columns, timeline = TableColumns.of(blocks, keys, values or ()), _timeline(fitted, data)
        blocks = timeline.added_to(columns.blocks) if timeline else columns.blocks
        wanted |= _about_the_nodes(fitted, blocks, columns, timeline) | ({"scene": scene} if scene else {})
        passes = map_quality(fitted, blocks) if isinstance(fitted, FittedMap) else cluster_quality(fitted, blocks)
    with Progress(verbose) as progress:
        quality, results = run_together(blocks, [passes, once(Together(*wanted.values()), fitted.quantizer)], progress)
    found = dict(zip(wanted, results, strict=True))
    is_training = fitted.setup.training_rows == (quality.n_samples, found.pop("mark")) if "mark" in found else None
    if "samples" in found:
        totals, profiles = found["samples"]
        found["samples"] = Samples.of(fitted, totals, profiles, columns.by, len(set(as_names(by))), columns.names)
    if "values" in found:
        found["values"], measured = found["values"].moments, found.pop("measured").moments
        if measured.mean[:, 1].any():
            found |= {"measured": Moments(*(field[:, :1] for field in measured)), "labels": None}
            quality = replace(quality, purity=None, nmi=None, ari=None)
    if isinstance(fitted, FittedMap) and fitted.calibration and data.roles.get("label"):
        blocks, passes = judging(model, data)
        found["scores"] = run(passes, blocks, verbose)
    return Findings(quality, is_training=is_training, **found)


def with_stability(fitted: Fitted, found: Findings) -> Findings:
    """Once a map has its groups, by which its agreement with the labels goes too."""
    if found.labels and isinstance(found.quality, MapQuality):
        found = replace(found, quality=replace(found.quality, **found.labels.agreement(fitted.groups)))
    return replace(found, stability=found.drawn and stability_on(fitted, found.drawn, found.n_used))
