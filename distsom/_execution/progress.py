"""Progress on stderr: a bar with the time left on a terminal, and a line for each pass in a log."""

import functools
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from .._log import is_plain_text, say
from .connection import current_engine
from .engines.base import Event

if TYPE_CHECKING:
    from rich.progress import Progress as Bar


class Progress:
    """The passes of one job. Each is also a span and an event on the engine's dashboard."""

    def __init__(self, verbose: bool = False) -> None:
        self.verbose = verbose
        self._bar: Bar | None = None
        self._stack = ExitStack()
        self._task = ""

    def __enter__(self) -> "Progress":
        if self.verbose and sys.stderr.isatty() and is_plain_text():
            from rich import console, progress

            columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn())
            bar = progress.Progress("{task.description}", *columns, "{task.fields[note]}", transient=True,
                                    console=console.Console(stderr=True), redirect_stdout=False)  # fmt: skip
            self._bar = self._stack.enter_context(bar)
            self._line = bar.add_task("", note="")
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @contextmanager
    def one_pass(
        self, task: str, n_blocks: int, n_rows: int | None, number: int = 1, of: int | None = None
    ) -> Iterator["Pass"]:
        """`of` is the number of passes in a series of them, if that is known beforehand."""
        title = f"{task} {number}/{of}" if of else f"{task} {number}" if number > 1 else task
        if self._bar:
            done, total = ((number - 1) * n_blocks, of * n_blocks) if of else (0, n_blocks)
            if not of or task != self._task:
                self._bar.reset(self._line)
            self._bar.update(self._line, description=title, completed=done, total=total)
        self._task = task
        engine, began = current_engine(), time.perf_counter()
        current = Pass(lambda count: functools.partial(self._advance, count))
        with engine.span(task):
            yield current
        seconds = time.perf_counter() - began
        event: Event = {"task": task, "pass": number}
        notes = [f"{seconds:.2f} s"]
        if n_rows is not None:
            event["rows_per_second"] = n_rows / seconds
            notes.append(f"{n_rows / seconds:,.0f} rows/s")
        if current.error is not None:
            event["error"] = float(current.error)
            notes.append(f"error {current.error:.6g}")
        engine.publish(event)
        if self._bar:
            self._bar.update(self._line, note=", ".join(notes[1:]))
        facts: dict[str, Any] = event | {"seconds": seconds, "rows": n_rows, "blocks": n_blocks}
        facts |= {"error": None} if not math.isfinite(facts.get("error", 0)) else {}
        say(f"{title}: {', '.join(notes)}", self.verbose and not self._bar, event="pass", **facts)

    def _advance(self, count: int) -> None:
        if self._bar:
            self._bar.advance(self._line, count)

    def say(self, text: str) -> None:
        say(text, self.verbose)


class Pass:
    def __init__(self, counter: Callable[[int], Callable[[], None]]) -> None:
        self.counter = counter  # gives the callback for a task that completes so many blocks
        self.error: float | None = None
