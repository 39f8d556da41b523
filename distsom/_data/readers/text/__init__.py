"""Delimited text, SOM_PAK and ESOM."""

from .table import Text, TextTable

__all__ = ["Text", "TextTable"]
