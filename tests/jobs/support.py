"""Stopping a job halfway, and counting what it reads."""

import itertools
from contextlib import contextmanager
from unittest import mock

import pytest

import distsom
from distsom._data.workplace import Workplace
from distsom._execution import tree
from distsom._passes import journal, statistic


def opened(**options):
    return distsom.open_dataset("rows", label="kind", id="key", **options)


@contextmanager
def counted(owner, name, stop_after=None, error=SystemExit):
    """Gives the list of the calls of a method. After so many, it raises an error, by default as SIGTERM does."""
    method, calls, numbers = getattr(owner, name), [], itertools.count()

    def counting(*arguments):
        if stop_after is not None and next(numbers) >= stop_after:
            raise error
        calls.append(arguments)
        return method(*arguments)

    with mock.patch.object(owner, name, counting), distsom.connect(n_workers=1):
        if stop_after is None:
            yield calls
        else:
            with pytest.raises(error):
                yield calls


def tasks(stop_after=None, error=SystemExit):
    """Those that write a part."""
    return counted(Workplace, "record", stop_after, error)


@contextmanager
def blocks(stop_after=None, error=SystemExit):
    """Those that are summed up, in passes that count as long ones."""
    with (
        mock.patch.object(journal, "SHORTEST_KEPT", 0),
        mock.patch.object(tree, "WAVE_SECONDS", 0),
        counted(statistic._OnBlocks, "chunk", stop_after, error) as calls,
    ):
        yield calls
