"""Delimited text, SOM_PAK and ESOM."""

from .table import TextTable, open_text

__all__ = ["TextTable", "open_text"]
