"""Saying so when a job waits for something that may never come."""

import time

from ..._errors import warn

TICK = 1.0  # The seconds after which an engine that waits looks at its cluster.
_REPEAT = 60.0


class WaitTimer:
    """Times a spell of trouble, over the looks that an engine takes."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._since: float | None = None
        self._due = timeout

    def overdue(self, is_in_trouble: bool) -> float | None:
        """The seconds that it has lasted: once after the timeout, and then once a minute."""
        if not is_in_trouble:
            self._since, self._due = None, self.timeout
            return None
        self._since = self._since or time.monotonic()
        seconds = time.monotonic() - self._since
        if seconds < self._due:
            return None
        self._due = seconds + _REPEAT
        return seconds

    def warn_unless(self, is_there: bool, what: str) -> None:
        if (seconds := self.overdue(not is_there)) is not None:
            warn(f"The cluster has had no {what} for {seconds:.0f} s. The job goes on when one joins.", RuntimeWarning)
