"""AnnData, in an .h5ad file, a Zarr store or memory: a matrix whose columns `var` names, and the columns of `obs`."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import zarr

from ..._errors import InputError, import_extra, listing, warn
from ..columns import ARRAY, INDEX, Column, Columns, Numbered, check_width
from ..location import Location, reading
from ..notes import Notes
from ..request import Request
from ..table import Derived, Read, Table
from .anndata_elements import SCANNED, SPARSE, length_of, read_element
from .choice import choose_table
from .hdf5 import open_hdf5
from .hdf5_chunks import account_for_unwritten
from .marks import NO_MARKS
from .memory import cells_of
from .ranges import RangeTable, as_rows, stack
from .zarr_chunks import StoredChunks, check_up_to_date, open_zarr

MATRIX, CELL_NAMES = "X", "obs_names"
Opener = Callable[[Location], AbstractContextManager[Any]]


def _anndata() -> Any:
    return import_extra("anndata", "Reading AnnData", "anndata")


@contextmanager
def open_store(store: Location) -> Iterator[zarr.Group]:
    yield open_zarr(store)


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
    table: Table, path: str, measured: Mapping[str, Column], observations: Mapping[str, Column]
) -> dict[str, str]:
    """Give a table its columns. Returns the name in `obs` of each of those that come from there."""
    genes = (column.elements or () for column in measured.values() if not isinstance(column.elements, Numbered))
    taken = {CELL_NAMES, *measured}.union(*genes)
    names = {f"obs.{name}" if name in taken else name: name for name in observations}
    table.columns = {**measured, **{own: observations[name]._replace(excluded="obs") for own, name in names.items()}}
    table.columns[CELL_NAMES] = Column(np.dtype(object), excluded="row index")
    table.named, table.roles, table.empty_index = True, {"id": [CELL_NAMES]}, pd.Index([], dtype=object)
    table.details = {"format": "AnnData", "table": path}
    return names


def _matrix_name(path: str) -> str:
    return path.removeprefix("obsm/") if path.startswith("obsm/") else MATRIX


@dataclass(frozen=True)
class _Layout:
    opener: Opener
    paths: Mapping[str, str]  # Where each column is stored.
    encoding: str | None

    def __call__(self, file: Location, start: int, stop: int, names: Sequence[str]) -> Columns:
        with self.opener(file) as root:
            rows = slice(start, stop)
            columns = {name: read_element(root, self.paths[name], rows, self.encoding, file) for name in names}
        return columns | ({INDEX: pd.Index(columns[INDEX], dtype=object)} if INDEX in columns else {})


def _index_path(root: Any, frame: str) -> str:
    return f"{frame}/{root[frame].attrs['_index']}"


def _frame_paths(root: Any, frame: str) -> dict[str, str]:
    return {name: f"{frame}/{name}" for name in root[frame].attrs["column-order"]}


class AnnDataTable(RangeTable):
    def __init__(self, file: Location, opener: Opener, request: Request) -> None:
        super().__init__(file, "AnnData")
        _anndata()
        self._encoding, self.genes = request.encoding, pd.Index([])  # The names in `var`, as they are stored.
        with reading(file, "AnnData"), opener(file) as root:
            if "_index" not in root["obs"].attrs:
                raise InputError(f"{file} is from before AnnData 0.7. Open it with anndata, and write it again.")
            path, self.length = _choose(file, request.table, _matrices(root)), length_of(root[_index_path(root, "obs")])
            if root[path].attrs.get("encoding-type") == "dataframe":
                paths = _frame_paths(root, path)
                measured = self._frame(root, paths)
            else:
                paths, measured = {_matrix_name(path): path}, {_matrix_name(path): self._matrix(root, path)}
            self._check_chunks([root[at] for at in paths.values()], request.absent_chunks)
            stored = _frame_paths(root, "obs")
            names = _describe(self, path, measured, self._frame(root, stored))
            paths |= {own: stored[name] for own, name in names.items()}
            paths |= dict.fromkeys([CELL_NAMES, INDEX], _index_path(root, "obs"))
            if others := [own for own in _matrices(root) if own != path]:
                self.details["other_tables"] = others
        self.reader = _Layout(opener, paths, request.encoding)

    def _frame(self, root: Any, paths: Mapping[str, str]) -> dict[str, Column]:
        empty = {name: read_element(root, at, slice(0), self._encoding, self.file) for name, at in paths.items()}
        return {name: Column(cells.dtype) for name, cells in empty.items()}

    def _matrix(self, root: Any, path: str) -> Column:
        node = root[path]
        kind, density = node.attrs.get("encoding-type"), None
        if kind in SPARSE:
            shape, dtype = tuple(map(int, node.attrs["shape"])), node["data"].dtype
            density = node["data"].shape[0] / max(shape[0] * shape[1], 1)
            if kind == "csc_matrix" and node["data"].shape[0] > 8 * SCANNED:
                warn(f"{self.file} stores {path} by column, so each block looks through it all. Save it after tocsr().")
        elif len(shape := getattr(node, "shape", ())) >= 2:
            dtype, self.unit = node.dtype, (node.chunks or (1,))[0]
        else:
            raise InputError(f"{path} in {self.file} is neither a matrix nor a frame. Save it as one of those.")
        if shape[0] != self.length:
            raise InputError(f"{self.file} has {shape[0]:,} rows in {path}, but {self.length:,} in obs.")

        def variables(frame: str) -> pd.Index:
            self.genes = pd.Index(read_element(root, _index_path(root, frame), slice(None), self._encoding, self.file))
            return self.genes

        names = _feature_names(path, math.prod(shape[1:]), variables, self.file)
        return Column(dtype.newbyteorder("="), names, density=density)

    def _check_chunks(self, nodes: Sequence[Any], absent_chunks: str | None) -> None:
        """Those of the features. In a sparse matrix, an absent chunk would move cells or empty them."""
        matrices = [node for node in nodes if node.attrs.get("encoding-type") in SPARSE]
        arrays = [node for node in nodes if not hasattr(node, "keys")]
        for array in [*arrays, *(matrix[part] for matrix in matrices for part in ("data", "indices"))]:
            if isinstance(array, zarr.Array):
                where = f"The array {array.path!r} of {self.file}"
                check_up_to_date(array, self.file)
                StoredChunks(array, self.file).account_for_absent(where, Notes(), NO_MARKS, absent_chunks)
            else:
                account_for_unwritten(array, self.file, NO_MARKS, absent_chunks)


def _joined(own: Columns, observations: Columns, sources: Mapping[str, str]) -> Columns:
    """`sources` has the name that each column of the matrix or frame has in its own table."""
    return {name: own[source] for name, source in sources.items()} | observations


class AnnDataInMemory(Derived):
    """`tabulate` makes the table of a frame, or of an array of any kind."""

    def __init__(self, data: Any, asked: str | int | None, tabulate: Callable[[object], Table]) -> None:
        root = {"layers": dict(data.layers), "obsm": dict(data.obsm), "raw": {MATRIX: data.raw.X} if data.raw else {}}
        root["layers"].pop(None, None)
        path = _choose("the AnnData", asked, _matrices(root | ({} if data.X is None else {MATRIX: {}})))
        group, _, name = path.rpartition("/")
        stored = root[group][name] if group else data.X
        super().__init__(tabulate(as_rows(stored) if isinstance(stored, np.ndarray) else stored))
        measured, self.view_type = self.base.columns, None
        if matrix := measured.get(ARRAY):
            genes = _feature_names(
                path, matrix.width, lambda at: (data if at == "var" else data.raw).var_names, self.name
            )
            measured = {_matrix_name(path): matrix._replace(elements=genes)}
        self._sources = dict(zip(measured, self.base.columns, strict=True))
        observations = {str(label): cells_of(series) for label, series in data.obs.items()}
        index = pd.Index(data.obs.index, dtype=object)
        names = _describe(self, path, measured, {name: Column(cells.dtype) for name, cells in observations.items()})
        self._observations = {new: observations[old] for new, old in names.items()}
        self._observations |= {CELL_NAMES: index.to_numpy(), INDEX: index}

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        run = slice(*self.starts[number : number + 2])
        sources = {name: self._sources[name] for name in names if name in self._sources}
        observations = {name: self._observations[name][run] for name in names if name not in sources}
        return Read(_joined, self.base.read(number, list(sources.values())) if sources else {}, observations, sources)


def open_anndata(at: Location, files: list[Location], request: Request) -> Table:
    opener = open_hdf5 if files[0].is_file() else open_store
    first, *others = tables = [AnnDataTable(file, opener, request) for file in files]
    for table in others if first.genes.has_duplicates else ():
        if not table.genes.equals(first.genes):
            raise InputError(
                f"{table.file} has other features than {first.file}, or in another order, and names that repeat "
                "cannot be matched. Save both with unique var_names."
            )
    return stack(at, tables, request)
