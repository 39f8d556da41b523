"""Maps in the files of other programs."""

import json
from typing import NamedTuple

import numpy as np

from ..._data import Location
from ..._data.location import reading
from ..._data.readers.text.cells import to_numbers
from ..._data.readers.text.pieces import read_batches
from ..._data.replacing import FileKind
from ..._data.staging import written_whole
from ..._errors import InputError, warn
from ..._numerics import Array
from ..._quantizer import Arguments, Normalization, Setup
from ..._quantizer.normalizations import PerColumn, parse_normalization
from ..._store.archive import MAX_UNPACKED
from .fitted import FittedMap

_AMBER_STATISTICS = {"zscore": ("mean", "std"), "robust": ("median", "iqr"), "01scale": ("lo", "rng")}
SOM_PAK_FILE = FileKind.starting_with("a SOM_PAK codebook", rb"(\s*#[^\n]*\n)*\s*\d+\s+(rect|hexa)\s")


class ForeignMap(NamedTuple):
    codebook: Array
    arguments: Arguments  # Those of `SOM` that the file settles.
    normalization: Normalization
    feature_names: list[str] | None = None


def check_fits_som_pak(setup: Setup, target: Location, lossy: bool) -> None:
    """Refuse a map whose rows would match other nodes in that file."""
    if not setup.model.startswith("SOM") or target.suffix != ".cod":
        raise InputError(f"Cannot write a {setup.model} to {target}. Use .npz, or for a map .cod.")
    settings = {
        f"normalization={setup.normalization.name!r}": setup.normalization.name != "none",
        f"distance={setup.arguments['distance']!r}": setup.arguments["distance"] != "euclidean",
        "feature_weights": setup.feature_weights is not None,
        "the recipe's rescaling or compensation": setup.recipe.changes_units,
    }
    if (lost := [name for name, is_used in settings.items() if is_used]) and not lossy:
        raise InputError(
            f"A .cod file cannot record {' or '.join(lost)}, so rows would match other nodes. Use .npz. To write the "
            "prototypes all the same from a fitted map, pass lossy=True."
        )


def write_som_pak(fitted: FittedMap, target: Location, lossy: bool) -> None:
    """A SOM_PAK codebook holds prototypes in the original units, and of the settings only the grid."""
    check_fits_som_pak(fitted.setup, target, lossy)
    arguments = fitted.setup.arguments
    parts = {
        "that its edges wrap": fitted.grid.toroidal,
        "its recipe": bool(fitted.setup.recipe),
        "its predictions": fitted.calibration is not None,
        "its limits for outliers": fitted.outlier_limits is not None,
    }
    if (lost := [name for name, is_there in parts.items() if is_there]) and not lossy:
        warn(f"{target} holds the map's nodes, but cannot record {' or '.join(lost)}.")
    rows, columns, width = fitted.codebook.shape
    header = f"{width} {arguments['topology'][:4]} {columns} {rows} {arguments['neighborhood']}"
    if fitted.feature_names is not None:
        header += "\n#n " + " ".join("_".join(name.split()) or "_" for name in fitted.feature_names)
    with written_whole(target, SOM_PAK_FILE) as file:
        np.savetxt(file, fitted.prototypes().reshape(-1, width), "%.17g", header=header, comments="", encoding="utf-8")


def read_som_pak(file: Location) -> ForeignMap:
    pieces = []
    for batch in read_batches(file):
        shape = batch.shape
        if not shape.grid or None in shape.grid[:3]:
            raise InputError(f"{file} is no SOM_PAK codebook: its first line should be like '3 rect 8 5 gaussian'.")
        nodes = to_numbers(batch.cells, ".")[0].reshape(-1, len(shape.names))[:, :-2]  # The label and weight go.
        if not np.isfinite(nodes).all():
            row, column = np.argwhere(~np.isfinite(nodes))[0]
            raise InputError(f"{batch.where(row, shape.names[column])} is not a number.")
        pieces.append(nodes)
    topology, columns, rows, neighborhood = shape.grid
    nodes, size = np.concatenate(pieces), (int(rows or 0), int(columns or 0))
    if len(nodes) != size[0] * size[1]:
        raise InputError(f"{file} declares {columns} × {rows} nodes, but has {len(nodes):,}.")
    arguments = {
        "topology": "hexagonal" if topology == "hexa" else "rectangular",
        "neighborhood": "bubble" if neighborhood == "bubble" else "gaussian",
    }
    return ForeignMap(nodes.reshape(*size, -1), arguments, Normalization(), shape.names[:-2] if shape.named else None)


def amber_arguments(distance: str, dtw_band: int | None, neighbourhood: float) -> Arguments:
    return {
        "distance": distance,
        "dtw_band": dtw_band if distance == "dtw" else None,
        "sigma_start": max(neighbourhood, 1),
    }


def read_amber(file: Location) -> ForeignMap:
    with reading(file, "a map that AMBER saved"), file.open() as stream:
        if file.fs.size(file.path) > MAX_UNPACKED:
            raise ValueError(f"it is larger than the limit of {MAX_UNPACKED:,} bytes")
        saved = json.load(stream)["model"][0]
        codebook, kind = np.array(saved["weights"], np.float64), parse_normalization(saved["normalization"])
        normalization = kind()
        if issubclass(kind, PerColumn):
            center, scale = (np.array(saved["norm_params"][name], float) for name in _AMBER_STATISTICS[kind.name])
            if not center.shape == scale.shape == codebook.shape[-1:] or not np.isfinite([center, scale]).all():
                raise ValueError("its norm_params do not fit its weights")
            normalization = kind(center, np.where(scale > 0, scale, 1))
        arguments = amber_arguments(saved["distance"], saved.get("dtw_band"), saved["neighbourhood"])
    return ForeignMap(codebook, {**arguments, "normalization": kind.name}, normalization)
