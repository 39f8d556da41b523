"""Gridded fields through xarray: some dimensions count the samples, and the rest become features."""

import itertools
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Task

from ..._errors import InputError, listing, missing_extra
from ..location import Location, reading
from ..source import Column, Columns, Part, Source, View, element_names, rows_per_block
from .memory import DaskArraySource
from .zarr import zarr_store

try:
    import xarray as xr
except ImportError:
    raise missing_extra("Reading a gridded field", "xarray") from None


def _open(file: Location, kind: str) -> Any:
    with reading(file, kind):
        if kind == "Zarr":
            return xr.open_zarr(zarr_store(file), consolidated=False)
        return xr.open_dataset(file.path if file.local else file.open(), chunks={})


def open_field(source: Any, kind: str, sample_dims: Any, roles: dict[str, Any]) -> "FieldSource":
    files = source if isinstance(source, list) else []
    name = str(files[0]) if files else "the field"
    pieces = [_open(file, kind) for file in files] or [source]
    field = pieces[0]
    dims = [sample_dims] if isinstance(sample_dims, str) else list(sample_dims or ())
    if not dims or not set(dims) <= set(field.dims):
        raise InputError(
            f"{name} has the dimensions {listing(field.dims)}. Name those that count its samples in sample_dims"
            + (f", not {listing(dims)}." if dims else ".")
        )
    if len(pieces) > 1:
        with reading(f"{name} and the files beside it", "one field"):
            field = xr.concat(pieces, dims[0], data_vars="minimal", coords="minimal", compat="equals", join="exact")
    if isinstance(field, xr.DataArray):
        field = field.to_dataset(name=field.name or "value")
    result = FieldSource(field, dims, roles, name)
    result.files, result.sizes = files, [file.fs.size(file.path) for file in files if kind != "Zarr"]
    result.details = {"format": kind if files else "xarray", "sample_dims": dims, **result.details}
    return result


def _as_rows(variable: Any, dims: list[str], step: int) -> Any:
    others = [dim for dim in variable.dims if dim not in dims]
    cells = da.asarray(variable.transpose(*dims, *others).data).rechunk((step,) + (-1,) * (variable.ndim - 1))
    per_step = int(np.prod(cells.shape[1 : len(dims)]))
    width = (int(np.prod(cells.shape[len(dims) :])),) if others else ()
    chunks = (tuple(length * per_step for length in cells.chunks[0]), *((w,) for w in width))
    dropped = list(range(1 + len(width), cells.ndim))
    return cells.map_blocks(np.reshape, (-1, *width), chunks=chunks, drop_axis=dropped, dtype=cells.dtype)


