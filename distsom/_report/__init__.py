"""One HTML page about a model and some data."""

import os
from collections.abc import Sequence
from typing import Any

import jinja2

from .. import __version__
from .._data.location import Location, check_target, written_whole
from .._drawing import check_image_shape
from .._errors import InputError
from .._models.kmeans import KMeans
from .._models.rbf_base import RBF
from .._models.som import SOM
from .._passes.results import shown
from . import sections, wording


def write_report(
    model: Any,
    X: Any,
    path: str | os.PathLike[str],
    *,
    y: Any = None,
    sample_weight: Any = None,
    image_shape: Sequence[int] | None = None,
) -> None:
    """Write one self-contained page with a model's settings, quality and pictures on `X`, in at most two passes.

    With `image_shape`, (height, width) or (height, width, 3), a map's prototypes are shown as images.
    """
    if not isinstance(model, SOM | KMeans | RBF):
        raise InputError(f"A report needs a distsom model, not {type(model).__name__}.")
    data, target = model._data(X, y, sample_weight), Location.of(path)
    check_target(target, data._source.files)
    if image_shape is not None:
        if not isinstance(model, SOM):
            raise InputError("image_shape applies to a map only.")
        check_image_shape(image_shape, model.n_features_in_)
    if isinstance(model, SOM):
        content = sections.of_map(model, data, image_shape and tuple(image_shape))
    else:
        content = sections.of_kmeans(model, data) if isinstance(model, KMeans) else sections.of_network(model, data)
    # The page may be sent on, so it names no folders.
    source = data._source.name.rstrip("/").rpartition("/")[2] if data._source.files else data._source.details["format"]
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True)
    pages.filters["shown"] = shown
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = pages.get_template("page.html").render(
        kind=type(model).__name__,
        version=__version__,
        settings=model._arguments() | ({"shape": model.codebook_.shape[:2]} if isinstance(model, SOM) else {}),
        data=data,
        source=source,
        metrics=wording.metrics(content.quality),
        warnings=wording.warnings(model, content.quality, content.summary, data.feature_names),
        features=sections.feature_table(data.feature_names, content.summary),
        content=content,
    )
    with written_whole(target) as file:
        file.write(page.encode())
