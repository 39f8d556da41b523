"""The models and checkpoints that earlier releases stored, in the form that this one writes."""

import copy
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._errors import InputError, warn
from .._execution import Blocks
from .._passes import Rows, Statistic
from .._passes.checksum import checked_parts, digest
from .._quantizer import Arguments
from .archive import Content

_SHARED = {
    "n_passes": None,
    "normalization": "none",
    "feature_weights": None,
    "missing": "error",
    "random_state": None,
    "verbose": False,
}
_MAP = _SHARED | {
    "shape": None, "n_epochs": 20, "sigma_start": None, "sigma_end": None, "init": "pca", "distance": "euclidean",
    "dtw_band": None, "topology": "rectangular", "toroidal": False, "neighborhood": "gaussian",
}  # fmt: skip
_NETWORK = _SHARED | {"n_centers": 100, "width_scaling": 2.0, "ridge": "auto", "centers": "kmeans"}
_NETWORK |= {"basis": "gaussian", "metric": "euclidean"}
# An argument that a file, pickle or checkpoint of version 1 or 2 lacks has this value, whatever its default is now.
# None of them may change. A new argument gets the value under which a model behaves as it did without it.
FROZEN_DEFAULTS: Mapping[str, Arguments] = {
    "SOM": _MAP,
    "SOMClassifier": _MAP | {"label_weight": 0},
    "SOMRegressor": _MAP | {"label_weight": 0, "node_model": "median"},
    "KMeans": _SHARED | {
        "n_clusters": 8, "init": "k-means||", "n_init": 1, "max_iter": 300, "tol": 1e-4, "distance": "euclidean",
    },
    "RBFRegressor": _NETWORK,
    "RBFClassifier": _NETWORK,
    "RBFNetwork": {
        "n_centers": 10, "width_scaling": 1.0, "task": "regression", "n_classes": 2, "ridge": 1e-6,
        "random_state": None, "centers": "kmeans",
    },
}  # fmt: skip


def _base_name(name: str, attributes: Content) -> str:
    """Version 1 stored the name of a subclass, whose base is known by what it holds."""
    if name in FROZEN_DEFAULTS:
        return name
    if not name.isidentifier():
        raise InputError(f"it holds no known model, but {name!r}")
    if "centers_" not in attributes:
        return "SOM" if "codebook_" in attributes else "KMeans"
    return (
        "RBFNetwork" if "ridge_" not in attributes else "RBFClassifier" if "classes_" in attributes else "RBFRegressor"
    )


def _usual_distance(attributes: Content) -> Content:
    """Version 1 had none, but the history of a map tells it."""
    last = (attributes.get("history_") or [{}])[-1]
    return {"usual_distance": last["quantization_error"]} if "quantization_error" in last else {}


def upgrade_model(content: Content) -> Content:
    """Version 1 has some arguments under a key of their own. Those that only a subclass had are dropped."""
    attributes, given = content["fitted"], {**content["arguments"], **content.get("arguments_as_given", {})}
    name = _base_name(content["model"], attributes)
    if name == content["model"] and (unknown := given.keys() - FROZEN_DEFAULTS[name].keys()):
        raise InputError(f"a {name} has no argument {min(unknown)!r}")
    if name == "RBFNetwork" and "classes_" in attributes:
        given.setdefault("task", "classification")
    arguments = {key: given.get(key, default) for key, default in sorted(FROZEN_DEFAULTS[name].items())}
    return {**_usual_distance(attributes), **content, "model": name, "arguments": arguments}


def upgrade_pickle(model: str, state: Content) -> dict[str, Any]:
    """A model of version 1 has a `_normalizer` in place of an `_origin`, and followed its live arguments."""
    defaults = FROZEN_DEFAULTS[model]
    upgraded = {**defaults, **state}
    if (normalizer := upgraded.pop("_normalizer", None)) is not None:
        arguments = copy.deepcopy({name: upgraded[name] for name in sorted(defaults)})
        if not isinstance(arguments["random_state"], int | np.integer):
            arguments["random_state"] = None
        upgraded["_origin"] = arguments, normalizer._asdict(), (), _usual_distance(state)
    if upgraded.get("_origin") is not None:
        arguments, *rest = upgraded["_origin"]
        upgraded["_origin"] = dict(sorted({**defaults, **arguments}.items())), *rest
    return upgraded


def upgrade_checkpoint(stored: Content, model: str, class_name: str, settings: Arguments) -> Content:
    """For a fit of this model, which has these settings. Version 1 has a subclass under its own name and arguments."""
    if stored["model"] not in (model, class_name):
        return stored
    lacking = FROZEN_DEFAULTS.get(model, {}) if stored["model"] == model else {**settings, "n_passes": None}
    return {**stored, "model": model, "settings": {**lacking, **stored["settings"]}}


def outdated_defaults(stored: Content, arguments: Arguments, defaults: Arguments) -> Arguments:
    """Where a checkpoint was begun under a default that has changed, and the call has today's: the value then."""
    frozen = FROZEN_DEFAULTS.get(stored["model"], {})
    names = frozen if stored["version"] < 3 else stored["outdated_defaults"]
    changed = [name for name in names if name in defaults and defaults[name] != frozen[name]]
    return {
        name: frozen[name]
        for name in changed
        if stored["settings"][name] == frozen[name] and arguments[name] == defaults[name]
    }


class BlockChecksum(Statistic):
    """A checkpoint of version 1 may know its rows only by a checksum that depends on their blocks."""

    def __init__(self, stored: Content, blocks: Blocks) -> None:
        def is_as_stored(name: str, values: Sequence[int]) -> bool:
            return stored["data"][name] == digest(values)

        self.is_comparable = is_as_stored("block layout", blocks.lengths)
        self.has_same_files = bool(blocks.table.file_sizes) and is_as_stored("file sizes", blocks.table.file_sizes)
        # It adds the number of the first row even for a block that has no rows.
        empty = sum(start % 2**32 for start, length in zip(blocks.starts, blocks.lengths, strict=False) if not length)
        self.expected = stored["checksum"] - empty

    def chunk(self, rows: Rows) -> int:
        found = rows.block.start % 2**32
        for part in checked_parts(rows):
            found = zlib.crc32(np.ascontiguousarray(part).reshape(-1).data, found)
        return found

    def finalize(self, total: int) -> bool:
        """Whether the rows are taken for the same."""
        if not self.is_comparable and self.has_same_files:
            warn(
                "The checkpoint is from a release that cut these files into other blocks, so its checksum cannot be "
                "compared. The files have the same sizes and columns, and the fit resumes."
            )
        return total == self.expected if self.is_comparable else self.has_same_files
