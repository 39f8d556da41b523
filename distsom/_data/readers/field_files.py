"""One gridded field from several files, which may hold different times, different variables, or both."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import zarr

from ..._errors import InputError, listing
from ..._numerics import Array
from ..location import Location, reading
from ..notes import Notes
from ..reopening import Reopening
from ..stamps import Stamp
from .field import FieldTable, Files, sample_dimensions, variable_marks, xr
from .format import Request
from .marks import Marks
from .zarr_chunks import StoredChunks, zarr_store


class _Piece(NamedTuple):
    file: Location
    field: xr.Dataset
    stamps: list[Stamp]


def _with_dates(field: xr.Dataset) -> xr.Dataset:
    """Times that no calendar can hold, such as months, or days since the year 0, stay numbers beside their units."""
    options = {"mask_and_scale": False, "concat_characters": False, "decode_coords": False}
    with warnings.catch_warnings(action="ignore"):
        for name, variable in list(field.variables.items()):
            if " since " in str(variable.attrs.get("units")):
                bounds = [own for own in [variable.attrs.get("bounds")] if own in field.variables]
                with suppress(ValueError, OverflowError, TypeError):
                    alone = xr.Dataset({own: field.variables[own] for own in (name, *bounds)})
                    field = field.assign(xr.decode_cf(alone, **options).variables)
    return field


def _is_time(field: xr.Dataset, dim: str) -> bool:
    if dim not in field.indexes:
        return False
    axis = field[dim]
    is_dates = axis.dtype.kind == "M" or isinstance(field.indexes[dim], xr.CFTimeIndex)
    return is_dates or axis.attrs.get("axis") == "T" or "time" in (dim.lower(), axis.attrs.get("standard_name"))


def _end_to_end(pieces: list[_Piece], dim: str) -> tuple[xr.Dataset, Array]:
    """The same variables from each file, in time order if `dim` is a time, and the file that each step came from."""
    owner = np.repeat(np.arange(len(pieces)), [piece.field.sizes.get(dim, 1) for piece in pieces])
    if len(pieces) == 1:
        return pieces[0].field, owner
    fields = [piece.field for piece in pieces]
    field = xr.concat(fields, dim, data_vars="minimal", coords="minimal", compat="equals", join="exact")
    if not _is_time(field, dim):
        return field, owner
    times = field.indexes[dim]
    order = np.argsort(times.to_numpy(), kind="stable")
    owner, times = owner[order], times[order]
    for step in np.flatnonzero((times[1:] == times[:-1]) & (owner[1:] != owner[:-1]))[:1]:
        raise InputError(
            f"{pieces[owner[step]].file} and {pieces[owner[step + 1]].file} overlap: "
            f"both hold the {dim} {times[step]}. Leave one out, or cut the overlap off."
        )
    return (field if (np.diff(order) > 0).all() else field.isel({dim: order})), owner


def _joined(pieces: list[_Piece], kind: str, request: Request) -> FieldTable:
    name = str(pieces[0].file)
    dim = sample_dimensions(pieces[0].field, request.sample_dims, name)[0]
    series: dict[frozenset[str], list[_Piece]] = {}
    for piece in pieces:
        series.setdefault(frozenset(key for key, values in piece.field.items() if dim in values.dims), []).append(piece)
    with reading(f"{name} and the files beside it", "one field"):
        fields, owners = zip(*(_end_to_end(group, dim) for group in series.values()), strict=True)
        for field, group in zip(fields[1:], list(series.values())[1:], strict=True):
            if dim in field.indexes and not field.indexes[dim].equals(fields[0].indexes.get(dim)):
                raise InputError(
                    f"{group[0].file} holds {listing(field.data_vars)} and {name} holds "
                    f"{listing(fields[0].data_vars)}, but not for the same steps of {dim}."
                )
        whole = xr.merge(fields, compat="equals", join="exact", combine_attrs="override") if fields[1:] else fields[0]

    def marks_of(key: str) -> tuple[list[Marks], Array]:
        """Each file has its own packing and valid range, of which joining keeps only the first."""
        group, owner = next(pair for pair in zip(series.values(), owners, strict=True) if key in pair[0][0].field)
        return [variable_marks(piece.field[key].variable, netcdf=kind == "NetCDF") for piece in group], owner

    def stamps_of(start: int, stop: int) -> Sequence[Stamp]:
        pairs = zip(series.values(), owners, strict=True)
        return [stamp for group, owner in pairs for i in np.unique(owner[start:stop]) for stamp in group[i].stamps[:1]]

    places = [place for place, piece in enumerate(pieces) if any(piece is own for own in next(iter(series.values())))]
    table = FieldTable(whole, name, kind, request, Files(stamps_of, marks_of, np.array(places)[owners[0]]))
    table.stamps = [stamp for piece in pieces for stamp in piece.stamps]
    return table


def open_netcdf_field(files: list[Location], request: Request) -> FieldTable:
    pieces = []
    for file in files:
        stamp = Stamp.of(file)
        with reading(file, "NetCDF"):
            pieces.append(
                _Piece(
                    file,
                    _with_dates(
                        xr.open_dataset(file.path if file.local else Reopening(file), chunks={}, decode_times=False)
                    ),
                    [stamp],
                )
            )
    table = _joined(pieces, "NetCDF", request)
    table.file_sizes = [stamp.size or 0 for stamp in table.stamps]
    return table


def open_zarr_field(stores: list[Location], request: Request) -> FieldTable:
    """A web server may list no folders. Elsewhere, consolidated metadata could only be out of date."""
    pieces = []
    for store in stores:
        with reading(store, "Zarr"):
            field = _with_dates(
                xr.open_zarr(zarr_store(store), consolidated=None if store.on_web else False, decode_times=False)
            )
            group = zarr.open(zarr_store(store), mode="r")
        names, stamps = sorted(field.data_vars), []  # Zarr lists its arrays in the order in which they arrive.
        for key in (key for key in names if field[key].ndim):
            chunks = StoredChunks.of(group[key], store)
            chunks.account_for_absent(f"The array {key!r} of {store}", group[key], Notes())
            stamps += chunks.stamps(0, group[key].shape[0])
        pieces.append(_Piece(store, xr.Dataset({key: field[key] for key in names}, field.coords, field.attrs), stamps))
    return _joined(pieces, "Zarr", request)
