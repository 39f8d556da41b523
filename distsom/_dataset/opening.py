"""From the arguments of a call to a request, and from that and a source to a dataset."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._data import Location, PathLike, Recipe, Request, StorageOptions, Table
from .._data.columns import ARRAY
from .._data.expression import parse
from .._data.readers import is_path, open_table
from .._data.readers.objects import from_object, is_instance
from .._data.readers.text.matrix import read_matrix
from .._data.recipe import OPTIONS
from .._data.request import TEXT_OPTIONS
from .._data.spillover import Spillover, is_keyword
from .._data.steps.files import Sheet, file_name_test
from .._errors import InputError, check_choice
from .._execution.reading import perform, scan, scan_here
from .._numerics.jit import compile_ahead
from .dataset import ROLE_OF, Dataset

_NAMING = ("features", "label", "weight", "id", "sample_dims", "words")  # The options that hold names.
_PLAIN = ("table", "samples", "absent_chunks", "storage_options", *(name for name in TEXT_OPTIONS if name != "words"))
COLUMN_ROLES = ("label", "weight", "id")

Names: TypeAlias = str | Sequence[str]
# Whatever holds rows: a dataset, a path, or any library's array or frame.
Data: TypeAlias = "Dataset | PathLike | Sequence[PathLike] | ArrayLike | pd.DataFrame"


def as_names(value: Names | int | Sequence[int] | None) -> list[str]:
    return [str(value)] if isinstance(value, str | int) else [] if value is None else [str(name) for name in value]


def parse_recipe(options: Mapping[str, object]) -> Recipe:
    given = {name: options.get(name) for name in OPTIONS}
    if is_path(given["spillover"]) and not is_keyword(given["spillover"]):
        file = Location.of(given["spillover"])
        given["spillover"] = Spillover.from_frame(read_matrix(file), f"The matrix {file}")
    return Recipe.parse(**given)


def parse_request(options: Mapping[str, Any]) -> Request:
    """From the options of `open_dataset`."""
    names = {key: as_names(options[key]) for key in _NAMING if options.get(key) is not None}
    check_choice("absent_chunks", options.get("absent_chunks"), (None, "fill"))
    plain = {name: options.get(name) for name in _PLAIN}
    return Request(
        recipe=parse_recipe(options),
        where=None if options.get("where") is None else parse(options["where"], "where"),
        features=names.get("features"),
        roles={role: names[role] for role in COLUMN_ROLES if role in names},
        prepared_alike=bool(options.get("prepared_alike")),
        sample_dims=names.get("sample_dims"),
        words=names.get("words"),
        scan=scan,
        perform=perform,
        **plain,  # type: ignore[arg-type]
    )


def request_of(
    y: "Data | None" = None,
    sample_weight: "Data | None" = None,
    *,
    classes: Literal["own", "text"] | None = None,
    carried: Sequence[str] = (),
    carries_id: bool = False,
    beside: Mapping[str, "Data | None"] | None = None,
    storage_options: StorageOptions = None,
) -> Request:
    """What one call asks of its data. `y` and `sample_weight` name a column, or are values."""
    if not isinstance(sample_weight, str) and np.isscalar(sample_weight):
        raise InputError(f"sample_weight must have one value for each row, not be {sample_weight!r}.")
    given = {"y": y, "sample_weight": sample_weight}
    roles = {ROLE_OF[argument]: [name] for argument, name in given.items() if isinstance(name, str)}
    own = {argument: values for argument, values in given.items() if not isinstance(values, str)} | dict(beside or {})
    return Request(
        roles=roles,
        beside={argument: values for argument, values in own.items() if values is not None},
        classes=classes if own.get("y") is None else None,
        carried=carried,
        carries_id=carries_id,
        storage_options=storage_options,
        scan=scan,
        perform=perform,
    )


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
    missing_values: float | str | Sequence[float | str] | Mapping[str, float | Sequence[float]] | None = None,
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
        Numbers or words that mean a missing cell, such as `[99, "n.d."]`. Or numbers by column: `{"u": 99}`.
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
    if storage_options and not is_path(source):
        raise InputError("storage_options applies to a URL only.")
    return open_source(source, parse_request(options))


def open_source(source: object, request: Request) -> Dataset:
    """The reader gets the whole request, so a source is opened only once that is known."""
    compile_ahead()
    if (samples := request.samples) is None:
        return Dataset(open_table(source, request), request)
    options = request.storage_options if "://" in str(samples) and is_path(samples) else None
    table = open_table(source, request, Location.of(samples, options) if is_path(samples) else None)
    if not table.files:
        raise InputError("samples has a row for each file, so the data must be given by its paths.")
    if not isinstance(samples, Dataset):
        samples = open_source(samples, replace(_request_of_sheet(samples, request, table), storage_options=options))
    return Dataset(table, request, Sheet(carrying_all(samples), table.files, scan_here))


def carrying_all(data: Dataset) -> Table:
    """For a small table that the driver reads."""
    return data.with_request(replace(data.request, features=None).carrying(data.source.visible)).table


def _request_of_sheet(samples: object, request: Request, data: Table) -> Request:
    """Beside text, a sheet shares only its encoding. Beside any other format, all text options are the sheet's."""
    is_beside_text = data.details.get("format") in ("text", "SOM_PAK", "ESOM", "Excel")
    shared = () if not is_path(samples) else ("encoding", "scratch") if is_beside_text else TEXT_OPTIONS
    own = parse_request({name: getattr(request, name) for name in shared})
    return replace(own, names_a_file=file_name_test(data.files), scan=scan_here)


def _object_table(X: Data) -> Table:
    table = from_object(X, "X")
    if ARRAY in table.columns and table.columns[ARRAY].elements is None:
        raise InputError(
            "X is one-dimensional, but a model needs the shape (rows, features). Reshape your data: "
            "X.reshape(1, -1) for one row, or X.reshape(-1, 1) for one feature."
        )
    return table


def dataset_of(X: Data, call: Request, adapt: Callable[[Request], Request] = lambda request: request) -> Dataset:
    """The data of a call. `adapt` adds a model's needs to the request that X comes with."""
    if isinstance(X, Dataset):
        return X.with_request(adapt(X.request).merged(call))
    request = adapt(request_of()).merged(call)
    if is_path(X) or is_instance(X, "anndata", "AnnData"):
        return open_source(X, request)
    return Dataset(_object_table(X), request)