def _present(columns: Columns) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Which samples have any value, and which cells of each variable ever have one."""
    masks = {name: ~np.isnan(cells.reshape(len(cells), -1)) for name, cells in columns.items()}
    samples = np.any([mask.any(axis=1) for mask in masks.values()], axis=0)
    return np.packbits(samples), {name: np.packbits(mask.any(axis=0)) for name, mask in masks.items()}


def _unmasked(columns: Columns, names: Sequence[str], start: int, packed: Any, cells: Any, axes: Any) -> Columns:
    rows = np.flatnonzero(np.unpackbits(packed))
    positions = np.unravel_index(start + rows, [len(values) for values in axes.values()])
    result = {dim: values[at] for (dim, values), at in zip(axes.items(), positions, strict=True)}
    for name, values in columns.items():
        result[name] = values[np.ix_(rows, np.flatnonzero(cells[name]))] if name in cells else values[rows]
    return {name: result[name] for name in names}


class FieldSource(View):
    def __init__(self, field: Any, dims: list[str], roles: dict[str, Any], name: str) -> None:
        bounds = {variable.attrs.get("bounds") for variable in field.variables.values()}
        extra = [roles[role] for role in ("label", "weight", "id") if isinstance(roles[role], str)]
        usable = [str(k) for k, v in field.data_vars.items() if set(dims) <= set(v.dims) and v.dtype.kind in "biuf"]
        chosen = list(roles["features"] or [key for key in usable if key not in bounds and key not in extra])
        if not chosen or not set(chosen) <= set(usable):
            raise InputError(
                f"The features of {name} must be numeric variables along {listing(dims)}: it has {listing(usable)}."
            )
        self.template = {key: field[key].isel(dict.fromkeys(dims, slice(0))).sum(dims) for key in chosen}
        self.axes = {dim: field[dim].to_numpy() for dim in dims}
        inner = int(np.prod([field.sizes[dim] for dim in dims[1:]]))
        row_bytes = sum(8 * template.size for template in self.template.values())
        step = rows_per_block(field.sizes[dims[0]] * inner, row_bytes, max(inner, 1)) // max(inner, 1)
        variables = {key: field[key].variable for key in chosen}
        for key in set(extra) & set(field.variables) - set(dims):
            if not set(field[key].dims) <= set(dims):
                raise InputError(f"{key!r} in {name} must vary along {listing(dims)} only.")
            variables[key] = field[key].variable.set_dims({dim: field.sizes[dim] for dim in dims})
        super().__init__(DaskArraySource({k: _as_rows(v, dims, step) for k, v in variables.items()}, name))
        self._drop_masked(chosen)
        self.columns |= {dim: Column(values.dtype, aside="coordinate") for dim, values in self.axes.items()}
        self.coordinates = tuple(dims)

    def _drop_masked(self, chosen: list[str]) -> None:
        found = self.base.scan("find-mask", chosen, _present)
        self.samples = [samples for samples, _ in found]
        self.cells, self.columns, n_masked = {}, dict(self.columns), 0
        for key in chosen:
            template = self.template[key]
            if template.ndim:
                ever = np.bitwise_or.reduce([cells[key] for _, cells in found])
                self.cells[key] = mask = np.unpackbits(ever, count=template.size).astype(bool)
                element_names(key, template.size, self.name)
                labels = [[f"{dim}={value}" for value in template[dim].to_numpy()] for dim in template.dims]
                names = (f"{key}[{' '.join(cell)}]" for cell in itertools.product(*labels))
                self.columns[key] = self.columns[key]._replace(elements=tuple(itertools.compress(names, mask)))
                n_masked += int((~mask).sum())
        counts = [int(np.unpackbits(samples).sum()) for samples in self.samples]
        starts = np.cumsum([0, *counts]).tolist()
        self.parts = [Part(count, self.name, start) for count, start in zip(counts, starts, strict=False)]
        self.details = {"masked_cells": n_masked, "masked_samples": self.base.starts[-1] - starts[-1]}

    def read(self, part: int, names: Sequence[str]) -> Any:
        cells = self.base.read(part, [name for name in names if name not in self.axes])
        return Task(None, _unmasked, cells, names, self.base.starts[part], self.samples[part], self.cells, self.axes)

    def unstack_features(self, values: np.ndarray, feature_names: Sequence[str]) -> Any:
        position = {name: i for i, name in enumerate(feature_names)}
        leading = {1: (), 2: ("node",), 3: ("row", "column")}[values.ndim]
        patterns = {}
        for key, template in self.template.items():
            flat = np.full((*values.shape[:-1], template.size), np.nan)
            names = self.columns[key].elements if template.ndim else (key,)
            flat[..., self.cells.get(key, [0])] = values[..., [position[name] for name in names or ()]]
            shaped = flat.reshape(values.shape[:-1] + template.shape)
            patterns[key] = xr.DataArray(shaped, template.coords, (*leading, *template.dims), name=key)
        return xr.Dataset(patterns) if len(patterns) > 1 else patterns.popitem()[1]

    def unstack_samples(self, values: np.ndarray) -> Any:
        pairs = zip(self.samples, self.base.parts, strict=True)
        kept = np.concatenate([np.unpackbits(packed, count=part.n_rows) for packed, part in pairs]).astype(bool)
        flat = xr.Variable("sample", values).isel(sample=np.maximum(np.cumsum(kept) - 1, 0))
        flat = flat if kept.all() else flat.where(xr.Variable("sample", kept))
        return xr.DataArray(flat.data.reshape([len(axis) for axis in self.axes.values()]), self.axes, list(self.axes))


def as_field(source: Source) -> FieldSource:
    if not isinstance(source, FieldSource):
        raise InputError(f"{source.name} is no gridded field. Open one with sample_dims.")
    return source
