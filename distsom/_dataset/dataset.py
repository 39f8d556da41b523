"""Data with a role for each column."""

import copy
import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._data import Cells, Inputs, Layout, Location, MissingCells, PathLike, Request, StorageOptions, Table
from .._data.columns import ARRAY
from .._data.packing import key_of
from .._data.readers.objects import from_object
from .._data.request import EVERY_COLUMN
from .._data.roles import NOT_NUMERIC, Reason, twin_cells, why_no_feature
from .._data.steps.files import Sheet
from .._errors import InputError, listing, warn
from .._execution import Blocks
from .._execution.reading import counted, scan
from .._log import say
from .._numerics import Array
from .convert import convert
from .identity import key_of_rows
from .preparing import prepared_table
from .unstack import unstack_rows

if TYPE_CHECKING:
    import xarray as xr

    from .._data.readers.field import FieldTable


@runtime_checkable
class HasPrototypes(Protocol):
    def prototypes(self) -> Array: ...


_Data = TypeVar("_Data")
ROLE_OF = {"y": "label", "sample_weight": "weight"}
PUBLIC = ("feature_names", "n_samples", "n_blocks", "left_out", "info", "write", "unstack_features", "unstack_samples")


class Dataset:
    """A lazy table, in blocks, whose columns are features, a label, a weight or an id. See `open_dataset`.

    Attributes
    ----------
    feature_names
        The features, in order.
    n_samples
        The number of rows, or None if that is not known without reading them.
    n_blocks
        The number of tasks in a pass.
    left_out
        For each column that is no feature, the reason.
    """

    def __init__(
        self, source: Table, request: Request, sheet: Sheet | None = None, scans: dict[Hashable, Any] | None = None
    ) -> None:
        """`source` is what a reader gave. This resolves the request, once, into a table and the roles of its cells."""
        request = request.carrying(source.visible) if EVERY_COLUMN in request.carried else request
        self.source, self.request, self._sheet = source, request, sheet
        self._scans = {} if scans is None else scans  # So that no later request repeats this one's passes.
        self.table, features, roles = prepared_table(source, replace(request, scan=self._scan_once), sheet)
        self.tables = {"": self.table} | {name: from_object(values, name) for name, values in request.beside.items()}
        categories = [name for name in self.table.recipe.categorical if f"{name}=" in self.table.columns]
        replaced = [name for role, names in source.roles.items() if names != roles[role] for name in names]
        self._retired = [Cells.named(self.table, [*categories, *replaced, *request.retired])]
        self.chosen: Cells | None = None  # The features, if they were asked for.
        if features is not None:
            given = [*features, *(name for name in categories if name not in features)]
            self.chosen = self.named_features([f"{name}=" if name in categories else name for name in given])
        self.roles: dict[str, Cells] = {}  # The label, the weight and the id.
        for role, names in roles.items():
            self._give_role(role, Cells.named(self.table, names))
        for argument in (argument for argument in request.beside if argument in ROLE_OF):
            self._give_role(ROLE_OF[argument], self.beside(argument))

    def _scan_once(self, table: Table, task_name: str, names: Sequence[str], function: Callable[..., Any]) -> list[Any]:
        request = self.request
        steps = (str(request.recipe), request.where and request.where.text, tuple(request.all_roles.get("id", ())))
        key = (task_name, tuple(names), steps, self.source.n_rows)
        if key not in self._scans:
            self._scans[key] = scan(table, task_name, names, function)
        return self._scans[key]

    def _give_role(self, role: str, cells: Cells) -> None:
        if len(cells) > 1 and role != "label":
            raise InputError(f"The {role} must be one column, not {listing(cells.names)}.")
        both = [name for name in self.table.recipe.categorical if name in cells.names]
        if both and role != "id" and not cells.argument:
            raise InputError(f"Column {both[0]!r} cannot be both the {role} and a categorical feature.")
        if role in self.roles:
            self._retired.append(self.roles[role])
        self.roles[role] = cells

    def __dir__(self) -> list[str]:
        """Its other names serve the package alone."""
        return [name for name in super().__dir__() if name in PUBLIC or name.startswith("__")]

    @property
    def feature_names(self) -> list[str]:
        return list(self.features.names)

    @property
    def n_samples(self) -> int | None:
        return self.table.n_rows

    @property
    def n_blocks(self) -> int:
        return len(self.table.partitions)

    @property
    def left_out(self) -> dict[str, str]:
        return {name: reason.text for name, reason in self._reasons().items()}

    def info(self) -> dict[str, object]:
        """Rows, columns and blocks, and how the data was read: what `distsom info --json` prints."""
        return {
            "source": self.table.name,
            "n_samples": self.n_samples,
            "n_features": len(self.features),
            "feature_names": self.feature_names,
            "left_out": self.left_out,
            "n_blocks": self.n_blocks,
            **self.table.details,
            **({"recipe": self.table.recipe.arguments()} if self.table.recipe else {}),
            **({"where": self.request.where.text} if self.request.where else {}),
        }

    def write(self, path: PathLike, *, verbose: bool = False, storage_options: StorageOptions = None) -> None:
        """Write every column as well-chunked `.zarr`, as one `.parquet` file, or as a folder of them (`name/`)."""
        convert(self, Location.of(path, storage_options), verbose)

    def unstack_features(self, values: HasPrototypes | ArrayLike) -> "xr.Dataset | xr.DataArray":
        """For a gridded field: a model's prototypes as xarray patterns, with NaN in masked cells.

        A model's cells are placed by name. An array must have this dataset's features, in order, on its last axis.
        """
        names = getattr(values, "feature_names_in_", self.features.names)
        recipe = self.table.recipe
        has_units = getattr(values, "_has_units", False) and not (recipe.rescale or recipe.rescale_all)
        values = np.asarray(values.prototypes() if isinstance(values, HasPrototypes) else values)
        if not 1 <= values.ndim <= 3 or values.shape[-1] != len(names):
            raise InputError(f"Expected {len(names):,} features on the last axis, not {values.shape}.")
        if not self.table.is_field:
            raise InputError(f"{self.table.name} is no gridded field. Open one with sample_dims.")
        return cast("FieldTable", self.table.innermost).unstack_features(
            values, names, self.table.raw_vector_of, has_units
        )

    def unstack_samples(self, values: "ArrayLike | pd.DataFrame") -> "xr.DataArray | xr.Dataset":
        """For a field, scene or cube: the result of `predict`, `transform` or `assign` on the sample coordinates."""
        return unstack_rows(self.table, values)

    def __repr__(self) -> str:
        rows, features = "unknown" if self.n_samples is None else f"{self.n_samples:,}", self.features
        text = f"{self.table.name}: {rows} rows in {self.n_blocks:,} block{'s' * (self.n_blocks != 1)}"
        text += f"\n  features ({len(features):,}): {listing(features.names)}"
        if left_out := [f"{name!r} ({reason})" for name, reason in self.left_out.items()]:
            text += "\n  left out: " + ", ".join(left_out[:20]) + ", …" * (len(left_out) > 20)
        text += f"\n  recipe: {self.table.recipe}" if self.table.recipe else ""
        return text + (f"\n  where: {self.request.where.text}" if self.request.where else "")

    def announce(self) -> None:
        """Tell the log what a job reads."""
        table = self.table
        sizes = {"n_rows": self.n_samples, "n_features": len(self.features), "n_blocks": self.n_blocks}
        facts: dict[str, Any] = {"name": table.name, "format": table.details.get("format"), **sizes}
        say(f"Reading {table.name}", False, event="source", **facts | table.file_totals)

    def with_request(self, request: Request) -> "Dataset":
        """The same source under another request."""
        return Dataset(self.source, request, self._sheet, self._scans)

    def counted(self) -> "Dataset":
        """The same data with its raw rows counted, which takes a pass if it is a lazy frame."""
        source = counted(self.source)
        return self if source is self.source else Dataset(source, self.request, self._sheet, self._scans)

    def named_features(self, names: Sequence[str]) -> Cells:
        cells = Cells.named(self.table, names)
        if len(cells.spans) > 1 and len(set(cells.names)) < len(cells):
            raise InputError(f"Some features of {self.table.name} are named twice: {listing(names)}.")
        return cells

    def with_features(self, features: Cells) -> "Dataset":
        other = copy.copy(self)
        other.chosen = features
        return other

    @property
    def features(self) -> Cells:
        return self._usual_features if self.chosen is None else self.chosen

    @functools.cached_property
    def _usual_features(self) -> Cells:
        numeric = [name for name in self.table.columns if not why_no_feature(self.table, name)]
        features = Cells.whole(self.table, numeric).without([*self.roles.values(), *self._retired])
        if self.table.named and len(set(features.names)) < len(features):
            raise InputError(f"Some features of {self.table.name} are named twice: {listing(features.names)}.")
        return features

    def beside(self, argument: str) -> Cells:
        """All the cells of an argument that has its own value or vector for each row."""
        return Cells.whole(self.tables[argument], argument=argument)

    @property
    def role_names(self) -> dict[str, list[str]]:
        """The columns of the table itself that have a role."""
        return {role: list(cells.names) for role, cells in self.roles.items() if cells and not cells.argument}

    def classes(self) -> Cells | None:
        """The label, if it is one column. If the request has said so, text keeps `01` and `1` apart."""
        if not (label := self.roles.get("label")) or len(label) > 1:
            return None
        label.kind.refuse_doubt()
        return twin_cells(self.tables[label.argument], label, "classes") or label

    @property
    def inputs(self) -> Inputs:
        return sum((table.inputs for table in self.tables.values()), Inputs())

    def key(self, *more: object) -> str | None:
        """It is the same only for the same rows and features, and the same values of `more`."""
        rows = key_of_rows(self.source, self.request, self._sheet)
        return rows and key_of(rows, self.table.recipe.encode(), self.feature_names, self.role_names, more)

    def blocks(self, missing: MissingCells, **parts: Any) -> Blocks:
        """Its features and its weight, and any other `parts` of a `Layout`, on the current engine."""
        if not self.features:
            raise InputError(
                f"{self.table.name} has 0 feature(s) (shape=({self.n_samples}, 0)) while a minimum of 1 is required. "
                f"Left out: {listing(f'{name} ({reason})' for name, reason in self.left_out.items())}."
            )
        parts = {"weight": self.roles.get("weight"), "has_blanks": self.table.has_blanks, **parts}
        return Blocks.of(Layout(self.features, self.features.number_type(), missing, **parts), self.tables)

    def _reasons(self) -> dict[str, Reason]:
        used, unchosen = {*self.features.columns, ARRAY}, Reason("not chosen", False)
        found = {name: why_no_feature(self.table, name) or unchosen for name in self.table.visible if name not in used}
        found |= {name: unchosen for cells in self._retired if not cells.argument for name in cells.names}
        found |= {name: Reason(role, False) for role, names in self.role_names.items() for name in names}
        return found | dict.fromkeys(self.table.recipe.categorical, Reason("categorical", False))

    def guesses(self) -> dict[str, str]:
        """The columns that are no features only because we guessed so, and why."""
        if self.chosen is not None:
            return {}
        return {name: reason.text for name, reason in self._reasons().items() if reason.guessed} | self.table.unread

    def warn_of_guesses(self) -> None:
        guesses = self.guesses()
        if text := [name for name, reason in guesses.items() if reason == NOT_NUMERIC]:
            warn(f"Columns that are not numeric were left out: {listing(text, 20)}.")
        if others := [f"{name} ({reason})" for name, reason in guesses.items() if reason != NOT_NUMERIC]:
            warn(f"Columns were left out by a guess: {listing(others, 20)}. To choose for yourself, list the features.")


def with_places(data: _Data) -> "_Data | Dataset":
    """Data in which each row that `where` keeps knows its number among the raw rows."""
    return data.counted() if isinstance(data, Dataset) and data.request.where else data
