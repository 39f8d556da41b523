"""New data as a fitted model needs it: through its recipe exactly once, with its features and its columns' roles."""

import functools
from contextlib import suppress
from dataclasses import replace

from .._data import Cells, Request
from .._data.cells import absent_names
from .._data.readers import is_path
from .._data.readers.objects import is_instance
from .._data.recipe import another_recipe
from .._dataset import Data, Dataset, dataset_of, request_of
from .._dataset.opening import COLUMN_ROLES, open_source
from .._errors import InputError, NeedsSampleDims, listing
from .._quantizer import Fitted
from .row_check import check_rescaling


def _for_model(fitted: Fitted, request: Request) -> Request:
    setup = fitted.setup
    recalled = {role: names for role, names in setup.roles.items() if role in COLUMN_ROLES}
    request = replace(request, model_features=fitted.feature_names, recalled=recalled)
    if not setup.recipe:
        return request
    if request.recipe and request.recipe != setup.recipe:
        raise another_recipe(f"This {setup.model}", setup.recipe, "the data", request.recipe)
    return replace(request, recipe=setup.recipe, has_model_recipe=True)


def open_for(fitted: Fitted, source: object, request: Request, call: Request) -> Dataset:
    """Only the source can tell whether it is a field like the model's."""
    request, dims = _for_model(fitted, request).merged(call), fitted.setup.roles.get("sample_dims")
    if request.sample_dims or not dims:
        return open_source(source, request)
    with suppress(NeedsSampleDims):
        data = open_source(source, request)
        # A cube opens without its sample dimensions too, as a few very wide rows.
        if not dims[0].isdecimal() or len(data.features) <= fitted.n_features:
            return data
    return open_source(source, replace(request, sample_dims=dims))


def _is_field(X: Data, fitted: Fitted) -> bool:
    is_matrix = getattr(X, "ndim", 0) == 2 and not fitted.setup.recipe
    return is_instance(X, "xarray", "Dataset", "DataArray") and not is_matrix and "sample_dims" in fitted.setup.roles


def _model_features(fitted: Fitted, data: Dataset) -> Cells:
    """By name where both sides have names, and else by position."""
    table, own, names, model = data.table, data.features, fitted.feature_names, fitted.setup.model
    if names is None or not table.named:
        if len(own) != (count := fitted.n_features):
            raise InputError(
                f"{table.name} has {len(own)} features, but {model} is expecting {count} features as input."
            )
        return own
    if list(own.names) == list(names):
        return own
    if absent := absent_names(table, names):
        raise InputError(
            f"The feature names should match those that were passed during fit: {table.name} lacks "
            f"{listing(absent)}. It has {listing(own.names)}."
        )
    if data.chosen is not None and set(own.names) != set(names):
        raise InputError(f"{model} was fitted on {listing(names)}, not on {listing(own.names)}.")
    return data.named_features(names)


def matching_rows(fitted: Fitted, X: Data, call: Request) -> Dataset:
    """New data, with the features that the model was fitted on."""
    if is_path(X) or _is_field(X, fitted):
        data = open_for(fitted, X, request_of(), call)
    else:
        data = dataset_of(X, call, functools.partial(_for_model, fitted))
    if not data.table.named and len(data.features) > fitted.n_features:  # An array may also have the features alone.
        spare = {role: names for role, names in data.request.recalled.items() if not absent_names(data.table, names)}
        data = data.with_request(replace(data.request, roles={**spare, **data.request.roles}))
    data = data.with_features(_model_features(fitted, data))
    check_rescaling(fitted, data)
    return data
