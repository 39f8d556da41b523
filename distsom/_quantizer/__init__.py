"""Normalisations, distances, and the immutable values that they make with the nodes of a fitted model."""

from .fitted import Attributes, Fitted, History, Setup, checked_points
from .normalizations import Normalization
from .quantizer import Arguments, Matching, Quantizer

__all__ = [
    "Arguments", "Attributes", "Fitted", "History", "Matching", "Normalization", "Quantizer", "Setup", "checked_points",
]  # fmt: skip
