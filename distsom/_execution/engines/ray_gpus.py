"""One Ray actor for each GPU. A plain task may land in any process, so rows could not stay on a GPU between passes."""

import itertools
import weakref
from collections.abc import Hashable
from typing import Any

import ray
from dask.utils import key_split

from ..._errors import InputError
from ..._numerics.cuda.runtime import Gpu
from .ray_worker import GpuWorker


class GpuWorkers:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._actors: list[ray.actor.ActorHandle] = []
        self._homes: dict[Hashable, ray.actor.ActorHandle] = {}  # Where each run of kept blocks has been sent.
        self._alive: weakref.WeakValueDictionary[Hashable, object] = weakref.WeakValueDictionary()

    def start(self) -> list[Gpu]:
        """Take the GPUs that the cluster has now, in place of any that were taken before."""
        self.stop()
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")]
        if not nodes:
            raise InputError('device="cuda" needs an NVIDIA GPU, but this Ray cluster has none.')
        threads = max(1, int(min(node.get("CPU", 1) / node["GPU"] for node in nodes)))
        worker = ray.remote(num_cpus=0, num_gpus=1, max_concurrency=threads)(GpuWorker)
        started = [worker.remote() for _ in range(int(sum(node["GPU"] for node in nodes)))]
        answers = {actor.describe.remote(): actor for actor in started}
        ready, waiting = ray.wait(list(answers), num_returns=len(answers), timeout=self.timeout)
        for answer in waiting:  # Another job holds that GPU.
            ray.kill(answers[answer])
        if not ready:
            raise TimeoutError(f"None of the cluster's {len(started)} GPUs came free within {self.timeout:g} s.")
        self._actors = [answers[answer] for answer in ready]
        self._turns = itertools.cycle(self._actors)
        return ray.get(ready)

    def stop(self) -> None:
        for actor in self._actors if ray.is_initialized() else ():
            ray.kill(actor)
        self._actors, self._homes = [], {}

    def track(self, kept: dict[Hashable, Any]) -> None:
        """Note these runs of blocks, and have the actors let go of any that the driver has dropped."""
        self._alive.update(kept)
        if dropped := [name for name in self._homes if name not in self._alive]:
            ray.get([actor.forget.remote(dropped) for actor in self._actors])
            self._homes = {name: actor for name, actor in self._homes.items() if name in self._alive}

    def function(self, key: Hashable, kept: list[Hashable]) -> Any:
        """A task goes where its blocks have gone before, and otherwise the actors take turns."""
        if kept and kept[0] not in self._homes:
            self._homes[kept[0]] = next(self._turns)
        actor = self._homes[kept[0]] if kept else next(self._turns)
        return actor.execute.options(name=key_split(key), num_returns=2)
