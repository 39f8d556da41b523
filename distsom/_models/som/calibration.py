"""What each node of a map predicts."""

from dataclasses import dataclass

import numpy as np

from ..._data import Columns
from ..._numerics import Array
from ..._quantizer import Attributes

NO_LABELS = "No row has a label, so there is nothing to predict from."


@dataclass(frozen=True, eq=False, kw_only=True)
class Calibration:
    values: Array  # (nodes, outputs): the share of each class, or the median of each target.
    support: Array  # (nodes, 1) for classes, and else (nodes, targets): the weight of the node's own labelled rows.
    classes: Array | None = None
    spread: Array | None = None  # (nodes, targets)
    target_names: Array | None = None

    def results(self, node: Array, prediction: Array) -> Columns:
        if self.spread is None or self.target_names is None:
            return {"prediction": prediction, "support": at_nodes(self.support[:, 0], node, 0)}
        results = {}
        for place, name in enumerate(self.target_names):
            suffix = f"_{name}" * (len(self.target_names) > 1)
            results[f"prediction{suffix}"] = at_nodes(self.values[:, place], node)
            results[f"support{suffix}"] = at_nodes(self.support[:, place], node, 0)
            results[f"spread{suffix}"] = at_nodes(self.spread[:, place], node)
        return results

    def attributes(self, shape: tuple[int, int]) -> dict[str, Array | None]:
        """Where there is one number for each node, the array has just the grid's shape."""

        def on_grid(values: Array) -> Array:
            return values.reshape(shape if values.shape[1] == 1 else (*shape, -1))

        if self.spread is None:
            shares = self.values.reshape(*shape, -1)
            return {"classes_": self.classes, "node_probabilities_": shares, "node_support_": on_grid(self.support)}
        numbers = {"node_values_": self.values, "node_spread_": self.spread, "node_support_": self.support}
        return {name: on_grid(values) for name, values in numbers.items()} | {"target_names_": self.target_names}

    @classmethod
    def from_attributes(cls, attributes: Attributes, n_nodes: int) -> "Calibration | None":
        def by_node(name: str) -> Array:
            return np.array(attributes[name]).reshape(n_nodes, -1)

        if "node_probabilities_" in attributes:
            classes = np.array(attributes["classes_"])
            return cls(values=by_node("node_probabilities_"), support=by_node("node_support_"), classes=classes)
        if "node_values_" not in attributes:
            return None
        values, support, spread = map(by_node, ("node_values_", "node_support_", "node_spread_"))
        return cls(values=values, support=support, spread=spread, target_names=np.array(attributes["target_names_"]))


def at_nodes(values: Array, node: Array, otherwise: float = np.nan) -> Array:
    """Each row's entry in a table by node. A row with no node has `otherwise`."""
    return np.concatenate([values, np.full((1, *values.shape[1:]), otherwise)])[node]
