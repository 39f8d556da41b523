"""HDF5 files: a group of columns, an array of rows, or a compound table."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..._errors import InputError, import_extra
from ..._numerics import Array
from ..columns import ARRAY, Columns, array_column, check_names
from ..location import Location, reading
from ..reopening import Reopening
from ..request import Request
from ..values import decoded_text
from .choice import choose_table
from .descriptions import descriptions, units_of
from .hdf5_chunks import account_for_unwritten
from .marks import Marks, cf_marks, decode
from .ranges import RangeTable, apply_mask_columns, as_rows, fill, native


def h5py() -> Any:
    return import_extra("h5py", "Reading HDF5", "hdf5")


@contextmanager
def open_hdf5(file: Location) -> Iterator[Any]:
    if file.local:
        with h5py().File(file.path, "r") as root:
            yield root
    else:
        with Reopening(file) as stream, h5py().File(stream, "r") as root:
            yield root


class _Stored(NamedTuple):
    path: str
    field: str | None  # That of a compound table.
    marks: Marks
    run: tuple[int, np.dtype] | None  # Where its first row lies and the type of a row, if the rows simply follow on.

    def values(self, cells: Array, encoding: str | None, where: str) -> Array:
        cells = as_rows(cells[self.field] if self.field else cells)
        return decoded_text(cells, encoding, where) if cells.dtype.kind in "SO" else decode(native(cells), self.marks)


def _read(
    stored: Mapping[str, _Stored], encoding: str | None, file: Location, start: int, stop: int, names: Sequence[str]
) -> Columns:
    """Runs of plain numbers are read without the library, which lets one thread in at a time."""
    runs, arrays = {stored[name].path: stored[name].run for name in names}, {}
    with file.open(cache_type="none") as stream:
        for path, run in runs.items():
            if run:
                arrays[path] = fill(np.empty(stop - start, run[1]), stream, run[0] + start * run[1].itemsize)
    if others := runs.keys() - arrays.keys():
        with open_hdf5(file) as root:
            arrays |= {path: root[path][start:stop] for path in others}
    return {
        name: stored[name].values(arrays[stored[name].path], encoding, f"Column {name!r} of {file}") for name in names
    }


def _run_of(array: Any, root: Any) -> tuple[int, np.dtype] | None:
    is_plain = array.dtype.kind in "iuf" and array.id.get_type() == h5py().h5t.py_create(array.dtype)
    is_here = array.file == root and array.id.get_storage_size() == array.nbytes > 0
    offset = array.id.get_offset() if is_plain and is_here else None
    return None if offset is None else (offset, np.dtype((array.dtype, array.shape[1:])))


def groups_of(root: Any) -> dict[str, Any]:
    """By their paths, of which the root's is empty."""
    groups = {"": root}
    root.visititems(lambda path, item: groups.update({path: item}) if isinstance(item, h5py().Group) else None)
    return groups


def _arrays_in(group: Any) -> dict[str, Any]:
    """NetCDF gives a dimension that has no coordinates an array that holds nothing."""
    arrays = {name: item for name, item in group.items() if isinstance(item, h5py().Dataset) and item.shape}
    return {
        name: array for name, array in arrays.items() if "not a netCDF variable" not in str(array.attrs.get("NAME"))
    }


def _attributes(array: Any) -> dict[str, object]:
    """Words of fixed length come as bytes. Those that matter here are ASCII."""
    pairs = array.attrs.items()
    return {name: own.decode("ascii") if isinstance(own, bytes) and own.isascii() else own for name, own in pairs}


def _tables(root: Any) -> tuple[dict[str, str], list[str]]:
    """Whatever could be named as the table, described, and those that fit without being named."""
    fitting: list[str] = []
    described: dict[str, str] = {}
    for path, group in groups_of(root).items():
        arrays = {f"{path}/{name}".lstrip("/"): array for name, array in _arrays_in(group).items()}
        described |= {name: " × ".join(f"{side:,}" for side in array.shape) for name, array in arrays.items()}
        plain = [array for array in arrays.values() if not array.dtype.names]
        if len(plain) > 1:
            described[path or "/"] = f"{len(plain):,} arrays"
        if len(plain) > 1 and len({len(array) for array in plain}) == 1:
            fitting += [path or "/", *(name for name, array in arrays.items() if array.dtype.names)]
        else:
            fitting += [name for name, array in arrays.items() if array.dtype.names or array.ndim > 1]
    return described, fitting


