"""What a Ray cluster has, and whether it can go on with a job."""

import math
import socket
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import ray

from ..._errors import LostCluster
from .waiting import WaitTimer

_MOST_TEAMS = 64  # Up to so many, the driver keeps up with tasks for each of them.


def answers(address: str, timeout: float) -> bool:
    """Ray's own retries take minutes, and cannot be set."""
    url = urlsplit(address if "://" in address else f"//{address}")
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0:
        with suppress(OSError), socket.create_connection((url.hostname, url.port or 10001), left):
            return True
        time.sleep(0.2)
    return False


class Cluster:
    def __init__(self, timeout: float) -> None:
        self.timeout, self._absence = timeout, WaitTimer(timeout)
        self._can_run: dict[int, bool] = {1: True}

    def nodes(self) -> list[dict[str, Any]]:
        """Those that have CPUs."""
        if not ray.util.client.ray.is_connected():  # Otherwise Ray itself raises a ConnectionError.
            head = ray.get_runtime_context().gcs_address
            if not answers(head, self.timeout):
                raise LostCluster(f"The connection to the Ray head {head} is lost.")
        return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]

    def team_size(self) -> int:
        """A power of two that fills every node at least twice, and is no larger than the driver needs."""
        cpus = [int(node["Resources"]["CPU"]) for node in self.nodes()]
        size = 1
        while sum(cpus) > _MOST_TEAMS * size and math.gcd(*cpus) % (2 * size) == 0 and min(cpus) >= 4 * size:
            size *= 2
        if size not in self._can_run:  # Other jobs' actors may hold so many CPUs that no team would ever start.
            trial = ray.remote(name="check-cpus", num_cpus=size)(lambda: None).remote()
            self._can_run[size] = bool(ray.wait([trial], timeout=self.timeout)[0])
        return size if self._can_run[size] else 1

    def look(self, n_cpus: int) -> None:
        """Call this while no task ends."""
        is_there = any(node["Resources"]["CPU"] >= n_cpus for node in self.nodes())
        self._absence.warn_unless(is_there, "worker" if n_cpus == 1 else f"worker with {n_cpus} CPUs")

    def note_progress(self) -> None:
        self._absence.overdue(False)
