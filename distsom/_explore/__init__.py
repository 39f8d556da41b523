"""The whole job in one call, and the settings that it chooses."""

from .job import Exploration, explore

__all__ = ["Exploration", "explore"]
