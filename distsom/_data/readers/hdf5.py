"""HDF5 files: a group of columns, an array of rows, or a compound table."""

import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..._errors import InputError, import_extra
from ..._numerics import Array
from ..columns import ARRAY, Columns, array_column, check_names
from ..location import Location, reading
from ..table import Table
from .format import Format, Request, choose_table
from .marks import Marks
from .ranges import RangeTable, fill, native, stack

HDF5_MAGIC = rb"\x89HDF\r\n\x1a\n"


def h5py() -> Any:
    return import_extra("h5py", "Reading HDF5", "hdf5")


@contextmanager
def open_hdf5(file: Location) -> Iterator[Any]:
    if file.local:
        with h5py().File(file.path, "r") as root:
            yield root
    else:
        with file.open() as stream, h5py().File(stream, "r") as root:
            yield root


def as_text(cells: Array) -> Array:
    """Text, which HDF5 and FITS hold as bytes, as Python's strings. Other cells come back as they are."""
    if cells.dtype.kind not in "SUTO":
        return native(cells)
    texts = [cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in cells.ravel().tolist()]
    return np.array(texts, object).reshape(cells.shape)


def as_rows(cells: Array) -> Array:
    return cells.reshape(len(cells), math.prod(cells.shape[1:])) if cells.ndim > 2 else cells


class _Stored(NamedTuple):
    path: str
    field: str | None  # That of a compound table.
    marks: Marks
    packing: tuple[float, float] | None  # The scale and the offset.
    run: tuple[int, np.dtype] | None  # Where its first row lies and the type of a row, if the rows simply follow on.

    def values(self, cells: Array) -> Array:
        cells = self.marks(as_rows(as_text(cells[self.field] if self.field else cells)))
        return cells.astype(np.float64) * self.packing[0] + self.packing[1] if self.packing else cells


def _read(stored: Mapping[str, _Stored], file: Location, start: int, stop: int, names: Sequence[str]) -> Columns:
    """Runs of plain numbers are read without the library, which lets one thread in at a time."""
    runs, arrays = {stored[name].path: stored[name].run for name in names}, {}
    with file.open(cache_type="none") as stream:
        for path, run in runs.items():
            if run:
                arrays[path] = fill(np.empty(stop - start, run[1]), stream, run[0] + start * run[1].itemsize)
    if others := runs.keys() - arrays.keys():
        with open_hdf5(file) as root:
            arrays |= {path: root[path][start:stop] for path in others}
    return {name: stored[name].values(arrays[stored[name].path]) for name in names}


def _run_of(array: Any, root: Any) -> tuple[int, np.dtype] | None:
    is_plain = array.dtype.kind in "iuf" and array.id.get_type() == h5py().h5t.py_create(array.dtype)
    is_here = array.file == root and array.id.get_storage_size() == array.nbytes > 0
    offset = array.id.get_offset() if is_plain and is_here else None
    return None if offset is None else (offset, np.dtype((array.dtype, array.shape[1:])))


def _arrays_in(group: Any) -> dict[str, Any]:
    return {name: item for name, item in group.items() if isinstance(item, h5py().Dataset) and item.shape}


def _tables(root: Any) -> tuple[dict[str, str], list[str]]:
    """Whatever could be named as the table, described, and those that fit without being named."""
    groups, fitting = {"": root}, []
    described: dict[str, str] = {}
    root.visititems(lambda path, item: groups.update({path: item}) if isinstance(item, h5py().Group) else None)
    for path, group in groups.items():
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
            path = choose_table(file, asked, *_tables(root))
            _refuse_other_layouts(node := root[path], f"{path!r} in {file}")
            arrays = _arrays_in(node) if isinstance(node, h5py().Group) else {ARRAY: node}
            arrays = {name: array for name, array in arrays.items() if name == ARRAY or not array.dtype.names}
            largest = max(arrays.values(), key=lambda array: array.size)
            self.length, self.unit = len(largest), (largest.chunks or (1,))[0]
            for name, array in arrays.items():
                if len(array) == self.length:
                    self._add(name, array, _run_of(array, root))
                else:
                    self.unread[name] = "of another length"
        check_names(list(self.columns), file)
        self.reader, self.named = functools.partial(_read, self._stored), ARRAY not in self.columns
        self.details["table"] = path

    def _add(self, name: str, array: Any, run: tuple[int, np.dtype] | None) -> None:
        fields = {field: array.dtype[field] for field in array.dtype.names or ()}
        attributes = dict(array.attrs)
        packing = [
            float(np.ravel(attributes.get(key, usual))[0]) for key, usual in (("scale_factor", 1), ("add_offset", 0))
        ]
        for field, dtype in (fields or {None: array.dtype}).items():
            key, is_number = field or name, dtype.base.kind in "biuf"
            if not is_number and h5py().check_string_dtype(dtype.base) is None:
                self.unread[key] = "neither numbers nor text"
                continue
            marks = Marks.declared(dtype.base, attributes)
            is_packed = is_number and packing != [1, 0]
            stored = _Stored(array.name, field, marks, (packing[0], packing[1]) if is_packed else None, run)
            kind = np.float64 if stored.packing else dtype.base.newbyteorder("=") if is_number else object
            self._stored[key] = stored
            self.columns[key] = array_column(key, array.shape + dtype.shape, np.dtype(kind), self.file)


class Hdf5(Format):
    name, suffixes, magic = "HDF5", (".h5", ".hdf5", ".hdf", ".he5"), re.compile(HDF5_MAGIC)
    options = ("table",)

    def open(self, at: Location, files: list[Location], request: Request) -> Table:
        return stack(at, [Hdf5Table(file, request) for file in files], request)
