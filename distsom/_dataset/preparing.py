"""From the table that a reader gave to the one that a request asks for: the sample sheet, then the recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._data import Recipe, Request, Table
from .._data.cells import absent_names
from .._data.recipe import another_recipe
from .._data.steps.categories import with_categories
from .._data.steps.files import FilesTable, Sheet
from .._data.steps.prepared import PreparedTable
from .._errors import InputError, listing


def prepared_table(
    source: Table, request: Request, sheet: Sheet | None
) -> tuple[Table, Sequence[str] | None, Mapping[str, Sequence[str]]]:
    """With the names of its features, if they are chosen, and of the columns in each role."""
    table = source.for_request(request)
    table = FilesTable(table, sheet) if table.files else table
    recipe, features = _under_model(request, table) if request.has_model_recipe else (request.recipe, request.features)
    steps, roles = _steps_left(recipe, table), _roles(request, recipe, table)
    if (before := replace(steps, categorical=())) or request.where:
        table = PreparedTable(table, before, request, roles)
    return with_categories(table, steps, request.scan) if steps.categorical else table, features, roles


def _roles(request: Request, recipe: Recipe, raw: Table) -> dict[str, Sequence[str]]:
    """The user's come before those that the file names, and those before the ones that a model recalls."""
    recalled = {
        role: names
        for role, names in request.recalled.items()
        if raw.named and set(absent_names(raw, names)) <= recipe.derive.keys()
    }
    return {**recalled, **raw.roles, **request.roles}


def _steps_left(recipe: Recipe, raw: Table) -> Recipe:
    """A converted file has been through its recipe. Only its levels may be other than a model's."""
    done = raw.recipe
    if not done:
        return recipe
    if recipe and recipe != done:
        raise another_recipe(f"The converted data {raw.name}", done, "this job", recipe)
    differs = recipe.levels and recipe.levels != done.levels
    return Recipe(categorical=recipe.categorical, levels=recipe.levels) if differs else Recipe()


def _under_model(request: Request, raw: Table) -> tuple[Recipe, Sequence[str] | None]:
    """The steps of a model's recipe that this table needs, and the features to choose before the model's own."""
    recipe, features = request.recipe, request.model_features
    if features is None:  # Columns then go by position, and other data may have others that are no features.
        return replace(recipe, spared=()), request.features
    if not raw.named and (named := [*recipe.needed, *{*recipe.spared} & {*features}]):
        raise InputError(
            f"The model has a recipe that needs columns by name, such as {listing(named)}. Pass a frame or a file."
        )
    known = {*features, *(name.partition("[")[0] for name in features), *recipe.categorical}
    if foreign := [name for name in request.features or () if name not in {*known, *recipe.needed, *recipe.derive}]:
        raise InputError(f"The model was fitted on {listing(features)}, not on {listing(foreign)}.")
    if not raw.recipe:
        return _without_idle_steps(recipe, known, raw), None
    # A converted file has features for its own levels, in whose place the model's are made.
    ones = {f"{name}={level}" for name, levels in recipe.levels.items() for level in levels}
    return recipe, None if recipe.levels == raw.recipe.levels else [name for name in features if name not in ones]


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
    codes = {name: own for name, own in recipe.missing_by_column.items() if name in wanted or name not in lacking}
    return replace(recipe, derive=derive, rescale=rescale, missing_by_column=codes)
