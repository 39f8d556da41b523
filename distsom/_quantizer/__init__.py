"""Normalisations, distances, and the immutable values that they make with the nodes of a fitted model."""
