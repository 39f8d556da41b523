"""The data behind the map that answers to the pointer."""

import base64
from collections.abc import Sequence

import matplotlib as mpl
import numpy as np

from .._drawing import cell_outline
from .._numerics import Array
from .._quantizer.fitted import FittedMap
from .._statistics.labels import LabelCounts
from .._statistics.results import MapQuality, plain

_MOST_NUMBERS = 2**19  # of prototypes listed as numbers; beyond that, each value is one byte of a picture
_MOST_BYTES = 2**23
_LABELS_PER_NODE = 5


def _short(values: Array | list[float]) -> list[float | None]:
    return plain([float(f"{value:.5g}") for value in np.ravel(values)])


def _labels(found: LabelCounts) -> dict[str, object]:
    counts, per_node = found.counts, []
    for start, stop in zip(counts.indptr, counts.indptr[1:], strict=False):
        top = start + np.argsort(-counts.data[start:stop], kind="stable")[:_LABELS_PER_NODE]
        per_node.append([[int(counts.indices[at]), round(float(counts.data[at]), 4)] for at in top if counts.data[at]])
    return {"classes": [str(name) for name in found.classes], "labels": per_node}


def explorer(
    som: FittedMap, quality: MapQuality, labels: LabelCounts | None, names: Sequence[str], image: Sequence[int] | None
) -> dict[str, object]:
    grid = som.grid
    prototypes = som.prototypes().reshape(grid.size, -1)
    centers, outline = grid.positions(), cell_outline(grid.hexagonal)
    low, high = centers.min(axis=0) + outline.min(axis=0), centers.max(axis=0) + outline.max(axis=0)
    nodes: dict[str, object] = {
        "columns": grid.shape[1],
        "hits": plain(quality.hits.ravel()),
        "error": _short(quality.quantization_error_map),
        "ridge": _short(quality.u_matrix[::2, ::2]),
        "groups": [str(group) for group in np.ravel([] if som.groups is None else som.groups)],
        "palette": [mpl.colors.to_hex(color) for color in mpl.colormaps["viridis"](np.linspace(0, 1, 64))],
        **(_labels(labels) if labels else {}),
    }
    if len(names) <= 100 and prototypes.size <= _MOST_NUMBERS:
        nodes |= {"names": list(names), "numbers": _short(prototypes)}
    if image or "names" not in nodes or len(names) > 12:
        step = -(-prototypes.size // _MOST_BYTES)
        least, span = prototypes.min(), np.ptp(prototypes)
        levels = np.round((prototypes[:, ::step] - least) / (span or 1) * 255).astype(np.uint8)
        nodes |= {"levels": base64.b64encode(levels.tobytes()).decode(), "range": _short([least, least + span])}
        nodes["image"] = plain(image) if step == 1 else None
    return {
        "box": " ".join(f"{value:.3f}" for value in (*low, *(high - low))),
        "cells": [f"M{x + outline[0, 0]:.3f} {y + outline[0, 1]:.3f}" for x, y in centers],
        "outline": "l" + " ".join(f"{step:.4g}" for step in np.diff(outline, axis=0).round(4).ravel()) + "z",
        "nodes": nodes,
    }
