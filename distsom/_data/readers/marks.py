"""What the CF conventions say of a variable: which values mean "missing", and which variables describe others."""

import base64
import re
import struct
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._numerics import Array

Attributes: TypeAlias = Mapping[str, object]

# What NetCDF puts in a cell that was never written. Its guide exempts single bytes, whose every value is in use.
_DEFAULT_FILLS = {
    "f4": 9.969209968386869e36, "f8": 9.969209968386869e36, "i2": -32767, "u2": 65535,
    "i4": -2147483647, "u4": 4294967295, "i8": -9223372036854775806, "u8": 18446744073709551614,
}  # fmt: skip
_FILL_ATTRIBUTES = ("_FillValue", "missing_value", "nodata")
# Each of these attributes lists the variables that describe the one which has it.
_REFERENCES = {
    "coordinates": "coordinate", "bounds": "cell bounds", "climatology": "cell bounds",
    "ancillary_variables": "ancillary variable", "cell_measures": "cell measure", "grid_mapping": "grid mapping",
    "formula_terms": "term of a coordinate", "geometry": "geometry", "node_coordinates": "geometry",
}  # fmt: skip
_DESCRIPTIVE_NAME = re.compile(
    r"(.* )?(status_flag|quality_flag|standard_error|number_of_observations|detection_minimum)"
)


def _numbers(value: object) -> Array:
    """The numbers in an attribute, which some writers give as text. Anything else holds none."""
    try:
        found = np.atleast_1d(np.asarray([] if value is None else value))
        return found if found.dtype.kind in "iuf" else found.astype(np.float64)
    except (TypeError, ValueError):
        return np.empty(0)


def zarr_attributes(attributes: Attributes, fill_value: object, zarr_format: int) -> Attributes:
    """The attributes of a Zarr array, with `_FillValue` taken out of xarray's encoding.

    In Zarr 2, xarray uses the array's own fill value. In Zarr 3, it writes a float as 8 bytes in base 64.
    """
    stored = attributes.get("_FillValue")
    if zarr_format == 2 and "_ARRAY_DIMENSIONS" in attributes and fill_value is not None:
        return {"_FillValue": fill_value, **attributes}
    if isinstance(stored, str) and re.fullmatch(r"[A-Za-z0-9+/]{11}=", stored):
        return {**attributes, "_FillValue": struct.unpack("<d", base64.standard_b64decode(stored))[0]}
    return attributes


class Marks(NamedTuple):
    """A cell is missing if it lies within `tolerance` of one of the `fills`, or outside the valid range."""

    fills: tuple[float, ...] = ()
    tolerance: float = 0.0
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def of(cls, dtype: np.dtype, attributes: Attributes, encoding: Attributes, *, netcdf: bool = False) -> "Marks":
        """`encoding` is what xarray has undone already. It has a `dtype` for as long as the values are a file's."""
        if dtype.kind not in "iuf":
            return cls()
        stored = np.dtype(str(encoding.get("dtype", dtype)))
        scale = float(next(iter(_numbers(encoding.get("scale_factor"))), 1))
        offset = float(next(iter(_numbers(encoding.get("add_offset"))), 0))
        is_packed = (scale, offset) != (1, 0)

        def unpacked(values: Array) -> list[float]:
            if values.dtype.kind == "i" and str(encoding.get("_Unsigned")).lower() == "true":
                values = values.astype(stored).view(f"u{stored.itemsize}")
            return (values.astype(np.float64) * scale + offset if is_packed else values).tolist()

        fills = [value for name in _FILL_ATTRIBUTES for value in _numbers(attributes.get(name)).tolist()]
        if not is_packed:  # xarray misses a float32 cell whose mark was written as a float64.
            fills += _numbers(encoding.get("missing_value")).tolist() if stored.kind == "f" else []
        has_own_fill = "_FillValue" in attributes or encoding.get("_FillValue") is not None
        if stored.str[1:] in _DEFAULT_FILLS and (stored.kind == "f" or (netcdf and not has_own_fill)):
            fills += unpacked(np.array([_DEFAULT_FILLS[stored.str[1:]]], stored))
        tolerance = abs(scale) / 2 if is_packed and stored.kind in "iu" else 0.0

        bounds = [-np.inf, np.inf]
        if "dtype" in encoding:  # After arithmetic a variable keeps its attributes, which then no longer hold.
            both = _numbers(attributes.get("valid_range"))
            for side, name in enumerate(("valid_min", "valid_max")):
                if len(bound := both[side : side + 1] if len(both) == 2 else _numbers(attributes.get(name))[:1]):
                    # Some archives give the range of packed integers in the unpacked units, as floats.
                    is_unpacked = bound.dtype.kind == "f" and stored.kind in "iu"
                    bounds[side if is_unpacked or scale > 0 else 1 - side] = (
                        bound if is_unpacked else unpacked(bound)
                    )[0]
        return cls(tuple(fill for fill in fills if fill == fill), tolerance, float(bounds[0]), float(bounds[1]))

    @classmethod
    def declared(cls, dtype: np.dtype, attributes: Attributes) -> "Marks":
        """For an array that has never been NetCDF, and so need not be searched for that format's default fill."""
        marks = cls.of(dtype, attributes, {"dtype": dtype})
        return cls() if marks == cls.of(dtype, {}, {}) else marks

    def __call__(self, cells: Array) -> Array:
        """The cells, masked if any is missing."""
        if self == Marks():
            return cells
        missing = np.zeros(cells.shape, bool)
        with np.errstate(over="ignore"):
            for fill in self.fills:
                missing |= np.abs(cells - fill) <= self.tolerance if self.tolerance else cells == fill
            if (self.low, self.high) != (-np.inf, np.inf):
                missing |= (cells < self.low - self.tolerance) | (cells > self.high + self.tolerance)
        return np.ma.masked_array(cells, missing) if missing.any() else cells


def descriptions(variables: Mapping[str, Attributes], whole: Attributes) -> dict[str, str]:
    """The variables that describe others and so are no measurements, each with what it is."""
    found = {}
    for name, attributes in variables.items():
        if "cf_role" in attributes:
            found[name] = "identifier"
        elif "sample_dimension" in attributes or "instance_dimension" in attributes or "compress" in attributes:
            found[name] = "row index"
        elif _DESCRIPTIVE_NAME.fullmatch(str(attributes.get("standard_name"))):
            found[name] = "ancillary variable"
        elif re.match(r"\w+ since ", str(attributes.get("units"))):
            found[name] = "time"
    for owner, attributes in [*variables.items(), (None, whole)]:
        for reference, kind in _REFERENCES.items():
            # In "area: cell_area" the word before the colon is a key. Only a grid mapping's is a variable too.
            words = (
                str(attributes.get(reference, "")).replace(":", " " if reference == "grid_mapping" else ": ").split()
            )
            found |= {word: kind for word in words if word in variables and word != owner}
    return found
