"""One HTML page about a model and some data."""

from collections.abc import Sequence

import jinja2

from .. import __version__
from .._data.location import Location, PathLike, StorageOptions
from .._data.staging import written_whole
from .._dataset.dataset import Data
from .._drawing import check_image_shape
from .._errors import InputError
from .._estimators.base import fitted_value
from .._estimators.kmeans import KMeans
from .._estimators.rbf_base import RBF
from .._estimators.recall import matching_rows
from .._estimators.som import SOM
from .._quantizer.fitted import Fitted, FittedMap
from .._statistics.results import shown
from . import sections, wording


def write_report(
    model: SOM | KMeans | RBF,
    X: Data,
    path: PathLike,
    *,
    y: "Data | None" = None,
    sample_weight: "Data | None" = None,
    image_shape: Sequence[int] | None = None,
    storage_options: StorageOptions = None,
) -> None:
    """Write one self-contained page with a model's settings, quality and pictures on `X`, in at most two passes.

    With `image_shape`, (height, width) or (height, width, 3), a map's prototypes are shown as images.
    """
    if not isinstance(model, SOM | KMeans | RBF):
        raise InputError(f"A report needs a distsom model, not {type(model).__name__}.")
    fitted: Fitted = fitted_value(model)  # type: ignore[misc]
    label = "needed" if isinstance(model, RBF) else "wanted"
    data = matching_rows(fitted, X, y, sample_weight, storage_options, label=label)
    target = Location.of(path, storage_options)
    data.inputs.check_output(target)
    if image_shape is not None:
        if not isinstance(model, SOM):
            raise InputError("image_shape applies to a map only.")
        check_image_shape(image_shape, model.n_features_in_)
    if isinstance(model, SOM):
        content = sections.of_map(model, data, tuple(image_shape) if image_shape else None)
    else:
        content = sections.of_kmeans(model, data) if isinstance(model, KMeans) else sections.of_network(model, data)
    # The page may be sent on, so it names no folders.
    table, names = data.table, data.features.names
    source = table.name.rstrip("/").rpartition("/")[2] if table.inputs.places else table.details["format"]
    used = {"shape": fitted.grid.shape} if isinstance(fitted, FittedMap) else {}
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True)
    pages.filters["shown"] = shown
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = pages.get_template("page.html").render(
        kind=type(model).__name__,
        version=__version__,
        settings={**fitted.origin.arguments, **used, **fitted.origin.recipe.arguments()},
        n_features=len(names),
        left_out=data.left_out,
        source=source,
        metrics=wording.metrics(content.quality) + (wording.metrics(content.scores)[1:] if content.scores else []),
        warnings=wording.warnings(fitted, content.quality, content.summary, names),
        features=sections.feature_table(names, content.summary),
        content=content,
    )
    with written_whole(target) as file:
        file.write(page.encode())
