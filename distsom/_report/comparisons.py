"""The sections that compare samples: their shares and values in each group, and how well each fits the model."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy import sparse

from .. import plot
from .._drawing.common import percent
from .._drawing.tables import MOST_NAMED, draw_dots
from .._numerics import Array
from .._numerics.sums import divide
from .._quantizer import Fitted
from .findings import Findings, most_varied
from .layout import Section, only, tall
from .pictures import Sketch
from .samples import OUTLYING, Samples
from .tables import Parts, shown_table, texts
from .wording import number

_MOST_VALUES, _FEWEST_ROWS = 8, 10  # A mean of fewer rows is no dot.
_WIDE = 10.0, 3.4
_FARTHER, _MORE_OUTLIERS = 1.2, 5  # So many times the middle sample's, and a sample stands out.


def _sample_names(samples: Samples) -> list[str]:
    return [", ".join(map(str, key)) for key in samples.keys.itertuples(index=False)]


class _Conditions:
    """The samples, gathered by their condition. Without one, they are all of one."""

    def __init__(self, samples: Samples) -> None:
        self.column, count = samples.condition, len(samples.keys)
        values, self.members = (
            samples.members(self.column) if self.column else ([""], sparse.csr_array(np.ones((count, 1))))
        )
        self.names = ["missing" if pd.isna(value) else str(value) for value in values]
        self.codes, self.has_several = self.members.argmax(axis=1), count > len(self.names)

    def means(self, values: Array) -> Array:
        """From (anything, samples) to (anything, conditions). Each sample that has a value counts alike."""
        return divide(np.nan_to_num(values) @ self.members, np.isfinite(values).astype(float) @ self.members, np.nan)

    def table(self, first: str, names: list[str], means: Array) -> pd.DataFrame:
        heads = [f"{self.column}: {name}" if self.column else "mean" for name in self.names]
        return pd.DataFrame({first: names} | dict(zip(heads, means.T, strict=True)))

    def largest_change(self, parts: Parts, means: Array, shown: Callable[[float], str] = number) -> str:
        gaps = np.nan_to_num(np.fmax.reduce(means, axis=1) - np.fmin.reduce(means, axis=1))
        if not gaps.any():
            return ""
        own = means[place := int(gaps.argmax())]
        low, high = (f"{shown(own[i])} ({self.names[i]})" for i in (int(np.nanargmin(own)), int(np.nanargmax(own))))
        return f"The largest difference is in {parts.level} {parts.names[place]}: from {low} to {high}."

    def dots(self, parts: Parts, values: Array, sizes: Array, label: str) -> tuple[partial[None], str]:
        """The drawing, and what its caption must say."""
        largest = np.sort(np.argsort(-sizes, kind="stable")[: MOST_NAMED // 2])
        names = [parts.names[place] for place in largest]
        draw = partial(
            draw_dots, names=names, conditions=self.names, codes=self.codes, values=values[largest], label=label
        )
        caption = "A dot is a sample, and a dash their mean." if self.has_several else ""
        return draw, caption + only(len(largest), len(sizes), f"{parts.level}s", "the largest")


def _shares(parts: Parts, samples: Samples, conditions: _Conditions) -> Section:
    counts, by = (parts.members @ samples.counts).toarray(), ", ".join(samples.by)
    shares, section = divide(counts, counts.sum(axis=0), np.nan), Section(f"By {by}")
    if conditions.column:
        table = conditions.table(parts.level, parts.names, means := conditions.means(shares))
        note = "Each is the mean of the samples' shares." * conditions.has_several
        section.tables.append(shown_table("Shares", table, note, list(table)[1:]))
        section.text = conditions.largest_change(parts, means, percent)
    if conditions.column and conditions.has_several:
        draw, caption = conditions.dots(parts, shares, counts.sum(axis=1), "share of a sample's rows")

        def draw_shares(ax: Axes) -> None:
            draw(ax)
            ax.yaxis.set_major_formatter(PercentFormatter(1))

        section.sketches.append(Sketch(f"Shares by {conditions.column}", caption, draw_shares, _WIDE))
    first = samples._replace(keys=samples.keys[:MOST_NAMED], counts=samples.counts[:, :MOST_NAMED])
    caption = f"How the rows of each sample fall among the {parts.level}s." + only(
        len(first.keys), len(shares.T), "samples"
    )
    section.sketches.append(Sketch("Shares", caption, partial(plot.shares, parts.shares(first)), tall(len(first.keys))))
    if not conditions.column:
        table = pd.DataFrame({by: _sample_names(samples)} | dict(zip(parts.names, shares, strict=True)))
        section.tables.append(shown_table("Shares", table, shares=parts.names))
    return section


def _values(parts: Parts, samples: Samples, conditions: _Conditions) -> list[Section]:
    sections = []
    for name, sums in list(zip(samples.value_names, samples.value_sums, strict=True))[:_MOST_VALUES]:
        weights, totals = ((parts.members @ own).toarray() for own in sums)
        is_enough = (weights >= _FEWEST_ROWS) | (weights % 1 > 0) | (not conditions.has_several)
        values = divide(totals, weights * is_enough, np.nan)
        draw, caption = conditions.dots(parts, values, weights.sum(axis=1), f"mean {name}")
        caption = f"Means, after any rescaling. {caption}"
        caption += f" A sample needs {_FEWEST_ROWS} rows in a {parts.level} to count." * (not is_enough.all())
        means, title = conditions.means(values), f"{name} by {parts.level}"
        table = shown_table(title, conditions.table(parts.level, parts.names, means))
        text = conditions.largest_change(parts, means)
        sections.append(Section(title, text, [table], [Sketch(title, caption, draw, _WIDE)]))
    if sections:
        sections[-1].text += only(len(sections), len(samples.value_names), "values")
    return sections


def _measurements(fitted: Fitted, samples: Samples, conditions: _Conditions) -> list[Section]:
    if not conditions.column:
        return []
    weight, mean, _ = samples.features
    means = divide((weight * mean).T @ conditions.members, weight.T @ conditions.members, np.nan)
    names = [fitted.names[place] for place in most_varied(fitted)]
    note = "Means of all rows, after any rescaling." + only(
        len(names), fitted.n_features, "features", "those that vary most"
    )
    table = shown_table("Means", conditions.table("feature", names, means), note.replace("drawn", "listed"))
    return [Section(f"Features by {conditions.column}", tables=[table])]


def _fit(fitted: Fitted, samples: Samples) -> Section:
    names, usual = _sample_names(samples), np.nanmedian(samples.distance)
    sizes = samples.counts.sum(axis=0)
    has_many_outliers = samples.outliers > _MORE_OUTLIERS * max(np.nanmedian(samples.outliers), OUTLYING)
    odd = np.flatnonzero(((samples.distance > _FARTHER * usual) | has_many_outliers) & (sizes >= _FEWEST_ROWS))
    listed = "; ".join(names[place] for place in odd[:8]) + f" and {len(odd) - 8:,} more" * (len(odd) > 8)
    text = "None lies much farther from the model than the others do."
    if len(odd):
        text = f"These fit the model clearly worse than the others, as another batch would: {listed}."
    note = "An outlier lies beyond its node's limit."
    if fitted.outlier_limits is None:
        note = f"The outliers are about the {OUTLYING:.0%} of all rows that lie farthest from their nodes or centres."
    columns = {name: texts(cells) for name, cells in samples.keys.items()}
    table = pd.concat(
        [
            pd.DataFrame(columns),
            pd.DataFrame({"rows": sizes, "mean distance": samples.distance, "share of outliers": samples.outliers}),
        ],
        axis=1,
    )
    table = table.loc[:, ~table.columns.duplicated(keep="last")].sort_values("mean distance", ascending=False)
    return Section("How well each sample fits", text, [shown_table("Samples", table, note, ["share of outliers"])])


def comparisons(fitted: Fitted, found: Findings) -> list[Section]:
    if (samples := found.samples) is None:
        return []
    parts, conditions = Parts.of(fitted, found), _Conditions(samples)
    sections = [_shares(parts, samples, conditions)] if parts and samples.by else []
    sections += _values(parts, samples, conditions) if parts else []
    return sections + _measurements(fitted, samples, conditions) + ([_fit(fitted, samples)] if samples.by else [])
