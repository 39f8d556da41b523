"""Fitted k-means."""

from dataclasses import dataclass
from typing import Any

from ..._data import Columns
from ..._passes import Rows
from ..._quantizer import Attributes, Fitted, History, Setup, checked_points
from ..._quantizer.fitted import quantizer_of


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedClusters(Fitted):
    inertia: float | None = None  # None if the centres were assigned by hand.
    history: History = ()
    task_prefix = "kmeans"

    def results(self, rows: Rows) -> Columns:
        return {"cluster": rows.match.node, "distance": rows.match.distance} | self._outliers(rows.match)

    def _own_attributes(self) -> Attributes:
        run = {"inertia_": self.inertia, "n_iter_": len(self.history), "history_": list(self.history)}
        own = {"cluster_centers_": self.quantizer.nodes, "outlier_limits_": self.outlier_limits}
        return own if self.inertia is None else own | run

    @classmethod
    def _own_fields(cls, setup: Setup, attributes: Attributes) -> dict[str, Any]:
        centers = checked_points("cluster_centers_", attributes["cluster_centers_"], attributes["n_features_in_"])
        history = tuple(attributes.get("history_", ()))
        return {"quantizer": quantizer_of(setup, centers), "inertia": attributes.get("inertia_"), "history": history}
