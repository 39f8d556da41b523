"""From the groups of a file, as they are stored, to the one field that is meant."""

import posixpath
import warnings
from collections.abc import Mapping
from contextlib import suppress

from ..._errors import listing
from ..location import Location
from ..request import Request
from .choice import choose_table
from .field import xr


def _with_dates(field: xr.Dataset) -> xr.Dataset:
    """Times that no calendar can hold, such as months, or days since the year 0, stay numbers beside their units."""
    options = {"mask_and_scale": False, "concat_characters": False, "decode_coords": False}
    for name, variable in list(field.variables.items()):
        if " since " in str(variable.attrs.get("units")):
            bounds = [own for own in [variable.attrs.get("bounds")] if own in field.variables]
            with suppress(ValueError, OverflowError, TypeError):
                alone = xr.Dataset({own: field.variables[own] for own in (name, *bounds)})
                field = field.assign(xr.decode_cf(alone, **options).variables)
    return field


def with_coordinates_decoded(stored: xr.Dataset) -> xr.Dataset:
    """xarray decodes coordinates, times and text. Other numbers stay as stored, and are decoded as they are read."""
    with warnings.catch_warnings(action="ignore"):
        field = _with_dates(xr.decode_cf(stored.copy(), decode_times=False))
    numbers = [key for key, variable in field.data_vars.items() if variable.dtype.kind in "iuf"]
    return field.assign({key: stored.variables[key] for key in numbers})


def _with_inherited_coordinates(groups: Mapping[str, xr.Dataset], path: str) -> xr.Dataset:
    """A group sees the dimensions of those above it, and so their coordinates."""
    field = groups[path]
    named = {name for own in field.variables.values() for name in str(own.attrs.get("coordinates", "")).split()}
    while path != "/":
        path = posixpath.dirname(path)
        for key, variable in groups[path].variables.items():
            fits = all(field.sizes.get(dim) == size for dim, size in variable.sizes.items())
            if fits and key not in field.variables and (key in field.dims or key in named):
                field = field.assign_coords({key: variable})
    return field


def _only(field: xr.Dataset, name: str, request: Request) -> xr.Dataset:
    """The other variables stay if the job names them, or if they could label the samples."""
    others = [key for key in field.data_vars if key != name and key not in (*(request.features or ()), *request.needed)]
    labels = [key for key in others if set(field[key].dims) <= set(request.sample_dims or ())]
    field = field.drop_vars([key for key in others if key not in labels]).set_coords(labels)
    return field.reset_coords(name) if name in field.coords and name not in field.dims else field


def _fitting(variables: Mapping[str, Mapping[str, xr.Variable]], request: Request) -> list[str]:
    """The groups that have variables along the samples, and of several those that have the features that are named."""
    dims = set(request.sample_dims or ())
    along = [path for path, own in variables.items() if any(dims <= set(values.dims) for values in own.values())]
    wanted = {name.partition("[")[0] for name in request.features or request.model_features or ()}
    having = [path for path in along if wanted and wanted <= variables[path].keys()]
    return having or along or list(variables)[:1]


def choose_field(
    file: Location, groups: Mapping[str, xr.Dataset], request: Request
) -> tuple[xr.Dataset, dict[str, str]]:
    """The group or variable that `table` names, or else the only group that fits, with the groups passed over."""
    variables = {
        path: found
        for path, group in groups.items()
        if (found := {key: own for key, own in group.variables.items() if own.ndim and key not in group.dims})
    }
    places: dict[str, tuple[str, str | None]] = {path.strip("/") or "/": (path, None) for path in variables or ["/"]}
    tables = {name: f"a group of {listing(variables.get(path, ()), 3)}" for name, (path, _) in places.items()}
    for path, key, variable in ((path, *pair) for path, own in variables.items() for pair in own.items()):
        name = posixpath.join(path, key).strip("/")
        places[name], tables[name] = (path, key), f"a variable along {listing(variable.dims)}"
    asked = None if request.table is None else str(request.table).strip("/") or "/"
    if asked not in tables and len(short := [name for name in tables if posixpath.basename(name) == asked]) == 1:
        asked = short[0]
    fitting = [path.strip("/") or "/" for path in _fitting(variables, request)]
    path, key = places[choose_table(file, asked, tables, fitting or None)]
    field = with_coordinates_decoded(_with_inherited_coordinates(groups, path))
    is_named = asked is not None or request.features
    unread = {} if is_named else {other: "another group" for other in variables if other != path}
    return _only(field, key, request) if key else field, unread
