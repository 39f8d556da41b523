"""Blocks on an engine: reduce, map and keep. This is the only package that knows of tasks."""
