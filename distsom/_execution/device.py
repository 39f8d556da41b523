"""What the driver checks and says when the workers have GPUs."""

from dask.utils import format_bytes

from .._errors import InputError, warn
from .._numerics.cuda.runtime import MOST_STREAMS
from .connection import current_engine


def say_runs_on_cpu(what: str) -> None:
    """Once for each connection."""
    engine = current_engine()
    if engine.gpu and what not in engine.said:
        engine.said.add(what)
        warn(f"{what} runs on the CPU. The GPU takes the Euclidean and cosine searches, and the Gram pass.")


def require_gpu_memory(what: str, n_bytes: float, remedy: str) -> None:
    """Refuse something of `n_bytes` of which a GPU cannot hold two copies, and two more for each stream."""
    engine = current_engine()
    if engine.gpu:
        needed = (2 + 2 * min(engine.capacity().threads_per_worker, MOST_STREAMS)) * n_bytes
        if needed > engine.gpu.memory:
            raise InputError(
                f"{what} takes {format_bytes(int(n_bytes))}, and with its working copies {format_bytes(int(needed))}, "
                f"but the {engine.gpu.name} has {format_bytes(engine.gpu.memory)} free. "
                f'{remedy}, fewer threads, or device="cpu".'
            )
