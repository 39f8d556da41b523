"""Starting points that the user gives, as an array, a frame or a fitted model."""

from dataclasses import replace

import numpy as np

from .._data.readers.frames import as_frame
from .._dataset import Dataset
from .._errors import InputError, listing
from .._quantizer import Arguments, Fitted, Normalization, Setup
from .._quantizer.normalizations import Automatic

STARTS = ("init", "centers")  # The arguments that may hold points, or a fitted model.


def in_feature_order(argument: str, points: object, data: Dataset | None) -> object:
    """A word as it is, and points as an array. A frame's columns go by name, if the features have names too."""
    if isinstance(points, Fitted):
        return points
    frame = as_frame(points)
    if frame is not None:
        if data and data.table.named and all(isinstance(name, str) for name in frame.columns):
            names = list(data.features.names)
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


def carried_over(setup: Setup) -> Setup:
    """With the normalisation of the model that the fit starts from, and its feature weights unless there are others."""
    earlier = earlier_model(setup.arguments)
    if earlier is None:
        has_points = any(not isinstance(setup.arguments.get(name, ""), str) for name in STARTS)
        is_open = isinstance(setup.normalization, Automatic)  # The user cannot know in what units to give the points.
        return replace(setup, normalization=Normalization()) if has_points and is_open else setup
    own, learnt = setup.normalization, earlier.setup.normalization
    if type(own) not in (Normalization, Automatic, type(learnt)):
        raise InputError(
            f"The model to start from has normalization={learnt.name!r}, which carries over, so this one cannot have "
            f"{own.name!r}. Leave it out."
        )
    weights = earlier.setup.feature_weights if setup.feature_weights is None else setup.feature_weights
    return replace(setup, normalization=learnt, feature_weights=weights)


def with_points(setup: Setup) -> Arguments:
    """The arguments for a trainer, in which a model to start from has become its nodes, in this fit's units."""
    earlier = earlier_model(setup.arguments)
    if earlier is None:
        return setup.arguments
    nodes = earlier.quantizer.nodes
    if setup.feature_weights is not None and setup.feature_weights is not earlier.setup.feature_weights:
        plain = [replace(each, normalization=Normalization()).scaling for each in (earlier.setup, setup)]
        nodes = plain[1](plain[0].invert(nodes))
    if "shape" in setup.arguments:  # A map takes its shape from another map.
        nodes = nodes.reshape(earlier.prototypes().shape)
    return {name: nodes if value is earlier else value for name, value in setup.arguments.items()}
