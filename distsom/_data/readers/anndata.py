"""AnnData, in an .h5ad file, a Zarr store or memory: a matrix whose columns `var` names, and the columns of `obs`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import zarr
from scipy import sparse

from ..._errors import InputError, import_extra, listing, warn
from ..._numerics.sparse import SparseRows
from ..columns import INDEX, Column, Columns, Numbered, Values, check_width
from ..location import Location, reading
from ..notes import Notes
from ..table import Derived, Read, Table
from .format import Format, Request, choose_table
from .hdf5 import as_text, open_hdf5
from .memory import frame_columns
from .ranges import RangeTable, native, stack
from .zarr_chunks import StoredChunks, zarr_store

MATRIX, CELL_NAMES = "X", "obs_names"
_SCANNED = 2**22  # The non-zeros of a matrix that is stored by column which are looked through at a time.
Opener = Callable[[Location], AbstractContextManager[Any]]


def _anndata() -> Any:
    return import_extra("anndata", "Reading AnnData", "anndata")


@contextmanager
def open_store(store: Location) -> Iterator[zarr.Group]:
    yield zarr.open_group(zarr_store(store), mode="r")


def _matrices(root: Any) -> list[str]:
    """Of a file's root group, or of a dict of the same layout."""
    inner = [f"{group}/{name}" for group in ("layers", "obsm", "raw") if group in root for name in root[group]]
    return [MATRIX] * (MATRIX in root) + [path for path in inner if not path.startswith("raw/") or path == "raw/X"]


def _choose(where: object, asked: str | int | None, paths: list[str]) -> str:
    short = [path for path in paths if asked in (path.rpartition("/")[2], path.removesuffix("/X"))]
    asked = short[0] if len(short) == 1 and asked not in paths else asked
    return choose_table(where, asked, dict.fromkeys(paths, "a matrix"), [MATRIX] if MATRIX in paths else None)


def _feature_names(path: str, width: int, variables: Callable[[str], pd.Index], where: object) -> Sequence[str]:
    if path.startswith("obsm/"):
        return Numbered(path.removeprefix("obsm/"), range(check_width(width, where)))
    names = variables("raw/var" if path == "raw/X" else "var").astype(str)
    if len(names) != width:
        raise InputError(f"{where} has {width:,} columns in {path}, but {len(names):,} names in var.")
    if names.has_duplicates:
        warn(f"{where} has several features named {listing(names[names.duplicated()].unique())}. They get -1, -2…")
        names = _anndata().utils.make_index_unique(pd.Index(names, dtype=object))
    return tuple(names)


def _describe(
    table: Table, path: str, matrix: Column, observations: Mapping[str, Column]
) -> tuple[str, dict[str, str]]:
    """Give a table its columns. Returns the matrix's name, and for each column of `obs` the name that it has there."""
    key = path.removeprefix("obsm/") if isinstance(matrix.elements, Numbered) else MATRIX
    taken = {key, CELL_NAMES, *(() if isinstance(matrix.elements, Numbered) else matrix.elements or ())}
    names = {f"obs.{name}" if name in taken else name: name for name in observations}
    table.columns = {key: matrix} | {own: observations[name]._replace(aside="obs") for own, name in names.items()}
    table.columns[CELL_NAMES] = Column(np.dtype(object), aside="row index")
    table.named, table.roles, table.empty_index = True, {"id": [CELL_NAMES]}, pd.Index([], dtype=object)
    table.details = {"format": "AnnData", "table": path}
    return key, names


def _rows_by_row(group: Any, start: int, stop: int) -> sparse.csr_array:
    ends = group["indptr"][start : stop + 1]
    run = slice(int(ends[0]), int(ends[-1]))
    if len(ends) != stop - start + 1 or run.stop > group["data"].shape[0] or (np.diff(ends) < 0).any():
        raise ValueError("its sparse matrix is damaged")
    parts = native(group["data"][run]), group["indices"][run], ends - ends[0]
    return sparse.csr_array(parts, (stop - start, int(group.attrs["shape"][1])))


def _rows_by_column(group: Any, start: int, stop: int) -> sparse.csr_array:
    ends, found = group["indptr"][:], []
    for first in range(0, max(int(ends[-1]), 1), _SCANNED):
        rows = group["indices"][first : first + _SCANNED]
        own = np.flatnonzero((rows >= start) & (rows < stop))
        columns = np.searchsorted(ends, first + own, "right") - 1
        found.append((native(group["data"][first : first + _SCANNED])[own], rows[own] - start, columns))
    values, rows, columns = map(np.concatenate, zip(*found, strict=True))
    return sparse.csr_array((values, (rows, columns)), (stop - start, len(ends) - 1))


def _read_element(node: Any, start: int, stop: int) -> Values:
    """Some rows of a matrix or of a column of a frame, in any of AnnData's encodings."""
    kind = node.attrs.get("encoding-type")
    if kind in ("csr_matrix", "csc_matrix"):
        matrix = (_rows_by_row if kind == "csr_matrix" else _rows_by_column)(node, start, stop)
        matrix.check_format(full_check=True)
        return SparseRows.of(matrix)
    if kind == "categorical" or "categories" in node.attrs:  # Before AnnData 0.8, an attribute pointed to them.
        codes, levels = (node["codes"], node["categories"]) if kind else (node, node.file[node.attrs["categories"]])
        levels = levels["values"] if hasattr(levels, "keys") else levels
        return pd.Categorical.from_codes(codes[start:stop], as_text(levels[:]))
    if str(kind).startswith("nullable-"):
        values, is_absent = as_text(node["values"][start:stop]), node["mask"][start:stop]
        return (
            np.where(is_absent, np.array(None), values)
            if values.dtype == object
            else np.ma.masked_array(values, is_absent)
        )
    return as_text(node[start:stop])


