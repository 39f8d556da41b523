"""Data with a role for each column."""

import functools
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._errors import InputError, listing
from .blocks import Cell
from .readers import open_source
from .source import ARRAY, INDEX, Source

_ROW_NUMBERS = re.compile(r"id|index|Unnamed: 0(\.\d+)?", re.IGNORECASE)


def _names(value: Any) -> list[str]:
    if value is None:
        return []
    return [str(value)] if isinstance(value, str | int) else [str(name) for name in value]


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

    def __init__(self, source: Source, features: Any = None, **roles: Any) -> None:
        self._source = source
        self._roles = {role: _names(names) for role, names in (source.roles | roles).items()}
        self._chosen = None if features is None else _names(features)
        for role, names in self._roles.items():
            if len(self._cells(names)) > 1 and role != "label":
                raise InputError(f"The {role} must be one column, not {listing(names)}.")
        taken = [cell.name for cell in self._features]
        if len(set(taken)) < len(taken):
            raise InputError(f"Some features of {source.name} are named twice: {listing(self._chosen or taken)}.")

    @functools.cached_property
    def _places(self) -> dict[str, list[Cell]]:
        """The cells that each name stands for: a whole vector, or one number."""
        places = {}
        for name, column in self._source.columns.items():
            if column.elements is None:
                places[name] = [Cell(name or "0", name, None)]
            else:
                places[name] = [Cell(element, name, i) for i, element in enumerate(column.elements)]
        return {cell.name: [cell] for cells in places.values() for cell in cells} | places

    def _cells(self, names: Sequence[str]) -> tuple[Cell, ...]:
        absent = [name for name in names if name not in self._places]
        if absent:
            known = [name for name in self._places if name and not name.startswith("\0")]
            raise InputError(f"{self._source.name} has no column {listing(absent)}. It has {listing(known, 20)}.")
        return tuple(cell for name in names for cell in self._places[name])

    def _role(self, role: str) -> tuple[Cell, ...]:
        return self._cells(self._roles.get(role, []))

    def _reason(self, name: str) -> str | None:
        """Why a column is no feature by default."""
        column = self._source.columns[name]
        if column.aside:
            return column.aside
        if self._source.files and _ROW_NUMBERS.fullmatch(name):
            return "row index"
        return "not numeric" if column.number_type is None and name != ARRAY else None

    @functools.cached_property
    def _features(self) -> tuple[Cell, ...]:
        if self._chosen is not None:
            return self._cells(self._chosen)
        busy = {cell for role in self._roles for cell in self._role(role)}
        numeric = [name for name in self._source.columns if not self._reason(name)]
        return tuple(cell for cell in self._cells(numeric) if cell not in busy)

    def _with(self, source: Source | None = None, features: Any = None, **roles: Any) -> "Dataset":
        return Dataset(source or self._source, self._chosen if features is None else features, **self._roles | roles)

    @property
    def feature_names(self) -> list[str]:
        return [cell.name for cell in self._features]

    @property
    def n_samples(self) -> int | None:
        return self._source.n_rows

    @property
    def n_blocks(self) -> int:
        return len(self._source.parts)

    @property
    def left_out(self) -> dict[str, str]:
        used = {cell.column for cell in self._features} | {INDEX, ARRAY}
        roles = {cell.name: role for role in self._roles for cell in self._role(role)}
        unused = [name for name in self._source.columns if name not in used]
        reasons = {name: self._reason(name) or "not chosen" for name in unused} | roles
        return {name: reason for name, reason in reasons.items() if not name.startswith("\0")}

    def info(self) -> dict[str, Any]:
        """Rows, columns and blocks, and how the data was read: what `distsom info --json` prints."""
        return {
            "source": self._source.name,
            "n_samples": self.n_samples,
            "n_features": len(self._features),
            "feature_names": self.feature_names,
            "left_out": self.left_out,
            "n_blocks": self.n_blocks,
            **self._source.details,
        }

    def write(self, path: str | os.PathLike[str], *, verbose: bool = False) -> None:
        """Write every column as well-chunked `.zarr`, as one `.parquet` file, or as a folder of them (`name/`)."""
        from .convert import convert

        convert(self, path, verbose)

    def unstack_features(self, values: Any) -> Any:
        """For a gridded field: `prototypes()` or centres as xarray patterns, with NaN in masked cells."""
        from .readers.field import as_field

        values = np.asarray(values)
        if not 1 <= values.ndim <= 3 or values.shape[-1] != len(self._features):
            raise InputError(f"Expected {len(self._features):,} features on the last axis, not {values.shape}.")
        return as_field(self._source).unstack_features(values, self.feature_names)

    def unstack_samples(self, values: Any) -> Any:
        """For a gridded field: one value per row, as from `predict`, on the sample coordinates."""
        from .readers.field import as_field

        values = values if hasattr(values, "dask") and values.shape == (self.n_samples,) else np.asarray(values)
        if values.shape != (self.n_samples,):
            raise InputError(f"Expected one value for each of {self.n_samples:,} rows, not {values.shape}.")
        return as_field(self._source).unstack_samples(values)

    def __repr__(self) -> str:
        rows = "unknown" if self.n_samples is None else f"{self.n_samples:,}"
        text = f"{self._source.name}: {rows} rows in {self.n_blocks:,} block{'s' * (self.n_blocks != 1)}"
        text += f"\n  features ({len(self._features):,}): {listing(self.feature_names)}"
        if left_out := [f"{name!r} ({reason})" for name, reason in self.left_out.items()]:
            text += "\n  left out: " + ", ".join(left_out[:20]) + ", …" * (len(left_out) > 20)
        return text


def open_dataset(
    source: Any,
    *,
    features: str | Sequence[str] | None = None,
    label: str | Sequence[str] | None = None,
    weight: str | None = None,
    id: str | None = None,
    sample_dims: str | Sequence[str] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    scratch: str | os.PathLike[str] | None = None,
    storage_options: dict[str, Any] | None = None,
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
    roles = {"label": label, "weight": weight, "id": id}
    opened = open_source(
        source,
        roles | {"features": _names(features)},
        sample_dims,
        storage_options,
        separator=separator,
        decimal=decimal,
        header=header,
        encoding=encoding,
        scratch=scratch,
    )
    return Dataset(opened, features, **{role: names for role, names in roles.items() if names is not None})
