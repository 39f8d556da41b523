"""What each node of a map predicts."""

from dataclasses import dataclass

import numpy as np

from ..._data import Columns
from ..._numerics import Array
from ..._numerics.node_lines import NodeLines
from ..._quantizer import Attributes

NODE_MODELS = ("auto", "median", "linear")
NO_LABELS = "No row has a label, so there is nothing to predict from."


@dataclass(frozen=True, eq=False, kw_only=True)
class Calibration:
    values: Array  # (nodes, outputs): the share of each class, or the median of each target.
    support: Array  # (nodes, 1) for classes, and else (nodes, targets): the weight of the node's own labelled rows.
    classes: Array | None = None
    spread: Array | None = None  # (nodes, targets)
    target_names: Array | None = None
    lines: NodeLines | None = None  # With these, they predict in place of the medians.

    def results(self, node: Array, prediction: Array) -> Columns:
        if self.spread is None or self.target_names is None:
            return {"prediction": prediction, "support": at_nodes(self.support[:, 0], node, 0)}
        results = {}
        for place, name in enumerate(self.target_names):
            suffix = f"_{name}" * (len(self.target_names) > 1)
            results[f"prediction{suffix}"] = prediction[:, place] if suffix else prediction
            results[f"support{suffix}"] = at_nodes(self.support[:, place], node, 0)
            results[f"spread{suffix}"] = at_nodes(self.spread[:, place], node)
        return results

    def attributes(self, shape: tuple[int, int]) -> dict[str, Array | None]:
        """With one target, or one number for each node, the array has no axis for that."""

        def on_grid(values: Array) -> Array:
            return values.reshape(*shape, *values.shape[1 + (values.shape[1] == 1) :])

        if self.spread is None:
            shares = self.values.reshape(*shape, -1)
            return {"classes_": self.classes, "node_probabilities_": shares, "node_support_": on_grid(self.support)}
        numbers = {"node_values_": self.values, "node_spread_": self.spread, "node_support_": self.support}
        numbers |= {f"node_{name}_": values for name, values in self.lines._asdict().items()} if self.lines else {}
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
        names, lines = np.array(attributes["target_names_"]), None
        if "node_slopes_" in attributes:
            slopes, limits = (by_node(name).reshape(*values.shape, -1) for name in ("node_slopes_", "node_limits_"))
            lines = NodeLines(by_node("node_intercepts_"), slopes, limits)
        return cls(values=values, support=support, spread=spread, target_names=names, lines=lines)


def at_nodes(values: Array, node: Array, otherwise: float = np.nan) -> Array:
    """Each row's entry in a table by node. A row with no node has `otherwise`."""
    return np.concatenate([values, np.full((1, *values.shape[1:]), otherwise)])[node]
