"""Whether a label is a class or a value, where the call does not say."""

import functools

import numpy as np
import pandas as pd

from .._data import Columns
from .._data.cells import Span
from .._data.columns import MAX_CLASSES
from .._data.values import as_numbers
from .._dataset import Dataset
from .._errors import InputError, warn
from .._execution.reading import scan

_FEW, _OFTEN = 20, 10


def _whole_numbers(span: Span, columns: Columns) -> "pd.Series[int] | None":
    """How often each occurs, for at most one more than can be classes. None if there is a fraction."""
    values = as_numbers(span.values(columns), np.float64).ravel()
    values = values[np.isfinite(values)]
    return None if (values % 1).any() else pd.Series(values).value_counts().iloc[: MAX_CLASSES + 1]


def task_of(data: Dataset) -> str:
    """A label of numbers is read for this, on its own."""
    if not (label := data.roles.get("label")):
        raise InputError("This model learns a label. Name its column in --label, or in Python pass y.")
    if len(label) > 1:
        return "regression"
    dtype, [span] = label.kind.number_type, label.spans
    if dtype is None or dtype.kind == "b" or isinstance(label.kind.dtype, pd.CategoricalDtype):
        return "classification"
    parts = scan(data.tables[label.argument], "find-task", [span.column], functools.partial(_whole_numbers, span))
    if any(part is None for part in parts):
        return "regression"
    counts, name = pd.concat(parts).groupby(level=0).sum(), label.argument or repr(label.names[0])
    found = f"The label {name} holds {len(counts):,} whole numbers"
    if len(counts) > MAX_CLASSES:
        found = f"The label {name} holds over {MAX_CLASSES:,} whole numbers"
    elif len(counts) <= _FEW or counts.min() >= _OFTEN:
        if len(counts):
            warn(f'{found}, which are taken for classes. If they are values, pass task="regression".')
        return "classification"
    raise InputError(
        f'{found}, some of them rare. If they are values, pass task="regression". '
        'If they are classes, pass task="classification".'
    )
