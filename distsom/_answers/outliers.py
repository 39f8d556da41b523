"""The distance at each node beyond which a row is an outlier.

A new row lies beyond the farthest of n others with a chance of 1 / (n + 1). So a node with few rows cannot tell its own
high quantile. Such nodes pool their rows' distances, each as a multiple of its node's usual one.
"""

import numpy as np

from .._dataset import Dataset
from .._errors import InputError, check_number
from .._numerics import Array
from .._numerics.quantiles import sorted_quantiles
from .._numerics.sampling import Drawing, Sample, priority_keys
from .._numerics.sums import divide
from .._passes import Rows, Statistic, checked_pass, run
from .._passes.quantiles import Quantiles
from .._passes.tabulation import CellSums, Tabulation, spread_out
from .._quantizer import Fitted
from .._quantizer.quantizer import nearest_with
from .summaries import cell_totals

_FEWEST_BEYOND = 10  # Rows that a node must have beyond its quantile, to go by its own.
_SAMPLED = 200_000
_PRIOR_ROWS = 3  # A node's usual distance is drawn toward that of all rows, as by so many more.


class _SomeMatches(Statistic):
    takes_sparse, partial_bytes = True, 32 * _SAMPLED

    def chunk(self, rows: Rows) -> Drawing:
        keys = priority_keys(0, rows.block.start, ((rows.node >= 0) & (rows.weights > 0)).astype(float))
        return Drawing.of(_SAMPLED, keys, rows.node, rows.distance, rows.weights)

    def finalize(self, total: Drawing) -> Sample:
        return total.finished()


def _pooled_limits(totals: CellSums, sample: Sample, quantile: float, is_small: Array) -> Array:
    """For each node that has rows."""
    (node, distance, weights), n_rows, mean = sample.fields, totals.counts[:, 0], totals.moments.mean[:, 0]
    place, sums = np.searchsorted(totals.cells, node), n_rows * mean + _PRIOR_ROWS * np.average(mean, weights=n_rows)
    # A new row has no part in its node's usual distance, so neither has a sampled one.
    ratios = divide(distance, np.maximum(sums[place] - distance, 0) / (n_rows[place] + _PRIOR_ROWS - 1), 0.0)
    if is_small[place].sum() * (1 - quantile) >= _FEWEST_BEYOND:
        ratios, weights = ratios[is_small[place]], weights[is_small[place]]
    factor = sorted_quantiles(ratios[:, None], weights, np.array([len(ratios)]), np.array([quantile]), False).item()
    return factor * sums / (n_rows + _PRIOR_ROWS)


def outlier_limits(fitted: Fitted, data: Dataset, quantile: float, verbose: bool) -> Array:
    """A node without rows has the limit of the nearest one that has some."""
    if not 0 < check_number("quantile", quantile) <= 1:
        raise InputError(f"quantile must lie above 0 and be at most 1, not {quantile!r}.")
    n_nodes, blocks = len(fitted.quantizer.nodes), data.blocks(fitted.missing)
    tabulation = Tabulation((), np.arange(n_nodes), "nothing", distance_at=0)
    totals, sample = run(checked_pass(fitted, cell_totals(tabulation, 1), _SomeMatches()), blocks, verbose)
    if not len(totals.cells):
        raise InputError(f"{data.table.name} has no rows, or each is empty or has a weight of zero.")
    quantiles = Quantiles(blocks, fitted.quantizer, tabulation, totals, np.array([float(quantile)]))
    found = run(quantiles.passes(), blocks, verbose)[:, 0, 0]
    if (is_small := totals.counts[:, 0] * (1 - quantile) < _FEWEST_BEYOND).any():
        pooled = _pooled_limits(totals, sample, quantile, is_small)
        found = np.where(is_small, pooled, found) if quantile < 1 else np.maximum(pooled, found)
    limits = spread_out(found, totals.cells, n_nodes, np.nan)
    return limits[nearest_with(fitted.quantizer, ~np.isnan(limits))]
