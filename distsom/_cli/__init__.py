"""The `distsom` command. Heavy libraries are imported inside the commands, so that help is instant."""

from .program import cli, main

__all__ = ["cli", "main"]
