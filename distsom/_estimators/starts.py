"""Starting points that the user gives."""

import numpy as np

from .._data.readers.objects import as_frame
from .._data.selection import Selection
from .._errors import InputError, listing


def in_feature_order(argument: str, points: object, selection: Selection | None) -> object:
    """A word as it is, and points as an array. A frame's columns go by name, if the features have names too."""
    frame = as_frame(points)
    if frame is not None:
        if selection and selection.table.named and all(isinstance(name, str) for name in frame.columns):
            names = list(selection.features.names)
            if absent := [name for name in names if name not in frame.columns]:
                raise InputError(f"{argument} lacks the features {listing(absent)}. It has {listing(frame.columns)}.")
            frame = frame[names]
        points = frame.infer_objects().to_numpy()
    try:
        array = np.asarray(points)
        return points if array.ndim < 2 else array.astype(np.float64) if array.dtype == object else array
    except (TypeError, ValueError):  # The trainer says what is wrong with it.
        return points
