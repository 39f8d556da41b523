"""The mean of another field at each node."""

from operator import attrgetter

import numpy as np

from .._data.readers.field import xr
from .._dataset import Data, open_dataset, request_of
from .._dataset.unstack import unstack_rows
from .._errors import InputError, listing, warn
from .._numerics import Array
from .._passes import Rows, checked_pass, matching_rows, once, run
from .._passes.node_sums import EveryRow, MomentsByNode
from .._quantizer import Fitted

_NODE, _WEIGHT = "distsom node", "distsom weight"


def _labelled_node(rows: Rows) -> Array:
    assert rows.labels is not None
    return rows.labels[:, 0].astype(np.int64)


def composite(fitted: Fitted, X: Data, field: object, verbose: bool) -> xr.DataArray | xr.Dataset:
    """The field is read in blocks. Only each sample's node and weight are held, beside the coordinates."""
    data = matching_rows(fitted, X, request_of())
    dims = list(data.table.coordinates)
    if not data.table.is_field:
        raise InputError(
            f"composite aligns by coordinate, but {data.table.name} is no gridded field. Give sample_dims."
        )
    if not isinstance(field, xr.DataArray | xr.Dataset) or not set(dims) <= set(field.dims):
        raise InputError(f"field must be an xarray object with the dimensions {listing(dims)}.")
    passes = checked_pass(fitted, EveryRow("composite-nodes"), EveryRow(numbers=attrgetter("weights")))
    node, weight = (unstack_rows(data.table, values) for values in run(passes, data.blocks(fitted.missing), verbose))
    n_samples = int((node >= 0).sum())
    whole = field.to_dataset(name=field.name or "value") if isinstance(field, xr.DataArray) else field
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
    statistic = MomentsByNode("composite", (len(fitted.quantizer.nodes), len(other.features)), node=_labelled_node)
    found = run(once(statistic), other.blocks("allow", targets=other.roles["label"]), verbose)
    means = other.unstack_features(found.means.reshape(*fitted.prototypes().shape[:-1], -1))
    return means.to_dataset() if isinstance(field, xr.Dataset) and isinstance(means, xr.DataArray) else means
