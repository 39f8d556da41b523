"""A table with the columns `file` and `file_row`, and those of a sample sheet, which has one row for each file."""

import os
import posixpath
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._errors import InputError, listing
from ..._numerics import Array
from ..._urls import safe_url, told_apart
from ..columns import Column, Columns, Values, concatenate, is_internal, twin_column, twin_of
from ..location import Location, common_folder
from ..readers.text import TextTable
from ..readers.text.words import doubt_left
from ..table import Derived, Read, Scan, Table
from ..values import as_text

_FILE_ROW = "file_row"  # The number of a row within its file, from 0.


def names_below_common_folder(files: Sequence[Location]) -> list[str]:
    paths = [file.safe_path.rstrip("/") for file in files]
    common = len(common_folder(paths)) + 1
    return told_apart([path[common:] for path in paths])


def _spellings(path: str) -> set[str]:
    """The ways to name a file: by any end of its path, with or without its suffixes."""
    stem = posixpath.splitext(path)[0]
    packed = posixpath.splitext(stem)[0] if path.lower().endswith((".gz", ".bz2", ".xz", ".zip", ".zst")) else stem
    parts = [whole.split("/") for whole in (path, stem, packed)]
    return {"/".join(names[first:]) for names in parts for first in range(len(names))}


def _as_path(text: str) -> str:
    return posixpath.normpath(safe_url(text.strip()).replace("\\", "/"))


def _is_copy(first: Path, second: Path) -> bool:
    """Judged by the sizes and the first mebibyte, since there may be many large files."""
    if not second.is_file() or first.stat().st_size != second.stat().st_size:
        return False
    with first.open("rb") as one, second.open("rb") as other:
        return one.read(2**20) == other.read(2**20)


def file_name_test(files: Sequence[Location]) -> Callable[[str], bool]:
    names = {spelling for file in files for spelling in _spellings(file.name)}
    return lambda text: posixpath.basename(_as_path(text)) in names


def _whole_column(table: Table, name: str, scan: Scan) -> pd.Series:
    return pd.Series(concatenate([part[name] for part in scan(table, "read-samples", [name], dict)]))


def column_texts(table: Table, name: str, scan: Scan) -> pa.Array:
    """A whole column of a small table that carries it, as it is spelt."""
    spelt = twin_of(name, "spelt")
    return as_text(_whole_column(table, spelt if spelt in table.columns else name, scan).array)


class Sheet:
    """A sample sheet, with its rows in the order of the files."""

    def __init__(self, table: Table, files: Sequence[Location], scan: Scan) -> None:
        self.table, self._names = table, names_below_common_folder(files)
        self._files: dict[str, set[int]] = {}
        for number, file in enumerate(files):
            for spelling in _spellings(file.safe_path.rstrip("/")):
                self._files.setdefault(spelling, set()).add(number)
        self._files |= {name: {number} for number, name in enumerate(self._names)}
        self._by_url = {file.path: {number} for number, file in enumerate(files) if file.on_web}
        names = [name for name, column in table.columns.items() if column.elements is None and not column.hidden]
        texts = {name: column_texts(table, name, scan) for name in names}
        self.key, order = self._find_key({name: cells.to_pylist() for name, cells in texts.items()})
        keys = texts[self.key].take(order).to_pylist()
        for text, file in zip(keys, files, strict=True):
            self._refuse_namesake(text, file)
        self.columns: Columns = {}
        for name in names:
            is_trace_of_separator = table.columns[name].excluded == "empty" and not table.columns[name].guessed
            if name == self.key:
                self.columns[name] = pd.arrays.ArrowExtensionArray(pa.array(map(safe_url, keys), pa.large_string()))
            elif not is_trace_of_separator:
                self._add(name, _whole_column(table, name, scan).array[order], texts[name].take(order))

    def _add(self, name: str, cells: Values, texts: pa.Array) -> None:
        """Numbers get twins of text: one as they are spelt, and more if they would lose that spelling."""
        self.columns[name], spelt = cells, pd.arrays.ArrowExtensionArray(texts)
        if twin_of(name, "spelt") in self.table.columns:
            self.columns[twin_of(name, "spelt")] = spelt
        if twin_of(name, "carried") in self.table.columns:
            self.columns[twin_of(name, "carried")] = spelt
            if self.table.columns[name].problem or pd.Series(cells).nunique() < pd.Series(spelt).nunique():
                self.columns[twin_of(name, "classes")] = spelt

    def _refuse_namesake(self, text: str, file: Location) -> None:
        """A sheet may have the paths of another machine. But one that leads to another file here means that file."""
        path = _as_path(text)
        if not file.local or "/" not in path or path in _spellings(file.path):
            return
        sheets = [Path(own.path) for own in self.table.files if own.local]
        for folder in [Path.cwd(), *(sheet.parent for sheet in sheets), *Path(file.path).parents]:
            if os.path.isfile(named := folder / path) and not _is_copy(named, Path(file.path)):
                raise InputError(
                    f"The sample sheet {self.table.name} names {text!r}, which exists and is another file than "
                    f"{file}. Give the sheet of these files, or correct its column {self.key!r}."
                )

    def _named_by(self, text: str | None) -> set[int]:
        if not text:
            return set()
        path = _as_path(text)
        found = self._by_url.get(text.strip()) or self._files.get(path) or self._files.get(path.lstrip("/"))
        return found or self._files.get(posixpath.basename(path), set())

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
                raise InputError(f"{sheet} names {safe_url(text or '')!r} in its column {key!r}, which {found}.")
            if rows.setdefault(min(files), row) != row:
                raise InputError(
                    f"{sheet} names {safe_url(text)!r} twice: in its rows {rows[min(files)] + 1} and {row + 1}."
                )
        if lacking := [name for number, name in enumerate(self._names) if number not in rows]:
            raise InputError(f"{sheet} has no row for {listing(lacking)} in its column {key!r}.")
        return key, np.array([rows[number] for number in range(len(self._names))])


