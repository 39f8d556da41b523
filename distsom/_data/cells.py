"""A choice of cells from each row of a table, such as its features or its label."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._errors import InputError, listing
from .columns import ARRAY, Numbered, is_internal, shown_name
from .table import Table


class Run(NamedTuple):
    """A plain column, or neighbouring elements of a column of vectors."""

    column: str
    elements: range | None = None

    @property
    def width(self) -> int:
        return 1 if self.elements is None else len(self.elements)


def whole_column(table: Table, name: str) -> Run:
    elements = table.columns[name].elements
    return Run(name, None if elements is None else range(len(elements)))


def _joined(runs: Iterable[Run]) -> tuple[Run, ...]:
    """The runs, with each that continues the last made one with it."""
    result: list[Run] = []
    for run in runs:
        last = result[-1] if result else None
        before, after = last.elements if last and last.column == run.column else None, run.elements
        if before and after and before.stop == after.start:
            result[-1] = Run(run.column, range(before.start, after.stop))
        elif run.width:
            result.append(run)
    return tuple(result)


class _Finder:
    """Finds the cells that a name stands for: a whole column, or one element of a vector."""

    def __init__(self, table: Table) -> None:
        self.table = table

    @functools.cached_property
    def _elements(self) -> dict[str, tuple[str, int]]:
        return {
            element: (name, place)
            for name, column in self.table.columns.items()
            if not isinstance(column.elements, Numbered)
            for place, element in enumerate(column.elements or ())
        }

    def __call__(self, name: str) -> Run | None:
        columns = self.table.columns
        if name in columns or self.table.aliases.get(name) in columns:
            return whole_column(self.table, name if name in columns else self.table.aliases[name])
        if name in self._elements:
            column, place = self._elements[name]
            return Run(column, range(place, place + 1))
        column = name.rpartition("[")[0]
        if column in columns:
            elements = columns[column].elements
            if isinstance(elements, Numbered) and (found := elements.place_of(name)) is not None:
                return Run(column, range(found, found + 1))
            if elements is None and name == "0":  # The only column of a one-dimensional array has no name.
                return Run(column)
        return None


def absent_names(table: Table, names: Iterable[str]) -> list[str]:
    find = _Finder(table)
    return [name for name in names if find(name) is None]


def cell_names(table: Table) -> list[str]:
    """The names of the columns and of the first elements of vectors, to choose a suggestion from."""
    elements = (element for column in table.columns.values() for element in (column.elements or ())[:1000])
    return [
        *(name for name in table.columns if name != ARRAY and not is_internal(name)),
        *itertools.islice(elements, 10_000),
    ]


@dataclass(frozen=True, eq=False)
class Cells:
    table: Table
    runs: tuple[Run, ...]
    argument: str | None = None  # The argument, such as y, that gave this table beside the rows.

    @classmethod
    def named(cls, table: Table, names: Sequence[str]) -> "Cells":
        runs = list(map(_Finder(table), names))
        if absent := [name for name, run in zip(names, runs, strict=True) if run is None]:
            if reason := table.unread.get(absent[0]):
                raise InputError(f"{absent[0]!r} of {table.name} is no column, since it is {reason}.")
            known = [name for name in table.visible if name] or cls.whole(table).names
            raise InputError(f"{table.name} has no column {listing(absent)}. It has {listing(known, 20)}.")
        return cls(table, _joined(run for run in runs if run is not None))

    @classmethod
    def whole(cls, table: Table, columns: Iterable[str] | None = None, argument: str | None = None) -> "Cells":
        runs = (whole_column(table, name) for name in (table.visible if columns is None else columns))
        return cls(table, _joined(runs), argument)

    def __len__(self) -> int:
        return sum(run.width for run in self.runs)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(run.column for run in self.runs))

    def names_in(self, run: Run) -> Sequence[str]:
        if run.elements is None:
            return [shown_name(run.column) or self.argument or "0"]
        return (self.table.columns[run.column].elements or ())[run.elements.start : run.elements.stop]

    @functools.cached_property
    def names(self) -> Sequence[str]:
        if len(self.runs) == 1:
            return self.names_in(self.runs[0])
        return list(itertools.chain.from_iterable(map(self.names_in, self.runs)))

    def singles(self) -> Iterator[tuple[str, str, int | None]]:
        """Each cell's name, column and place in that column."""
        for run in self.runs:
            places = [None] if run.elements is None else run.elements
            yield from ((name, run.column, place) for name, place in zip(self.names_in(run), places, strict=True))

    def one_by_one(self) -> dict[str, "Cells"]:
        runs = {name: Run(column, None if at is None else range(at, at + 1)) for name, column, at in self.singles()}
        return {name: Cells(self.table, (run,)) for name, run in runs.items()}

    def without(self, others: Iterable["Cells"]) -> "Cells":
        gone: dict[str, list[Run]] = {}
        for run in (run for cells in others if cells.argument is None for run in cells.runs):
            gone.setdefault(run.column, []).append(run)
        kept = (piece for run in self.runs for piece in _less(run, gone.get(run.column, [])))
        return Cells(self.table, _joined(kept), self.argument)

    def number_type(self) -> np.dtype:
        """float32 if that holds every cell exactly, and else float64. Columns that hold no numbers are refused."""
        return self._number_type

    @functools.cached_property
    def _number_type(self) -> np.dtype:
        types: set[np.dtype] = {np.dtype(np.float32)}
        if bad := [column for column in map(self.table.columns.__getitem__, self.columns) if column.problem]:
            raise InputError(min(bad, key=lambda column: column.problem_row).problem)
        for name in self.columns:
            column = self.table.columns[name]
            if getattr(column.dtype, "kind", "O") == "c":
                raise InputError(f"Complex data not supported: {self.table.name} holds {column.dtype}.")
            if column.number_type is None and not pd.api.types.is_string_dtype(column.dtype):
                raise InputError(f"Column {name!r} of {self.table.name} holds {column.dtype}, not numbers.")
            types.add(column.number_type or np.dtype(np.float64))
        return np.dtype(np.float32 if np.result_type(*types) == np.float32 else np.float64)


def _less(run: Run, gone: list[Run]) -> Iterator[Run]:
    """The pieces of a run that lie outside some others of the same column."""
    if run.elements is None:
        yield from [] if gone else [run]
        return
    start = run.elements.start
    for hole in sorted((other.elements for other in gone if other.elements), key=lambda elements: elements.start):
        yield Run(run.column, range(start, min(hole.start, run.elements.stop)))
        start = max(start, hole.stop)
    yield Run(run.column, range(start, run.elements.stop))
