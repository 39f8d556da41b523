"""Data with a role for each column."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._data.location import PathLike, StorageOptions
from .._data.readers import open_table
from .._data.readers.format import Request
from .._data.selection import Selection
from .._errors import InputError, listing
from .._execution.graphs import scan
from .._numerics import Array
from .convert import convert

if TYPE_CHECKING:
    import xarray as xr

    from .._data.readers.field import FieldTable

Names: TypeAlias = str | Sequence[str]
# Whatever holds rows: a dataset, a path, or any library's array or frame.
Data: TypeAlias = "Dataset | PathLike | ArrayLike | pd.DataFrame"


@runtime_checkable
class HasPrototypes(Protocol):
    def prototypes(self) -> Array: ...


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

    def __init__(self, selection: Selection) -> None:
        self._selection, self._table = selection, selection.table

    @property
    def feature_names(self) -> list[str]:
        return list(self._selection.features.names)

    @property
    def n_samples(self) -> int | None:
        return self._table.n_rows

    @property
    def n_blocks(self) -> int:
        return len(self._table.partitions)

    @property
    def left_out(self) -> dict[str, str]:
        return dict(self._selection.left_out)

    def info(self) -> dict[str, object]:
        """Rows, columns and blocks, and how the data was read: what `distsom info --json` prints."""
        return {
            "source": self._table.name,
            "n_samples": self.n_samples,
            "n_features": len(self._selection.features),
            "feature_names": self.feature_names,
            "left_out": self.left_out,
            "n_blocks": self.n_blocks,
            **self._table.details,
        }

    def write(self, path: PathLike, *, verbose: bool = False, storage_options: StorageOptions = None) -> None:
        """Write every column as well-chunked `.zarr`, as one `.parquet` file, or as a folder of them (`name/`)."""
        convert(self._selection, path, storage_options, verbose)

    def _field(self) -> "FieldTable":
        from .._data.readers.field import FieldTable

        if not isinstance(self._table, FieldTable):
            raise InputError(f"{self._table.name} is no gridded field. Open one with sample_dims.")
        return self._table

    def unstack_features(self, values: HasPrototypes | ArrayLike) -> "xr.Dataset | xr.DataArray":
        """For a gridded field: a model's prototypes as xarray patterns, with NaN in masked cells.

        A model's cells are placed by name. An array must have this dataset's features, in order, on its last axis.
        """
        names = getattr(values, "feature_names_in_", self._selection.features.names)
        values = np.asarray(values.prototypes() if isinstance(values, HasPrototypes) else values)
        if not 1 <= values.ndim <= 3 or values.shape[-1] != len(names):
            raise InputError(f"Expected {len(names):,} features on the last axis, not {values.shape}.")
        return self._field().unstack_features(values, names)

    def unstack_samples(self, values: ArrayLike) -> "xr.DataArray":
        """For a gridded field: one value per row, as from `predict`, on the sample coordinates."""
        stays_lazy = hasattr(values, "dask") and np.shape(values) == (self.n_samples,)
        if np.shape(values := values if stays_lazy else np.asarray(values)) != (self.n_samples,):
            raise InputError(f"Expected one value for each of {self.n_samples:,} rows, not {np.shape(values)}.")
        return self._field().unstack_samples(values)

    def __repr__(self) -> str:
        rows, features = "unknown" if self.n_samples is None else f"{self.n_samples:,}", self._selection.features
        text = f"{self._table.name}: {rows} rows in {self.n_blocks:,} block{'s' * (self.n_blocks != 1)}"
        text += f"\n  features ({len(features):,}): {listing(features.names)}"
        if left_out := [f"{name!r} ({reason})" for name, reason in self.left_out.items()]:
            text += "\n  left out: " + ", ".join(left_out[:20]) + ", …" * (len(left_out) > 20)
        return text


def selection_of(data: Dataset) -> Selection:
    """What the rest of the package works with, in place of the dataset."""
    return data._selection


def as_names(value: Names | int) -> list[str]:
    return [str(value)] if isinstance(value, str | int) else [str(name) for name in value]


def open_dataset(
    source: Data,
    *,
    features: Names | None = None,
    label: Names | None = None,
    weight: str | None = None,
    id: str | None = None,
    sample_dims: Names | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    scratch: PathLike | None = None,
    storage_options: StorageOptions = None,
) -> Dataset:
    """Open data without loading it.

    Parameters
    ----------
    source
        A file, folder, glob or fsspec URL of Parquet, Zarr, `.npy`, NetCDF or delimited text. Also an array,
        a frame or an xarray object, to give its columns roles.
    features
        Column names. By default: every numeric column but the label, weight, id and a row index.
    label
        The column of classes or targets. Several, for regression on several targets.
    weight
        The column of row weights.
    id
        The column that is copied into per-row results, as "id".
    sample_dims
        For a gridded field, the dimensions that count samples. The others become features.
    separator, decimal, header
        For text, in place of what is found. A space as separator stands for any run of blanks.
    encoding
        For text that is not UTF-8.
    scratch
        The folder in which parsed text is kept for as long as the dataset is in use. Workers must see it.
    storage_options
        Passed to fsspec.
    """
    given = {"label": label, "weight": weight, "id": id}
    request = Request(
        scan=scan,
        features=None if features is None else as_names(features),
        roles={role: as_names(names) for role, names in given.items() if names is not None},
        sample_dims=None if sample_dims is None else as_names(sample_dims),
        separator=separator,
        decimal=decimal,
        header=header,
        encoding=encoding,
        scratch=scratch,
    )
    return Dataset(Selection.of(open_table(source, request, storage_options), request.features, **request.roles))
