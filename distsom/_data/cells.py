"""A choice of cells from each row of a table, such as its features or its label."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._errors import InputError, listing
from .._numerics.sparse import dense
from .columns import ARRAY, Column, Columns, Numbered, Values, is_internal, shown_name
from .table import Table

_Place: TypeAlias = tuple[str, range | None]  # A column and, if it holds vectors, some of their elements.
_MOST_NAMES_SENT = 1000


def _whole(table: Table, name: str) -> _Place:
    elements = table.columns[name].elements
    return name, None if elements is None else range(len(elements))


def _joined(places: Iterable[_Place]) -> list[_Place]:
    """Each place that continues the last is made one with it."""
    result: list[_Place] = []
    for column, elements in places:
        before = result[-1][1] if elements and result and result[-1][0] == column else None
        if before and elements and before.stop == elements.start:
            result[-1] = column, range(before.start, elements.stop)
        elif elements is None or len(elements):
            result.append((column, elements))
    return result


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

    def __call__(self, name: str) -> _Place | None:
        columns = self.table.columns
        if name in columns or self.table.aliases.get(name) in columns:
            return _whole(self.table, name if name in columns else self.table.aliases[name])
        if name in self._elements:
            column, place = self._elements[name]
            return column, range(place, place + 1)
        column = name.rpartition("[")[0]
        if column in columns:
            elements = columns[column].elements
            if isinstance(elements, Numbered) and (found := elements.place_of(name)) is not None:
                return column, range(found, found + 1)
            if elements is None and name == "0":  # The only column of a one-dimensional array has no name.
                return column, None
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


class Span(NamedTuple):
    """A plain column, or neighbouring elements of a column of vectors."""

    column: str
    elements: range | None
    names: Sequence[str]  # One for each cell.
    kind: Column

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def at(self) -> slice:
        """Its cells within a row of its column."""
        return slice(None) if self.elements is None else slice(self.elements.start, self.elements.stop)

    def is_whole_column_of(self, table: Table) -> bool:
        return self.width == table.columns[self.column].width

    def part(self, start: int, stop: int) -> "Span":
        """Some of its cells, counted from its first."""
        return self._replace(elements=self.elements and self.elements[start:stop], names=self.names[start:stop])

    def values(self, columns: Columns) -> Values:
        """From the columns that were read. One element of a vector is a plain column."""
        cells = columns[self.column]
        if self.elements is None:
            return cells
        return cells[:, self.elements.start].copy() if self.width == 1 else dense(cells[:, self.at])


@dataclass(frozen=True, eq=False)
class Cells:
    """It holds no table, so it can go to the workers."""

    spans: tuple[Span, ...]
    origin: str  # The name of the table.
    argument: str = ""  # The argument, such as y, that gave the table, unless that is the data itself.
    lacks_names: bool = False  # Whether positions may stand in for names.

    @classmethod
    def at(cls, table: Table, places: Iterable[_Place], argument: str = "") -> "Cells":
        spans = []
        for name, elements in _joined(places):
            column = table.columns[name]
            if elements is None:
                spans.append(Span(name, None, [shown_name(name) or argument or "0"], column))
            else:
                names = (column.elements or ())[elements.start : elements.stop]
                spans.append(Span(name, elements, names, column._replace(elements=())))
        return cls(tuple(spans), table.name, argument)

    @classmethod
    def named(cls, table: Table, names: Sequence[str], argument: str = "") -> "Cells":
        places = list(map(_Finder(table), names))
        if absent := [name for name, place in zip(names, places, strict=True) if place is None]:
            if reason := table.unread.get(absent[0]):
                raise InputError(f"{absent[0]!r} of {table.name} is no column, since it is {reason}.")
            known = [name for name in table.visible if name] or cls.whole(table).names
            raise InputError(f"{table.name} has no column {listing(absent)}. It has {listing(known, 20)}.")
        return cls.at(table, filter(None, places), argument)

    @classmethod
    def whole(cls, table: Table, columns: Iterable[str] | None = None, argument: str = "") -> "Cells":
        return cls.at(
            table, (_whole(table, name) for name in (table.visible if columns is None else columns)), argument
        )

    def __bool__(self) -> bool:
        return bool(self.spans)

    def __len__(self) -> int:
        return sum(len(span.names) for span in self.spans)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(span.column for span in self.spans))

    @property
    def kind(self) -> Column:
        """That of its first column, which for most roles is the only one."""
        return self.spans[0].kind

    @functools.cached_property
    def names(self) -> Sequence[str]:
        return self.spans[0].names if len(self.spans) == 1 else [name for span in self.spans for name in span.names]

    def one_by_one(self) -> dict[str, "Cells"]:
        singles = (span.part(place, place + 1) for span in self.spans for place in range(span.width))
        return {single.names[0]: replace(self, spans=(single,)) for single in singles}

    def without(self, others: Iterable["Cells"]) -> "Cells":
        gone: dict[str, list[Span]] = {}
        for span in (span for cells in others if not cells.argument for span in cells.spans):
            gone.setdefault(span.column, []).append(span)
        if not gone:
            return self
        parts = (_less(span, gone[span.column]) if span.column in gone else [span] for span in self.spans)
        return replace(self, spans=tuple(part for part in itertools.chain(*parts) if part.names))

    def for_workers(self) -> "Cells":
        """A task for a very wide vector would be mostly names, so there a message gives a cell's position."""
        spans, first = [], 0
        for span in self.spans:
            is_wide = span.width > _MOST_NAMES_SENT and not isinstance(span.names, Numbered)
            spans.append(span._replace(names=Numbered("", range(first, first + span.width))) if is_wide else span)
            first += span.width
        return replace(self, spans=tuple(spans), lacks_names=True)

    def number_type(self) -> np.dtype:
        """float32 if that holds every cell exactly, and else float64. Columns that hold no numbers are refused."""
        types: set[np.dtype] = {np.dtype(np.float32)}
        if bad := [span.kind for span in self.spans if span.kind.problem]:
            raise InputError(min(bad, key=lambda column: column.problem_row).problem)
        for name, _, _, column in self.spans:
            if getattr(column.dtype, "kind", "O") == "c":
                raise InputError(f"Complex data not supported: {self.origin} holds {column.dtype}.")
            if (own := column.number_type) is None and not pd.api.types.is_string_dtype(column.dtype):
                raise InputError(f"Column {name!r} of {self.origin} holds {column.dtype}, not numbers.")
            types.add(own or np.dtype(np.float64))
        return np.dtype(np.float32 if np.result_type(*types) == np.float32 else np.float64)


def _less(span: Span, gone: list[Span]) -> Iterator[Span]:
    """The parts of a span that lie outside some others of the same column."""
    first, start = span.at.start or 0, 0
    for hole in sorted(gone, key=lambda other: other.at.start or 0):
        hole_start = (hole.at.start or 0) - first
        yield span.part(start, max(hole_start, 0))
        start = max(start, hole_start + hole.width)
    yield span.part(start, span.width)
