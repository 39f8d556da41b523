"""Gridded fields through xarray: some dimensions count the samples, and the rest become features."""

import copy
import itertools
import math
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..._errors import InputError, NeedsSampleDims, listing, missing_extra
from ..._numerics import Array
from ..columns import MAX_VECTOR, Column, Columns, check_width, concatenate
from ..request import Request
from ..stamps import Stamp, check_stamps
from ..table import Chunk, Partition, Read, Table, even_partitions, rows_per_block
from .descriptions import descriptions
from .marks import Marks, decode, range_problem, xarray_marks

try:
    import xarray as xr
except ImportError:
    raise missing_extra("Reading a gridded field", "xarray") from None

_NUMBER = re.compile(r"-?\d+(\.\d*)?(e[+-]?\d+)?")
_LATITUDE = re.compile(r"(nav_|grid_)?lat(itude)?|degrees?_?n(orth)?", re.IGNORECASE)


class Files(NamedTuple):
    """What the files of a field say about its steps along the first sample dimension."""

    stamps: Callable[[int, int], Sequence[Stamp]]  # Those of the files that hold a run of steps.
    marks: Callable[[str], tuple[list[Marks], Array]]  # Each file's marks for a variable, and each step's file.
    owners: Array  # For each step, the place among all files of the first that holds it.


def _holds_dates(axis: xr.DataArray) -> bool:
    """In any calendar, or as numbers that could not be decoded."""
    is_marked = axis.attrs.get("axis") == "T" or " since " in str(axis.attrs.get("units"))
    return axis.dtype.kind == "M" or isinstance(axis.to_index(), xr.CFTimeIndex) or is_marked


def sample_dimensions(field: xr.Dataset | xr.DataArray, dims: Sequence[str] | None, name: str) -> list[str]:
    if not dims or not set(dims) <= set(field.dims):
        raise NeedsSampleDims(
            f"{name} has the dimensions {listing(field.dims)}. Name those that count its samples in sample_dims"
            + (f", not {listing(dims)}." if dims else "."),
            [str(dim) for dim in field.dims if _holds_dates(field[dim])],
        )
    return list(dims)


def _as_rows(cells: Array, marks: Sequence[tuple[Marks, int]], dtype: np.dtype, n_sample_dims: int) -> Array:
    """A chunk of a variable with one row for each sample. `marks` has those of each run of steps, and its length."""
    ends = itertools.accumulate(length for _, length in marks)
    runs = [decode(cells[end - length : end], own) for (own, length), end in zip(marks, ends, strict=True)]
    cells = concatenate(runs or [cells]).astype(dtype, copy=False)
    rows, cell_shape = math.prod(cells.shape[:n_sample_dims]), cells.shape[n_sample_dims:]
    return cells.reshape((rows, math.prod(cell_shape)) if cell_shape else rows)


def _named(stamps: Sequence[Stamp], names: Sequence[str], *values: Array) -> Columns:
    check_stamps(stamps)
    return dict(zip(names, values, strict=True))


