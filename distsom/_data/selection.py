"""The role of each column of a table, resolved once and frozen."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .._errors import InputError, listing, warn
from .cells import Cells, absent_names
from .columns import ARRAY
from .inputs import Inputs
from .table import Table

_ROW_NUMBERS = re.compile(r"id|index|Unnamed: 0(\.\d+)?", re.IGNORECASE)
NOT_NUMERIC = "not numeric"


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
    def of(cls, table: Table, features: Sequence[str] | None = None, **roles: Sequence[str]) -> "Selection":
        """The roles that the format itself names apply unless `roles` replaces them."""
        categories = [name for name in table.recipe.categorical if f"{name}=" in table.columns]
        selection = cls(table, retired=(Cells.named(table, categories),) if categories else ())
        if features is not None:
            given = [*features, *(name for name in categories if name not in features)]
            selection = selection.with_features([f"{name}=" if name in categories else name for name in given])
        for role, names in [*table.roles.items(), *roles.items()]:
            selection = selection.with_role(role, Cells.named(selection.table, names))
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
        return selection.moved_to(self.table.sparing(cells.names))

    def moved_to(self, table: Table) -> "Selection":
        """The same choices, in another table with the same columns."""

        def moved(cells: Cells) -> Cells:
            return replace(cells, table=table) if cells.table is self.table else cells

        if table is self.table:
            return self
        roles = {role: moved(cells) for role, cells in self.roles.items()}
        return Selection(
            table, None if self.chosen is None else moved(self.chosen), roles, tuple(map(moved, self.retired))
        )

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

    def columns(self, names: Sequence[str]) -> dict[str, Cells]:
        """Any columns, each cell on its own. One of numbers that has a bad cell is refused."""
        cells = Cells.named(self.table, names)
        for name in cells.columns:
            self.table.columns[name].refuse_bad_cell()
        found = cells.one_by_one()
        asked = {own: name for name in names if (own := self.table.aliases.get(name))}
        return {asked.get(name, name): cells for name, cells in found.items()}

    def identifying_columns(self) -> dict[str, Cells]:
        """What per-row results carry, so that they join back to their rows."""
        carried = {}
        if cells := self.role("id"):
            if cells.runs[0].elements is not None:
                raise InputError(f"The id must be a column of its own, but {cells.names[0]!r} is part of an array.")
            carried["id"] = cells
        return carried | {name: Cells.whole(self.table, [name]) for name in self.table.coordinates}
