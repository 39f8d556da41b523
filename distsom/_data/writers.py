"""Writing a table with one task for each block, into a staging folder that is moved into place."""

import functools
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dask.task_spec import DataNode, Task, TaskRef

from .._engines import current_engine
from .._engines.progress import Progress
from .._errors import InputError
from . import formats
from .location import Location, check_target, staged
from .source import Columns, Source, unique_name

_MARKER = "_writing"


def _write_block(write: Callable[..., None], stage: Location, notes: Any, make: Any, *place: Any) -> None:
    number, start, block = place
    if not (stage / _MARKER).exists():
        raise InputError(f"A worker cannot see the folder of {stage}. Write to storage that all workers share.")
    try:
        write(stage, notes, number, start, make(block))
    finally:
        if not (stage / _MARKER).exists():  # the write was given up meanwhile, and this task has outlived it
            stage.remove()


def output_kind(path: Any, allowed: tuple[str, ...]) -> str:
    """The suffix, or "parts" for a folder of Parquet files."""
    text = str(path).partition("?")[0].lower() if "://" in str(path) else str(path).lower()
    kind = text.rstrip("/").rpartition(".")[2]
    kind = "parts" if text.endswith("/") and kind != "zarr" else kind
    if kind not in (*allowed, "parts"):
        suffixes = ", ".join(f".{suffix}" for suffix in allowed)
        raise InputError(
            f"The output must end in {suffixes}, or in / for a folder of Parquet files: {Location.of(path)}"
        )
    return kind


def _is_earlier_output(names: list[str]) -> bool:
    is_zarr = bool({"zarr.json", ".zgroup", ".zarray"}.intersection(names))
    return is_zarr or all(re.fullmatch(r"part-\d{8}\.parquet", name) for name in names)


def write_table(
    source: Source,
    graph: dict[Any, Any],
    block: Callable[[int], Any],
    make: Callable[[Any], Columns],
    empty: Columns,
    path: Any,
    kind: str,
    notes: dict[str, Any],
    verbose: bool,
) -> None:
    """Write `make(block)` for each block of `source`, in order. For Zarr, the blocks must be equally long."""
    target = Location.of(path)
    check_target(target, source.files)
    write = {"csv": formats.write_csv, "zarr": formats.write_zarr}.get(kind, formats.write_parquet)

    def fill(stage: Location) -> None:
        if stage.local:
            stage.fs.makedirs(stage.path)
        stage.fs.pipe_file((stage / _MARKER).path, b"")
        if kind == "zarr":
            formats.create_zarr(stage, empty, source, notes)
        name, count = unique_name(f"write-{kind}"), len(source.parts)
        model = DataNode(unique_name("model"), functools.partial(_write_block, write, stage, notes, make))
        tasks = [Task((name, i), _call, TaskRef(model.key), i, source.starts[i], block(i)) for i in range(count)]
        with (
            Progress(verbose) as progress,
            progress.one_pass(f"write-{kind}", count, source.n_rows) as current,
        ):
            watch = {task.key: current.counter(1) for task in tasks}
            current_engine().run(graph | {task.key: task for task in [model, *tasks]}, list(watch), watch)
        (stage / _MARKER).remove()

    if kind in ("zarr", "parts"):
        with staged(target, _is_earlier_output) as stage:
            fill(stage)
        return
    if target.exists() and target.fs.isdir(target.path):
        raise InputError(f"{target} is a folder. End the path with / to write a folder of Parquet files.")
    stage = target.hidden_twin()
    try:
        fill(stage)
        formats.join_parts(stage, len(source.parts), target, kind)
    finally:
        with suppress(OSError):
            stage.remove()


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)
