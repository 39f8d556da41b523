"""Threads, Dask and Ray, each of which runs graphs of tasks."""
