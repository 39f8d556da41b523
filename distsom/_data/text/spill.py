"""Batches of text, parsed into Arrow files in a scratch folder."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import feather

from ..._errors import InputError
from ..source import Column, Columns
from .batches import Batch
from .cells import WHOLE, find_decimal, mostly_numeric, not_a_number, to_numbers, without_missing

_SAMPLE_CELLS = 100_000


class Scratch:
    """A folder that lasts as long as this object, which every task on the driver refers to."""

    def __init__(self, parent: Any) -> None:
        if parent is not None:
            os.makedirs(parent, exist_ok=True)
        self.path = os.path.abspath(tempfile.mkdtemp(prefix="distsom-", dir=parent))
        self.remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def __getstate__(self) -> dict[str, str]:
        """A worker's copy does not own the folder."""
        return {"path": self.path}


@dataclass
class _Kept:
    """A column that is stored as text, and what it has turned out to hold."""

    numeric: bool | None  # by most of its first cells
    whole: bool = True
    problem: str | None = None


class Spill:
    """Numeric columns go into one matrix. Text, labels and ids are kept as typed, and get a type at the end."""

    def __init__(self, first: Batch, roles: dict[str, Any], decimal: str | None, scratch: Any) -> None:
        self.scratch, self.decimal, self.missing = Scratch(scratch), decimal, first.shape.missing
        self.names, self.id = first.shape.names, roles.get("id")
        self.kept: dict[str, _Kept] = {}
        width = len(self.names)
        sample = first.cells[: width * max(8, min(1000, _SAMPLE_CELLS // width))].to_pylist()
        for column, name in enumerate(self.names):
            cells = sample[column::width]
            numeric = mostly_numeric(cells, self.missing)
            long = any(len(cell) > 15 and cell.strip(" -").isdigit() for cell in cells)  # too long for a float
            if not numeric or long or name in (self.id, roles.get("label")) or name in first.shape.aside:
                self.kept[name] = _Kept(numeric)
        self.numeric = [name for name in self.names if name not in self.kept]
        self.problems: dict[str, str] = {}
        self.whole = np.ones(len(self.numeric), bool)
        self.n_files = 0

    def _parse(self, batch: Batch, cells: Any, names: Sequence[str], votes: bool) -> tuple[Any, dict[str, str]]:
        """Cells of these columns, row after row, as a matrix, and the first bad cell of each column."""

        def where(position: int) -> str:
            return batch.where(position // len(names), names[position % len(names)])

        if self.decimal is None and votes:
            self.decimal = find_decimal(cells, batch.shape.separator, where)
        numbers, bad = to_numbers(cells, self.decimal)
        firsts = bad[np.unique(bad % len(names), return_index=True)[1]].tolist()
        problems = {names[at % len(names)]: not_a_number(where(at), cells[at].as_py()) for at in firsts}
        return numbers.reshape(-1, len(names)), problems

    def add(self, batch: Batch) -> None:
        position = {name: i for i, name in enumerate(batch.shape.names)}
        starts = np.arange(0, len(batch.cells), len(position))

        def take(names: Sequence[str]) -> Any:
            return batch.cells.take((starts[:, None] + [position[name] for name in names]).ravel())

        stored = {}
        if self.numeric:
            cells = without_missing(take(self.numeric), self.missing)
            numbers, problems = self._parse(batch, cells, self.numeric, True)
            self.problems = problems | self.problems
            if self.whole.any():
                digits = pc.utf8_is_digit(pc.utf8_ltrim(cells, "+-")).fill_null(False)
                exact = digits.to_numpy(zero_copy_only=False).reshape(numbers.shape) & (np.abs(numbers) < 2**53)
                self.whole &= exact.all(axis=0)
            stored["numbers"] = pa.FixedSizeListArray.from_arrays(numbers.ravel(), len(self.numeric))
        for i, (name, kept) in enumerate(self.kept.items()):
            stored[str(i)] = cells = without_missing(take([name]), [""] if name == self.id else self.missing)
            if kept.numeric is None:
                kept.numeric = mostly_numeric(cells.drop_null()[:1000].to_pylist())
            kept.whole = kept.whole and _are_whole(cells)
            if kept.problem is None and not kept.whole:
                votes = bool(kept.numeric) and name != self.id
                kept.problem = self._parse(batch, cells, [name], votes)[1].get(name)
        feather.write_feather(pa.table(stored), f"{self.scratch.path}/{self.n_files}", "uncompressed")
        self.n_files += 1

    def columns(self, label: Any) -> dict[str, Column]:
        columns = {
            name: Column(np.dtype(np.int64 if whole else np.float64), problem=self.problems.get(name))
            for name, whole in zip(self.numeric, self.whole, strict=True)
        }
        for name, kept in self.kept.items():
            # An id is never a float. A label that is not all numbers is text.
            as_text = name == self.id or not kept.numeric or (name == label and kept.problem)
            kind = pa.int64() if kept.whole and kept.numeric else pa.large_string() if as_text else pa.float64()
            aside = "empty" if kept.numeric is None else None
            columns[name] = Column(pd.ArrowDtype(kind), aside=aside, problem=kept.problem)
        return {name: columns[name] for name in self.names}


def _are_whole(cells: Any) -> bool:
    try:
        return pc.all(pc.match_substring_regex(cells, WHOLE), min_count=0).as_py() and cells.cast("int64") is not None
    except pa.ArrowInvalid:
        return False


def read_spilled(scratch: Scratch, number: int, wanted: dict[str, Any], decimal: str | None) -> Columns:
    """`wanted` gives for each name its type, and its place in the matrix or the name of its stored text."""
    try:
        table = feather.read_table(f"{scratch.path}/{number}", memory_map=False, use_threads=False)
    except FileNotFoundError:
        raise InputError(
            f"A worker cannot see the folder {scratch.path}, which holds the parsed text. Set scratch to a "
            "folder that all workers share, or first run `distsom convert` to make Zarr or Parquet."
        ) from None
    columns: Columns = {}
    if "numbers" in table.schema.names:
        matrix = pc.list_flatten(table["numbers"]).to_numpy().reshape(table.num_rows, -1)
    for name, (dtype, place) in wanted.items():
        if isinstance(place, int):
            columns[name] = matrix[:, place].astype(dtype, copy=False)
            continue
        cells = table[place].combine_chunks()
        if dtype.kind == "f":
            cells = pa.array(to_numbers(cells, decimal)[0], from_pandas=True)
        columns[name] = pd.arrays.ArrowExtensionArray(cells.cast(dtype.pyarrow_dtype))
    return columns
