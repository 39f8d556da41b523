"""From the arguments X, y and sample_weight to a selection."""

from collections.abc import Sequence

import numpy as np

from .._data.cells import Cells
from .._data.columns import ARRAY
from .._data.location import StorageOptions
from .._data.readers import is_path
from .._data.readers.objects import from_object, is_instance
from .._data.selection import Selection
from .._errors import InputError
from .dataset import Data, Dataset, open_dataset, selection_of
from .opening import Opened


def beside(data: object, argument: str) -> Cells:
    """All the cells of an argument that has a value or a vector for each row."""
    return Cells.whole(from_object(data, argument), argument=argument)


def as_dataset(X: Data, y: "Data | None" = None, storage_options: StorageOptions = None) -> Dataset:
    if isinstance(X, Dataset):
        return X
    if is_instance(X, "anndata", "AnnData"):
        return open_dataset(X)
    if is_path(X):
        return open_dataset(X, label=y if isinstance(y, str) else None, storage_options=storage_options)
    table = from_object(X, "X")
    if ARRAY in table.columns and table.columns[ARRAY].elements is None:
        raise InputError(
            "X is one-dimensional, but a model needs the shape (rows, features). Reshape your data: "
            "X.reshape(1, -1) for one row, or X.reshape(-1, 1) for one feature."
        )
    return Dataset(Opened(table))


def with_arguments(selection: Selection, y: "Data | None", sample_weight: "Data | None") -> Selection:
    """`y` and `sample_weight` are each the name of a column, or have a value for each row."""
    if not isinstance(sample_weight, str) and np.isscalar(sample_weight):
        raise InputError(f"sample_weight must have one value for each row, not be {sample_weight!r}.")
    for role, argument, given in (("label", "y", y), ("weight", "sample_weight", sample_weight)):
        if given is not None:
            cells = Cells.named(selection.table, [given]) if isinstance(given, str) else beside(given, argument)
            selection = selection.with_role(role, cells)
    return selection


def select(
    X: Data, y: "Data | None" = None, sample_weight: "Data | None" = None, storage_options: StorageOptions = None
) -> Selection:
    return with_arguments(selection_of(as_dataset(X, y, storage_options)), y, sample_weight)


def named_or_beside(selection: Selection, given: "Sequence[str] | Data", argument: str) -> Cells:
    """An argument that names columns of the data, or else has its own values."""
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return Cells.named(selection.table, list(map(str, names)))
    return beside(given, argument)
