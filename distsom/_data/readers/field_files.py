"""One gridded field from several files, which may hold different times, different variables, or both."""

import importlib.util
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._errors import InputError, listing
from ..._numerics import Array
from ..location import Location, reading
from ..notes import Notes
from ..reopening import Reopening
from ..request import Request
from ..stamps import Stamp
from ..units import check_same_units
from .descriptions import descriptions, units_of
from .field import FieldTable, Files, sample_dimensions, xr
from .field_groups import choose_field, with_coordinates_decoded
from .hdf5 import groups_of, open_hdf5
from .marks import Marks, stored_marks
from .zarr_chunks import StoredChunks, check_up_to_date, open_zarr, zarr_store


class _Piece(NamedTuple):
    file: Location
    field: xr.Dataset
    stamps: list[Stamp]
    unread: dict[str, str]  # The other groups of its file.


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
    for key in dict.fromkeys(key for piece in pieces for key in piece.field.variables):
        having = (piece for piece in pieces if key in piece.field.variables)
        check_same_units(key, ((piece.file, units_of(piece.field.variables[key].attrs)) for piece in having))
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
        return [stored_marks(piece.field[key].variable, netcdf=kind == "NetCDF") for piece in group], owner

    def stamps_of(start: int, stop: int) -> Sequence[Stamp]:
        pairs = zip(series.values(), owners, strict=True)
        return [stamp for group, owner in pairs for i in np.unique(owner[start:stop]) for stamp in group[i].stamps[:1]]

    places = [place for place, piece in enumerate(pieces) if any(piece is own for own in next(iter(series.values())))]
    table = FieldTable(whole, name, kind, request, Files(stamps_of, marks_of, np.array(places)[owners[0]]))
    table.stamps = [stamp for piece in pieces for stamp in piece.stamps]
    table.unread |= {name: reason for piece in pieces for name, reason in piece.unread.items()}
    return table


def _groups(file: Location) -> dict[str, xr.Dataset]:
    """Each with its numbers as they are stored. The classic formats have only the root."""
    with file.open() as stream:
        version = stream.read(4)
    if version == b"CDF\x05" and not (file.local and importlib.util.find_spec("netCDF4")):
        raise InputError(
            f"{file} is NetCDF with 64-bit data (CDF-5), which needs the package netCDF4 and a local file."
        )
    paths = []
    if not version.startswith(b"CDF"):
        with open_hdf5(file) as root:
            paths = [path for path in groups_of(root) if path]

    def opened(**group: str) -> xr.Dataset:
        return xr.open_dataset(file.path if file.local else Reopening(file), chunks={}, decode_cf=False, **group)

    return {"/": opened()} | {f"/{path}": opened(group=path) for path in paths}


def open_netcdf_field(files: list[Location], request: Request) -> FieldTable:
    pieces = []
    for file in files:
        stamp = Stamp.of(file)
        with reading(file, "NetCDF"):
            field, unread = choose_field(file, _groups(file), request)
        pieces.append(_Piece(file, field, [stamp], unread))
    table = _joined(pieces, "NetCDF", request)
    table.file_sizes = [stamp.size or 0 for stamp in table.stamps]
    table.details |= {} if request.table is None else {"table": request.table}
    return table


def open_zarr_field(stores: list[Location], request: Request) -> FieldTable:
    pieces = []
    for store in stores:
        with reading(store, "Zarr"):
            stored = xr.open_zarr(zarr_store(store), consolidated=None if store.on_web else False, decode_cf=False)
            field, group = with_coordinates_decoded(stored), open_zarr(store)
            unread = dict.fromkeys(sorted(group.group_keys()), "a group")
            names, stamps = sorted(field.data_vars), []  # Zarr lists its arrays in the order in which they arrive.
            described = descriptions({key: own.attrs for key, own in stored.variables.items()}, stored.attrs)
            for key in (key for key in names if stored[key].ndim):
                check_up_to_date(array := group[key], store)
                chunks, marks = StoredChunks(array, store), stored_marks(stored[key].variable)
                if key not in described:
                    chunks.account_for_absent(f"The array {key!r} of {store}", Notes(), marks, request.absent_chunks)
                stamps += chunks.stamps(0, array.shape[0])
        field = xr.Dataset({key: field[key] for key in names}, field.coords, field.attrs)
        pieces.append(_Piece(store, field, stamps, unread))
    return _joined(pieces, "Zarr", request)
