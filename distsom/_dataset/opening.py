"""From a source and a request to a selection: the files, the sample sheet, the recipe and the roles, in that order."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from .._data.cells import absent_names
from .._data.expression import parse
from .._data.location import Location, StorageOptions
from .._data.readers import is_path, open_table
from .._data.readers.text.matrix import read_matrix
from .._data.recipe import OPTIONS, Recipe, another_recipe
from .._data.request import TEXT_OPTIONS, Request
from .._data.selection import Selection
from .._data.spillover import Spillover, is_keyword
from .._data.steps.categories import with_categories
from .._data.steps.files import FilesTable, Sheet, file_name_test
from .._data.steps.prepared import PreparedTable
from .._data.table import Table
from .._errors import InputError, check_choice, listing
from .._execution.reading import perform, scan, scan_here

_NAMING = ("features", "label", "weight", "id", "sample_dims", "words")  # The options that hold names.
COLUMN_ROLES = ("label", "weight", "id")

Names: TypeAlias = str | Sequence[str]


def as_names(value: Names | int | Sequence[int]) -> list[str]:
    return [str(value)] if isinstance(value, str | int) else [str(name) for name in value]


def parse_recipe(options: Mapping[str, object]) -> Recipe:
    given = {name: options.get(name) for name in OPTIONS}
    if is_path(given["spillover"]) and not is_keyword(given["spillover"]):
        file = Location.of(given["spillover"])
        given["spillover"] = Spillover.from_frame(read_matrix(file), f"The matrix {file}")
    return Recipe.parse(**given)


def parse_request(options: Mapping[str, Any]) -> Request:
    """From the options of `open_dataset`."""
    names = {key: as_names(options[key]) for key in _NAMING if options.get(key) is not None}
    check_choice("absent_chunks", options.get("absent_chunks"), (None, "fill"))
    plain = {name: options.get(name) for name in ("table", "absent_chunks", *TEXT_OPTIONS) if name not in _NAMING}
    return Request(
        recipe=parse_recipe(options),
        where=None if options.get("where") is None else parse(options["where"], "where"),
        features=names.get("features"),
        roles={role: names[role] for role in COLUMN_ROLES if role in names},
        prepared_alike=bool(options.get("prepared_alike")),
        sample_dims=names.get("sample_dims"),
        words=names.get("words"),
        scan=scan,
        perform=perform,
        **plain,  # type: ignore[arg-type]
    )


@dataclass(frozen=True)
class Opened:
    """A source as its reader has opened it, and a request. A later call may put a further request to it."""

    source: Table
    request: Request
    sheet: Sheet | None = None
    _scans: dict[Hashable, list[Any]] = field(default_factory=dict)  # So that no request repeats another's passes.

    @classmethod
    def of(cls, source: object, request: Request, samples: object = None, options: StorageOptions = None) -> "Opened":
        """`samples` is a sample sheet, which may be `Opened` already."""
        sheet_options = options if "://" in str(samples) and is_path(samples) else None
        sheet_file = Location.of(samples, sheet_options) if is_path(samples) else None
        table = open_table(source, replace(request, has_sheet=samples is not None), options, sheet_file)
        if samples is None:
            return cls(table, request)
        if not table.files:
            raise InputError("samples has a row for each file, so the data must be given by its paths.")
        if not isinstance(samples, Opened):
            samples = cls.of(samples, _request_of_sheet(samples, request, table), options=sheet_options)
        return cls(table, request, Sheet(samples.carrying_all(), table.files, scan_here))

    def carrying_all(self) -> Table:
        """For a small table that the driver reads."""
        request = replace(self.request, features=None, scan=scan_here).carrying(self.source.visible)
        return replace(self, request=request).selection().table

    def _scan_once(self, table: Table, task_name: str, names: Sequence[str], function: Callable[..., Any]) -> list[Any]:
        request = self.request
        steps = (str(request.recipe), request.where and request.where.text, tuple(request.all_roles.get("id", ())))
        key = (task_name, tuple(names), steps, self.source.n_rows)
        if key not in self._scans:
            self._scans[key] = scan(table, task_name, names, function)
        return self._scans[key]

    def selection(self) -> Selection:
        request, table = replace(self.request, scan=self._scan_once), self.source.for_request(self.request)
        table = FilesTable(table, self.sheet) if table.files else table
        recipe, features = (
            _under_model(request, table) if request.has_model_recipe else (request.recipe, request.features)
        )
        steps, roles = _steps_left(recipe, table), _roles(request, recipe, table)
        if (before := replace(steps, categorical=())) or request.where:
            table = PreparedTable(table, before, request, roles)
        table = with_categories(table, steps, self._scan_once) if steps.categorical else table
        replaced = [name for role, names in self.source.roles.items() if names != roles[role] for name in names]
        return Selection.of(table, features, roles, [*replaced, *request.retired])


def _request_of_sheet(samples: object, request: Request, data: Table) -> Request:
    """Beside text, a sheet shares only its encoding. Beside any other format, all text options are the sheet's."""
    is_beside_text = data.details.get("format") in ("text", "SOM_PAK", "ESOM", "Excel")
    shared = () if not is_path(samples) else ("encoding", "scratch") if is_beside_text else TEXT_OPTIONS
    own = parse_request({name: getattr(request, name) for name in shared})
    return replace(own, names_a_file=file_name_test(data.files))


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
    return replace(recipe, derive=derive, rescale=rescale)
