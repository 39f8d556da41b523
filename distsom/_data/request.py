"""All that a call asks of its data. It is merged with the model's needs first, and then resolved once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from .expression import Expression
from .location import Location, PathLike, StorageOptions
from .recipe import Recipe
from .table import Perform, Scan

EVERY_COLUMN = "*"  # Among the columns to carry.
TEXT_OPTIONS = ("separator", "decimal", "header", "words", "encoding", "scratch")


@dataclass(frozen=True, kw_only=True)
class Request:
    # What becomes of the rows and columns.
    recipe: Recipe = field(default_factory=Recipe)
    where: Expression | None = None
    features: Sequence[str] | None = None
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)  # The label, weight and id that the user named.
    retired: Sequence[str] = ()  # Columns that have had a role. They never become features unasked.
    carried: Sequence[str] = ()  # Columns that only pass through, as their source has them.
    carries_id: bool = False  # Whether the id is to join them, whichever column that is.
    beside: Mapping[str, object] = field(default_factory=dict)  # Arguments, such as y, that hold their own values.
    samples: object = None  # A sample sheet.
    classes: Literal["own", "text"] | None = None  # Whether the label is read as classes, and as text in any case.
    prepared_alike: bool = False  # Whether the user vouches that a model's own rows were rescaled as these are.

    # What a model adds.
    model_features: Sequence[str] | None = None
    recalled: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Its roles, for the columns that exist.
    has_model_recipe: bool = False  # Whether `recipe` is a model's, with what that has learnt.

    # How the source is read. These are settled when it is opened.
    sample_dims: Sequence[str] | None = None
    table: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    words: Sequence[str] | None = None  # Spellings of a missing cell, such as NA, that are words in this file.
    encoding: str | None = None
    unwraps_names: bool = False  # Whether a line break in a column's name is a blank, as in a workbook.
    absent_chunks: str | None = None
    scratch: PathLike | None = None
    sources: Sequence[Location] = ()  # The files, folders and globs that were given.
    storage_options: StorageOptions = field(default=None, repr=False)
    names_a_file: Callable[[str], bool] | None = None  # For a sample sheet, whether a cell is the name of a data file.
    scan: Scan  # Ways to make a pass, for a reader that needs one.
    perform: Perform

    @property
    def all_roles(self) -> dict[str, Sequence[str]]:
        return {**self.recalled, **self.roles}

    @property
    def needed(self) -> list[str]:
        """The raw columns that the recipe and the condition name."""
        return [*self.recipe.needed, *(self.where.columns if self.where else ())]

    @property
    def matched_with_text(self) -> list[str]:
        """The columns that an expression tests for being equal to quoted text."""
        expressions = filter(None, [*self.recipe.derive.values(), self.where])
        return [name for expression in expressions for name in expression.text_columns]

    @property
    def wanted(self) -> Sequence[str] | None:
        """Every column that the job names, if it names its features."""
        features = None if EVERY_COLUMN in self.carried else self.features or self.model_features
        with_role = [name for names in self.all_roles.values() for name in names]
        return features and [*features, *self.needed, *with_role, *self.carried]

    def merged(self, call: "Request") -> "Request":
        """With what one call asks. A column whose role the call gives to another is retired."""
        replaced = [name for role in call.roles for name in self.roles.get(role, ())]
        merged = replace(
            self,
            roles={**self.roles, **call.roles},
            retired=(*self.retired, *replaced),
            classes=call.classes,
            beside=call.beside,
            storage_options=call.storage_options or self.storage_options,
        )
        return merged.carrying([*call.carried, *(merged.all_roles.get("id", ()) if call.carries_id else ())])

    def carrying(self, names: Iterable[str]) -> "Request":
        return replace(self, carried=tuple(dict.fromkeys([*self.carried, *names])))
