"""The tables of the page."""

import base64
import io
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._data.writers.base import columns_of
from .._data.writers.csv import write_csv
from .._drawing.categories import group_codes
from .._drawing.common import percent
from .._models.som.fitted import FittedMap
from .._numerics import Array
from .._numerics.sums import Moments, divide
from .._passes.labels import LabelCounts
from .._passes.results import UNSTEADY, ClassificationQuality, as_counts, confused_pairs
from .._passes.survey import FeatureSummary
from .._quantizer import Fitted
from .findings import Findings, most_varied
from .samples import Samples
from .wording import number

_MOST_CELLS, _MOST_PAIRS, _LONGEST_TEXT = 6000, 15, 200


class ShownTable(NamedTuple):
    title: str
    note: str
    heads: list[tuple[str, bool]]  # Each with whether its column holds numbers.
    rows: list[list[str]]
    csv: str  # The same cells with all their digits, as an address.


def shown_table(
    title: str, columns: Mapping[str, object] | pd.DataFrame, note: str = "", shares: Collection[str] = ()
) -> ShownTable:
    """The columns in `shares` are shown as percentages."""
    whole = pd.DataFrame(columns)
    frame = whole[: max(_MOST_CELLS // whole.shape[1], 1)]
    if len(frame) < len(whole):
        note += f" These are the first {len(frame):,} of {len(whole):,}."
    write_csv(columns_of(frame), file := io.BytesIO())
    heads = [(str(name), cells.dtype.kind in "iuf") for name, cells in frame.items()]
    formats = [percent if name in shares else number for name in frame]
    rows = [
        [shown(cell)[:_LONGEST_TEXT] for shown, cell in zip(formats, row, strict=True)]
        for row in frame.itertuples(index=False)
    ]
    return ShownTable(title, note, heads, rows, "data:text/csv;base64," + base64.b64encode(file.getvalue()).decode())


def texts(values: Array | Sequence[object]) -> Array:
    """Names that happen to be numbers, such as years, are not to be formatted as numbers."""
    return np.array([None if value is None else str(value) for value in values], object)


class Parts(NamedTuple):
    """The groups of a map, or the clusters of k-means."""

    level: str
    names: list[str]
    members: sparse.csr_array  # (parts, nodes), with a 1 for each node of a part.

    @classmethod
    def of(cls, fitted: Fitted, found: Findings) -> "Parts | None":
        """The name of an unsteady one has a mark."""
        nodes = np.arange(len(fitted.quantizer.nodes))
        if not isinstance(fitted, FittedMap):
            level, codes, names = "cluster", nodes, list(map(str, nodes))
        elif fitted.groups is not None:
            level, (codes, names) = "group", group_codes(fitted.groups)
        else:
            return None
        if found.stability:
            names = [
                name + "*" * bool(own < UNSTEADY) for name, own in zip(names, found.stability.jaccard, strict=True)
            ]
        return cls(level, names, sparse.csr_array((np.ones(len(nodes)), (codes, nodes))))

    def mean_and_spread(self, by_node: Moments) -> tuple[Array, Array]:
        weight = self.members @ by_node.weight
        mean = divide(self.members @ (by_node.weight * by_node.mean), weight, np.nan)
        gaps = by_node.mean - self.members.T @ np.nan_to_num(mean)
        return mean, np.sqrt(divide(self.members @ (by_node.deviations + by_node.weight * gaps**2), weight, np.nan))

    def summary(self, fitted: Fitted, found: Findings, hits: Array) -> pd.DataFrame:
        """What `summarize` would give for the features that vary most."""
        assert found.values is not None
        counts, (mean, spread) = self.members @ hits.ravel(), self.mean_and_spread(found.values)
        columns = {self.level: self.names, "count": as_counts(counts, hits.dtype.kind == "f")}
        columns["share"] = counts / counts.sum()
        for place, feature in enumerate(most_varied(fitted)):
            name = fitted.names[feature]
            columns |= {f"{name}_mean": mean[:, place], f"{name}_std": spread[:, place]}
        return pd.DataFrame(columns)

    def shares(self, samples: Samples) -> pd.DataFrame:
        """What `summarize` would give with `by` and no statistics."""
        counts = (self.members @ samples.counts).T.toarray()
        keys = samples.keys.iloc[np.arange(counts.size) // len(self.names)].reset_index(drop=True)
        own = {self.level: self.names * len(counts), "count": as_counts(counts, bool((counts % 1).any())).ravel()}
        own["share"] = divide(counts, counts.sum(axis=1, keepdims=True), np.nan).ravel()
        return keys.rename(columns=lambda name: f"{name}_input" if name in own else name).assign(**own)


def _are_alike(one: LabelCounts, other: LabelCounts) -> bool:
    has_same_names = list(map(str, one.classes)) == list(map(str, other.classes))
    return has_same_names and np.allclose((one.counts - other.counts).data, 0)


def counts_by_column(found: Findings) -> dict[str, LabelCounts]:
    """The weight of each value at each node, for each column of `by` that says something that the label does not."""
    if not (samples := found.samples):
        return {}
    columns = {name: samples.members(name) for name in samples.by}
    counts = {name: LabelCounts(values, samples.counts @ members) for name, (values, members) in columns.items()}
    return {name: own for name, own in counts.items() if not (found.labels and _are_alike(own, found.labels))}


def parts_table(parts: Parts, fitted: Fitted, found: Findings, summary: pd.DataFrame, most: int) -> ShownTable:
    """It has up to `most` features."""
    columns = {parts.level: parts.names, "rows": summary["count"], "share": summary["share"]}
    if found.stability:
        columns["overlap in refits"] = found.stability.jaccard.round(2)
    shares = ["share", "its share"]
    for name, (values, by_node) in counts_by_column(found).items():
        by_value = (parts.members @ by_node).toarray()
        columns[f"commonest {name}"] = texts(np.where(by_value.any(axis=1), values[by_value.argmax(axis=1)], None))
        columns[f"share with that {name}"] = divide(by_value.max(axis=1), by_value.sum(axis=1), np.nan)
        shares.append(f"share with that {name}")
    if found.labels:
        counts = found.labels._replace(counts=parts.members @ found.labels.counts)
        columns["commonest label"] = texts(counts.majority())
        largest = counts.counts.max(axis=1).toarray().ravel()
        columns["its share"] = divide(largest, counts.counts.sum(axis=1), np.nan)
    if found.measured:
        columns["mean label"] = parts.mean_and_spread(found.measured)[0][:, 0]
    room = min(max(_MOST_CELLS // len(summary) - len(columns), 3), fitted.n_features, most)
    for name in (fitted.names[place] for place in most_varied(fitted, room)):
        columns[f"{name} (mean)" if name in columns else name] = summary[f"{name}_mean"]
    note = "Values are means in the data's units, after any rescaling."
    if room < fitted.n_features:
        note += f" Of {fitted.n_features:,} features, the {room} that differ most are shown."
    return shown_table(f"{parts.level.capitalize()}s", columns, note, shares)


def feature_table(names: Sequence[str], summary: FeatureSummary) -> ShownTable:
    spread = {"mean": summary.moments.mean[0], "standard deviation": np.sqrt(summary.moments.variance[0])}
    numbers = spread | {"least": summary.range.low, "greatest": summary.range.high}
    present = {name: np.where(summary.moments.weight[0] > 0, values, np.nan) for name, values in numbers.items()}
    return shown_table("Features", {"feature": texts(names), **present, "missing": summary.missing})


def class_tables(quality: ClassificationQuality) -> list[ShownTable]:
    classes, counts = texts(quality.classes), confused_pairs(quality)
    scores = {name: getattr(quality, name) for name in ("precision", "recall", "f1", "support")}
    table = sparse.csr_array(counts)
    both = sparse.triu(table + table.T, 1).tocoo()
    worst = [place for place in np.argsort(-both.data, kind="stable")[:_MOST_PAIRS] if both.data[place] > 0]
    tables = [shown_table("Classes", {"class": classes, **scores}, shares=("precision", "recall"))]
    if not worst:
        return tables
    one, other = both.row[worst], both.col[worst]
    pairs = {"class": classes[one], "other class": classes[other], "rows confused": both.data[worst]}
    pairs |= {"taken for the other": table[one, other], "the other taken for it": table[other, one]}
    pairs["share of both classes"] = both.data[worst] / (quality.support[one] + quality.support[other])
    return [shown_table("Most confused pairs", pairs, shares=["share of both classes"]), *tables]
