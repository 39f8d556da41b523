"""Telling real differences between centres from the rounding of the sums that they came from."""

import numpy as np

from . import Array
from .search import EuclideanSearch

_FEWEST_TERMS, _MOST_TERMS = 16, 2**21  # Longer sums are cut into blocks, which are added in a tree.
_USUAL_RANGE = 100


def rounding_of_means(means: Array, n_rows: int) -> Array:
    """How far rounding can move each cell of some means of up to so many rows.

    That goes by the largest of its feature, but a mean far beyond the others does not blur those.
    """
    sizes = np.abs(means)
    own = sizes.max(axis=1, keepdims=True)
    np.minimum(sizes.max(axis=0), np.maximum(own, _USUAL_RANGE * np.median(own)), out=sizes)
    sizes *= np.finfo(np.float64).eps * np.clip(n_rows, _FEWEST_TERMS, _MOST_TERMS)
    return sizes


def first_copies(centers: Array, n_rows: int) -> Array:
    """For each centre, the first one that coincides with it up to rounding, which is usually itself."""
    tolerance, first = rounding_of_means(centers, n_rows), np.arange(len(centers))
    direction = np.random.default_rng(0).uniform(0.5, 1, centers.shape[1])
    order = np.argsort(along := centers @ direction)
    # Copies lie side by side along any direction. The factor allows for the rounding of that product.
    is_near = np.diff(along[order]) <= (tolerance @ direction)[order[1:]] * (2 + centers.shape[1] / _FEWEST_TERMS)
    if not len(near := np.union1d(order[:-1][is_near], order[1:][is_near])):
        return first
    match = EuclideanSearch(centers[near]).nearest(centers[near], second=True)
    nearest_other = near[np.where(near[match.node] == near, match.second, match.node)]
    crowded = near[(np.abs(centers[near] - centers[nearest_other]) <= tolerance[near]).all(axis=1)]
    while len(crowded):
        same = (np.abs(centers[crowded] - centers[crowded[0]]) <= tolerance[crowded]).all(axis=1)
        first[crowded[same]], crowded = crowded[0], crowded[~same]
    return first
