"""The distance at each node beyond which a row is an outlier.

A new row lies beyond the farthest of n others with a chance of 1 / (n + 1). So a node with few rows cannot tell its own
high quantile. Such nodes pool their rows' distances, each as a multiple of its node's usual one.

A node with few rows also lies closer to the rows that made it than to new ones. So where the rows are those of the fit,
each counts with the distance that it would have if the fit had not seen it.
"""

import numpy as np

from .._dataset import Dataset
from .._errors import InputError, check_number
from .._execution import Blocks
from .._numerics import Array
from .._numerics.quantiles import sorted_quantiles
from .._numerics.sampling import Sample
from .._numerics.search import Match
from .._numerics.sums import divide
from .._passes import Rows, Statistic, Together, checked_pass, once, run
from .._passes.checksum import Fingerprint
from .._passes.quantiles import Quantiles
from .._passes.row_draw import RowDraw
from .._passes.statistic import UNUSABLE
from .._passes.tabulation import CellSums, Tabulation, spread_out
from .._quantizer import Fitted
from .._quantizer.quantizer import nearest_with
from .summaries import cell_totals

_FEWEST_BEYOND = 10  # Rows that a node must have beyond its quantile, to go by its own.
_SAMPLED = 200_000
_PRIOR_ROWS = 3  # A node's usual distance is drawn toward that of all rows, as by so many more.
_ALONE = 0.9  # A row with more than this share in its node is all that holds the node in its place.


class _SomeMatches(RowDraw):
    def fields(self, rows: Rows) -> tuple[Array, ...]:
        return rows.node, rows.distance, rows.weights


class _AsIfNew(Together):
    """Its parts see training rows at the distances of new ones.

    Without a row whose share in it is s, a node would lie 1 / (1 - s) times as far. The fit has also chosen which rows
    go together, which is allowed for by applying that factor twice. No row lies farther than its second node does.
    """

    def __init__(self, pooled_weights: Array, *parts: Statistic) -> None:
        super().__init__(*parts)
        self.pooled_weights = pooled_weights

    def chunk(self, rows: Rows) -> list[object]:
        (node, second), (distance, to_second) = rows.ranked(2)
        share = divide(rows.weights, self.pooled_weights[node], 0.0)
        power = 4 if rows.quantizer.matching.distance.ignores_scale else 2  # Such a distance is a squared length.
        stretched = np.minimum(distance / (1 - np.minimum(share, _ALONE)) ** power, to_second)
        return super().chunk(rows.with_match(Match(node, np.where(share > _ALONE, to_second, stretched), second)))


def _of_new_rows(
    fitted: Fitted, blocks: Blocks, statistics: list[Statistic], totals: CellSums, verbose: bool
) -> tuple[CellSums, Sample] | None:
    """The results of these statistics for rows like the fit's, or None if these are not the fit's own."""
    known, n_nodes = fitted.setup.training_rows, len(fitted.quantizer.nodes)
    if known is None or n_nodes == 1 or (blocks := blocks.counted()).n_rows != known[0]:
        return None
    pooled = fitted.pooled_weights(spread_out(totals.counts[:, 1], totals.cells, n_nodes, 0.0))
    statistic = _AsIfNew(pooled, *statistics, Fingerprint(known[0], fitted.n_features))
    totals, sample, fingerprint = run(once(statistic, fitted.quantizer), blocks, verbose)
    return (totals, sample) if fingerprint == known[1] else None


def _pooled_limits(totals: CellSums, sample: Sample, quantile: float, is_small: Array) -> Array:
    """For each node that has rows."""
    (node, distance, weights), n_rows, mean = sample.fields, totals.counts[:, 0], totals.moments.mean[:, 0]
    usual = np.quantile(mean, 0.5, weights=n_rows, method="inverted_cdf")  # One wild cell would spoil a mean.
    place, sums = np.searchsorted(totals.cells, node), n_rows * mean + _PRIOR_ROWS * usual
    # A new row has no part in its node's usual distance, so neither has a sampled one.
    ratios = divide(distance, np.maximum(sums[place] - distance, 0) / (n_rows[place] + _PRIOR_ROWS - 1), 0.0)
    # A row that is alone at its node tells nothing of the spread around one, and is often a glitch.
    is_alone = n_rows[place] == 1
    is_used = ~is_alone | is_alone.all()
    if (is_used & is_small[place]).sum() * (1 - quantile) >= _FEWEST_BEYOND:
        is_used &= is_small[place]
    ratios, weights = ratios[is_used], weights[is_used]
    factor = sorted_quantiles(ratios[:, None], weights, np.array([len(ratios)]), np.array([quantile]), False).item()
    return factor * np.where(n_rows > 1, sums / (n_rows + _PRIOR_ROWS), np.maximum(mean, usual))


def outlier_limits(fitted: Fitted, data: Dataset, quantile: float, verbose: bool) -> Array:
    """A node without rows has the limit of the nearest one that has some."""
    if not 0 < check_number("quantile", quantile) <= 1:
        raise InputError(f"quantile must lie above 0 and be at most 1, not {quantile!r}.")
    n_nodes, blocks = len(fitted.quantizer.nodes), data.blocks(fitted.missing)
    tabulation = Tabulation((), np.arange(n_nodes), "nothing", distance_at=0)
    statistics = [cell_totals(tabulation, 1), _SomeMatches(_SAMPLED, row_bytes=32)]
    totals, sample = run(checked_pass(fitted, *statistics), blocks, verbose)
    if not len(totals.cells):
        raise data.table.no_rows(UNUSABLE)
    is_small, found = totals.counts[:, 0] * (1 - quantile) < _FEWEST_BEYOND, totals.range.high[:, 0]
    if not is_small.all():
        quantiles = Quantiles(blocks, fitted.quantizer, tabulation, totals, np.array([float(quantile)]))
        found = run(quantiles.passes(), blocks, verbose)[:, 0, 0]
    if is_small.any():
        totals, sample = _of_new_rows(fitted, blocks, statistics, totals, verbose) or (totals, sample)
        pooled = _pooled_limits(totals, sample, quantile, is_small)
        found = np.where(is_small, pooled, found) if quantile < 1 else np.maximum(pooled, found)
    limits = spread_out(found, totals.cells, n_nodes, np.nan)
    return limits[nearest_with(fitted.quantizer, ~np.isnan(limits))]