class _AllCells(Table):
    """Some variables with all their samples and cells, the masked ones too."""

    def __init__(
        self, variables: Mapping[str, xr.Variable], dims: list[str], row_bytes: int, name: str, files: Files | None
    ) -> None:
        super().__init__(name)
        self._variables, self._dims, self._files = variables, dims, files
        sizes = next(iter(variables.values())).sizes
        self._per_step = max(math.prod(sizes[dim] for dim in dims[1:]), 1)
        n_rows = math.prod(sizes[dim] for dim in dims)
        self._step = rows_per_block(n_rows, row_bytes, self._per_step) // self._per_step
        self.partitions = even_partitions(n_rows, self._step * self._per_step, name)
        self._chunked: dict[str, object] = {}
        self._marks: dict[str, tuple[list[Marks], Array]] = {}
        for key, variable in variables.items():
            by_file, _ = self._marks[key] = (
                files.marks(key) if files else ([xarray_marks(variable, key)], np.zeros(sizes[dims[0]], int))
            )
            types = {marks.decoded_type(variable.dtype) for marks in by_file}
            self.columns[key] = Column(np.result_type(*types) if len(types) > 1 else types.pop())

    def _read_variable(self, key: str, number: int) -> Read[Array]:
        if key not in self._chunked:
            variable = self._variables[key].transpose(*self._dims, ...)
            chunks = dict.fromkeys(variable.dims, -1) | {self._dims[0]: self._step}
            self._chunked[key] = variable.chunk(chunks, name=f"field-{uuid.uuid4().hex}").data
        by_file, owner = self._marks[key]
        steps = owner[number * self._step :][: self._step]
        runs = [(by_file[file], len(list(run))) for file, run in itertools.groupby(steps.tolist())]
        return Read(_as_rows, Chunk(self._chunked[key], number), runs, self.columns[key].dtype, len(self._dims))

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        stamps = self._files.stamps(number * self._step, (number + 1) * self._step) if self._files else ()
        return Read(_named, stamps, names, *(self._read_variable(name, number) for name in names))


def _present(columns: Columns) -> tuple[Array, dict[str, Array]]:
    """Which samples have any value, and which cells of each variable ever have one, both as packed bits."""
    masks = {}
    for name, cells in columns.items():
        absent = np.isnan(np.ma.getdata(cells)) | np.ma.getmaskarray(cells)
        masks[name] = ~absent.reshape(len(cells), math.prod(cells.shape[1:]))
    samples = np.any([mask.any(axis=1) for mask in masks.values()], axis=0)
    return np.packbits(samples), {name: np.packbits(mask.any(axis=0)) for name, mask in masks.items()}


def _unmasked(
    columns: Columns, names: Sequence[str], start: int, packed: Array, cells: dict[str, Array], axes: dict[str, Array]
) -> Columns:
    rows = np.flatnonzero(np.unpackbits(packed))
    positions = np.unravel_index(start + rows, [len(values) for values in axes.values()])
    result = {dim: values[at] for (dim, values), at in zip(axes.items(), positions, strict=True)}
    for name, values in columns.items():
        result[name] = values[np.ix_(rows, cells[name])] if name in cells else values[rows]
    return {name: result[name] for name in names}


def _cell_names(key: str, template: xr.DataArray) -> list[str]:
    labels = [[f"{dim}={value}" for value in template[dim].to_numpy()] for dim in template.dims]
    return [f"{key}[{' '.join(cell)}]" for cell in itertools.product(*labels)] if labels else [key]


def _descriptive(attributes: Mapping[str, object]) -> dict[str, object]:
    """Those that still hold for the values in another file, unlike ranges, packing and names of other variables."""
    kept = ("units", "long_name", "standard_name", "axis", "positive", "calendar")
    return {name: attributes[name] for name in kept if name in attributes}


def _place_of(cell: str) -> frozenset[tuple[str, object]]:
    """What the name of a cell says, whatever the order of the dimensions and the precision of their coordinates."""
    pairs = (part.partition("=")[::2] for part in re.split(r" (?=\S+=)", cell.partition("[")[2][:-1]))
    return frozenset((dim, np.float32(value) if _NUMBER.fullmatch(value) else value) for dim, value in pairs)


