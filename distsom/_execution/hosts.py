"""Refusing a path that the workers cannot see, before any work."""

import functools
from collections.abc import Sequence

from .._data.location import Location, Need
from .._data.staging import probed
from .._errors import listing
from .connection import current_engine


def _sees_one(places: Sequence[Location]) -> bool:
    return any(place.exists() for place in places)


def require_seen(need: Need | None) -> None:
    engine = current_engine()
    if need and not engine.shares_memory:
        answers = engine.on_each_host(functools.partial(_sees_one, need.places))
        # What the driver cannot see either has gone, and reading it will say so.
        if (blind := [host for host, sees in answers.items() if not sees]) and _sees_one(need.places):
            raise need.unmet(f"The workers on {listing(blind, 3)}")


def require_shared(target: Location) -> None:
    """Refuse a place to which the workers would write, each on a disk of its own."""
    if not current_engine().shares_memory:
        with probed(target) as probe:
            require_seen(Need((probe,), f"the folder of {target}", "Write to storage that all workers share."))
