"""What `explore` is going to do, and why."""

from dataclasses import dataclass, field, replace
from typing import Any

from .._data import Recipe
from .._dataset import Dataset


@dataclass
class Plan:
    data: Dataset
    features: list[str] | None = None  # Only if they are not those that the data has by itself.
    left_out: dict[str, str] = field(default_factory=dict)  # The columns that we took for no features, and why.
    steps: dict[str, object] = field(default_factory=dict)  # What we added to the recipe, as options of the data.
    arguments: dict[str, Any] = field(default_factory=dict)  # Those of `SOM`.
    n_groups: int = 0
    method: str = "ward"
    reasons: dict[str, str] = field(default_factory=dict)
    undoing: dict[str, str] = field(default_factory=dict)  # For each setting that changes the data, how to undo it.

    def change(self, setting: str, reason: str, undo: str) -> None:
        self.reasons[setting], self.undoing[setting] = reason, undo

    def add_step(self, **step: Any) -> None:
        """One option of the recipe."""
        recipe = Recipe.parse(**self.data.request.recipe.arguments() | step)
        self.steps |= {name: recipe.arguments()[name] for name in step}
        self.data = self.data.with_request(replace(self.data.request, recipe=recipe))

    def leave_out(self, columns: dict[str, str]) -> None:
        """Unless no feature would be left."""
        categories = {f"{name}=" for name in self.data.table.recipe.categorical}
        kept = [name for name in self.data.features.columns if name not in columns and name not in categories]
        if columns and (kept or categories):
            self.features, self.left_out = kept, self.left_out | columns
            self.data = self.data.with_request(replace(self.data.request, features=kept))

    def choice(self, setting: str) -> str:
        undo = self.undoing.get(setting)
        return f"{self.reasons[setting]} To undo: {undo}" if undo else self.reasons[setting]

    @property
    def changes(self) -> dict[str, str]:
        return {setting: self.choice(setting) for setting in self.undoing}