def _repeated(names: Sequence[str], values: Columns, lengths: Array, first_row: int, *read: Columns) -> Columns:
    places = np.repeat(np.arange(len(lengths)), lengths)
    columns = {name: cells.take(places) for name, cells in values.items()}
    columns |= {_FILE_ROW: first_row + np.arange(len(places))} | (read[0] if read else {})
    return {name: columns[name] for name in names}


class FilesTable(Derived):
    def __init__(self, base: Table, sheet: Sheet | None = None) -> None:
        super().__init__(base)
        self._numbers = {str(file): number for number, file in enumerate(base.files)}
        self._values: Columns = {}
        if "file" not in base.columns:
            names = pa.array(names_below_common_folder(base.files), pa.large_string())
            self._values["file"] = pd.arrays.ArrowExtensionArray(names)
            self.columns["file"] = Column(self._values["file"].dtype, excluded="file", hidden=True)
        self._has_file_row = _FILE_ROW not in base.columns and not base.is_field
        if self._has_file_row:
            self.columns[_FILE_ROW] = Column(np.dtype(np.int64), excluded="file", hidden=True)
        if sheet is None:
            return
        self.inputs += sheet.table.inputs
        words = base.words if isinstance(base, TextTable) else ()  # Beside other data, the sheet was read with them.
        for name, cells in sheet.columns.items():
            if is_internal(name):
                self._values[name], self.columns[name] = cells, twin_column(cells.dtype)
                continue
            if name in base.columns:
                raise InputError(f"The sample sheet {sheet.table.name} and {self.name} both have a column {name!r}.")
            if name != "file" or sheet.key != "file":
                cells = pd.Series(cells).to_numpy() if isinstance(cells, pd.arrays.NumpyExtensionArray) else cells
                problem, doubt = sheet.table.columns[name].problem, doubt_left(sheet.table.columns[name].doubt, words)
                self._values[name] = cells
                self.columns[name] = Column(cells.dtype, excluded="sample sheet", problem=problem, doubt=doubt)

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        own = [name for name in names if name not in self._values and not (name == _FILE_ROW and self._has_file_row)]
        if len(own) == len(names):
            return self.base.read(number, names)
        partition = self.base.partitions[number]
        files, lengths = self.base.files_in(number) or ([self._numbers[partition.origin]], [partition.n_rows or 0])
        values = {name: self._values[name].take(files) for name in names if name in self._values}
        read = [self.base.read(number, own)] if own else []
        return Read(_repeated, names, values, np.array(lengths, int), partition.first_row, *read)
