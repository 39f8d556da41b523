"""New data as a fitted model needs it: through its recipe exactly once, with its features and its columns' roles."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._data.cells import Cells, absent_names
from .._data.location import StorageOptions
from .._data.readers import is_path
from .._data.readers.objects import is_instance
from .._data.recipe import Recipe, another_recipe
from .._data.selection import Selection
from .._dataset.arguments import as_dataset, with_arguments
from .._dataset.dataset import Data, Dataset, open_source, opened_of, selection_of
from .._errors import InputError, NeedsSampleDims, listing
from .._quantizer.fitted import Fitted
from .likeness import check_rescaling

_COLUMN_ROLES = ("label", "weight", "id")


def _is_field(X: Data) -> bool:
    return is_instance(X, "xarray", "Dataset", "DataArray")


def open_for(fitted: Fitted, X: Data, options: Mapping[str, Any]) -> Dataset:
    """`open_dataset` with these options. Text is parsed only once, so it is told now what the model will want of it."""
    setup, dims = fitted.setup, fitted.setup.roles.get("sample_dims")
    hints = {role: names for role, names in setup.roles.items() if role in _COLUMN_ROLES}
    try:
        data = open_source(X, options, setup.recipe, hints, fitted.feature_names)
        # A cube opens without its sample dimensions too, as a few very wide rows.
        is_cube = dims and dims[0].isdecimal() and len(selection_of(data).features) > fitted.n_features
        if not is_cube or options.get("sample_dims"):
            return data
    except NeedsSampleDims:
        if not dims or options.get("sample_dims"):
            raise
    return open_source(X, {**options, "sample_dims": dims}, setup.recipe, hints, fitted.feature_names)


def _recalled_roles(fitted: Fitted, selection: Selection, roles: Collection[str]) -> dict[str, Sequence[str]]:
    """Those of the model's roles that the data has the columns for, and has not given to others."""
    stored = {role: names for role, names in fitted.setup.roles.items() if role in roles and not selection.role(role)}
    return {role: names for role, names in stored.items() if not absent_names(selection.table, names)}


def _with_roles(fitted: Fitted, selection: Selection) -> Selection:
    for role, names in _recalled_roles(fitted, selection, _COLUMN_ROLES).items():
        selection = selection.with_role(role, Cells.named(selection.table, names))
    return selection


def _is_prepared_alike(fitted: Fitted, done: Recipe) -> bool:
    wanted, names = fitted.setup.recipe, set(fitted.feature_names or ())
    return done == wanted and done.levels == wanted.levels and names & {*done.spared} == names & {*wanted.spared}


def through_recipe(fitted: Fitted, data: Dataset) -> Selection:
    selection, opened, names = selection_of(data), opened_of(data), fitted.feature_names
    recipe, done, model = fitted.setup.recipe, selection.table.recipe, f"This {fitted.setup.model}"
    if opened.is_for_model:
        return selection
    if not recipe:
        return selection
    if done and done != recipe:
        raise another_recipe(model, recipe, selection.table.name, done)
    if _is_prepared_alike(fitted, done):
        return selection
    if names is not None and not selection.table.named and (named := [*recipe.needed, *{*recipe.spared} & {*names}]):
        raise InputError(
            f"{model} has a recipe that needs columns by name, such as {listing(named)}. Pass a frame or a file."
        )
    roles = _recalled_roles(fitted, selection, ["id"] * selection.table.named)
    return replace(opened, roles={**opened.roles, **roles}).for_model(recipe, names).selection()


def _with_the_models_cells(fitted: Fitted, data: Dataset) -> Dataset:
    opened = opened_of(data)
    raw = (
        opened.raw.for_features(fitted.feature_names)
        if fitted.feature_names and not opened.is_for_model
        else opened.raw
    )
    return data if raw is opened.raw else Dataset(replace(opened, raw=raw))


def matching_rows(
    fitted: Fitted,
    X: Data,
    y: "Data | None" = None,
    sample_weight: "Data | None" = None,
    storage_options: StorageOptions = None,
) -> Selection:
    """New data, with the features that the model was fitted on."""
    setup = fitted.setup
    is_flat = not _is_field(X) or (getattr(X, "ndim", 0) == 2 and not setup.recipe)
    if is_path(X) or (not is_flat and "sample_dims" in setup.roles):
        options = {
            "label": y if isinstance(y, str) else None,
            "storage_options": storage_options if is_path(X) else None,
        }
        X = open_for(fitted, X, options)
    data = _with_the_models_cells(fitted, as_dataset(X))
    selection = with_arguments(through_recipe(fitted, data), y, sample_weight)
    if selection.table.named or len(selection.features) > fitted.n_features:  # An array may have the features alone.
        selection = _with_roles(fitted, selection)
    selection = selection.matching(fitted.feature_names, fitted.n_features, setup.model)
    check_rescaling(fitted, opened_of(data), selection)
    return selection
