"""What a job says of itself. All of it goes to the logger `distsom`, and what was asked for also to stderr."""

import json
import logging
import sys
from datetime import UTC, datetime

LOGGER = logging.getLogger("distsom")
LOGGER.addHandler(logging.NullHandler())


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def entry_of(record: logging.LogRecord) -> dict[str, object]:
    stated = {"time": timestamp(record.created), "level": record.levelname.lower(), "message": record.getMessage()}
    return stated | getattr(record, "facts", {})


class JsonLines(logging.Handler):
    """While the logger has one of these, stderr gets no plain text."""

    def emit(self, record: logging.LogRecord) -> None:
        print(json.dumps(entry_of(record)), file=sys.stderr, flush=True)


def is_plain_text() -> bool:
    return not any(isinstance(handler, JsonLines) for handler in LOGGER.handlers)


def say(text: str, is_shown: bool = True, level: int = logging.INFO, event: str = "note", **facts: object) -> None:
    LOGGER.log(level, "%s", text, extra={"facts": {"event": event, **facts}})
    if is_shown and is_plain_text():
        print(text, file=sys.stderr, flush=True)
