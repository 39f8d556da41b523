"""The stability that a report shows. It comes from rows that the report's own pass has drawn, and so costs no read."""

import numpy as np

from .._dataset import dataset_of, request_of
from .._execution import Blocks
from .._models.kmeans.trainer import ClusterRefitting
from .._models.som.fitted import FittedMap
from .._models.som.refits import MapRefitting
from .._models.som.sample import sample_size
from .._models.stability import stabilities
from .._numerics.sampling import Drawing, Sample, priority_keys
from .._passes import Rows, Statistic
from .._passes.results import Stability
from .._quantizer import Fitted

N_REFITS = 6
_FEWEST_DRAWN, _MOST_BYTES, _MOST_WORK = 20_000, 2**25, 4e9  # The last is rows × nodes × features.
_PER_NODE, _FEWEST_PER_NODE = 200, 8


class RowsToRefit(Statistic):
    """As many as the fit itself would sample, as far as those take little memory and time."""

    task_name, takes_sparse = "report", True

    def __init__(self, fitted: Fitted, blocks: Blocks) -> None:
        nodes, row_bytes = fitted.quantizer.nodes, 8 * fitted.n_features + 16
        last_sigma = fitted.history[-1]["sigma"] if isinstance(fitted, FittedMap) and fitted.history else None
        wanted = _PER_NODE * len(nodes) if last_sigma is None else sample_size(blocks, len(nodes), last_sigma)
        self.size = int(max(min(max(wanted, _FEWEST_DRAWN), _MOST_BYTES // row_bytes, _MOST_WORK // nodes.size), 1))
        self.partial_bytes = self.size * row_bytes

    def chunk(self, rows: Rows) -> Drawing:
        keys = priority_keys(0, rows.block.start, ((rows.node >= 0) & (rows.weights > 0)).astype(np.float64))
        return Drawing.of(self.size, keys, rows.block.rows, rows.weights)

    def finalize(self, total: Drawing) -> Sample:
        return total.finished()


def stability_on(fitted: Fitted, drawn: Sample, n_rows: int) -> Stability | None:
    """None for a model without groups or one that labels have shaped, and where the rows are too few to refit it."""
    (rows, weights), n_nodes, is_map = drawn.fields, len(fitted.quantizer.nodes), isinstance(fitted, FittedMap)
    fewest = _FEWEST_PER_NODE * n_nodes if len(rows) < n_rows else 20 if is_map else max(2 * n_nodes, 20)
    if len(rows) < fewest or (is_map and fitted.groups is None) or fitted.setup.arguments.get("label_weight"):
        return None
    blocks = dataset_of(rows, request_of(None, weights if (weights != 1).any() else None)).blocks(fitted.missing)
    return stabilities([(MapRefitting if is_map else ClusterRefitting)(fitted)], blocks, N_REFITS, 0, verbose=False)[0]
