"""From stored numbers to the values that they stand for: signs, fill values, valid ranges, scales and offsets.

Each format describes its own marks as `Marks`, and `decode` applies them.
"""

import base64
import math
import re
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._errors import InputError
from ..._numerics import Array

Attributes: TypeAlias = Mapping[str, object]

# What NetCDF puts in a cell that was never written. Its guide exempts single bytes, whose every value is in use.
_DEFAULT_FILLS = {
    "f4": 9.969209968386869e36, "f8": 9.969209968386869e36, "i2": -32767, "u2": 65535,
    "i4": -2147483647, "u4": 4294967295, "i8": -9223372036854775806, "u8": 18446744073709551614,
}  # fmt: skip
_FILL_ATTRIBUTES = ("_FillValue", "missing_value", "nodata")
_RANGE_ATTRIBUTES = ("valid_range", "valid_min", "valid_max")
_PACKING_ATTRIBUTES = ("scale_factor", "add_offset", "_Unsigned")
# The layers of a Dask graph that read an array or move its cells, and change no value.
_ONLY_READS = re.compile(r"(original|open_dataset|xarray|getitem|rechunk|transpose|concatenate|stack|broadcast_to)-")


class Marks(NamedTuple):
    """In the order in which they apply. Fill values and the valid range are in stored units."""

    read_as: np.dtype | None = None  # The integers that the stored bits stand for, if those have the other sign.
    fills: tuple[Any, ...] = ()
    tolerance: float = 0  # How far a missing cell may lie from a fill value, and a valid one outside the range.
    low: float = -math.inf
    high: float = math.inf
    scale: float = 1
    offset: float = 0
    unpacked: np.dtype | None = None  # The type in which the scale and the offset are applied.
    doubt: str | None = None  # If the range may be out of date, the error for a value outside it.

    @property
    def has_range(self) -> bool:
        return self.low > -math.inf or self.high < math.inf

    def decoded_type(self, stored: np.dtype) -> np.dtype:
        found = next(own for own in (self.unpacked, self.read_as, stored) if own is not None)
        return found if found.isnative else found.newbyteorder("=")


NO_MARKS = Marks()


def decode(cells: Array, marks: Marks) -> Array:
    """The values of stored numbers, masked if any is missing."""
    if marks == NO_MARKS:
        return cells
    if marks.read_as is not None:
        cells = cells.astype(np.int64, copy=False) if cells.dtype.kind == "f" else cells
        cells = cells.astype(marks.read_as)
    slack, tests = marks.tolerance, []
    with np.errstate(over="ignore", invalid="ignore"):
        for fill in marks.fills:
            tests.append((cells >= fill - slack) & (cells <= fill + slack) if slack else cells == fill)
        if marks.low > -math.inf:
            tests.append(cells < marks.low - slack)
        if marks.high < math.inf:
            tests.append(cells > marks.high + slack)
        n_fills = len(marks.fills)
        if marks.doubt and (np.any(tests[n_fills:], axis=0) & ~np.any(tests[:n_fills], axis=0)).any():
            raise InputError(marks.doubt)
        if marks.unpacked is not None:
            cells = cells.astype(marks.unpacked)
            if marks.scale != 1:
                cells *= marks.scale
            if marks.offset:
                cells += marks.offset
    for test in tests[1:]:
        tests[0] |= test
    return np.ma.masked_array(cells, tests[0]) if tests and tests[0].any() else cells


def with_fills(marks: Marks, stored: np.dtype, fills: Sequence[float]) -> Marks:
    """The marks with these fill values, each as a cell of the stored type would hold it."""
    if stored.kind != "f":
        exact = [int(fill) for fill in fills if math.isfinite(fill) and fill == int(fill)]
        return marks._replace(fills=tuple(dict.fromkeys(_signed_as(marks.read_as, fill) for fill in exact)))
    greatest = float(np.finfo(stored).max)
    rounded = [float(stored.type(fill)) for fill in fills if abs(fill) <= greatest or math.isinf(fill)]
    # The least or greatest float is often declared with too few digits, as in -3.4e38.
    extremes = [math.copysign(greatest, fill) for fill in fills if math.isclose(abs(fill), greatest, rel_tol=1e-3)]
    return marks._replace(fills=tuple(dict.fromkeys([*rounded, *extremes])))


def with_packing(marks: Marks, scale: float, offset: float, unpacked: type = np.float64) -> Marks:
    if (scale, offset) == (1, 0):
        return marks
    return marks._replace(scale=scale, offset=offset, unpacked=np.dtype(unpacked))


def _signed_as(read_as: np.dtype | None, number: float) -> float:
    """An attribute has the type of the stored cells, and so needs their change of sign."""
    if read_as is None or not isinstance(number, int):
        return number
    count, least = 2 ** (8 * read_as.itemsize), int(np.iinfo(read_as).min)
    return (number - least) % count + least if -count // 2 <= number < count else number


def _numbers(value: object) -> Array:
    """The numbers in an attribute, which some writers give as text. Anything else holds none."""
    try:
        found = np.ravel(np.asarray([] if value is None else value))
        return found if found.dtype.kind in "iuf" else found.astype(np.float64)
    except (TypeError, ValueError):
        return np.empty(0)


def _sign(stored: np.dtype, attributes: Attributes) -> Marks:
    said = attributes.get("_Unsigned")
    said = said.lower() if isinstance(said, bytes) else str(said).lower().encode()
    kind = {("i", b"true"): "u", ("u", b"false"): "i"}.get((stored.kind, said))
    return Marks(read_as=np.dtype(f"{kind}{stored.itemsize}") if kind else None)


