"""The value of an expression for some rows. It is checked beforehand by evaluating it for no rows."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._numerics import Array
from ..expression import Expression, Step

# Numbers, truth values and times are NumPy's, with one value or one vector for each row. Whole numbers with holes are
# masked arrays. Text is Arrow's.
Operand: TypeAlias = Array | pa.Array | float | str

_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power, "negative": np.negative,
    "positive": np.positive, "abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log, "log10": np.log10,
    "log1p": np.log1p, "arcsinh": np.arcsinh, "clip": np.clip,
}  # fmt: skip
_EXACT: dict[str, Callable[..., int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "**": operator.pow, "negative": operator.neg,
}  # fmt: skip
_LOGIC: dict[str, Callable[..., Array]] = {"and": np.logical_and, "or": np.logical_or, "not": np.logical_not}
_COMPARISONS = {
    "==": (operator.eq, "equal"), "!=": (operator.ne, "not_equal"), "<": (operator.lt, "less"),
    "<=": (operator.le, "less_equal"), ">": (operator.gt, "greater"), ">=": (operator.ge, "greater_equal"),
}  # fmt: skip


def kind_of(value: Operand) -> str:
    if isinstance(value, str | pa.Array):
        return "text"
    return {"b": "a condition", "M": "a time"}.get(np.asarray(value).dtype.kind, "a number")


def _as_float(value: Operand) -> Array | float:
    """Constants stay plain floats, which take the precision of the columns beside them."""
    if kind_of(value) not in ("a number", "a condition"):
        raise ValueError(f"this needs numbers, but is given {kind_of(value)}.")
    if isinstance(value, np.ndarray) and value.ndim:
        return value if value.dtype.kind == "f" else np.ma.filled(value.astype(np.float64), np.nan)
    return float(value)


def _as_time(value: Operand) -> Operand:
    try:
        return pd.to_datetime(value, utc=True).to_datetime64() if isinstance(value, str) else value
    except ValueError:
        raise ValueError(f"{value!r} is no time. Write one like '2024-01-31 12:00'.") from None


def _compare(sign: str, left: Operand, right: Operand) -> Array:
    """A missing cell is unequal to everything, as in pandas."""
    if "a time" in (kind_of(left), kind_of(right)):
        left, right = _as_time(left), _as_time(right)
    kinds = {kind_of(value).replace("condition", "number") for value in (left, right)}
    if len(kinds) > 1:
        raise ValueError(
            f"this compares {kind_of(left)} with {kind_of(right)}. Text goes in quotes, and numbers do not."
        )
    function, arrow_name = _COMPARISONS[sign]
    if not isinstance(left, pa.Array) and not isinstance(right, pa.Array):
        return np.ma.filled(function(*_aligned([left, right])), sign == "!=")
    return pc.call_function(arrow_name, [left, right]).fill_null(sign == "!=").to_numpy(zero_copy_only=False)


def _aligned(values: Sequence[Operand]) -> Sequence[Operand]:
    """Beside a vector for each row, a single value for each row applies to all its elements."""
    if any(getattr(value, "ndim", 0) == 2 for value in values):
        return [value[:, None] if isinstance(value, np.ndarray) and value.ndim == 1 else value for value in values]
    return values


def _logicle(values: Array | float, *parameters: Array | float) -> Array:
    from ..._numerics.logicle import logicle

    if any(np.ndim(parameter) for parameter in parameters):
        raise ValueError("the parameters of logicle must be plain numbers.")
    return logicle(np.asarray(values), *map(float, parameters))


def _apply(step: Step, values: Sequence[Operand]) -> Operand:
    first, *others = values
    if step.operation == "compare":
        results = list(map(_compare, str(step.value).split(), values, others))
        return functools.reduce(lambda a, b: _LOGIC["and"](*_aligned([a, b])), results)
    if step.operation == "in":
        if not others:
            raise ValueError("the list is empty.")
        return functools.reduce(np.logical_or, (_compare("==", first, other) for other in others))
    if step.operation == "isnan":
        if isinstance(first, pa.Array):
            return first.is_null().to_numpy(zero_copy_only=False)
        return np.ma.getmaskarray(first) if np.ma.isMaskedArray(first) else pd.isna(first)
    if step.operation in _LOGIC:
        if wrong := [kind_of(value) for value in values if kind_of(value) != "a condition"]:
            raise ValueError(f"{step.operation!r} needs conditions such as a > 0, but is given {wrong[0]}.")
        return _LOGIC[step.operation](*_aligned(values))
    result = _ARITHMETIC.get(step.operation, _logicle)(*map(_as_float, _aligned(values)))
    if step.operation in _EXACT and all(type(value) is int for value in values) and abs(result) <= 2**64:
        return _EXACT[step.operation](*values) if abs(result) >= 1 else result  # A float would round 2**60 + 1.
    return result


def evaluate(expression: Expression, columns: Mapping[str, Operand]) -> Operand:
    stack: list[Operand] = []
    for step in expression.steps:
        if step.value is not None and not step.count:
            stack.append(columns[str(step.value)] if step.operation == "column" else step.value)
            continue
        try:
            with np.errstate(all="ignore"):
                stack[-step.count :] = [_apply(step, stack[-step.count :])]
        except ValueError as error:
            raise expression.mistake(step.position, str(error)) from None
    return stack.pop()


def evaluate_numbers(
    expression: Expression, columns: Mapping[str, Operand], shape: tuple[int, ...], dtype: np.dtype
) -> Array:
    """A new array of this shape, in which a result that is not finite is missing."""
    result = evaluate(expression, columns)
    if kind_of(result) not in ("a number", "a condition"):
        raise expression.mistake(0, f"it gives {kind_of(result)}, and must give numbers.")
    numbers = np.empty(shape, dtype)
    with np.errstate(over="ignore"):
        numbers[...] = _as_float(result)
    numbers[np.isinf(numbers)] = np.nan
    return numbers


def evaluate_condition(expression: Expression, columns: Mapping[str, Operand], n_rows: int) -> Array:
    result = evaluate(expression, columns)
    if kind_of(result) != "a condition" or np.ndim(result) > 1:
        found = "a vector for each row" if kind_of(result) == "a condition" else kind_of(result)
        raise expression.mistake(0, f"it gives {found}, and must be one condition such as a > 0.")
    return np.broadcast_to(result, n_rows)
