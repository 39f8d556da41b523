"""A scene as the report shows it: every few pixels, each with its node and three of its bands."""

from typing import NamedTuple

import numpy as np

from .._data import Table
from .._numerics import Array
from .._passes import Rows, Statistic
from .._quantizer import Fitted

_LONGEST_SIDE = 560  # Pixels.
_COLOURS = ["red", "green", "blue"]


class Scene(NamedTuple):
    step: int
    node: Array  # (lines, pixels), with -1 for none.
    bands: Array  # (lines, pixels, 1 or 3)
    band_names: list[str]


class ScenePixels(Statistic):
    task_name = "report"

    def __init__(self, fitted: Fitted, height: int, width: int) -> None:
        self.height, self.width, self.step = height, width, -(-max(height, width) // _LONGEST_SIDE)
        names = [name.lower() for name in fitted.names]
        count = 3 if len(names) >= 3 else 1
        usual = np.linspace(0, len(names) - 1, count + 2)[1:-1].round() if len(names) > 20 else range(count)
        self.places = [names.index(name) for name in _COLOURS] if {*_COLOURS} <= {*names} else list(map(int, usual))
        self.names = [fitted.names[place] for place in self.places]

    @classmethod
    def of(cls, fitted: Fitted, table: Table) -> "ScenePixels | None":
        """For the pixels of one raster or cube."""
        raw = table.innermost
        if len(raw.parts) != 1 or raw.is_field or len(axes := raw.parts[0].axes) != 2:
            return None
        return cls(fitted, *map(len, axes.values()))

    def chunk(self, rows: Rows) -> list[tuple[Array, ...]]:
        line, pixel = np.divmod(rows.block.row_numbers, self.width)
        shown = np.flatnonzero((line % self.step == 0) & (pixel % self.step == 0) & (rows.node >= 0))
        bands = rows.features[shown][:, self.places].astype(np.float32)
        return [(line[shown] // self.step, pixel[shown] // self.step, rows.node[shown], bands)]

    def combine(self, a: list[tuple[Array, ...]], b: list[tuple[Array, ...]]) -> list[tuple[Array, ...]]:
        return a + b

    def finalize(self, total: list[tuple[Array, ...]]) -> Scene:
        shape = -(-self.height // self.step), -(-self.width // self.step)
        scene = Scene(self.step, np.full(shape, -1), np.full((*shape, len(self.places)), np.nan), self.names)
        for line, pixel, node, bands in total:
            scene.node[line, pixel], scene.bands[line, pixel] = node, bands
        return scene
