"""Several rasters of one band each: the bands of one scene, or tiles of one band."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ..._errors import InputError
from ..location import Location
from .scene import UNPLACED, Georeference


def _n_shared(lists: Sequence[Sequence[str]]) -> int:
    """How many items they all begin with."""
    return len(list(itertools.takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False))))


def band_names(files: Sequence[Location]) -> list[str]:
    """A file's name up to its first dot or, if those are alike, the parts of its path that tell it from the others."""
    names = [file.name.partition(".")[0] for file in files]
    if len(set(names)) == len(names):
        return names
    paths = [re.split(r"[./\\]", str(file)) for file in files]
    before = _n_shared(paths)
    after = _n_shared([parts[before:][::-1] for parts in paths])
    return [".".join(parts[before : len(parts) - after] or parts[-1:]) for parts in paths]


def short_names(names: Sequence[str], taken: Collection[str], asked: Collection[str]) -> dict[str, list[str]]:
    """Each band's name without what all begin with, such as a scene's date, and then all the names that it answers to.

    Those are the endings that it alone has, as `SR_B2` and `B2` are of `LC08_20200101_SR_B2`. One that is asked for
    is its name, since what the files share depends on which of them are read.
    """
    words = [name.split("_") for name in names]
    endings = [["_".join(own[start:]) for start in range(len(own))] for own in words]
    counts = Counter(itertools.chain.from_iterable(endings))

    def is_clear(ending: str) -> bool:
        return counts[ending] == 1 and ending[:1].isalpha() and ending not in taken

    starts = range(_n_shared([own[:-1] for own in words]), 0, -1)
    start = next((start for start in starts if all(is_clear(own[start]) for own in endings)), 0)
    found = {}
    for own in endings:
        usable = [own[0], *filter(is_clear, own[1:])]
        found[next((name for name in usable if name in asked), own[start])] = usable
    return found


def _extent(place: Georeference) -> list[float]:
    """The least x and y, and then the greatest."""
    corners = [(across, down, 1) for across in (0, place.width) for down in (0, place.height)]
    on_map = np.array(corners) @ np.reshape(place.transform, (2, 3)).T
    return [*on_map.min(axis=0), *on_map.max(axis=0)]


def check_are_tiles(places: Mapping[Location, Georeference], band: str) -> None:
    """Tiles share at most a margin. Files that cover the same ground hold different things, such as two bands."""
    files = [file for file, place in places.items() if place.transform != UNPLACED]
    extents = np.reshape([_extent(places[file]) for file in files], (-1, 4))
    areas = (extents[:, 2:] - extents[:, :2]).prod(axis=1)
    for number, file in enumerate(files):
        own, earlier = extents[number], extents[:number]
        sides = np.minimum(own[2:], earlier[:, 2:]) - np.maximum(own[:2], earlier[:, :2])
        is_covered = sides.clip(0).prod(axis=1) > np.minimum(areas[number], areas[:number]) / 2
        for other in (files[place] for place in np.flatnonzero(is_covered)):
            if places[other].crs == places[file].crs:
                raise InputError(
                    f"{other} and {file} cover the same ground, but the files are not all on one grid, so they are "
                    "neither the bands of one scene nor tiles of one band. Resample them to one grid, or name only "
                    f"files that share one. To pool all their pixels as one feature, pass features={band!r}."
                )
