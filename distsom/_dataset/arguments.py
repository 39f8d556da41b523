"""From the arguments X, y and sample_weight to a selection."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .._data.cells import Cells
from .._data.columns import ARRAY
from .._data.location import StorageOptions
from .._data.readers import is_path
from .._data.readers.objects import from_object, is_instance
from .._data.request import Request
from .._data.selection import Selection
from .._data.table import Table
from .._errors import InputError
from .dataset import Data, Dataset, opened_of
from .opening import Opened, parse_request


def beside(data: object, argument: str) -> Cells:
    """All the cells of an argument that has a value or a vector for each row."""
    return Cells.whole(from_object(data, argument), argument=argument)


def _object_table(X: Data) -> Table:
    table = from_object(X, "X")
    if ARRAY in table.columns and table.columns[ARRAY].elements is None:
        raise InputError(
            "X is one-dimensional, but a model needs the shape (rows, features). Reshape your data: "
            "X.reshape(1, -1) for one row, or X.reshape(-1, 1) for one feature."
        )
    return table


def open_argument(X: Data, ask: Callable[[Request], Request], storage_options: StorageOptions = None) -> Opened:
    """X under the request that `ask` makes of its own. A path is opened only then, so its reader knows it all."""
    if isinstance(X, Dataset):
        return replace(opened_of(X), request=ask(opened_of(X).request))
    request = ask(parse_request({}))
    if is_path(X) or is_instance(X, "anndata", "AnnData"):
        return Opened.of(X, request, options=storage_options if is_path(X) else None)
    return Opened(_object_table(X), request)


@dataclass(frozen=True)
class Call:
    """What one call adds to the request of its data. `y` and `sample_weight` name a column, or are values."""

    y: "Data | None" = None
    sample_weight: "Data | None" = None
    storage_options: StorageOptions = None
    classes: Literal["own", "text"] | None = None
    carried: Sequence[str] = ()
    carries_id: bool = False

    def _arguments(self) -> list[tuple[str, str, Data]]:
        if not isinstance(self.sample_weight, str) and np.isscalar(self.sample_weight):
            raise InputError(f"sample_weight must have one value for each row, not be {self.sample_weight!r}.")
        every = [("label", "y", self.y), ("weight", "sample_weight", self.sample_weight)]
        return [(role, argument, given) for role, argument, given in every if given is not None]

    def added_to(self, request: Request) -> Request:
        for role, _, given in self._arguments():
            request = request.with_role(role, [given]) if isinstance(given, str) else request
        ids = request.all_roles.get("id", ()) if self.carries_id else ()
        has_own_labels = self.y is not None and not isinstance(self.y, str)
        return replace(request, classes=None if has_own_labels else self.classes).carrying([*self.carried, *ids])

    def resolve(self, opened: Opened) -> Selection:
        selection = opened.selection()
        for role, argument, given in self._arguments():
            selection = selection if isinstance(given, str) else selection.with_role(role, beside(given, argument))
        return selection


def as_dataset(X: Data, call: Call) -> Dataset:
    """For data that several steps use, so that it is opened once."""
    return X if isinstance(X, Dataset) else Dataset(open_argument(X, call.added_to, call.storage_options))


def select(X: Data, call: Call) -> Selection:
    return call.resolve(open_argument(X, call.added_to, call.storage_options))


def named_or_beside(selection: Selection, given: "Sequence[str] | Data", argument: str) -> Cells:
    """An argument that names columns of the data, or else has its own values."""
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return Cells.named(selection.table, list(map(str, names)))
    return beside(given, argument)
