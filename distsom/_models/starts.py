"""Starting points that the user gives, as an array, a frame or a fitted model."""

from dataclasses import replace

import numpy as np

from .._data.readers.objects import as_frame
from .._data.selection import Selection
from .._errors import InputError, listing
from .._quantizer.fitted import Fitted, Origin
from .._quantizer.normalizations import Normalization
from .._quantizer.quantizer import Arguments

STARTS = ("init", "centers")  # The arguments that may hold points, or a fitted model.


def in_feature_order(argument: str, points: object, selection: Selection | None) -> object:
    """A word as it is, and points as an array. A frame's columns go by name, if the features have names too."""
    if isinstance(points, Fitted):
        return points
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


def earlier_model(arguments: Arguments) -> Fitted | None:
    return next((arguments[name] for name in STARTS if isinstance(arguments.get(name), Fitted)), None)


def carried_over(origin: Origin) -> Origin:
    """With the normalisation of the model that the fit starts from, and its feature weights unless there are others."""
    earlier = earlier_model(origin.arguments)
    if earlier is None:
        return origin
    own, learnt = origin.normalization, earlier.origin.normalization
    if type(own) not in (Normalization, type(learnt)):
        raise InputError(
            f"The model to start from has normalization={learnt.name!r}, which carries over, so this one cannot have "
            f"{own.name!r}. Leave it out."
        )
    weights = earlier.origin.feature_weights if origin.feature_weights is None else origin.feature_weights
    return replace(origin, normalization=learnt, feature_weights=weights)


def with_points(origin: Origin) -> Arguments:
    """The arguments for a trainer, in which a model to start from has become its nodes, in this fit's units."""
    earlier = earlier_model(origin.arguments)
    if earlier is None:
        return origin.arguments
    nodes = earlier.quantizer.nodes
    if origin.feature_weights is not None and origin.feature_weights is not earlier.origin.feature_weights:
        plain = [replace(each, normalization=Normalization()).scaling for each in (earlier.origin, origin)]
        nodes = plain[1](plain[0].invert(nodes))
    if "shape" in origin.arguments:  # A map takes its shape from another map.
        nodes = nodes.reshape(earlier.prototypes().shape)
    return {name: nodes if value is earlier else value for name, value in origin.arguments.items()}
