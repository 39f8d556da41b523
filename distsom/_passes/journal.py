"""The results of a job's long passes, and the sums of the one that is under way, as a checkpoint keeps them.

Each is found by a key of all that goes into its pass. So a job that is run again simply asks for its passes anew.
"""

import pickle
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from .._data.packing import NotPackable, key_of, packed, unpacked
from .._execution.tree import Halfway
from .._quantizer import Quantizer
from .statistic import Statistic, task_name

SAVE_SECONDS = 120.0
SHORTEST_KEPT = 1.0  # Seconds. A quicker pass is made again.
_MOST_BYTES = 2**30


def _learnt_part(value: object) -> object:
    """The rest of a quantizer follows from the settings, or changes no result."""
    return [value.nodes, vars(value.normalization)] if isinstance(value, Quantizer) else None


class Journal:
    def __init__(self, save: Callable[[], None]) -> None:
        self.scope: object = None  # What the rows and their blocks are known by. Without that, nothing is kept.
        self.has_news = False
        self._save = save
        self._entries: dict[str, bytes] = {}
        self._lasting: set[str] = set()
        self._seen = Counter[str]()
        self._speeds: dict[str, float] = {}
        self._current: tuple[str, Halfway] | None = None
        self._saved_at = time.monotonic()

    def restore(self, entries: Mapping[str, bytes]) -> None:
        self._entries = dict(entries)

    def entries(self) -> dict[str, bytes]:
        """All that is to be saved now."""
        if self._current and self._current[1].subtrees:
            self._add(f"{self._current[0]}-halfway", self._current[1].subtrees)
        self.has_news, self._saved_at = False, time.monotonic()
        return self._entries

    def keep_for_good(self) -> None:
        """What has been asked for so far, which is the survey, is needed by every later try."""
        self._lasting = set(self._seen)

    def forget_passes(self) -> None:
        """Those that a saved state has made needless."""
        self._entries = {key: value for key, value in self._entries.items() if key.partition("-")[0] in self._lasting}
        self._seen.clear()

    def _add(self, key: str, value: object) -> None:
        self._entries.pop(key, None)
        if sum(map(len, self._entries.values())) < _MOST_BYTES:
            with suppress(NotPackable):
                self._entries[key] = packed(value)

    def _note_news(self) -> None:
        self.has_news = True
        if time.monotonic() > self._saved_at + SAVE_SECONDS:
            self._save()

    def result(self, statistic: Statistic, inputs: object, make_pass: Callable[[Halfway | None], Any]) -> Any:
        """That of a pass, from an earlier try as far as that came. `inputs` has all else that it depends on."""
        try:
            same = self.scope and key_of(self.scope, statistic, inputs, stand_in=_learnt_part)
        except (pickle.PicklingError, AttributeError):  # A subclass's statistic may hold a local function.
            same = None
        if not isinstance(same, str):
            return make_pass(None)
        self._seen[same] += 1
        key, name, began = f"{same}-{self._seen[same]}", task_name(statistic), time.monotonic()
        halfway = Halfway([], self._note_news, self._speeds.get(name, 0))
        with suppress(KeyError, NotPackable):
            return unpacked(self._entries[key])
        with suppress(KeyError, NotPackable):
            halfway.subtrees = unpacked(self._entries[f"{key}-halfway"])
        self._current, was_begun = (key, halfway), bool(halfway.subtrees)
        result = make_pass(halfway)
        self._current, self._speeds[name] = None, halfway.blocks_per_second
        self._entries.pop(f"{key}-halfway", None)
        if was_begun or time.monotonic() > began + SHORTEST_KEPT:
            self._add(key, result)  # Now, since the job may go on to change it.
            self._note_news()
        return result
