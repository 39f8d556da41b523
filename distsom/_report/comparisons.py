"""The sections that compare samples: their shares and values in each group, and how well each fits the model."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy import sparse, stats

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
_FEWEST_FOR_SHARES = 50  # Rows of a sample, for its shares to make a headline.
_WIDE = 10.0, 3.4
_FARTHER, _MORE_OUTLIERS = 1.2, 5  # So many times the middle sample's, and a sample stands out.
_FALSE_ALARMS = 0.01  # The share of reports in which one may do so by chance.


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
        self.is_named = ~pd.isna(np.asarray(values, object))
        self.codes, self.has_several = self.members.argmax(axis=1), count > len(self.names)

    def means(self, values: Array) -> Array:
        """From (anything, samples) to (anything, conditions). Each sample that has a value counts alike."""
        return divide(np.nan_to_num(values) @ self.members, np.isfinite(values).astype(float) @ self.members, np.nan)

    def table(self, first: str, names: list[str], means: Array) -> pd.DataFrame:
        heads = [f"{self.column}: {name}" if self.column else "mean" for name in self.names]
        return pd.DataFrame({first: names} | dict(zip(heads, means.T, strict=True)))

    def largest_change(self, parts: Parts, values: Array, shown: Callable[[float], str] = number) -> str:
        """From (parts, samples). A mean must rest on half its condition's samples, and steady parts come first."""
        n_counted = np.isfinite(values).astype(float) @ self.members
        means = np.where((2 * n_counted >= self.members.sum(axis=0)) & self.is_named, self.means(values), np.nan)
        gaps = np.nan_to_num(np.fmax.reduce(means, axis=1) - np.fmin.reduce(means, axis=1))
        if not gaps.any():
            return ""
        of_steady = gaps * [not name.endswith("*") for name in parts.names]
        own = means[place := int((of_steady if of_steady.any() else gaps).argmax())]

        def described(condition: int) -> str:
            count = int(n_counted[place, condition])
            samples = f", {number(count)} sample{'s' * (count > 1)}" * self.has_several
            return f"{shown(own[condition])} ({self.names[condition]}{samples})"

        among = f" among the steady {parts.level}s" * bool(gaps[place] < gaps.max())
        ends = f"from {described(int(np.nanargmin(own)))} to {described(int(np.nanargmax(own)))}"
        return f"The largest difference{among} is in {parts.level} {parts.names[place]}: {ends}."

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
        table = conditions.table(parts.level, parts.names, conditions.means(shares))
        note = "Each is the mean of the samples' shares." * conditions.has_several
        section.tables.append(shown_table("Shares", table, note, list(table)[1:]))
        is_enough = samples.n_rows.sum(axis=0) >= _FEWEST_FOR_SHARES
        section.text = conditions.largest_change(parts, np.where(is_enough, shares, np.nan), percent)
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


def _values(fitted: Fitted, parts: Parts, samples: Samples, conditions: _Conditions) -> list[Section]:
    sections, is_enough = [], (parts.members @ samples.n_rows).toarray() >= _FEWEST_ROWS
    for name, sums in list(zip(samples.value_names, samples.value_sums, strict=True))[:_MOST_VALUES]:
        weights, totals = ((parts.members @ own).toarray() for own in sums)
        values = divide(totals, weights * is_enough, np.nan)
        draw, caption = conditions.dots(parts, values, weights.sum(axis=1), f"mean {name}")
        rule = f" A sample needs {_FEWEST_ROWS} rows in a {parts.level} to count." * (not is_enough.all())
        caption, title = f"Means, after any rescaling. {caption}{rule}", f"{name} by {parts.level}"
        table = shown_table(title, conditions.table(parts.level, parts.names, conditions.means(values)), rule.strip())
        text = conditions.largest_change(parts, values)
        if name in fitted.names and conditions.column:
            text += (
                f" But {name} is also a feature, so where it changes, rows move to another {parts.level}. To compare "
                "like with like, fit on the other features."
            )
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


def _misfits(fitted: Fitted, samples: Samples) -> Array:
    """The samples that lie farther from the model than the others, or than its own rows, by more than chance."""
    n_rows = np.maximum(samples.n_rows.sum(axis=0), 1)
    usual = min(np.nanmedian(samples.distance), _FARTHER * (fitted.usual_distance or np.inf))
    is_far = samples.distance > usual * (_FARTHER + 2 / np.sqrt(n_rows))
    share = max(np.nanmedian(samples.outliers), OUTLYING)
    chance = stats.binom.sf(np.round(np.nan_to_num(samples.outliers) * n_rows) - 1, n_rows, share)
    has_outliers = (samples.outliers > _MORE_OUTLIERS * share) & (chance * len(n_rows) < _FALSE_ALARMS)
    return np.flatnonzero((is_far | has_outliers) & (n_rows >= _FEWEST_ROWS))


def _fit(fitted: Fitted, samples: Samples) -> Section:
    names, sizes, odd = _sample_names(samples), samples.counts.sum(axis=0), _misfits(fitted, samples)
    listed = "; ".join(names[place] for place in odd[:8]) + f" and {len(odd) - 8:,} more" * (len(odd) > 8)
    text = "None lies much farther from the model than is usual."
    if len(odd):
        text = f"These lie clearly farther from the model than is usual, as another batch would: {listed}."
    note = "An outlier lies beyond its node's limit."
    if fitted.outlier_limits is None:
        share = percent(np.nansum(samples.outliers * sizes) / sizes.sum())
        note = f"The outliers are the {share} of all rows that lie farthest from their nodes or centres."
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
    sections += _values(fitted, parts, samples, conditions) if parts else []
    return sections + _measurements(fitted, samples, conditions) + ([_fit(fitted, samples)] if samples.by else [])
