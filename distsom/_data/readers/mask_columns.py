"""Astropy may store a masked column as two: `flux`, and `flux.mask`, which is true where a cell is missing."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from ..columns import Columns
from ..location import Location
from .ranges import RangeTable, Reader


def _masked(
    reader: Reader, masks: Mapping[str, str], file: Location, start: int, stop: int, names: Sequence[str]
) -> Columns:
    own = {name: masks[name] for name in names if name in masks}
    columns = reader(file, start, stop, list(dict.fromkeys([*names, *own.values()])))
    for name, mask in own.items():
        cells, is_missing = columns[name], np.asarray(columns[mask])
        is_text = cells.dtype == object
        columns[name] = (
            np.where(is_missing, np.array(None), cells) if is_text else np.ma.masked_array(cells, is_missing)
        )
    return {name: columns[name] for name in names}


def apply_mask_columns(table: RangeTable) -> None:
    masks = {}
    for name, column in table.columns.items():
        mask = table.columns.get(f"{name}.mask")
        if mask and mask.dtype.kind == "b" and mask.width == column.width:
            masks[name] = f"{name}.mask"
    if masks:
        table.columns |= {name: table.columns[name]._replace(excluded="mask") for name in masks.values()}
        table.reader = functools.partial(_masked, table.reader, masks)
