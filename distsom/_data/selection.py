"""The role of each column of a table, resolved once and frozen."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

from .._errors import InputError, listing, warn
from .cells import Cells, Run, absent_names, whole_column
from .columns import ARRAY, PLACE, twin_of
from .inputs import Inputs
from .table import Table

_ROW_NUMBERS = re.compile(r"id|index|Unnamed: 0(\.\d+)?", re.IGNORECASE)
NOT_NUMERIC = "not numeric"


# How an output holds a vector: as a list in its source's own type, as a row of a matrix, or in a column for each cell.
Vectors: TypeAlias = Literal["nested", "matrix", "split"]


class Reason(NamedTuple):
    """Why a column is no feature."""

    text: str
    guessed: bool


def why_no_feature(table: Table, name: str) -> Reason | None:
    """Why a column is no feature by default, whatever the roles are."""
    column = table.columns[name]
    if column.aside:
        return Reason(column.aside, column.guessed)
    is_measured = name.lower() == "index" and column.number_type is not None and column.number_type.kind == "f"
    if table.files and _ROW_NUMBERS.fullmatch(name) and not is_measured:  # A refractive index counts no rows.
        return Reason("row index", True)
    return Reason(NOT_NUMERIC, True) if column.number_type is None and name != ARRAY else None


@dataclass(frozen=True, eq=False)
class Selection:
    table: Table
    chosen: Cells | None = None  # The features, if they were asked for.
    roles: Mapping[str, Cells] = field(default_factory=dict)  # The label, the weight and the id.
    retired: tuple[Cells, ...] = ()  # Columns that have had a role. They never become features unasked.

    @classmethod
    def of(
        cls, table: Table, features: Sequence[str] | None, roles: Mapping[str, Sequence[str]], retired: Sequence[str]
    ) -> "Selection":
        categories = [name for name in table.recipe.categorical if f"{name}=" in table.columns]
        selection = cls(table, retired=(Cells.named(table, [*categories, *retired]),))
        if features is not None:
            given = [*features, *(name for name in categories if name not in features)]
            selection = selection.with_features([f"{name}=" if name in categories else name for name in given])
        for role, names in roles.items():
            selection = selection.with_role(role, Cells.named(table, names))
        return selection

    def with_features(self, names: Sequence[str]) -> "Selection":
        chosen = Cells.named(self.table, names)
        if len(chosen.runs) > 1 and len(set(chosen.names)) < len(chosen):
            raise InputError(f"Some features of {self.table.name} are named twice: {listing(names)}.")
        return replace(self, chosen=chosen)

    def with_role(self, role: str, cells: Cells) -> "Selection":
        if len(cells) > 1 and role != "label":
            raise InputError(f"The {role} must be one column, not {listing(cells.names)}.")
        retired = (*self.retired, self.roles[role]) if role in self.roles else self.retired
        selection = replace(self, roles={**self.roles, role: cells}, retired=retired)
        if cells.argument is not None:
            return selection
        if both := [name for name in self.table.recipe.categorical if name in cells.names and role != "id"]:
            raise InputError(f"Column {both[0]!r} cannot be both the {role} and a categorical feature.")
        return selection

    @property
    def role_names(self) -> dict[str, list[str]]:
        """The columns of the table itself that have a role."""
        return {role: list(cells.names) for role, cells in self.roles.items() if cells and cells.argument is None}

    def role(self, role: str) -> Cells | None:
        return self.roles.get(role) or None

    @functools.cached_property
    def features(self) -> Cells:
        if self.chosen is not None:
            return self.chosen
        numeric = [name for name in self.table.columns if not why_no_feature(self.table, name)]
        features = Cells.whole(self.table, numeric).without([*self.roles.values(), *self.retired])
        if self.table.named and len(set(features.names)) < len(features):
            raise InputError(f"Some features of {self.table.name} are named twice: {listing(features.names)}.")
        return features

    def _reasons(self) -> Iterator[tuple[str, Reason]]:
        """A name may come twice, and then the later reason holds."""
        used = {*self.features.columns, ARRAY}
        for name in self.table.visible:
            if name not in used:
                yield name, why_no_feature(self.table, name) or Reason("not chosen", False)
        for role, cells in [*(("not chosen", cells) for cells in self.retired), *self.roles.items()]:
            if cells.argument is None:
                yield from ((name, Reason(role, False)) for name in cells.names)
        yield from ((name, Reason("categorical", False)) for name in self.table.recipe.categorical)

    @functools.cached_property
    def left_out(self) -> dict[str, str]:
        return {name: reason.text for name, reason in self._reasons()}

    @functools.cached_property
    def guesses(self) -> dict[str, str]:
        """The columns that are no features only because we guessed so, and why."""
        if self.chosen is not None:
            return {}
        guessed = {name: reason.text for name, reason in dict(self._reasons()).items() if reason.guessed}
        return guessed | self.table.unread

    def warn_of_guesses(self) -> None:
        if text := [name for name, reason in self.guesses.items() if reason == NOT_NUMERIC]:
            warn(f"Columns that are not numeric were left out: {listing(text, 20)}.")
        if others := [f"{name} ({reason})" for name, reason in self.guesses.items() if reason != NOT_NUMERIC]:
            warn(f"Columns were left out by a guess: {listing(others, 20)}. To choose for yourself, list the features.")

    @property
    def inputs(self) -> Inputs:
        beside = [cells.table.inputs for cells in self.roles.values() if cells.argument]
        return sum(beside, self.table.inputs)

    def matching(self, names: Sequence[str] | None, count: int, model: str) -> "Selection":
        """The features that a model was fitted on: by name where both sides have names, and else by position."""
        if names is None or not self.table.named:
            if len(self.features) != count:
                raise InputError(
                    f"{self.table.name} has {len(self.features)} features, "
                    f"but {model} is expecting {count} features as input."
                )
            return self
        own = self.features.names
        if list(own) == list(names):
            return replace(self, chosen=self.features)
        if absent := absent_names(self.table, names):
            raise InputError(
                f"The feature names should match those that were passed during fit: {self.table.name} lacks "
                f"{listing(absent)}. It has {listing(own)}."
            )
        if self.chosen is not None and set(own) != set(names):
            raise InputError(f"{model} was fitted on {listing(names)}, not on {listing(own)}.")
        return self.with_features(names)

    def twin(self, cells: Cells, kind: Literal["carried", "classes", "untouched"]) -> Cells | None:
        """The same cells of one column in another form, if the table has that."""
        (run, *others), table = cells.runs, cells.table
        if others or (name := twin_of(run.column, kind)) not in table.columns:
            return None
        if kind == "untouched":
            return replace(cells, runs=(run._replace(column=name),))
        return replace(cells, runs=(Run(name),)) if run == whole_column(table, run.column) else None

    def carried(self, names: Sequence[str], vectors: Vectors = "nested") -> dict[str, Cells]:
        """Columns that the request has named as carried, with their source's type and spelling."""
        found: dict[str, Cells] = {}
        for name in names:
            cells = Cells.named(self.table, [name])
            is_vector = cells.runs and cells.runs[0].elements is not None
            if not cells and (stored := twin_of(name, "carried")) in self.table.columns:  # Its first lists are empty.
                found[name] = Cells.whole(self.table, [stored])
            elif cells:
                own = None if is_vector and vectors != "nested" else self.twin(cells, "carried")
                own = own or self.twin(cells, "untouched") or cells
                own.table.columns[own.columns[0]].refuse_bad_cell()
                found |= own.one_by_one() if len(own) > 1 and vectors == "split" else {name: own}
        return found

    def joining_columns(self) -> dict[str, Cells]:
        """What per-row results carry, so that they join back to their rows."""
        table, found = self.table, {}
        if cells := self.role("id"):
            if cells.runs[0].elements is not None:
                raise InputError(f"The id must be a column of its own, but {cells.names[0]!r} is part of an array.")
            [found["id"]] = self.carried(cells.columns).values()
        found |= {name: Cells.whole(table, [name]) for name in table.coordinates}
        if table.filters_rows and not found and table.innermost.n_rows is not None:
            found["source_row"] = Cells.whole(table, [PLACE])
        return found