@dataclass(frozen=True)
class _Layout:
    opener: Opener
    paths: Mapping[str, str]  # Where each column is stored.

    def __call__(self, file: Location, start: int, stop: int, names: Sequence[str]) -> Columns:
        with self.opener(file) as root:
            columns = {name: _read_element(root[self.paths[name]], start, stop) for name in names}
        return columns | ({INDEX: pd.Index(columns[INDEX], dtype=object)} if INDEX in columns else {})


def _index_path(root: Any, frame: str) -> str:
    return f"{frame}/{root[frame].attrs['_index']}"


class AnnDataTable(RangeTable):
    def __init__(self, file: Location, opener: Opener, request: Request) -> None:
        super().__init__(file, "AnnData")
        _anndata()
        with reading(file, "AnnData"), opener(file) as root:
            if "_index" not in root["obs"].attrs:
                raise InputError(f"{file} is from before AnnData 0.7. Open it with anndata, and write it again.")
            path = _choose(file, request.table, _matrices(root))
            matrix = self._matrix(root, path)
            stored = {name: f"obs/{name}" for name in root["obs"].attrs["column-order"]}
            observations = {name: Column(_read_element(root[at], 0, 0).dtype) for name, at in stored.items()}
            key, names = _describe(self, path, matrix, observations)
            paths = {own: stored[name] for own, name in names.items()} | {key: path}
            paths |= dict.fromkeys([CELL_NAMES, INDEX], _index_path(root, "obs"))
            if opener is open_store:
                self._watch_chunks(root[path])
        self.reader = _Layout(opener, paths)

    def _matrix(self, root: Any, path: str) -> Column:
        node, index = root[path], root[_index_path(root, "obs")]
        kind, density = node.attrs.get("encoding-type"), None
        if kind in ("csr_matrix", "csc_matrix"):
            shape, dtype = tuple(map(int, node.attrs["shape"])), node["data"].dtype
            density = node["data"].shape[0] / max(shape[0] * shape[1], 1)
            if kind == "csc_matrix" and node["data"].shape[0] > 8 * _SCANNED:
                warn(f"{self.file} stores {path} by column, so each block looks through it all. Save it after tocsr().")
        elif len(shape := getattr(node, "shape", ())) == 2:
            dtype, self.unit = node.dtype, (node.chunks or (1,))[0]
        else:
            raise InputError(f"{path} in {self.file} is no matrix of numbers.")
        self.length = (index["values"] if hasattr(index, "keys") else index).shape[0]
        if shape[0] != self.length:
            raise InputError(f"{self.file} has {shape[0]:,} rows in {path}, but {self.length:,} in obs.")

        def variables(frame: str) -> pd.Index:
            return pd.Index(_anndata().io.read_elem(root[_index_path(root, frame)]))

        return Column(dtype.newbyteorder("="), _feature_names(path, shape[1], variables, self.file), density=density)

    def _watch_chunks(self, node: zarr.Array | zarr.Group) -> None:
        for array in [node] if isinstance(node, zarr.Array) else [node["data"], node["indices"]]:
            chunks = StoredChunks.of(array, self.file)
            chunks.account_for_absent(f"The array {array.path!r} of {self.file}", array, Notes())


def _joined(key: str, matrix: Columns, observations: Columns, names: Sequence[str]) -> Columns:
    return {name: next(iter(matrix.values())) if name == key else observations[name] for name in names}


class AnnDataInMemory(Derived):
    """`tabulate` makes the table of an array of any kind."""

    def __init__(self, data: Any, asked: str | int | None, tabulate: Callable[[object], Table]) -> None:
        root = {"layers": dict(data.layers), "obsm": dict(data.obsm), "raw": {MATRIX: data.raw.X} if data.raw else {}}
        root["layers"].pop(None, None)
        path = _choose("the AnnData", asked, _matrices(root | ({} if data.X is None else {MATRIX: {}})))
        group, _, name = path.rpartition("/")
        stored = root[group][name] if group else data.X
        super().__init__(tabulate(stored.to_numpy() if isinstance(stored, pd.DataFrame) else stored))
        [matrix], self.view_type = self.base.columns.values(), None
        names = _feature_names(path, matrix.width, lambda at: (data if at == "var" else data.raw).var_names, self.name)
        observations = frame_columns(data.obs)
        index = pd.Index(observations.pop(INDEX), dtype=object)
        described = {name: Column(cells.dtype) for name, cells in observations.items()}
        self._key, own = _describe(self, path, matrix._replace(elements=names), described)
        self._observations = {new: observations[old] for new, old in own.items()} | {
            CELL_NAMES: index.to_numpy(),
            INDEX: index,
        }

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        run = slice(*self.starts[number : number + 2])
        observations = {name: self._observations[name][run] for name in names if name != self._key}
        matrix = self.base.read(number, list(self.base.columns)) if self._key in names else None
        return Read(_joined, self._key, matrix, observations, names)

    def on(self, base: Table) -> Table:
        return self  # An array has no other reading.


class AnnData(Format):
    name, suffixes, options = "AnnData", (".h5ad",), ("table",)

    def open(self, at: Location, files: list[Location], request: Request) -> Table:
        opener = open_hdf5 if files[0].is_file() else open_store
        return stack(at, [AnnDataTable(file, opener, request) for file in files], request)
