"""The distance at each node beyond which a row is an outlier."""

import numpy as np

from .._data.columns import Columns
from .._data.selection import Selection
from .._errors import InputError, check_number
from .._execution.blocks import Blocks
from .._execution.progress import Progress
from .._numerics import Array
from .._passes.evaluation import weighted_rows
from .._passes.quantiles import Quantiles
from .._passes.row_check import RowCheck
from .._passes.series import run_together
from .._passes.statistic import Together, compute
from .._passes.tabulation import Tabulation, spread_out
from .._quantizer.fitted import Fitted
from .._quantizer.quantizer import nearest_with
from .summaries import cell_totals


def outlier_limits(fitted: Fitted, selection: Selection, quantile: float, verbose: bool) -> Array:
    """A node without rows has the limit of the nearest one that has some."""
    if not 0 < check_number("quantile", quantile) <= 1:
        raise InputError(f"quantile must lie above 0 and be at most 1, not {quantile!r}.")
    n_nodes, blocks = len(fitted.quantizer.nodes), Blocks.of(weighted_rows(fitted, selection))
    tabulation = Tabulation((), np.arange(n_nodes), "nothing", distance_at=0)
    with Progress(verbose) as progress:
        totals, _ = compute(blocks, Together(cell_totals(tabulation, 1), RowCheck(fitted)), fitted.quantizer, progress)
        quantiles = Quantiles(blocks, fitted.quantizer, tabulation, totals, np.array([float(quantile)]))
        [found] = run_together(blocks, [quantiles.passes()], progress)
    if not len(totals.cells):
        raise InputError(f"{selection.table.name} has no rows, or each is empty or has a weight of zero.")
    limits = spread_out(found[:, 0, 0], totals.cells, n_nodes, np.nan)
    return limits[nearest_with(fitted.quantizer, ~np.isnan(limits))]


def outliers(fitted: Fitted, node: Array, distance: Array) -> Columns:
    return {} if fitted.outlier_limits is None else {"outlier": distance > fitted.outlier_limits[node]}
