"""One HTML page about a model and some data."""

from .writing import write_report

__all__ = ["write_report"]
