"""The nodes of a gridded field's model, as small maps on one scale."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes

from .common import color_bar

if TYPE_CHECKING:
    import xarray as xr

_MOST_CELLS = 120  # Along one side of a small map.


def draw_fields(ax: Axes, fields: "xr.DataArray", across: int, titles: Sequence[str]) -> None:
    """`fields` is (nodes, y, x), and is drawn around zero. North is up, and masked cells are grey."""
    _, y, x = fields.dims
    if str(y).lower().startswith("lon") or y == "x":
        y, x = x, y
    fields = fields.transpose(..., y, x).sortby([dim for dim in (y, x) if dim in fields.coords])
    step = -(-max(fields.shape[1:]) // _MOST_CELLS)
    values = np.asarray(fields)[:, ::step, ::step]
    reach = float(np.nanpercentile(np.abs(values), 99.5)) or 1.0
    style = {"cmap": "RdBu_r", "norm": colors.Normalize(-reach, reach), "interpolation": "none", "aspect": "auto"}
    for place, (cells, title) in enumerate(zip(values, titles, strict=True)):
        line, column = divmod(place, across)
        ax.fill_between([column, column + 0.96], line + 0.16, line + 1, color="0.75", linewidth=0, zorder=-1)
        image = ax.imshow(cells, origin="lower", extent=(column, column + 0.96, line + 1, line + 0.16), **style)  # type: ignore[arg-type]
        ax.text(column, line + 0.14, title, va="bottom", fontsize="small")
    ax.set(xlim=(0, across), ylim=(-(-len(values) // across), 0))
    ax.set_axis_off()
    units = fields.attrs.get("units")
    color_bar(ax, image, "departure from the mean" + (f" ({units})" if units else ""))
