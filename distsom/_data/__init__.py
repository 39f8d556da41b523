"""Tables, the roles of their columns, and the readers and writers of files. Nothing here knows of tasks."""

from .block import Block
from .cells import Cells
from .columns import Column, Columns
from .inputs import Inputs
from .layout import Layout, MissingCells
from .location import Location, PathLike, StorageOptions
from .recipe import Recipe
from .request import Request
from .table import Table

__all__ = [
    "Block", "Cells", "Column", "Columns", "Inputs", "Layout", "Location", "MissingCells", "PathLike", "Recipe",
    "Request", "StorageOptions", "Table",
]  # fmt: skip
