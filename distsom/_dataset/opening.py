"""From a source to a selection: the raw table, its files' columns, the recipe, and the roles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from .._data.cells import absent_names
from .._data.expression import Expression
from .._data.location import Location, StorageOptions
from .._data.readers import is_path, open_table
from .._data.readers.format import TEXT_OPTIONS, Request
from .._data.readers.text.matrix import read_matrix
from .._data.recipe import OPTIONS, Recipe, another_recipe
from .._data.selection import Selection
from .._data.spillover import Spillover, is_keyword
from .._data.steps.categories import with_categories
from .._data.steps.files import FilesTable, Sheet, file_name_test
from .._data.steps.prepared import PreparedTable
from .._data.table import Table
from .._errors import InputError, listing
from .._execution.reading import perform, scan, scan_here


def parse_recipe(options: Mapping[str, object]) -> Recipe:
    given = {name: options.get(name) for name in OPTIONS}
    if is_path(given["spillover"]) and not is_keyword(given["spillover"]):
        file = Location.of(given["spillover"])
        given["spillover"] = Spillover.from_frame(read_matrix(file), f"The matrix {file}")
    return Recipe.parse(**given)


def _sheet_table(samples: object, request: Request, data: Table, storage_options: StorageOptions) -> Table:
    """Beside text, a sheet shares only its encoding. Beside any other format, all text options are the sheet's."""
    if isinstance(samples, Table):
        return samples
    own = Request(scan=scan, perform=perform, names_a_file=file_name_test(data.files))
    if is_path(samples):
        own = replace(own, encoding=request.encoding, scratch=request.scratch)
        if data.details.get("format") not in ("text", "SOM_PAK", "ESOM", "Excel"):
            own = replace(own, **{name: getattr(request, name) for name in TEXT_OPTIONS})
    is_remote = is_path(samples) and "://" in str(samples)
    return open_table(samples, own, storage_options if is_remote else None)


def open_raw(source: object, request: Request, samples: object = None, storage_options: StorageOptions = None) -> Table:
    is_remote = "://" in str(samples)
    sheet_file = Location.of(samples, storage_options if is_remote else None) if is_path(samples) else None
    table = open_table(source, request, storage_options, sheet_file)
    if samples is None:
        return FilesTable(table) if table.files else table
    if not table.files:
        raise InputError("samples has a row for each file, so the data must be given by its paths.")
    return FilesTable(table, Sheet(_sheet_table(samples, request, table, storage_options), table.files, scan_here))


@dataclass(frozen=True)
class Opened:
    """Raw data and what was asked of it. A model may ask for its own recipe and roles instead."""

    raw: Table
    recipe: Recipe = field(default_factory=Recipe)
    where: Expression | None = None
    features: Sequence[str] | None = None
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    prepared_alike: bool = False  # Whether the user vouches that a model's own rows were rescaled as these are.
    is_for_model: bool = False  # Whether the recipe is a model's, with what that learnt.
    measured: Sequence[str] = ()  # That model's features.

    def _steps_left(self) -> Recipe:
        """A converted file has been through its recipe. Only its levels may be other than a model's."""
        done = self.raw.recipe
        if not done:
            return self.recipe
        if self.recipe and self.recipe != done:
            raise another_recipe(f"The converted data {self.raw.name}", done, "this job", self.recipe)
        differs = self.recipe.levels and self.recipe.levels != done.levels
        return Recipe(categorical=self.recipe.categorical, levels=self.recipe.levels) if differs else Recipe()

    def table(self) -> Table:
        steps, roles = self._steps_left(), {**self.raw.roles, **self.roles}
        table, before = self.raw.for_recipe(steps) if steps else self.raw, replace(steps, categorical=())
        if before or self.where:
            spared = [name for names in roles.values() for name in names] + list(steps.categorical)
            table = PreparedTable(table, before, self.where, scan, roles.get("id", ()), spared, self.measured)
        return with_categories(table, steps, scan) if steps.categorical else table

    def selection(self) -> Selection:
        return Selection.of(self.table(), self.features, **self.roles)

    def for_model(self, recipe: Recipe, features: Sequence[str] | None) -> "Opened":
        if self.recipe and self.recipe != recipe:
            raise another_recipe("The model", recipe, self.raw.name, self.recipe)
        if features is None:  # Columns then go by position, and other data may have others that are no features.
            return replace(self, recipe=replace(recipe, spared=()), is_for_model=True)
        known = {*features, *(name.partition("[")[0] for name in features), *recipe.categorical}
        if foreign := [name for name in self.features or () if name not in {*known, *recipe.needed, *recipe.derive}]:
            raise InputError(f"The model was fitted on {listing(features)}, not on {listing(foreign)}.")
        opened = replace(self, recipe=recipe, features=None, is_for_model=True, measured=features)
        if not self.raw.recipe:
            return replace(opened, recipe=_without_idle_steps(recipe, known, self.raw))
        # A converted file has features for its own levels, in whose place the model's are made.
        ones = {f"{name}={level}" for name, levels in recipe.levels.items() for level in levels}
        plain = [name for name in features if name not in ones]
        return opened if recipe.levels == self.raw.recipe.levels else replace(opened, features=plain)


def _without_idle_steps(recipe: Recipe, features: set[str], raw: Table) -> Recipe:
    """A step that lacks its columns is no error if it gives no feature, as one that makes a label does not."""
    wanted, lacking = set(features), set(absent_names(raw, recipe.needed))
    for name, expression in reversed(list(recipe.derive.items())):
        wanted.update(expression.columns if name in wanted else ())
    for name, expression in recipe.derive.items():
        lacking.update([name] if lacking.intersection(expression.columns) else [])
    derive, rescale = (
        {name: expression for name, expression in steps.items() if name in wanted or name not in lacking}
        for steps in (recipe.derive, recipe.rescale)
    )
    return replace(recipe, derive=derive, rescale=rescale)
