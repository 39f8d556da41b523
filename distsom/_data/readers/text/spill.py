"""From batches of text to Arrow tables, and what they show of each column's type."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...._numerics import Array
from ...columns import MAX_CLASSES, Column
from ...request import Request
from .batches import Batch
from .cells import UNKNOWN, WHOLE, find_decimal, mostly_numeric, not_a_number, to_numbers, without_missing
from .clean import Expected, Parsed
from .words import MAY_BE_WORDS, QUOTED_NA, Usage, spellings_that_fit

_SAMPLE_CELLS = 100_000


@dataclass
class _Kept:
    """A column that is stored as text, and what it has turned out to hold."""

    numeric: bool | None  # Whether most of its first cells are numbers. None if all are missing so far.
    whole: bool = True
    problem: str | None = None
    spellings: set[str] | None = None  # A label's distinct texts, for as long as they are few enough to be classes.
    held: frozenset[str] = frozenset()  # Those of its spellings that may be words or missing cells.
    fitting: frozenset[str] = frozenset()  # Those that would not stand out among its first words.

    def note_spellings(self, more: Iterable[str] | None) -> None:
        """None stands for too many."""
        both = None if more is None or self.spellings is None else self.spellings.union(more)
        self.spellings = both if both is not None and len(both) <= MAX_CLASSES else None


class Report(NamedTuple):
    """What some rows have shown to a worker."""

    facts: set[tuple[object, ...]]  # Those that it had not been told.
    spellings: dict[str, set[str] | None]
    decimal: str | None


class Stored(NamedTuple):
    """Where a column lies in the scratch files, and how it is read from there."""

    dtype: np.dtype | pd.ArrowDtype
    place: int | str  # Its place in the matrix of numbers, or the name of its stored text.
    default: str | None = None  # What an empty cell stands for.
    missing: tuple[str, ...] = ()  # The spellings in its stored text that have turned out to be missing cells.
    has_quoted_na: bool = False


def carried_as_text(request: Request) -> list[str]:
    """The carried columns whose spelling counts. A feature is a number, even where it is carried too."""
    features = set(request.features or request.model_features or ())
    return [name for name in request.carried if name not in features]


class Spill:
    """Numeric columns go into one matrix. Text, labels and carried columns are kept as typed, and get a type later."""

    def __init__(self, first: Batch, request: Request) -> None:
        self.decimal, self.shape = request.decimal, first.shape
        roles = {**request.recalled, **{role: [name] for role, name in first.shape.roles.items()}, **request.roles}
        carried = {*carried_as_text(request), *request.matched_with_text}
        self.ids, self.labels = roles.get("id", ()), roles.get("label", ())
        self.spelt = {*self.ids, *request.recipe.categorical}  # These are never floats.
        self.kept: dict[str, _Kept] = {}
        self.classes = {*self.labels, *request.recipe.categorical}
        self.undecided = {*MAY_BE_WORDS, *first.shape.words} & set(first.shape.missing)
        self.undecided -= {*request.recipe.missing_words, *[QUOTED_NA] * ("NA" in request.recipe.missing_words)}
        among_numbers: set[str] = set()
        names = first.shape.names
        assert not isinstance(first.cells, Parsed)
        sample = first.cells[: len(names) * max(8, min(1000, _SAMPLE_CELLS // len(names)))].to_pylist()
        for column, name in enumerate(names):
            cells = sample[column :: len(names)]
            numeric = mostly_numeric(cells, self._missing(name))
            if numeric and name not in self.ids:
                among_numbers |= self.undecided.intersection(map(str.strip, cells))
            too_long = any(len(cell) > 15 and cell.strip(" -").isdigit() for cell in cells)  # A float would round it.
            is_label = [name] == list(self.labels)
            is_named = name in self.spelt or name in first.shape.excluded or name in carried
            if not numeric or too_long or is_label or is_named:
                self.kept[name] = _Kept(numeric, spellings=set() if is_label else None)
        self.usage = Usage(first.shape.words, among_numbers, first.shape.quotes_words)
        self.numeric = [name for name in names if name not in self.kept]
        self.problems: dict[str, str] = {}
        self.whole = np.ones(len(self.numeric), bool)
        self.problem_rows: dict[str, int] = {}
        self.n_rows = 0

    def _missing(self, name: str) -> Sequence[str]:
        """What is missing if the column holds numbers. An id may be any text, and so may a label of SOM_PAK's."""
        if name in self.ids or name == self.shape.roles.get("label"):
            return [""]
        return [mark for mark in self.shape.missing if name not in self.classes or mark not in self.shape.words]

    def _parse(self, batch: Batch, cells: pa.Array, names: Sequence[str], votes: bool) -> tuple[Array, dict[str, str]]:
        """Cells of these columns, row after row, as a matrix, and the first bad cell of each column."""

        def where(position: int) -> str:
            return batch.where(position // len(names), names[position % len(names)])

        if self.decimal is None and votes:
            self.decimal = find_decimal(cells, batch.shape.separator, where)
        numbers, bad = to_numbers(cells, self.decimal)
        firsts = bad[np.unique(bad % len(names), return_index=True)[1]].tolist()
        problems = {names[at % len(names)]: not_a_number(where(at), cells[at].as_py()) for at in firsts}
        for at in firsts:
            self.problem_rows.setdefault(names[at % len(names)], self.n_rows + at // len(names))
        return numbers.reshape(-1, len(names)), problems

    def expected(self) -> Expected:
        """Until the decimal mark is known, any cell that has one must be looked at."""
        return Expected(
            dict(zip(self.numeric, (self.whole | (self.decimal is None)).tolist(), strict=True)),
            self.decimal,
            self.shape.names,
        )

    def _parse_cells(self, batch: Batch, text: pa.Array) -> Parsed:
        position = {name: i for i, name in enumerate(batch.shape.names)}
        starts, numbers = np.arange(0, len(text), len(position)), np.empty((0, 0))

        def take(names: Sequence[str]) -> pa.Array:
            """A column that this file lacks is empty."""
            places = np.array([position.get(name, -1) for name in names])
            return text.take(pa.array((starts[:, None] + places).ravel(), mask=np.tile(places < 0, len(starts))))

        if self.numeric:
            cells = without_missing(take(self.numeric), (*self.shape.missing, UNKNOWN))
            numbers, problems = self._parse(batch, cells, self.numeric, True)
            self.problems = problems | self.problems
            if self.whole.any():
                digits = pc.utf8_is_digit(pc.utf8_ltrim(cells, "+-")).fill_null(False)
                self.whole &= digits.to_numpy(zero_copy_only=False).reshape(numbers.shape).all(axis=0)
        return Parsed(numbers.T, {name: take([name]) for name in self.kept})

    def add(self, batch: Batch) -> pa.Table:
        numbers, texts = batch.cells if isinstance(batch.cells, Parsed) else self._parse_cells(batch, batch.cells)
        stored = {}
        if self.numeric:
            self.whole[self.whole] = (np.abs(numbers[self.whole]) < 2**53).all(axis=1)
            # The lists only hold the matrix, column after column. They are not its rows.
            stored["numbers"] = pa.FixedSizeListArray.from_arrays(numbers.ravel(), len(self.numeric))
        for i, (name, kept) in enumerate(self.kept.items()):
            missing = self._missing(name)
            stored[str(i)] = cells = without_missing(texts[name], set(missing) - self.undecided)
            is_undecided = pc.is_in(cells, pa.array(list(self.undecided), pa.string()))
            if pc.any(is_undecided).as_py():
                kept.held |= set(pc.unique(cells.filter(is_undecided)).to_pylist())
                cells = without_missing(cells, missing)
            if not kept.fitting and cells.null_count < len(cells):
                firsts = cells.drop_null()[:1000].to_pylist()
                kept.numeric = mostly_numeric(firsts) if kept.numeric is None else kept.numeric
                kept.fitting = spellings_that_fit(firsts)
            kept.whole = kept.whole and _are_whole(cells)
            if kept.problem is None and not kept.whole:
                votes = bool(kept.numeric) and name not in self.spelt
                kept.problem = self._parse(batch, cells, [name], votes)[1].get(name)
            if kept.spellings is not None:
                kept.note_spellings(pc.unique(cells).drop_null()[: MAX_CLASSES + 1].to_pylist())
        self.n_rows += len(batch.lines)
        return pa.table(stored)

    def twin(self) -> "Spill":
        """A copy that a worker may add to. It starts with no spellings."""
        twin = copy.copy(self)
        twin.whole, twin.problems, twin.problem_rows = self.whole.copy(), dict(self.problems), {}
        twin.kept = {
            name: replace(kept, spellings=None if kept.spellings is None else set()) for name, kept in self.kept.items()
        }
        return twin

    def _facts(self) -> set[tuple[object, ...]]:
        """All that rows can show. None is ever taken back."""
        facts: set[tuple[object, ...]] = {("decimal", self.decimal)} if self.decimal else set()
        facts |= {("fractions", self.numeric[place]) for place in np.flatnonzero(~self.whole)}
        facts |= {("problem", name) for name in self.problems}
        for name, kept in self.kept.items():
            shown = {"fractions": not kept.whole, "problem": kept.problem, "numbers": kept.numeric}
            facts |= {(kind, name) for kind, holds in (shown | {"words": kept.numeric is False}).items() if holds}
            facts |= {("holds", name, spelling) for spelling in kept.held}
        return facts

    def report(self, before: "Spill") -> Report:
        spellings = {
            name: kept.spellings for name, kept in self.kept.items() if before.kept[name].spellings is not None
        }
        return Report(self._facts() - before._facts(), spellings, self.decimal)

    def takes(self, report: Report, n_rows: int) -> bool:
        """Count in rows that a twin has parsed, unless they have shown something new."""
        if report.facts and not report.facts <= self._facts():
            return False
        for name, spellings in report.spellings.items():
            self.kept[name].note_spellings(spellings)
        self.n_rows += n_rows
        return True

    def spellings_collide(self, name: str) -> bool:
        """Whether a label has two texts for one number, such as `1.1` and `1.10`."""
        texts = list(self.kept[name].spellings or ())
        return len(np.unique(to_numbers(pa.array(texts, pa.string()), self.decimal)[0])) < len(texts)

    def _is_word(self, name: str, spelling: str) -> bool | None:
        """For a spelling that a column holds. None if it may as well be a missing cell."""
        kept = self.kept[name]
        if spelling not in self._missing(name):
            return True
        if kept.numeric is None:  # It holds nothing else.
            return spelling in self.usage.words or spelling == QUOTED_NA
        return False if kept.numeric else self.usage.is_word(spelling, kept.fitting)

    def doubts(self) -> dict[str, str]:
        """The columns of text that have a spelling which may be a word or a missing cell, and that spelling."""
        return {
            name: spelling
            for name, kept in self.kept.items()
            for spelling in sorted(kept.held)
            if self._is_word(name, spelling) is None
        }

    def columns(self) -> dict[str, tuple[Column, Stored]]:
        found: dict[str, tuple[Column, Stored]] = {}
        for place, (name, whole) in enumerate(zip(self.numeric, self.whole, strict=True)):
            dtype = np.dtype(np.int64 if whole else np.float64)
            found[name] = Column(dtype, problem=self.problems.get(name)), Stored(dtype, place)
        for place, (name, kept) in enumerate(self.kept.items()):
            is_weight = name == self.shape.roles.get("weight")
            # A label that is not all numbers is text.
            as_text = name in self.spelt or not kept.numeric or ([name] == list(self.labels) and kept.problem)
            kind = pa.int64() if kept.whole and kept.numeric else pa.large_string() if as_text else pa.float64()
            excluded = self.shape.excluded.get(name)
            column = Column(
                pd.ArrowDtype(kind), excluded=excluded, guessed=excluded == "row index", problem=kept.problem
            )
            missing = tuple(spelling for spelling in sorted(kept.held) if self._is_word(name, spelling) is False)
            if kept.numeric is None and len(missing) == len(kept.held):
                # One that has no name either is only the trace of a spare separator.
                column = column._replace(excluded="empty", guessed=not excluded and not name.startswith("column "))
            if kept.numeric is not None or not is_weight:
                default = "1" if is_weight else None
                found[name] = column, Stored(column.dtype, str(place), default, missing, QUOTED_NA in kept.held)
        for name in self.problem_rows.keys() & found.keys():
            found[name] = found[name][0]._replace(problem_row=self.problem_rows[name]), found[name][1]
        return {name: found[name] for name in self.shape.names if name in found}


def _are_whole(cells: pa.Array) -> bool:
    try:
        return pc.all(pc.match_substring_regex(cells, WHOLE), min_count=0).as_py() and cells.cast("int64") is not None
    except pa.ArrowInvalid:
        return False
