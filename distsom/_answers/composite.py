"""The mean of another field at each node."""

from dataclasses import replace

import numpy as np

from .._data.layout import Layout
from .._data.readers.field import FieldTable, xr
from .._dataset.arguments import Call
from .._dataset.dataset import Data, open_dataset, selection_of
from .._dataset.unstack import unstack_rows
from .._errors import InputError, listing, warn
from .._execution.blocks import Blocks
from .._execution.progress import Progress
from .._numerics import Array
from .._numerics.sums import Moments, moments
from .._passes.evaluation import one_pass, weighted_rows
from .._passes.recall import matching_rows
from .._passes.rows import Rows
from .._passes.statistic import Statistic, compute
from .._quantizer.fitted import Fitted

_NODE, _WEIGHT = "distsom node", "distsom weight"


class _NodesAndWeights(Statistic):
    task_name = "composite-nodes"

    def chunk(self, rows: Rows) -> list[Array]:
        return [np.stack([rows.node, rows.weights])]

    def combine(self, a: list[Array], b: list[Array]) -> list[Array]:
        return a + b


class _MeansByLabel(Statistic):
    task_name = "composite"

    def __init__(self, n_nodes: int, n_cells: int) -> None:
        self.n_nodes, self.partial_bytes = n_nodes, 24 * n_nodes * n_cells

    def chunk(self, rows: Rows) -> Moments:
        assert rows.labels is not None
        return moments(rows.features, rows.weights, rows.labels[:, 0].astype(np.int64), self.n_nodes)


def composite(fitted: Fitted, X: Data, field: object, verbose: bool) -> xr.DataArray | xr.Dataset:
    """The field is read in blocks. Only each sample's node and weight are held, beside the coordinates."""
    selection = matching_rows(fitted, X, Call())
    dims = list(selection.table.coordinates)
    if not isinstance(selection.table.innermost, FieldTable):
        raise InputError(
            f"composite aligns by coordinate, but {selection.table.name} is no gridded field. Give sample_dims."
        )
    if not isinstance(field, xr.DataArray | xr.Dataset) or not set(dims) <= set(field.dims):
        raise InputError(f"field must be an xarray object with the dimensions {listing(dims)}.")
    [pieces] = one_pass(fitted, weighted_rows(fitted, selection), [_NodesAndWeights()], verbose)
    node, weight = (unstack_rows(selection.table, values) for values in np.concatenate(pieces, axis=1))
    n_samples, whole = (
        int((node >= 0).sum()),
        field.to_dataset(name=field.name or "value") if isinstance(field, xr.DataArray) else field,
    )
    try:
        node, weight, whole = xr.align(
            node.fillna(-1), weight.fillna(0), whole, join="inner", exclude=set(whole.dims) - set(dims)
        )
    except (ValueError, TypeError) as error:
        raise InputError(f"The two fields cannot be aligned along {listing(dims)}: {error}") from None
    if not (n_shared := int((node >= 0).sum())):
        raise InputError(f"The two fields share no value of {listing(dims)}.")
    if n_shared < n_samples:
        warn(
            f"The field lacks {n_samples - n_shared:,} of the {n_samples:,} samples, so its means are over the others."
        )
    other = open_dataset(whole.assign({_NODE: node, _WEIGHT: weight}), sample_dims=dims, label=_NODE, weight=_WEIGHT)
    own = selection_of(other)
    blocks = Blocks.of(replace(Layout.weighted(own, "allow"), targets=own.role("label")))
    with Progress(verbose) as progress:
        found = compute(blocks, _MeansByLabel(len(fitted.quantizer.nodes), len(own.features)), None, progress)
    means = other.unstack_features(
        np.where(found.weight > 0, found.mean, np.nan).reshape(*fitted.prototypes().shape[:-1], -1)
    )
    return means.to_dataset() if isinstance(field, xr.Dataset) and isinstance(means, xr.DataArray) else means
