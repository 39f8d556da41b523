"""New data as a fitted model needs it: through its recipe exactly once, with its features and its columns' roles."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._data.cells import absent_names
from .._data.readers import is_path
from .._data.readers.objects import is_instance
from .._data.recipe import another_recipe
from .._data.request import Request
from .._data.selection import Selection
from .._dataset.arguments import Call, open_argument
from .._dataset.dataset import Data, open_source
from .._dataset.opening import COLUMN_ROLES, Opened, parse_request
from .._errors import NeedsSampleDims
from .._quantizer.fitted import Fitted
from .likeness import check_rescaling


def _for_model(fitted: Fitted, request: Request) -> Request:
    setup = fitted.setup
    recalled = {role: names for role, names in setup.roles.items() if role in COLUMN_ROLES}
    request = replace(request, model_features=fitted.feature_names, recalled=recalled)
    if not setup.recipe:
        return request
    if request.recipe and request.recipe != setup.recipe:
        raise another_recipe(f"This {setup.model}", setup.recipe, "the data", request.recipe)
    return replace(request, recipe=setup.recipe, has_model_recipe=True)


def open_for(fitted: Fitted, X: Data, options: Mapping[str, Any], call: Call) -> Opened:
    """A source under the options of `open_dataset`. Only the source can tell whether it is a field like the model's."""
    request, dims = call.added_to(_for_model(fitted, parse_request(options))), fitted.setup.roles.get("sample_dims")
    if request.sample_dims or not dims:
        return open_source(X, request, options)
    with suppress(NeedsSampleDims):
        opened = open_source(X, request, options)
        # A cube opens without its sample dimensions too, as a few very wide rows.
        if not dims[0].isdecimal() or len(opened.selection().features) <= fitted.n_features:
            return opened
    return open_source(X, replace(request, sample_dims=dims), options)


def _is_field(X: Data, fitted: Fitted) -> bool:
    is_matrix = getattr(X, "ndim", 0) == 2 and not fitted.setup.recipe
    return is_instance(X, "xarray", "Dataset", "DataArray") and not is_matrix and "sample_dims" in fitted.setup.roles


def matching_rows(fitted: Fitted, X: Data, call: Call) -> Selection:
    """New data, with the features that the model was fitted on."""
    if is_path(X) or _is_field(X, fitted):
        opened = open_for(fitted, X, {"storage_options": call.storage_options if is_path(X) else None}, call)
    else:
        opened = open_argument(X, lambda request: call.added_to(_for_model(fitted, request)))
    selection, request = call.resolve(opened), opened.request
    if (
        not selection.table.named and len(selection.features) > fitted.n_features
    ):  # An array may have the features alone.
        spare = {role: names for role, names in request.recalled.items() if not absent_names(selection.table, names)}
        opened = replace(opened, request=replace(request, roles={**spare, **request.roles}))
        selection = call.resolve(opened)
    selection = selection.matching(fitted.feature_names, fitted.n_features, fitted.setup.model)
    check_rescaling(fitted, opened, selection)
    return selection
