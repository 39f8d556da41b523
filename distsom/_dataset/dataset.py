"""Data with a role for each column."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._data.location import PathLike, StorageOptions
from .._data.request import Request
from .._data.selection import Selection
from .._data.table import Table
from .._errors import InputError, listing
from .._execution.reading import counted
from .._numerics import Array
from .convert import convert
from .opening import Names, Opened, parse_request
from .unstack import unstack_rows

if TYPE_CHECKING:
    import xarray as xr

    from .._data.readers.field import FieldTable


# Whatever holds rows: a dataset, a path, or any library's array or frame.
Data: TypeAlias = "Dataset | PathLike | Sequence[PathLike] | ArrayLike | pd.DataFrame"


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

    def __init__(self, opened: Opened) -> None:
        self._opened, self._selection = opened, opened.selection()
        self._table = self._selection.table

    def _preparation(self) -> dict[str, object]:
        recipe, where = self._table.recipe, self._opened.request.where
        return ({"recipe": recipe.arguments()} if recipe else {}) | ({"where": where.text} if where else {})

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
            **self._preparation(),
        }

    def write(self, path: PathLike, *, verbose: bool = False, storage_options: StorageOptions = None) -> None:
        """Write every column as well-chunked `.zarr`, as one `.parquet` file, or as a folder of them (`name/`)."""
        convert(self._opened, path, storage_options, verbose)

    def unstack_features(self, values: HasPrototypes | ArrayLike) -> "xr.Dataset | xr.DataArray":
        """For a gridded field: a model's prototypes as xarray patterns, with NaN in masked cells.

        A model's cells are placed by name. An array must have this dataset's features, in order, on its last axis.
        """
        names = getattr(values, "feature_names_in_", self._selection.features.names)
        has_units = getattr(values, "_has_units", False) and not (
            self._table.recipe.rescale or self._table.recipe.rescale_all
        )
        values = np.asarray(values.prototypes() if isinstance(values, HasPrototypes) else values)
        if not 1 <= values.ndim <= 3 or values.shape[-1] != len(names):
            raise InputError(f"Expected {len(names):,} features on the last axis, not {values.shape}.")
        return _field_of(self._table).unstack_features(values, names, self._table.raw_vector_of, has_units)

    def unstack_samples(self, values: "ArrayLike | pd.DataFrame") -> "xr.DataArray | xr.Dataset":
        """For a field, scene or cube: the result of `predict`, `transform` or `assign` on the sample coordinates."""
        return unstack_rows(self._table, values)

    def __repr__(self) -> str:
        rows, features = "unknown" if self.n_samples is None else f"{self.n_samples:,}", self._selection.features
        text = f"{self._table.name}: {rows} rows in {self.n_blocks:,} block{'s' * (self.n_blocks != 1)}"
        text += f"\n  features ({len(features):,}): {listing(features.names)}"
        if left_out := [f"{name!r} ({reason})" for name, reason in self.left_out.items()]:
            text += "\n  left out: " + ", ".join(left_out[:20]) + ", …" * (len(left_out) > 20)
        text += f"\n  recipe: {self._table.recipe}" if self._table.recipe else ""
        return text + (f"\n  where: {self._opened.request.where.text}" if self._opened.request.where else "")


def _field_of(table: Table) -> "FieldTable":
    from .._data.readers.field import FieldTable

    if not isinstance(field := table.innermost, FieldTable):
        raise InputError(f"{table.name} is no gridded field. Open one with sample_dims.")
    return field


def selection_of(data: Dataset) -> Selection:
    """What the rest of the package works with, in place of the dataset."""
    return data._selection


def opened_of(data: Dataset) -> Opened:
    return data._opened


def counted_once(data: Dataset) -> Dataset:
    """The same data with its raw rows counted, which takes a pass if it is a lazy frame."""
    source = data._opened.source
    return data if source.n_rows is not None else Dataset(replace(data._opened, source=counted(source)))


def with_places(data: Data) -> Data:
    """Data in which each row that `where` keeps knows its number among the raw rows."""
    return counted_once(data) if isinstance(data, Dataset) and data._opened.request.where else data


def open_dataset(
    source: Data,
    *,
    features: Names | None = None,
    label: Names | None = None,
    weight: str | None = None,
    id: str | None = None,
    sample_dims: Names | Sequence[int] | None = None,
    table: str | int | None = None,
    samples: "Data | None" = None,
    missing_values: float | str | Sequence[float | str] | None = None,
    compensate: bool = False,
    spillover: "pd.DataFrame | PathLike | None" = None,
    derive: Mapping[str, str] | None = None,
    where: str | None = None,
    rescale: str | Mapping[str, str] | None = None,
    categorical: Names | None = None,
    prepared_alike: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    words: Names | None = None,
    encoding: str | None = None,
    absent_chunks: Literal["fill"] | None = None,
    scratch: PathLike | None = None,
    storage_options: StorageOptions = None,
) -> Dataset:
    """Open data without loading it.

    Parameters
    ----------
    source
        A file, folder, glob or fsspec URL in any format that is read, or a list of them.
        Also an array, a sparse matrix, a frame, an xarray object or an AnnData, to give its columns roles.
    features
        Column names. By default: every numeric column but the label, weight, id and a row index.
    label
        The column of classes or targets. Several, for regression on several targets.
    weight
        The column of row weights.
    id
        The column that is copied into per-row results, as "id".
    sample_dims
        For a gridded field, the dimensions that count samples. The others become features. In `.npy`, their numbers.
    table
        Which sheet, HDU, page, group, array, variable, layer or data set to read, where a file holds several.
    samples
        A table with one row for each file, whose columns join that file's rows. One of them names the files.
    missing_values
        Numbers or words that mean a missing cell, such as `[99, "n.d."]`.
    compensate
        Undo spillover between channels, by each FCS file's own matrix.
    spillover
        The matrix to use instead: a frame or a CSV file whose columns name the channels, with a row for each.
    derive
        New columns, such as `{"ug": "u - g"}`.
    where
        The condition on which a row is kept, such as `"CD45 > 100 and batch != 'pilot'"`.
    rescale
        An expression in `x` for every measured or derived column, such as `"arcsinh(x / 5)"`, or a dict by column.
    categorical
        Columns to use as one feature of 0 or 1 for each level.
    prepared_alike
        For a model without a recipe: its own rows were rescaled in this way by hand, however unlike these they seem.
    separator, decimal, header
        For text, in place of what is found. A space as separator stands for any run of blanks.
    words
        For text: spellings of a missing cell that are words in this file, such as `"NA"` for Namibia.
    encoding
        For text that is not UTF-8, and for such labels in HDF5, FITS and AnnData.
    absent_chunks
        `"fill"` reads the chunks that a Zarr or HDF5 array lacks as its fill value, however far from the rest.
    scratch
        The folder in which parsed text and unpacked files are kept while the dataset is in use. Workers must see it,
        unless the data is plain text that they see.
    storage_options
        Passed to fsspec.
    """
    options = {name: value for name, value in locals().items() if name != "source"}
    return Dataset(open_source(source, parse_request(options), options))


def open_source(source: Data, request: Request, options: Mapping[str, Any]) -> Opened:
    samples = options.get("samples")
    sheet = samples._opened if isinstance(samples, Dataset) else samples
    return Opened.of(source, request, sheet, options.get("storage_options"))
