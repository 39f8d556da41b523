"""The short view of a model or a result in a notebook: a few facts beside one picture."""

import html
from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from .. import plot
from .._drawing.common import color_bar, count_scale
from .._models.som.estimator import SOM
from .._numerics import Array
from .._passes import results
from .pictures import Sketch

_SIZE = 4.6, 3.6
_PICTURES: dict[type, Callable[..., object]] = {
    results.ClassificationQuality: plot.confusion_matrix,
    results.RegressionQuality: plot.residuals,
    results.ClusterQuality: plot.cluster_sizes,
    results.Transitions: plot.transitions,
    results.Stability: plot.stability,
}


def _draw_hits(hits: Array, ax: Axes) -> None:
    image = ax.imshow(np.ma.masked_equal(hits, 0), norm=count_scale(hits), interpolation="none")
    ax.set(xlabel="column", ylabel="row")
    ax.locator_params(integer=True)
    color_bar(ax, image, "hits")


def _drawing(value: object) -> Callable[..., object] | None:
    som = getattr(value, "model", value)
    if isinstance(som, SOM):
        return partial(plot.groups if hasattr(som, "node_groups_") else plot.u_matrix, som)
    if isinstance(value, results.RegressionQuality) and not results.residual_histograms(value):
        return None  # The first release kept none.
    own = (partial(draw, value) for kind, draw in _PICTURES.items() if isinstance(value, kind))
    return next(own, None) or partial(_draw_hits, getattr(value, "hits"))  # noqa: B009


def view(value: object, facts: list[tuple[str, str]]) -> str:
    name, draw = type(value).__name__, _drawing(value)
    cells = "".join(
        f'<tr><th>{html.escape(fact)}</th><td style="text-align: left">{html.escape(text)}</td></tr>'
        for fact, text in facts
    )
    picture = f'<img alt="{name}" src="{Sketch(name, "", draw, _SIZE).drawn().source}">' if draw else ""
    style = "display: flex; flex-wrap: wrap; gap: 1em; align-items: start"
    return (
        f'<div style="{style}"><table style="max-width: 34em"><caption>{name}</caption>{cells}</table>{picture}</div>'
    )
