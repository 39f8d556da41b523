"""Blocks on an engine: reduce, map and keep. This is the only package that knows of tasks."""

from .blocks import Blocks
from .per_row import ArrayResult, FrameResult
from .progress import Progress
from .refusals import require_memory

__all__ = ["ArrayResult", "Blocks", "FrameResult", "Progress", "require_memory"]
