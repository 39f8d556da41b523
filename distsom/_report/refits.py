"""The stability that a report shows. It comes from rows that the report's own pass has drawn, and so costs no read."""

from .._dataset import dataset_of, request_of
from .._execution import Blocks
from .._models.kmeans.trainer import ClusterRefitting
from .._models.som.fitted import FittedMap
from .._models.som.refits import MapRefitting
from .._models.som.sample import sample_size
from .._models.stability import N_REFITS, stabilities
from .._numerics import Array
from .._numerics.sampling import Sample
from .._passes import Rows
from .._passes.results import Stability
from .._passes.row_draw import RowDraw
from .._quantizer import Fitted

_FEWEST_DRAWN, _MOST_BYTES, _MOST_WORK = 20_000, 2**25, 4e9  # The last is rows × nodes × features.
_PER_NODE, _FEWEST_PER_NODE = 200, 8


class RowsToRefit(RowDraw):
    """As many as the fit itself would sample, as far as those take little memory and time."""

    task_name = "report"

    def __init__(self, fitted: Fitted, blocks: Blocks) -> None:
        nodes, row_bytes = fitted.quantizer.nodes, 8 * fitted.n_features + 16
        last_sigma = fitted.history[-1]["sigma"] if isinstance(fitted, FittedMap) and fitted.history else None
        wanted = _PER_NODE * len(nodes) if last_sigma is None else sample_size(blocks, len(nodes), last_sigma)
        size = min(max(wanted, _FEWEST_DRAWN), _MOST_BYTES // row_bytes, _MOST_WORK // nodes.size)
        super().__init__(int(max(size, 1)), row_bytes)

    def fields(self, rows: Rows) -> tuple[Array, ...]:
        return rows.block.rows, rows.weights


def stability_on(fitted: Fitted, drawn: Sample, n_rows: int) -> Stability | None:
    """None for a model without groups or one that labels have shaped, and where the rows are too few to refit it."""
    (rows, weights), n_nodes, is_map = drawn.fields, len(fitted.quantizer.nodes), isinstance(fitted, FittedMap)
    fewest = _FEWEST_PER_NODE * n_nodes if len(rows) < n_rows else 20 if is_map else max(2 * n_nodes, 20)
    if len(rows) < fewest or (is_map and fitted.groups is None) or fitted.setup.arguments.get("label_weight"):
        return None
    blocks = dataset_of(rows, request_of(None, weights if (weights != 1).any() else None)).blocks(fitted.missing)
    return stabilities([(MapRefitting if is_map else ClusterRefitting)(fitted)], blocks, N_REFITS, 0, verbose=False)[0]
