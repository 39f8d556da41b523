"""A reader for each format."""

from .sources import is_path, open_table

__all__ = ["is_path", "open_table"]
