"""Zarr arrays, and groups whose arrays are the columns of one table."""

import math
from collections.abc import Mapping, Sequence
from urllib.parse import unquote

import numpy as np
import zarr

from ..._errors import InputError, NeedsSampleDims, listing, warn
from ..._numerics import Array
from .. import notes
from ..columns import ARRAY, Column, Columns, array_column, check_names
from ..location import Location, reading
from ..request import Request
from ..stamps import Stamp, unchanged
from ..table import Read, Stacked, Table, even_partitions, rows_per_block
from .descriptions import descriptions, units_of
from .marks import Marks, cf_marks, decode, zarr_attributes
from .ranges import as_rows, native
from .zarr_chunks import StoredChunks, is_plain, open_zarr, read_plain, up_to_date

_LARGEST_UNIT = 2**28  # Bytes. A block is cut inside a line of shards or chunks that is larger.
_ENCODED = ("csr_matrix", "csc_matrix", "categorical", "nullable-integer", "nullable-boolean", "nullable-string-array")


def _dimensions(array: zarr.Array) -> tuple[str, ...]:
    return tuple(getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", ()))


def _marks(array: zarr.Array, own: notes.Notes) -> Marks:
    attributes = zarr_attributes(dict(array.attrs), array.fill_value, array.metadata.zarr_format)
    if array.dtype.kind == "T" and own.kind is not None:
        return Marks(fills=("",))  # Zarr has no null, so we write empty text for one.
    return cf_marks(array.dtype, attributes, "f" if _dimensions(array) and own.kind is None else "")


def _refuse_encoded_group(group: zarr.Group, arrays: Mapping[str, zarr.Array], name: str) -> None:
    """AnnData and others store one matrix or column as a group of arrays, which are then no columns."""
    kind = group.attrs.get("encoding-type")
    if kind == "anndata" and "X" not in arrays and "X" in group:
        name, kind = f"{name}/X", group["X"].attrs.get("encoding-type")
    if kind not in _ENCODED and {"data", "indices", "indptr"} <= arrays.keys():
        kind = "csr_matrix"
    if kind in _ENCODED:
        what = "a sparse matrix" if str(kind).endswith("matrix") else f"one {kind} column"
        raise InputError(
            f"{name} is {what} in several arrays, which distsom does not read. Save it as one dense array."
        )


def _listed(group: zarr.Group, own: notes.Notes) -> dict[str, zarr.Array | zarr.Group]:
    """A web server may list no folders, and then only our own notes or consolidated metadata tell the members."""
    try:
        members = dict(sorted(group.members(), key=lambda member: member[0]))
    except FileNotFoundError:
        members = {}
    if group.metadata.consolidated_metadata:
        members = {key: up_to_date(own) if isinstance(own, zarr.Array) else own for key, own in members.items()}
    return members or {key: group[key] for key in map(notes.quote_name, own.columns) if key in group}


def _values(cells: Array, marks: Marks) -> Array:
    if cells.dtype.kind != "T":
        return decode(native(cells), marks)
    texts = cells.astype(object)
    texts[np.ma.getmaskarray(decode(cells, marks))] = None
    return texts


def _read_rows(
    arrays: Mapping[str, tuple[zarr.Array, Marks]], stamps: Sequence[Stamp], where: str, start: int, stop: int
) -> Columns:
    columns = {}
    with unchanged(stamps), reading(f"{where}, rows {start + 1:,} to {stop:,},", "Zarr"):
        for name, (array, marks) in arrays.items():
            cells = read_plain(array, start, stop) if is_plain(array) else array[start:stop]
            columns[name] = _values(as_rows(cells), marks)
    return columns


class ZarrTable(Table):
    def __init__(
        self, node: zarr.Array | zarr.Group, name: str, store: Location | None, absent_chunks: str | None
    ) -> None:
        super().__init__(name)
        own = notes.Notes.decode(node.attrs.get(notes.KEY))
        members = self._members(node, own)
        described = descriptions({key: dict(array.attrs) for key, array in members.items()}, dict(node.attrs))
        described |= {key: "coordinate" for key, array in members.items() if _dimensions(array) == (key,)}
        described |= {key: "row index" for key in members if key == node.attrs.get("_index")}
        measured = [array for key, array in members.items() if key not in described] or list(members.values())
        largest = max(measured, key=lambda array: array.size)
        if not largest.shape:
            raise InputError(f"{name} is a single value, not an array of rows.")

        # Arrays without names for their axes go by their length alone.
        along = [key for key, array in members.items() if array.shape[:1] == largest.shape[:1]]
        along = [key for key in along if len({*_dimensions(members[key])[:1], *_dimensions(largest)[:1]} - {None}) < 2]
        self._arrays = {key: (members[key], _marks(members[key], own)) for key in along}
        self.named, self.roles = ARRAY not in members and own.named, dict(own.roles)
        self.recipe, self.has_blanks = own.recipe, own.has_blanks
        for key in along:
            column = self._column(key, members[key], own)
            self.columns[key] = own.applied(
                key, column._replace(excluded=described.get(key), units=units_of(members[key].attrs))
            )
        self.details = {"format": f"Zarr {largest.metadata.zarr_format}", "chunks": list(largest.chunks)}
        if others := [key for key in members if key not in self._arrays]:
            self.details["arrays_of_other_length"] = others
            self.unread |= {key: "of another length" for key in others if key not in described and members[key].shape}

        self._chunks = {key: StoredChunks(members[key], store) for key in along}
        for key, chunks in self._chunks.items():
            self.stamps += chunks.stamps(0, largest.shape[0])
            if key not in described:
                where = f"The array {key!r} of {name}" if key else name
                chunks.account_for_absent(where, own, self._arrays[key][1], absent_chunks)
        self._cut(largest)

    def _members(self, node: zarr.Array | zarr.Group, own: notes.Notes) -> dict[str, zarr.Array]:
        if not isinstance(node, zarr.Group):
            return {ARRAY: node}
        with reading(self.name, "Zarr"):
            members = _listed(node, own)
        arrays = {key: member for key, member in members.items() if isinstance(member, zarr.Array)}
        _refuse_encoded_group(node, arrays, self.name)
        if not arrays:
            advice = (
                f"Name one of its groups: {listing(members)}."
                if members
                else "If it is on a web server, consolidate its metadata."
            )
            raise InputError(f"{self.name} is a Zarr group with no arrays. {advice}")
        check_names(list(arrays), self.name)
        self.unread = {key: "a group" for key in members if key not in arrays}
        if own.kind is None:
            return arrays
        arrays = {unquote(key): array for key, array in arrays.items()}  # We quote what a folder's name cannot hold.
        if own.complete and (lost := [key for key in own.columns if key not in arrays]):
            raise InputError(f"{self.name} has lost the arrays {listing(lost)}. Write it again.")
        return {key: arrays[key] for key in [*own.columns, *arrays] if key in arrays}

    def _column(self, key: str, array: zarr.Array, own: notes.Notes) -> Column:
        if key == ARRAY and array.dtype.names:
            raise InputError(f"{self.name} is a structured array, which distsom does not read. Save it as Parquet.")
        if array.ndim > 2 and _dimensions(array):
            raise NeedsSampleDims(
                f"{self.name} holds a gridded field with the dimensions {listing(_dimensions(array))}. "
                "Name those that count its samples in sample_dims."
            )
        dtype = np.dtype(object) if array.dtype.kind == "T" else self._arrays[key][1].decoded_type(array.dtype)
        column = array_column(key, array.shape, dtype, self.name)
        names = array.attrs.get("feature_names")
        if column.elements and isinstance(names, list) and len(set(map(str, names))) == len(names) == column.width:
            self.named = own.named
            return column._replace(elements=tuple(map(str, names)))
        return column

    def _cut(self, largest: zarr.Array) -> None:
        """Cut the rows at the edges of shards, or else of chunks, unless that would make the blocks too large."""
        arrays, n_rows = [array for array, _ in self._arrays.values()], largest.shape[0]
        row_bytes = sum(max(array.dtype.itemsize, 4) * math.prod(array.shape[1:]) for array in arrays)
        unit = (largest.shards or largest.chunks)[0]
        if unit * row_bytes > _LARGEST_UNIT:
            unit = largest.chunks[0] if largest.chunks[0] * row_bytes <= _LARGEST_UNIT else 1
            row_bytes = row_bytes if unit > 1 else -(-row_bytes // 8)
        step = rows_per_block(n_rows, row_bytes, unit)
        self.partitions = even_partitions(n_rows, step, self.name)
        for array in arrays:
            rows = min(array.chunks[0], n_rows)
            if rows > step and rows * array.dtype.itemsize * math.prod(array.shape[1:]) > _LARGEST_UNIT / 4:
                warn(
                    f"{self.name} has chunks of {rows:,} rows, so each is read again for every block of {step:,}. That "
                    "is slow and takes much memory. Run `distsom convert` once, and use the store that it writes."
                )
                break

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        start, stop = self.starts[number : number + 2]
        stamps = [stamp for name in names for stamp in self._chunks[name].stamps(start, stop)]
        return Read(_read_rows, {name: self._arrays[name] for name in names}, stamps, self.name, start, stop)


def open_stores(at: Location, files: list[Location], request: Request) -> Table:
    if request.sample_dims is not None:
        from .field_files import open_zarr_field

        return open_zarr_field(files, request)
    tables = []
    for store in files:
        with reading(store, "Zarr"):
            node = open_zarr(store)
        if isinstance(node, zarr.Array):
            notes.check_finished(store.parent, node.attrs.get(notes.MARKER_KEY))
        tables.append(ZarrTable(node, str(store), store, request.absent_chunks))
    return tables[0] if len(tables) == 1 else Stacked(str(at), tables, request.wanted)
