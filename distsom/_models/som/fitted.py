"""A fitted map."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from ..._data import Columns
from ..._errors import InputError, check_choice
from ..._numerics import Array
from ..._numerics.grid import Grid
from ..._passes import Rows
from ..._quantizer import Arguments, Attributes, Fitted, History, Setup, checked_points
from ..._quantizer.fitted import quantizer_of
from .calibration import Calibration, at_nodes

NARROW_SIGMA = 0.4  # Under a radius below this, a node follows its own rows alone.


def parse_grid(arguments: Arguments, shape: Sequence[int]) -> Grid:
    check_choice("topology", arguments["topology"], ("rectangular", "hexagonal"))
    check_choice("toroidal", arguments["toroidal"], (False, True))
    grid = Grid((int(shape[0]), int(shape[1])), arguments["topology"] == "hexagonal", arguments["toroidal"])
    if grid.hexagonal and grid.toroidal and grid.shape[0] > 1 and grid.shape[0] % 2:
        raise InputError(f"A hexagonal, toroidal grid needs an even number of rows, not {grid.shape[0]}.")
    return grid


def default_sigma(shape: Sequence[int]) -> float:
    return max(max(shape) / 4, 1.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedMap(Fitted):
    levels, task_prefix = ("node", "group"), "som"
    grid: Grid
    history: History = ()
    hits: Array | None = None  # For each node, in the last epoch.
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.groups is not None and np.shape(self.groups) not in (self.grid.shape, (self.grid.size,)):
            raise InputError(f"node_groups_ must have the shape {self.grid.shape}, not {np.shape(self.groups)}.")
        if self.hits is not None and self.hits.shape != (self.grid.size,):
            raise InputError("node_hits_ must have one number for each node.")
        if own := self.calibration:
            n_outputs = len(own.target_names if own.classes is None else own.classes)  # type: ignore[arg-type]
            if own.values.shape != (self.grid.size, n_outputs) or len(own.support) != self.grid.size:
                raise InputError("The nodes' predictions do not fit the map.")
            shapes = [(*own.values.shape, *last) for last in ((), (self.n_features,), (2,))]
            if own.lines and [part.shape for part in own.lines] != shapes:
                raise InputError("node_intercepts_, node_slopes_ and node_limits_ do not fit the map.")

    @property
    def takes_sparse(self) -> bool:
        return not (self.calibration and self.calibration.lines)

    @property
    def codebook(self) -> Array:
        return self.quantizer.nodes.reshape(*self.grid.shape, -1)

    @property
    def distortion_sigma(self) -> float:
        return max(self.setup.arguments["sigma_start"] or default_sigma(self.grid.shape), 1)

    def prototypes(self) -> Array:
        return super().prototypes().reshape(self.codebook.shape)

    def pooled_weights(self, weights: Array) -> Array:
        if not self.history:
            return weights
        return self.grid.smooth(weights, self.history[-1]["sigma"], self.setup.arguments["neighborhood"] == "bubble")

    @property
    def _predicts_labels(self) -> bool:
        return self.setup.model != "SOM"

    def _choices(self) -> Attributes:
        own = self.calibration
        return {"node_model": "linear" if own.lines else "median"} if own and own.classes is None else {}

    def calibrated(self) -> Calibration:
        if self.calibration is None:
            raise NotFittedError("This map's nodes have no labels yet. Call fit or calibrate.")
        return self.calibration

    def outputs(self, rows: Rows) -> Array:
        """From each row's node: the shares of the classes, or for each target its line's value or its median."""
        if lines := self.calibrated().lines:
            return lines.values(rows.normalized, self.quantizer.nodes, rows.match.node)
        return at_nodes(self.calibrated().values, rows.match.node)

    def predict(self, rows: Rows) -> Array:
        if not self._predicts_labels:
            return rows.match.node
        own = self.calibrated()
        if own.classes is None:
            return self.outputs(rows)[:, 0] if own.values.shape[1] == 1 else self.outputs(rows)
        return self._classes_at(rows, own.classes, at_nodes(own.values.argmax(axis=1), rows.match.node, -1))

    def results(self, rows: Rows) -> Columns:
        node, distance, _ = rows.match
        row, column = self.grid.row_and_column(node)
        results = {"node": node, "row": row, "column": column, "distance": distance}
        if self.groups is not None:
            no_group = np.array(-1 if self.groups.dtype.kind in "iuf" else None)
            results["group"] = np.append(self.groups, no_group)[node]
        results |= self._outliers(rows.match)
        return results | self.calibrated().results(node, self.predict(rows)) if self._predicts_labels else results

    def imputed(self, rows: Rows) -> Array:
        search, cells = self.quantizer.search, rows.normalized
        node = search.nearest(cells).node
        estimates = self.quantizer.normalization.invert(search.estimate(cells, node), rows.features)
        estimates[:, list(self.setup.empty_features)] = np.nan
        return np.where(np.isnan(rows.features) & (node >= 0)[:, None], estimates, rows.features).astype(cells.dtype)

    def labels(self) -> dict[str, Array | None]:
        groups = None if self.groups is None else pd.unique(np.ravel(self.groups))
        return {"group": groups, "prediction": self.calibration.classes if self.calibration else None}

    def _own_attributes(self) -> Attributes:
        limits = None if self.outlier_limits is None else self.outlier_limits.reshape(self.grid.shape)
        own = {"codebook_": self.codebook, "history_": list(self.history), "node_groups_": self.groups}
        own |= self.calibration.attributes(self.grid.shape) if self.calibration else {}
        hits = None if self.hits is None else self.hits.reshape(self.grid.shape)
        return own | {"outlier_limits_": limits, "node_hits_": hits}

    @classmethod
    def _own_fields(cls, setup: Setup, attributes: Attributes) -> dict[str, Any]:
        codebook = checked_points("codebook_", attributes["codebook_"], attributes["n_features_in_"], (3,))
        return {
            "quantizer": quantizer_of(setup, codebook),
            "grid": parse_grid(setup.arguments, codebook.shape[:2]),
            "history": tuple(attributes.get("history_", ())),
            "hits": np.array(attributes["node_hits_"], np.float64).ravel() if "node_hits_" in attributes else None,
            "calibration": Calibration.from_attributes(attributes, codebook[..., 0].size),
            "groups": np.array(attributes["node_groups_"]) if "node_groups_" in attributes else None,
        }
