"""A table after `missing_values`, `compensate`, `derive`, `where` and `rescale`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._errors import InputError
from ..._numerics import Array
from ..._numerics.search.base import tiles
from ..._numerics.sparse import SparseRows
from ..cells import Cells, Span, absent_names, cell_names
from ..columns import PLACE, ROW, Column, Columns, Numbered, is_internal, shown_name, twin_of
from ..expression import Expression, nearest_name
from ..readers.text.words import doubt_left
from ..recipe import Recipe
from ..request import Request
from ..roles import why_no_feature
from ..spillover import Spillover
from ..table import Derived, Partition, Read, Table
from ..values import as_floats
from .cells import float_type, marked_column, operand, without_marks
from .evaluate import Operand, evaluate_condition, evaluate_numbers

_DOUBLE = np.dtype(np.float64)
_NOT_MEASURED = ("time", "Time", "TIME", "event")


class Formula(NamedTuple):
    expression: Expression
    spans: Mapping[str, Span]  # For each name in it. One that is a whole vector has no `elements`.

    @property
    def sources(self) -> list[str]:
        return [span.column for span in self.spans.values()]

    def operands(self, columns: Columns, partition: Partition) -> dict[str, Operand]:
        return {name: operand(span, columns, partition) for name, span in self.spans.items()}


@dataclass(frozen=True, repr=False)
class Preparation:
    """The steps that some columns need. It holds no table, so it is small enough for a task."""

    names: Sequence[str]
    marked: Mapping[str, tuple[Column, Recipe]]  # The raw columns that may hold a missing value, and those values.
    spillover: Spillover | None
    compensated: Mapping[str, np.dtype]
    derived: Mapping[str, tuple[Formula, np.dtype, tuple[int, ...]]]
    untouched: Mapping[str, str]  # For each twin, its column.
    where: Formula | None
    rescaled: Mapping[str, tuple[np.dtype, list[tuple[slice, Expression]]]]

    def __call__(self, partition: Partition, start: int, raw: Columns) -> Columns:
        columns, n_rows = dict(raw), len(next(iter(raw.values())))
        for name, (column, marks) in self.marked.items():
            columns[name] = without_marks(raw[name], column, marks, name, partition)
        if self.spillover:
            channels = self.spillover.channels
            undone = self.spillover.undone(np.array([as_floats(columns[n], _DOUBLE, n, partition) for n in channels]))
            columns |= dict(zip(channels, undone, strict=True))
        columns |= {name: as_floats(columns[name], dtype, name, partition) for name, dtype in self.compensated.items()}
        for name, (formula, dtype, shape) in self.derived.items():
            operands = formula.operands(columns, partition)
            columns[name] = evaluate_numbers(formula.expression, operands, (n_rows, *shape), dtype)
        columns |= {twin: raw[name] if name in raw else columns[name] for twin, name in self.untouched.items()}
        if self.where:
            operands = self.where.operands(columns, partition)
            kept = np.flatnonzero(evaluate_condition(self.where.expression, operands, n_rows))
            columns = {name: columns[name][kept] for name in self.names if name not in (ROW, PLACE)}
            columns[ROW], columns[PLACE] = partition.first_row + kept, start + kept
            partition = partition._replace(numbers=columns[ROW])
        for name, (dtype, runs) in self.rescaled.items():
            if isinstance(stored := columns[name], SparseRows):
                columns[name] = _rescaled_sparse(stored, dtype, runs)
            else:
                columns[name] = _rescaled(as_floats(stored, dtype, name, partition), runs)
        return {name: columns[name] for name in self.names}


def _rescaled(cells: Array, runs: list[tuple[slice, Expression]]) -> Array:
    matrix = cells if cells.ndim == 2 else cells[:, None]
    widths = [matrix[:, run].shape[1] for run, _ in runs]
    out = np.empty(matrix.shape, cells.dtype) if sum(widths) == matrix.shape[1] else matrix.copy()
    for (run, expression), width in zip(runs, widths, strict=True):
        for tile in tiles(len(matrix), width, 1 << 16):  # Each step then stays in the cache.
            part = matrix[tile, run]
            out[tile, run] = evaluate_numbers(expression, {"x": part}, part.shape, cells.dtype)
    return out.reshape(cells.shape)


def _rescaled_sparse(rows: SparseRows, dtype: np.dtype, runs: list[tuple[slice, Expression]]) -> SparseRows:
    """Each expression leaves 0 as it is."""
    values = rows.matrix.data.astype(dtype)
    for expression in {id(expression): expression for _, expression in runs}.values():
        chosen = np.zeros(rows.shape[1], bool)
        for run in (run for run, own in runs if own is expression):
            chosen[run] = True
        at = slice(None) if chosen.all() else np.flatnonzero(chosen[rows.matrix.indices])
        values[at] = evaluate_numbers(expression, {"x": values[at]}, values[at].shape, dtype)
    return SparseRows(rows.with_values(values), dtype)


def _n_kept(columns: Columns) -> int:
    return len(columns[ROW])


def require_columns(table: Table, names: Sequence[str], argument: str) -> None:
    for name in absent_names(table, names):
        raise InputError(
            f"{argument} names {name!r}, but {table.name} has no such column.{nearest_name(name, cell_names(table))}"
        )


class PreparedTable(Derived):
    """`roles` has the columns of each role. `recipe` has those of the request's steps that are still to be done."""

    def __init__(self, base: Table, recipe: Recipe, request: Request, roles: Mapping[str, Sequence[str]]) -> None:
        super().__init__(base)
        self._steps, self._ids, self.view_type, where = recipe, roles.get("id", ()), None, request.where
        self._marked: dict[str, tuple[Column, Recipe]] = {}
        self._derived: dict[str, Formula] = {}
        if recipe.missing_numbers or recipe.missing_words or recipe.missing_by_column:
            self._mark_missing_values()
        self._spillovers = self._find_spillovers() if recipe.compensate else []
        channels = {name for own in self._spillovers for name in own.channels if name in self.columns}
        self._compensated = {name: float_type(self.columns[name]) for name in channels}
        self.columns |= {name: self.columns[name]._replace(dtype=dtype) for name, dtype in self._compensated.items()}
        for name, expression in recipe.derive.items():
            self._derive(name, expression)
        self._where = self._bind(where) if where else None
        if where:
            self.columns[PLACE] = Column(np.dtype(np.int64), excluded="row index", hidden=True)
        self._unscaled = self.columns
        require_columns(self, list(recipe.rescale), "rescale")
        spared = [*(name for names in roles.values() for name in names), *request.retired, *request.recipe.categorical]
        self._plan_rescaling(spared, request.model_features or () if request.has_model_recipe else ())
        for name in self._existing(request.carried).columns:
            source = base.columns[name] if name in base.columns else self._unscaled[name]
            self.columns[twin_of(name, "untouched")] = source._replace(excluded="twin", hidden=True)
        self._try_on_no_rows()
        if where:
            self.filters_rows = True
            self.partitions = [partition._replace(n_rows=None) for partition in base.partitions]
            if not base.is_callers_chunks:
                counts = request.scan(self, "count-rows", [ROW], _n_kept)
                self.partitions = [p._replace(n_rows=count) for p, count in zip(base.partitions, counts, strict=True)]

    def _marks_by_column(self) -> dict[str, Recipe]:
        require_columns(self, list(self._steps.missing_by_column), "missing_values")
        found = {}
        for name, codes in self._steps.missing_by_column.items():
            [span] = Cells.named(self, [name]).spans
            if not span.is_whole_column_of(self):
                raise InputError(f"missing_values takes whole columns, but {name!r} is part of an array.")
            found[span.column] = Recipe(missing_numbers=codes)
        return found

    def _mark_missing_values(self) -> None:
        general = Recipe(missing_numbers=self._steps.missing_numbers, missing_words=self._steps.missing_words)
        by_column = self._marks_by_column()
        for name, column in self.base.columns.items():
            shown = shown_name(name)
            reason = why_no_feature(self.base, shown if name == twin_of(shown, "spelt") else name)
            is_number_of_row = reason is not None and reason.text in ("row index", "coordinate", "file", "key")
            is_twin = is_internal(name) and name not in (twin_of(shown, "classes"), twin_of(shown, "spelt"))
            is_spared = bool(by_column) or shown in self._ids or is_number_of_row
            if not is_twin and (marks := by_column.get(shown, None if is_spared else general)) is not None:
                if column.density is not None and 0 in marks.missing_numbers:
                    raise InputError(f"The zeros of the sparse rows of {self.name} cannot be missing values.")
                self._marked[name] = column._replace(elements=column.elements and ()), marks
                self.columns[name] = marked_column(column)._replace(doubt=doubt_left(column.doubt, marks.missing_words))

    def _find_spillovers(self) -> list[Spillover]:
        """The matrix of each partition, under the names that its channels have here."""
        if not (given := self._steps.spillover):
            return [self.base.spillover(number) for number in range(len(self.partitions))]
        require_columns(self, given.channels, "spillover")
        spans = [Cells.named(self, [name]).spans[0] for name in given.channels]
        if any(span.elements is not None for span in spans):
            raise InputError(f"spillover needs a column for each channel, and {self.name} has them in one array.")
        return [given._replace(channels=tuple(span.column for span in spans))] * len(self.partitions)

    def _bind(self, expression: Expression) -> Formula:
        for step in expression.steps:
            if step.operation == "column" and absent_names(self, [name := str(step.value)]):
                problem = f"{self.name} has no column {name!r}.{nearest_name(name, cell_names(self))}"
                raise expression.mistake(step.position, problem)
        spelt = {name: twin for name in expression.text_columns if (twin := twin_of(name, "spelt")) in self.columns}
        expression = expression.with_text_columns(spelt)
        spans = {}
        for name in expression.columns:
            [span] = Cells.named(self, [name]).spans
            spans[name] = span = span._replace(names=[name], elements=None if name == span.column else span.elements)
            if span.kind.density is not None and span.elements is None:
                raise expression.mistake(0, f"{name!r} is sparse, so only its single features can be named.")
            span.kind.refuse_bad_cell()
            span.kind.refuse_doubt()
        return Formula(expression, spans)

    def _derive(self, name: str, expression: Expression) -> None:
        if not absent_names(self, [name]):
            raise InputError(f"derive makes new columns, but {self.name} has a column {name!r} already.")
        self._derived[name] = formula = self._bind(expression)
        whole = {source: self.columns[span.column] for source, span in formula.spans.items() if span.elements is None}
        vectors = {source: column.elements for source, column in whole.items() if column.elements}
        elements = [_renamed(source, names, name) for source, names in vectors.items()]
        if any(other != elements[0] for other in elements):
            raise expression.mistake(0, f"the vectors {', '.join(map(repr, vectors))} do not have the same cells.")
        dtype = np.result_type(np.float32, *(float_type(span.kind) for span in formula.spans.values()))
        self.columns[name] = Column(dtype, elements[0] if elements else None, why_empty=_why_empty([expression]))
        if source := next(iter(vectors), None):
            self.raw_vector_of[name] = self.raw_vector_of.get(source, source)

    def _existing(self, names: Collection[str]) -> Cells:
        absent = set(absent_names(self, names))
        return Cells.named(self, [name for name in names if name not in absent])

    def _plan_rescaling(self, spared: Sequence[str], model_features: Sequence[str]) -> None:
        """Columns with a role are `spared`, and a model's features are measurements whatever their names say."""
        recipe, self.columns = self._steps, dict(self._unscaled)
        pairs = [(span, text) for name, text in recipe.rescale.items() for span in Cells.named(self, [name]).spans]
        if recipe.rescale_all:
            own = {name: column for name, column in self.columns.items() if not is_internal(name)}
            numeric = Cells.whole(self, [name for name, column in own.items() if column.number_type is not None])
            excluded = Cells.whole(self, [name for name in numeric.columns if why_no_feature(self, name)])
            known = self._existing(model_features)
            doubtful = [cells.without([known]) for cells in (excluded, self._existing([*_NOT_MEASURED, *spared]))]
            measured = numeric.without([*doubtful, self._existing([*recipe.spared, *recipe.categorical])])
            pairs = [(span, recipe.rescale_all) for span in measured.spans]
            recipe = replace(recipe, spared=tuple(_briefly(self, numeric.without([measured]))))
        self._rescaled: dict[str, list[tuple[slice, Expression]]] = {}
        for span, expression in pairs:
            name, column = span.column, self._unscaled[span.column]
            if column.number_type is None and not pd.api.types.is_string_dtype(column.dtype):
                raise InputError(f"rescale needs numbers, but column {name!r} holds {column.dtype}.")
            if column.density is not None and evaluate_numbers(expression, {"x": np.zeros(1)}, (1,), _DOUBLE)[0] != 0:
                raise InputError(
                    f"rescale={expression.text!r} would fill the zeros of the sparse rows of {self.name}. Use an "
                    'expression that leaves 0 as it is, such as "log1p(x)".'
                )
            self._rescaled.setdefault(name, []).append((span.at, expression))
            why = _why_empty([recipe.derive.get(name), *(each for _, each in self._rescaled[name])])
            self.columns[name] = column._replace(dtype=float_type(column), numeric_text=False, why_empty=why)
        self.recipe = recipe or self.base.recipe

    def _preparation(self, names: Sequence[str], number: int | None = None) -> tuple[Preparation, list[str]]:
        """The steps for these columns of a partition, and the raw columns that they need."""
        untouched = {name: shown_name(name) for name in names if name == twin_of(shown_name(name), "untouched")}
        wanted = [untouched.get(name, name) for name in names]
        needed = dict.fromkeys([*wanted, *(self._where.sources if self._where else ())])
        for name, formula in reversed(self._derived.items()):
            needed |= dict.fromkeys(formula.sources if name in needed else ())
        compensated = {name: self._compensated[name] for name in needed if name in self._compensated}
        spillover = self._spillovers[number] if compensated and number is not None else None
        needed |= dict.fromkeys(spillover.channels if spillover else ())
        made = {name: self._unscaled[name] for name in self._derived if name in needed}
        preparation = Preparation(
            names=names,
            marked={name: self._marked[name] for name in needed if name in self._marked},
            spillover=spillover,
            compensated=compensated,
            derived={n: (self._derived[n], float_type(c), c.empty().shape[1:]) for n, c in made.items()},
            untouched=untouched,
            where=self._where,
            rescaled={n: (float_type(self.columns[n]), self._rescaled[n]) for n in names if n in self._rescaled},
        )
        raw = [name for name in needed if name not in made and name not in (ROW, PLACE)]
        return preparation, raw or list(self.base.columns)[:1]

    def _try_on_no_rows(self) -> None:
        """This finds every mistake in an expression that does not depend on the values."""
        preparation, raw = self._preparation([*self._derived, *list(self._rescaled)[: len(self._steps.rescale) or 1]])
        preparation(Partition(0, self.name), 0, {name: self.base.columns[name].empty() for name in raw})

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        preparation, raw = self._preparation(names, number)
        return Read(preparation, self.base.partitions[number], self.base.starts[number], self.base.read(number, raw))


def _renamed(source: str, elements: Sequence[str], name: str) -> Sequence[str]:
    """The names of a derived vector's elements, such as `speed[lat=5.0]` from `u[lat=5.0]`."""
    if isinstance(elements, Numbered):
        return Numbered(name, elements.numbers)
    return [name + (cell.removeprefix(source) if cell.startswith(f"{source}[") else f"[{cell}]") for cell in elements]


def _why_empty(expressions: Sequence[Expression | None]) -> str:
    texts = dict.fromkeys(expression.text for expression in expressions if expression)
    return f"{' or '.join(texts)} has no finite value there"


def _briefly(table: Table, cells: Cells) -> list[str]:
    """The names of the cells, with a whole vector under its own name."""
    whole = {span.column for span in cells.spans if span.column and span.is_whole_column_of(table)}
    return [name for span in cells.spans for name in ([span.column] if span.column in whole else span.names)]
