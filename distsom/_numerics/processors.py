"""What kernels need to know of a CPU, and the levels of x86-64 whose code runs on many."""

from typing import NamedTuple


class Processor(NamedTuple):
    """As LLVM names it."""

    name: str
    features: str

    @property
    def environment(self) -> dict[str, str]:
        """Under these settings, a new process compiles for it."""
        return {"NUMBA_CPU_NAME": self.name, "NUMBA_CPU_FEATURES": self.features}


_V2 = "+cx16,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3"
_V3 = f"{_V2},+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave"
_V4 = f"{_V3},+avx512bw,+avx512cd,+avx512dq,+avx512f,+avx512vl"
LEVELS = {
    "x86-64-v2": Processor("x86-64-v2", _V2),
    "x86-64-v3": Processor("x86-64-v3", _V3),
    "x86-64-v4": Processor("x86-64-v4", _V4),
    "x86-64-v4-vnni": Processor("x86-64-v4", f"{_V4},+avx512vnni"),  # It multiplies and adds integers in one step.
}


def tile_shape(triple: str, features: str) -> tuple[int, int]:
    """(lanes, group) such that a group of float32 vectors, and one more, fill the CPU's registers."""
    flags = features.split(",")
    if "+avx512f" in flags:
        return 32, 8
    if "+avx" in flags or triple.startswith(("aarch64", "arm64")):
        return 16, 6
    return 8, 6


def level_of(triple: str, features: str) -> str | None:
    """The highest level that a CPU has. Its tiles must be the CPU's own, since Python lays them out."""
    for name, level in reversed(LEVELS.items()):
        if set(level.features.split(",")) <= set(features.split(",")):
            return name if tile_shape(triple, level.features) == tile_shape(triple, features) else None
    return None
