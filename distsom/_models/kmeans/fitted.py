"""Fitted k-means."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._data import Columns
from ..._numerics import Array
from ..._passes import Rows
from ..._quantizer import Attributes, Fitted, History, Setup, checked_points
from ..._quantizer.fitted import quantizer_of


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedClusters(Fitted):
    inertia: float | None = None  # None if the centres were assigned by hand.
    history: History = ()
    mean_lengths: Array | None = None  # Under the cosine, those of the means that the centres are the directions of.
    task_prefix = "kmeans"

    @property
    def means(self) -> Array:
        """In normalised units. The lengths do not apply to centres of any other length, which a user has assigned."""
        centers, lengths = self.quantizer.nodes, self.mean_lengths
        if lengths is None or lengths.shape != (len(centers),):
            return centers
        return centers * np.where(np.isclose(np.linalg.norm(centers, axis=1), 1), lengths, 1)[:, None]

    def prototypes(self) -> Array:
        return self.setup.scaling.invert(self.means)

    def results(self, rows: Rows) -> Columns:
        return {"cluster": rows.match.node, "distance": rows.match.distance} | self._outliers(rows.match)

    def _own_attributes(self) -> Attributes:
        run = {"inertia_": self.inertia, "n_iter_": len(self.history), "history_": list(self.history)}
        own = {"cluster_centers_": self.quantizer.nodes, "outlier_limits_": self.outlier_limits}
        own |= {"mean_lengths_": self.mean_lengths}
        return own if self.inertia is None else own | run

    @classmethod
    def _own_fields(cls, setup: Setup, attributes: Attributes) -> dict[str, Any]:
        centers = checked_points("cluster_centers_", attributes["cluster_centers_"], attributes["n_features_in_"])
        history = tuple(attributes.get("history_", ()))
        lengths = np.array(attributes["mean_lengths_"], np.float64) if "mean_lengths_" in attributes else None
        found = {"inertia": attributes.get("inertia_"), "history": history, "mean_lengths": lengths}
        return {"quantizer": quantizer_of(setup, centers), **found}
