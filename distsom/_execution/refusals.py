"""Refusing before any work a job that cannot succeed: a path that workers cannot see, or a model that cannot fit."""

import functools
import math
from collections.abc import Sequence

from dask.utils import format_bytes

from .._data import Location, Table
from .._data.location import Need
from .._data.staging import probed
from .._errors import InputError, listing
from .connection import current_engine
from .engines.base import machine_memory


def _sees_one(places: Sequence[Location]) -> bool:
    return any(place.exists() for place in places)


def require_seen(need: Need | None) -> None:
    engine = current_engine()
    if need and not engine.shares_memory:
        answers = engine.on_each_host(functools.partial(_sees_one, need.places))
        # What the driver cannot see either has gone, and reading it will say so.
        if (blind := [host for host, sees in answers.items() if not sees]) and _sees_one(need.places):
            raise need.unmet(f"The workers on {listing(blind, 3)}")


def require_its_engine(table: Table) -> None:
    if table.innermost.is_on_ray and current_engine().name != "ray":
        raise InputError('A Ray dataset is read by the workers that hold it. Call distsom.connect("ray") first.')


def require_shared(target: Location) -> None:
    """Refuse a place to which the workers would write, each on a disk of its own."""
    if not current_engine().shares_memory:
        with probed(target) as probe:
            require_seen(Need((probe,), f"the folder of {target}", "Write to storage that all workers share."))


def driver_memory() -> float:
    """What the driver may plan with. On threads, that is the engine's own limit."""
    engine = current_engine()
    return min(machine_memory(), engine.capacity().worker_memory if engine.shares_memory else math.inf)


def require_memory(what: str, n_bytes: float, remedy: str) -> None:
    """Refuse something of `n_bytes` whose working copies cannot fit in the driver or in a worker."""
    capacity = current_engine().capacity()
    needs = {
        "the driver": (5 * n_bytes, machine_memory()),
        "a worker": ((3 + 2 * capacity.threads_per_worker) * n_bytes, capacity.worker_memory),
    }
    for place, (needed, available) in needs.items():
        if needed > available:
            raise InputError(
                f"{what} takes {format_bytes(int(n_bytes))}, and with its working copies "
                f"{format_bytes(int(needed))}, but {place} has {format_bytes(int(available))}. {remedy}"
            )


def require_memory_in_all(what: str, n_bytes: float, remedy: str) -> None:
    """Refuse something that the workers are to hold between them. Those of a cluster may be yet to come."""
    engine = current_engine()
    if n_bytes > (available := engine.capacity().worker_memory * (engine.n_workers() or math.inf)):
        raise InputError(
            f"{what} takes {format_bytes(int(n_bytes))}, but the job has {format_bytes(int(available))}. {remedy}"
        )
