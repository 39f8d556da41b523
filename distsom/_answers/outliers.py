"""The distance at each node beyond which a row is an outlier."""

import numpy as np

from .._dataset.dataset import Dataset
from .._errors import InputError, check_number
from .._numerics import Array
from .._passes.quantiles import Quantiles
from .._passes.row_check import checked_pass
from .._passes.series import run
from .._passes.tabulation import Tabulation, spread_out
from .._quantizer.fitted import Fitted
from .._quantizer.quantizer import nearest_with
from .summaries import cell_totals


def outlier_limits(fitted: Fitted, data: Dataset, quantile: float, verbose: bool) -> Array:
    """A node without rows has the limit of the nearest one that has some."""
    if not 0 < check_number("quantile", quantile) <= 1:
        raise InputError(f"quantile must lie above 0 and be at most 1, not {quantile!r}.")
    n_nodes, blocks = len(fitted.quantizer.nodes), data.blocks(fitted.missing)
    tabulation = Tabulation((), np.arange(n_nodes), "nothing", distance_at=0)
    [totals] = run(checked_pass(fitted, cell_totals(tabulation, 1)), blocks, verbose)
    quantiles = Quantiles(blocks, fitted.quantizer, tabulation, totals, np.array([float(quantile)]))
    found = run(quantiles.passes(), blocks, verbose)
    if not len(totals.cells):
        raise InputError(f"{data.table.name} has no rows, or each is empty or has a weight of zero.")
    limits = spread_out(found[:, 0, 0], totals.cells, n_nodes, np.nan)
    return limits[nearest_with(fitted.quantizer, ~np.isnan(limits))]
