"""Refusing a model that cannot fit, before any work."""

import math

from dask.utils import format_bytes

from .._errors import InputError
from .connection import current_engine
from .engines.base import machine_memory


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
