"""A table with the column `file`, and the columns of a sample sheet, which has one row for each file."""

import posixpath
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._errors import InputError, listing
from ..._numerics import Array
from ..columns import Column, Columns, concatenate
from ..location import Location, common_folder
from ..table import Derived, Read, Scan, Table
from .cells import as_text


def names_below_common_folder(files: Sequence[Location]) -> list[str]:
    paths = [f"{file.parent.path.rstrip('/')}/{file.name}" for file in files]
    common = len(common_folder(paths)) + 1
    return [path[common:] for path in paths]


def _spellings(path: str) -> set[str]:
    """The ways to name a file: by any end of its path, with or without its suffixes."""
    stem = posixpath.splitext(path)[0]
    packed = posixpath.splitext(stem)[0] if path.lower().endswith((".gz", ".bz2", ".xz", ".zip", ".zst")) else stem
    parts = [whole.split("/") for whole in (path, stem, packed)]
    return {"/".join(names[first:]) for names in parts for first in range(len(names))}


def file_name_test(files: Sequence[Location]) -> Callable[[str], bool]:
    names = {spelling for file in files for spelling in _spellings(file.name)}
    return lambda text: text.strip().replace("\\", "/").rpartition("/")[2] in names


def _whole_column(table: Table, name: str, scan: Scan) -> pd.Series:
    return pd.Series(concatenate([part[name] for part in scan(table, "read-samples", [name], dict)]))


def column_texts(table: Table, name: str, scan: Scan) -> pa.Array:
    """A whole column of a small table, as it is spelt."""
    return as_text(_whole_column(table.with_classes(name, as_text=True), name, scan).array)


class Sheet:
    """A sample sheet, with its rows in the order of the files."""

    def __init__(self, table: Table, files: Sequence[Location], scan: Scan) -> None:
        self.table, self._names = table, names_below_common_folder(files)
        self._files: dict[str, set[int]] = {}
        for number, file in enumerate(files):
            for spelling in _spellings(f"{file.parent.path}/{file.name}"):
                self._files.setdefault(spelling, set()).add(number)
        self._files |= {name: {number} for number, name in enumerate(self._names)}
        names = [name for name, column in table.columns.items() if column.elements is None and not column.hidden]
        texts = {name: column_texts(table, name, scan) for name in names}
        self.key, order = self._find_key({name: cells.to_pylist() for name, cells in texts.items()})
        self.columns: Columns = {}
        for name in names:
            if (
                table.columns[name].aside != "empty" or table.columns[name].guessed
            ):  # Not the trace of a spare separator.
                cells = _whole_column(table.with_classes(name), name, scan).array
                self.columns[name] = (pd.arrays.ArrowExtensionArray(texts[name]) if name == self.key else cells)[order]

    def _named_by(self, text: str | None) -> set[int]:
        path = posixpath.normpath((text or "").strip().replace("\\", "/"))
        found = self._files.get(path) or self._files.get(path.lstrip("/"))
        return found or self._files.get(posixpath.basename(path), set()) if text else set()

    def _find_key(self, texts: dict[str, list[str | None]]) -> tuple[str, Array]:
        """The column that names the most files, and each file's row."""
        named = {name: list(map(self._named_by, cells)) for name, cells in texts.items()}
        counts = {name: len(set().union(*(files for files in rows if len(files) == 1))) for name, rows in named.items()}
        key, sheet = max(counts, key=counts.__getitem__, default=""), f"The sample sheet {self.table.name}"
        if not counts.get(key):
            raise InputError(f"{sheet} has no column that names the files, such as {listing(self._names, 3)}.")
        if rivals := [name for name in named if counts[name] == len(self._names) and named[name] != named[key]]:
            raise InputError(f"{sheet} names the files in {key!r} and in {rivals[0]!r}, but in different rows.")
        rows: dict[int, int] = {}
        for row, (text, files) in enumerate(zip(texts[key], named[key], strict=True)):
            if len(files) != 1:
                found = (
                    f"could be any of {listing(self._names[i] for i in sorted(files))}"
                    if files
                    else "is not among the files"
                )
                raise InputError(f"{sheet} names {text or ''!r} in its column {key!r}, which {found}.")
            if rows.setdefault(min(files), row) != row:
                raise InputError(f"{sheet} names {text!r} twice: in its rows {rows[min(files)] + 1} and {row + 1}.")
        if lacking := [name for number, name in enumerate(self._names) if number not in rows]:
            raise InputError(f"{sheet} has no row for {listing(lacking)} in its column {key!r}.")
        return key, np.array([rows[number] for number in range(len(self._names))])


def _repeated(names: Sequence[str], values: Columns, lengths: Array, *read: Columns) -> Columns:
    places = np.repeat(np.arange(len(lengths)), lengths)
    columns = {name: cells.take(places) for name, cells in values.items()} | (read[0] if read else {})
    return {name: columns[name] for name in names}


class FilesTable(Derived):
    def __init__(self, base: Table, sheet: Sheet | None = None) -> None:
        super().__init__(base)
        self._sheet, self._numbers = sheet, {str(file): number for number, file in enumerate(base.files)}
        self._values: Columns = {}
        if "file" not in base.columns:
            names = pa.array(names_below_common_folder(base.files), pa.large_string())
            self._values["file"] = pd.arrays.ArrowExtensionArray(names)
            self.columns["file"] = Column(self._values["file"].dtype, aside="file", hidden=True)
        if sheet is None:
            return
        self.inputs += sheet.table.inputs
        for name, cells in sheet.columns.items():
            if name in base.columns:
                raise InputError(f"The sample sheet {sheet.table.name} and {self.name} both have a column {name!r}.")
            if name != "file" or sheet.key != "file":
                cells = pd.Series(cells).to_numpy() if isinstance(cells, pd.arrays.NumpyExtensionArray) else cells
                problem = sheet.table.columns[name].problem
                self._values[name], self.columns[name] = (
                    cells,
                    Column(cells.dtype, aside="sample sheet", problem=problem),
                )

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        own = [name for name in names if name not in self._values]
        if len(own) == len(names):
            return self.base.read(number, names)
        partition = self.base.partitions[number]
        files, lengths = self.base.files_in(number) or ([self._numbers[partition.origin]], [partition.n_rows or 0])
        values = {name: self._values[name].take(files) for name in names if name in self._values}
        return Read(_repeated, names, values, np.array(lengths, int), *([self.base.read(number, own)] if own else []))

    def on(self, base: Table) -> "FilesTable":
        return FilesTable(base, self._sheet)
