"""Maps in the files of other programs."""

import json
import warnings
from typing import Any

import numpy as np

from .._data.location import Location, reading, written_whole
from .._data.text.batches import read_batches
from .._data.text.cells import to_numbers
from .._errors import InputError
from .._numerics.normalize import ALIASES, PER_COLUMN, Normalizer
from .archive import MAX_UNPACKED
from .som import SOM

_AMBER_STATISTICS = {"zscore": ("mean", "std"), "robust": ("median", "iqr"), "01scale": ("lo", "rng")}


def export_model(som: Any, target: Location) -> None:
    """A SOM_PAK codebook holds prototypes in the original units, and of the settings only the grid."""
    if not isinstance(som, SOM) or not target.name.lower().endswith(".cod"):
        raise InputError(f"Cannot write a {type(som).__name__} to {target}. Use .npz, or for a map .cod.")
    usual = {"distance": "euclidean", "normalization": "none", "toroidal": False}
    if lost := [f"{name}={getattr(som, name)!r}" for name, value in usual.items() if getattr(som, name) != value]:
        warnings.warn(f"A .cod file cannot record {', '.join(lost)}, so rows may match other nodes.", stacklevel=3)
    rows, columns, width = som.codebook_.shape
    header = f"{width} {som.topology[:4]} {columns} {rows} {som.neighborhood}"
    if hasattr(som, "feature_names_in_"):
        header += "\n#n " + " ".join("_".join(name.split()) or "_" for name in som._feature_names())
    with written_whole(target) as file:
        np.savetxt(file, som.prototypes().reshape(-1, width), "%.17g", header=header, comments="", encoding="utf-8")


def import_som_pak(file: Location) -> SOM:
    pieces = []
    for batch in read_batches(file, None, None, None, None):
        shape, width = batch.shape, len(batch.shape.names)
        if not shape.grid or None in shape.grid[:3]:
            raise InputError(f"{file} is no SOM_PAK codebook: its first line should be like '3 rect 8 5 gaussian'.")
        nodes = to_numbers(batch.cells, ".")[0].reshape(-1, width)[:, :-1]
        if not np.isfinite(nodes).all():
            row, column = np.argwhere(~np.isfinite(nodes))[0]
            raise InputError(f"{batch.where(row, shape.names[column])} is not a number.")
        pieces.append(nodes)
    topology, columns, rows, neighborhood = shape.grid
    nodes, size = np.concatenate(pieces), (int(rows or 0), int(columns or 0))
    if len(nodes) != size[0] * size[1]:
        raise InputError(f"{file} declares {columns} × {rows} nodes, but has {len(nodes):,}.")
    som = SOM.from_codebook(
        nodes.reshape(*size, -1),
        topology="hexagonal" if topology == "hexa" else "rectangular",
        neighborhood="bubble" if neighborhood == "bubble" else "gaussian",
    )
    if shape.named:
        som.feature_names_in_ = np.array(shape.names[:-1], object)
    return som


def import_amber(file: Location) -> SOM:
    with reading(file, "a map that AMBER saved"), file.open() as stream:
        if file.fs.size(file.path) > MAX_UNPACKED:
            raise ValueError(f"it is larger than the limit of {MAX_UNPACKED:,} bytes")
        saved = json.load(stream)["model"][0]
        kind = ALIASES.get(saved["normalization"], saved["normalization"])
        som = SOM.from_codebook(
            saved["weights"],
            distance=saved["distance"],
            dtw_band=saved.get("dtw_band") if saved["distance"] == "dtw" else None,
            sigma_start=max(saved["neighbourhood"], 1),
            normalization="none" if kind in PER_COLUMN else kind,
        )
        if kind in PER_COLUMN:
            center, scale = (np.array(saved["norm_params"][name], float) for name in _AMBER_STATISTICS[kind])
            if not center.shape == scale.shape == (som.n_features_in_,) or not np.isfinite([center, scale]).all():
                raise ValueError("its norm_params do not fit its weights")
            som.normalization, som._normalizer = kind, Normalizer(kind, center, np.where(scale > 0, scale, 1))
    return som
