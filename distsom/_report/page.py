"""The findings, laid out as one page."""

from collections.abc import Mapping
from typing import IO

import jinja2

from .. import __version__
from .._data.replacing import FileKind
from .._dataset import Dataset
from .._errors import listing
from .._models.base import fitted_value
from .._models.kmeans.estimator import KMeans
from .._models.rbf.estimators import RBF
from .._models.som.estimator import SOM
from .._models.som.fitted import FittedMap
from .._quantizer import Fitted
from . import sections, wording
from .explorer import MOST_NODES, explorer
from .findings import Findings
from .layout import Section
from .pictures import Gallery
from .sections import ImageShape
from .tables import feature_table, shown_table

_MOST_BYTES = 4_900_000


def _is_report(stream: IO[bytes]) -> bool:
    is_page = stream.read(256).lstrip().startswith(b"<!doctype html>")
    return is_page and b'<p class="quiet">Written by distsom ' in stream.read(4 * _MOST_BYTES)


REPORT_FILE = FileKind("a distsom report", _is_report)


def _closing_sections(fitted: Fitted, data: Dataset, found: Findings) -> list[Section]:
    figures = wording.metrics(found)
    metrics = dict(zip(("figure", "value", "how to read it"), zip(*figures, strict=True), strict=True))
    settings = wording.settings(fitted)
    left_out = [f"{name} ({reason})" for name, reason in data.left_out.items()]
    return [
        Section("Quality", tables=[shown_table("Figures", metrics)]),
        Section(
            "Data",
            f"These columns are no features: {listing(left_out, 50)}." * bool(left_out),
            [feature_table(data.features.names, found.summary)],
        ),
        Section(
            "Settings", tables=[shown_table("As used", {"setting": list(settings), "value": list(settings.values())})]
        ),
    ]


def page(
    model: SOM | KMeans | RBF,
    data: Dataset,
    found: Findings,
    image_shape: ImageShape = None,
    changes: Mapping[str, str] | None = None,
) -> bytes:
    """`changes` says what was done to the data unasked."""
    fitted: Fitted = fitted_value(model)  # type: ignore[misc]
    if isinstance(model, SOM):
        shown = sections.of_map(model, data, found, image_shape)
    elif isinstance(model, KMeans):
        shown = sections.of_kmeans(model, data, found, image_shape)
    else:
        shown = sections.of_network(model, found, image_shape)
    shown += _closing_sections(fitted, data, found)
    # The page may be sent on, so it names no folders.
    table, is_large = data.table, isinstance(fitted, FittedMap) and fitted.grid.size > MOST_NODES
    source = table.name.rstrip("/").rpartition("/")[2] if table.inputs.places else str(table.details["format"])
    if len(table.files) > 1 and table.name == str(table.files[0]):
        source += f" and {len(table.files) - 1:,} more"
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    content = {
        "title": f"{type(model).__name__} on {source}",
        "version": __version__,
        "opening": wording.opening(fitted, found, source),
        "changes": changes,
        "warnings": wording.warnings(fitted, found.quality, found.summary, data.features.names),
        "explorer": explorer(fitted, found, image_shape) if isinstance(fitted, FittedMap) and not is_large else None,
    }
    template = pages.get_template("page.html")
    without_pictures = template.render(content, sections=[(section, []) for section in shown]).encode()
    gallery = Gallery(_MOST_BYTES - len(without_pictures))
    drawn = [(section, gallery.draw(section.sketches)) for section in shown]
    return template.render(content, sections=drawn, left_out=["the explorer"] * is_large + gallery.left_out).encode()