def _refuse_other_layouts(node: Any, where: str) -> None:
    """These programs spread one table over arrays that are no columns."""
    group = node if isinstance(node, h5py().Group) else node.parent
    if "pandas_type" in group.attrs:
        raise InputError(f"{where} is a frame in pandas' own HDF5 layout. Save it with to_parquet.")
    if node is group and {"data", "indices", "indptr"} <= set(group):
        raise InputError(f"{where} is a sparse matrix in several arrays. Save it as AnnData (.h5ad).")


class Hdf5Table(RangeTable):
    def __init__(self, file: Location, request: Request) -> None:
        super().__init__(file, "HDF5")
        self._stored: dict[str, _Stored] = {}
        with reading(file, "HDF5"), open_hdf5(file) as root:
            if "LOOM_SPEC_VERSION" in root.attrs or {"matrix", "row_attrs", "col_attrs"} <= set(root):
                raise InputError(f"{file} is a Loom file, whose rows are genes. Save it as AnnData (.h5ad).")
            for group in root.values():
                if group is not None and "pandas_type" in group.attrs:
                    _refuse_other_layouts(group, str(file))
            asked = request.table if request.table in (None, "/") else str(request.table).strip("/")
            tables, fitting = _tables(root)
            path = choose_table(file, asked, tables, fitting)
            _refuse_other_layouts(node := root[path], f"{path!r} in {file}")
            arrays = _arrays_in(node) if isinstance(node, h5py().Group) else {ARRAY: node}
            arrays = {name: array for name, array in arrays.items() if name == ARRAY or not array.dtype.names}
            if isinstance(node, h5py().Group):
                self.unread = {name: "a broken link" for name, item in node.items() if item is None}
            described = descriptions({name: _attributes(array) for name, array in arrays.items()}, {})
            described |= {name: "coordinate" for name, array in arrays.items() if name != ARRAY and array.is_scale}
            largest = max(arrays.values(), key=lambda array: array.size)
            self.length, self.unit = len(largest), (largest.chunks or (1,))[0]
            for name, array in arrays.items():
                if len(array) == self.length:
                    self._add(name, array, root, described.get(name), request)
                elif name not in described:
                    self.unread[name] = "of another length"
            if asked is None:
                own = {path, f"{path}.__table_column_meta__", *(f"{path}/{name}".strip("/") for name in arrays)}
                self.other_tables = [name for name in tables if name not in own and hasattr(root[name], "shape")]
        check_names(list(self.columns), file)
        self.reader, self.named = functools.partial(_read, self._stored, request.encoding), ARRAY not in self.columns
        self.details["table"] = path
        apply_mask_columns(self)

    def _add(self, name: str, array: Any, root: Any, excluded: str | None, request: Request) -> None:
        fields, attributes = {field: array.dtype[field] for field in array.dtype.names or ()}, _attributes(array)
        is_netcdf = "_NCProperties" in root.attrs or any(key.startswith("_Netcdf4") for key in attributes)
        for field, dtype in (fields or {None: array.dtype}).items():
            key, is_number = field or name, dtype.base.kind in "biuf"
            if not is_number and h5py().check_string_dtype(dtype.base) is None:
                self.unread[key] = "neither real numbers nor text"
                continue
            marks = cf_marks(dtype.base, attributes, "iuf" if is_netcdf else "")
            self._stored[key] = _Stored(array.name, field, marks, _run_of(array, root))
            kind = marks.decoded_type(dtype.base) if is_number else np.dtype(object)
            column = array_column(key, array.shape + dtype.shape, kind, self.file)
            self.columns[key] = column._replace(excluded=excluded, units=units_of(attributes))
            if not field and not excluded:
                account_for_unwritten(array, self.file, marks, request.absent_chunks)