class FieldTable(Table):
    """A field without the samples and cells that are always masked."""

    is_field = True

    def __init__(
        self, field: xr.Dataset | xr.DataArray, name: str, kind: str, request: Request, files: Files | None = None
    ) -> None:
        super().__init__(name)
        dims = sample_dimensions(field, request.sample_dims, name)
        if isinstance(field, xr.DataArray):
            field = field.to_dataset(name=field.name or "value")
        with_role = [key for names in request.all_roles.values() for key in names if key in field.variables]
        needed = [key for key in request.needed if key in field.variables]
        features = None
        if request.features:
            features = [key for key in request.features if key not in request.recipe.derive]
            features += [key for key in needed if key not in features and set(dims) < set(field[key].dims)]
        # What varies along the samples alone, such as a season, can be named later, and is read only then.
        along = [str(key) for key, values in field.variables.items() if values.dims and set(values.dims) <= set(dims)]
        extra = [key for key in [*needed, *along] if set(field[key].dims) <= set(dims) and key not in with_role]
        chosen, excluded = self._choose_variables(field, dims, features, with_role)
        extra = [key for key in extra if key not in (*chosen, *excluded)]
        # A template has a variable's coordinates, but for those that count samples.
        self._templates = {
            key: field[key].isel(dict.fromkeys(dims, slice(0))).sum(dims) for key in [*chosen, *excluded]
        }
        self._attributes = {key: _descriptive(field[key].attrs) for key in self._templates}
        self.axis_attributes = {dim: _descriptive(field[dim].attrs) for dim in dims}
        self._spellings: dict[str, str] = {}  # A model's name for a cell, where it is not this field's.
        self.axes = {dim: field[dim].to_numpy() for dim in dims}
        variables = {key: field[key].variable for key in self._templates}
        for key in (key for key in [*with_role, *extra] if key not in dims):
            if not set(field[key].dims) <= set(dims):
                raise InputError(f"{key!r} in {name} must vary along {listing(dims)} only.")
            variables[key] = field[key].variable.set_dims({dim: field.sizes[dim] for dim in dims})
        row_bytes = sum(8 * check_width(self._templates[key].size, name) for key in chosen)
        self._all = _AllCells(variables, dims, row_bytes, name, files)

        found = request.scan(self._all, "find-mask", chosen, _present)
        self._samples, self._cells = [samples for samples, _ in found], {}
        for key, variable in variables.items():
            elements = None
            if variable.ndim > len(dims):
                elements = _cell_names(key, self._templates[key])
                if key in chosen:
                    ever = np.bitwise_or.reduce([cells[key] for _, cells in found])
                    self._cells[key] = np.unpackbits(ever, count=len(elements)).astype(bool)
                    elements = list(itertools.compress(elements, self._cells[key]))
            is_empty = key in chosen and variable.size and not any(cells[key].any() for _, cells in found)
            if is_empty and not files and xarray_marks(variable).has_range:
                raise InputError(range_problem(variable, key, "no value within"))
            dtype = self._all.columns[key].dtype
            self.columns[key] = Column(dtype, elements, excluded.get(key))
            if key in extra:
                self.columns[key] = Column(dtype, excluded="coordinate", hidden=True)
        self.columns |= {dim: Column(values.dtype, excluded="coordinate") for dim, values in self.axes.items()}
        self.coordinates, self._files = tuple(dims), files
        counts = [int(np.unpackbits(samples).sum()) for samples in self._samples]
        starts = itertools.accumulate(counts, initial=0)
        self.partitions = [Partition(count, name, start) for count, start in zip(counts, starts, strict=False)]
        self.details = {
            "format": kind,
            "sample_dims": dims,
            "masked_cells": sum(int((~mask).sum()) for mask in self._cells.values()),
            "masked_samples": self._all.starts[-1] - sum(counts),
        }

    def _choose_variables(
        self, field: xr.Dataset, dims: list[str], features: Sequence[str] | None, with_role: list[str]
    ) -> tuple[list[str], dict[str, str]]:
        """The variables that are features, and those that describe others, with what they are."""
        described = descriptions({key: v.encoding | v.attrs for key, v in field.variables.items()}, field.attrs)
        along = {str(key): values for key, values in field.data_vars.items() if set(dims) <= set(values.dims)}
        usable = [key for key, values in along.items() if values.dtype.kind in "biuf"]
        free = [key for key in usable if key not in with_role]
        chosen = list(features or [key for key in free if key not in described] or free)
        if not chosen or not set(chosen) <= set(usable):
            raise InputError(
                f"The features of {self.name} must be numeric variables along {listing(dims)}: "
                f"it has {listing(usable)}."
            )
        if not features:
            unused = [str(key) for key in field.data_vars if key not in (*usable, *described, *with_role)]
            elsewhere = f"not along {listing(dims)}"
            self.unread = {key: "not numeric" if key in along else elsewhere for key in unused if field[key].ndim}
        n_rows = max(math.prod(field.sizes[dim] for dim in dims), 1)
        others = [key for key in free if key not in chosen and along[key].size // n_rows <= MAX_VECTOR]
        return chosen, {key: described[key] for key in others if key in described and not features}

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        cells = self._all.read(number, [name for name in names if name not in self.axes])
        return Read(_unmasked, cells, names, self._all.starts[number], self._samples[number], self._cells, self.axes)

    def for_request(self, request: Request) -> Table:
        """It then has the model's cells, in its order, even one that is always masked here."""
        names = request.model_features or ()
        if not names or list(names) == [cell for key in self._cells for cell in self.columns[key].elements or ()]:
            return self
        twin = copy.copy(self)
        twin.columns, twin._cells, twin._spellings = dict(self.columns), dict(self._cells), {}
        for key in self._cells:
            wanted = [name for name in names if name.startswith(f"{key}[")]
            if not set(wanted) <= set(self.columns[key].elements or ()):
                own = _cell_names(key, self._templates[key])
                numbers = {_place_of(cell): number for number, cell in enumerate(own)}
                found = [numbers.get(_place_of(name), -1) for name in wanted]
                if len(numbers) == len(own) and -1 not in found:
                    twin.columns[key], twin._cells[key] = self.columns[key]._replace(elements=wanted), np.array(found)
                    twin._spellings |= {own[number]: name for number, name in zip(found, wanted, strict=True)}
        return twin if twin._spellings else self

    def on_grid(self, number: int) -> Array:
        return np.unpackbits(self._samples[number], count=self._all.partitions[number].n_rows).astype(bool)

    def files_in(self, number: int) -> tuple[Sequence[int], Sequence[int]] | None:
        if self._files is None:
            return None
        per_step = math.prod(len(axis) for axis in list(self.axes.values())[1:])
        lengths, first = self.on_grid(number).reshape(-1, per_step).sum(axis=1), self._all.starts[number] // per_step
        return self._files.owners[first : first + len(lengths)].tolist(), lengths.tolist()

    def latitudes(self, name: str) -> Array | None:
        template = self._templates.get(name)
        for key, values in () if template is None else template.coords.items():
            described = {str(key), str(values.attrs.get("standard_name")), str(values.attrs.get("units"))}
            if any(_LATITUDE.fullmatch(word) for word in described):
                return values.broadcast_like(template).to_numpy().ravel()[self._cells.get(name, slice(None))]
        return None

    def unstack_features(
        self, values: Array, feature_names: Sequence[str], raw_vector_of: Mapping[str, str], has_units: bool
    ) -> xr.Dataset | xr.DataArray:
        """Put each value in the cell that its name says. A cell that is not named is NaN.

        `has_units` says whether the values are still in those of the field.
        """
        position = {name: i for i, name in enumerate(feature_names)}
        leading = {1: (), 2: ("node",), 3: ("row", "column")}[values.ndim]
        padded = np.concatenate([values, np.full((*values.shape[:-1], 1), np.nan)], axis=-1)
        patterns = {}
        for key, template in (
            self._templates | {key: self._templates[raw] for key, raw in raw_vector_of.items()}
        ).items():
            places = np.array(
                [position.pop(self._spellings.get(name, name), -1) for name in _cell_names(key, template)]
            )
            if (places >= 0).any():
                shaped = padded[..., places].reshape(values.shape[:-1] + template.shape)
                patterns[key] = xr.DataArray(shaped, template.coords, (*leading, *template.dims), name=key)
                patterns[key].attrs = self._attributes.get(key, {}) if has_units else {}
        if position:
            raise InputError(f"The model has features that are no cells of {self.name}: {listing(position)}.")
        return xr.Dataset(patterns) if len(patterns) > 1 else patterns.popitem()[1]
