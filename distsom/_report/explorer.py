"""The data behind the map that answers to the pointer. Each part has a bounded size, and says what it leaves out."""

import base64
from collections.abc import Sequence

import matplotlib as mpl
import numpy as np

from .._drawing.categories import borders, coloured_first, group_codes, group_colours, label_colours, name_places
from .._drawing.common import cell_outline
from .._models.som.fitted import FittedMap
from .._numerics import Array
from .._passes.labels import LabelCounts
from .._passes.results import MapQuality, plain
from .findings import Findings, most_varied
from .tables import Parts, counts_by_column

MOST_NODES = 2**14
_MOST_NUMBERS, _MOST_FEATURES, _MOST_COUNTS, _MOST_PIXELS = 80_000, 2000, 30_000, 750_000


def _short(values: Array | list[float]) -> list[float | None]:
    return plain(
        [float(f"{value:.5g}") if abs(value) < 1e4 else round(value, 0) for value in np.ravel(values).tolist()]
    )


def _kind(title: str, found: LabelCounts, most_counts: int) -> dict[str, object]:
    """A label or a column of `by`: for each node, its commonest values with their rows."""
    counts, per_node = found.counts, []
    most = counts.nnz if counts.nnz <= most_counts else max(most_counts // counts.shape[0], 1)
    for start, stop in zip(counts.indptr, counts.indptr[1:], strict=False):
        top = start + np.argsort(-counts.data[start:stop], kind="stable")[:most]
        per_node.append([(int(counts.indices[at]), float(f"{counts.data[at]:.10g}")) for at in top if counts.data[at]])
    used = {code: place for place, code in enumerate(sorted({code for own in per_node for code, _ in own}))}
    coloured = coloured_first(np.array([used[own[0][0]] if own else None for own in per_node], object)).tolist()
    return {
        "title": title,
        "names": [str(found.classes[code])[:80] for code in used],
        "counts": [[[used[code], int(n) if n.is_integer() else n] for code, n in own] for own in per_node],
        "colours": list(zip(coloured, label_colours(len(coloured)), strict=True)),
        "most": most if most < counts.nnz else None,
    }


def _kinds(found: Findings) -> list[dict[str, object]]:
    kinds = [("label", found.labels)] if found.labels else []
    kinds += counts_by_column(found).items()
    return [_kind(title, counts, _MOST_COUNTS // len(kinds)) for title, counts in kinds]


def _groups(som: FittedMap, found: Findings) -> dict[str, object] | None:
    if som.groups is None or (parts := Parts.of(som, found)) is None:
        return None
    codes, names = group_codes(som.groups)[0], parts.names
    return {
        "codes": plain(codes),
        "names": names,
        "colours": group_colours(len(names)),
        "borders": "".join(
            "M{:.4g} {:.4g} {:.4g} {:.4g}".format(*side.round(2).ravel()) for side in borders(som.grid, codes)
        ),
        "named": plain(name_places(som.grid, codes)),
    }


def _images(prototypes: Array, shape: Sequence[int] | None) -> dict[str, object] | None:
    """Each value is one byte."""
    if not shape or prototypes.size > _MOST_PIXELS:
        return None
    levels = np.round((prototypes - prototypes.min()) / (np.ptp(prototypes) or 1) * 255).astype(np.uint8)
    return {"shape": plain(shape), "levels": base64.b64encode(levels.tobytes()).decode()}


def explorer(som: FittedMap, found: Findings, image_shape: Sequence[int] | None) -> dict[str, object]:
    grid, quality, moments = som.grid, found.quality, found.summary.moments
    assert isinstance(quality, MapQuality)
    prototypes = som.prototypes().reshape(grid.size, -1)
    prototypes = np.where(np.abs(prototypes) < 1e-12 * np.abs(prototypes).max(axis=0), 0, prototypes)  # Only rounding.
    images = _images(prototypes, image_shape)
    chosen = most_varied(som, min(_MOST_NUMBERS // grid.size // (8 if images else 1) + 1, _MOST_FEATURES))
    measured = found.measured and np.where(found.measured.weight > 0, found.measured.mean, np.nan)
    return {
        "columns": grid.shape[1],
        "hexagonal": grid.hexagonal,
        "outline": plain(cell_outline(grid.hexagonal).round(4)),
        "hits": plain(quality.hits.ravel()),
        "error": _short(quality.quantization_error_map),
        "ridge": _short(quality.u_matrix[::2, ::2]),
        "measured": None if measured is None else _short(measured),
        "groups": _groups(som, found),
        "kinds": _kinds(found),
        "nFeatures": som.n_features,
        "features": [som.names[place][:80] for place in chosen],
        "values": [_short(prototypes[:, place]) for place in chosen],
        "means": _short(moments.mean[0, chosen]),
        "spreads": _short(np.sqrt(moments.variance[0, chosen])),
        "images": images,
        "palette": [mpl.colors.to_hex(color) for color in mpl.colormaps["viridis"](np.linspace(0, 1, 64))],
    }