def _with_cf_packing(marks: Marks, stored: np.dtype, attributes: Attributes) -> Marks:
    """The values have the type of the scale and the offset, if that holds every stored number."""
    scale, offset = (_numbers(attributes.get(name))[:1] for name in ("scale_factor", "add_offset"))
    is_single = np.can_cast(stored, np.float32) and all(own.dtype == np.float32 for own in (scale, offset) if len(own))
    precision = np.float32 if is_single else np.float64
    return with_packing(marks, float(next(iter(scale), 1)), float(next(iter(offset), 0)), precision)


def _with_cf_range(marks: Marks, stored: np.dtype, attributes: Attributes) -> Marks:
    both, bounds = _numbers(attributes.get("valid_range")), [-math.inf, math.inf]
    for side, name in enumerate(("valid_min", "valid_max")):
        for bound in (both[side : side + 1] if len(both) == 2 else _numbers(attributes.get(name))[:1]).tolist():
            if isinstance(bound, float) and stored.kind in "iu" and marks.unpacked is not None and marks.scale:
                # Some archives give the range of packed integers in the unpacked units, as floats.
                is_upper = bool(side) == (marks.scale > 0)
                bounds[is_upper] = float(np.rint((bound - marks.offset) / marks.scale))
            else:
                bounds[side] = _signed_as(marks.read_as, bound)
    return marks._replace(low=bounds[0], high=bounds[1])


def cf_marks(stored: np.dtype, attributes: Attributes, default_fills: str = "") -> Marks:
    """Those that the attributes of the CF conventions declare.

    `default_fills` has the kinds of type, of "iuf", in which NetCDF's fill for a cell never written is looked for.
    """
    if stored.kind not in "iuf":
        return NO_MARKS
    marks = _with_cf_range(_with_cf_packing(_sign(stored, attributes), stored, attributes), stored, attributes)
    fills = [fill for name in _FILL_ATTRIBUTES for fill in _numbers(attributes.get(name)).tolist()]
    if stored.kind in default_fills and (stored.kind == "f" or "_FillValue" not in attributes):
        fills.append(_DEFAULT_FILLS.get(stored.str[1:], math.nan))
    return with_fills(marks, stored, fills)


def _once_unpacked(marks: Marks, stored: np.dtype) -> Marks:
    """What is still to be looked for in values whose sign, scale and offset have been applied."""
    if marks.unpacked is None:
        return marks._replace(read_as=None)
    low, high = sorted(bound * marks.scale + marks.offset for bound in (marks.low, marks.high))
    fills = tuple(fill * marks.scale + marks.offset for fill in marks.fills)
    return Marks(fills=fills, tolerance=abs(marks.scale) / 2 if stored.kind in "iu" else 0, low=low, high=high)


def stored_marks(variable: Any, *, netcdf: bool = False) -> Marks:
    """xarray moves the marks that it has applied from a variable's attributes to its encoding."""
    attributes, encoding = dict(variable.attrs), variable.encoding
    if variable.dtype.kind not in "iuf":
        return NO_MARKS
    if "dtype" not in encoding:  # After arithmetic a variable keeps its attributes, and its range no longer holds.
        attributes = {name: value for name, value in attributes.items() if name not in _RANGE_ATTRIBUTES}
    stored = np.dtype(encoding.get("dtype", variable.dtype))
    if encoding.get("_FillValue") is not None:
        attributes.setdefault("_FillValue", math.nan)
    if stored.kind == "f" or "_Unsigned" in encoding:  # xarray misses a mark that has another precision or sign.
        attributes.setdefault("missing_value", encoding.get("missing_value"))
    applied = {name: encoding[name] for name in _PACKING_ATTRIBUTES if name in encoding}
    marks = cf_marks(stored, attributes | applied, "iuf" if netcdf or "source" in encoding else "f")
    if applied:
        return _once_unpacked(marks, stored)
    declares_fill = any(variable.attrs.get(name) is not None for name in ("_FillValue", "missing_value"))
    if declares_fill and marks.unpacked is None and stored.kind in "iu" and stored.itemsize < 8:
        return marks._replace(unpacked=np.result_type(stored, np.float32))  # xarray gives floats for these.
    return marks


def _is_as_stored(variable: Any) -> bool:
    """Whether xarray still takes its values from a file. Loading them, or an edit, puts another array in that place."""
    cells = getattr(getattr(variable, "variable", variable), "_data", None)
    if layers := getattr(getattr(cells, "dask", None), "layers", None):
        return all(map(_ONLY_READS.match, layers)) and any(name.startswith("original-") for name in layers)
    return type(cells).__module__.startswith("xarray.")


def range_problem(variable: Any, name: object, found: str) -> str:
    attributes = " and ".join(key for key in _RANGE_ATTRIBUTES if key in variable.attrs)
    return (
        f"{'The array' if name is None else f'The variable {name!r}'} has {found} its {attributes}, which xarray keeps "
        f"when values are edited. If the range no longer holds, delete {attributes} from its attrs. If it does, mask "
        "those values with where(), or pass the path of the file."
    )


def xarray_marks(variable: Any, name: object = None) -> Marks:
    """Those of a user's own object, whose valid range may date from before an edit."""
    marks = stored_marks(variable)
    if not marks.has_range or _is_as_stored(variable):
        return marks
    return marks._replace(doubt=range_problem(variable, name or getattr(variable, "name", None), "values outside"))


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
