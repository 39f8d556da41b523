"""Names for temporary files that say which process owns them, so that a later job can remove those of a killed one."""

import os
import socket
import time
import uuid
import zlib
from contextlib import suppress

import psutil

OWNER = r"(?P<token>[0-9a-f]{8})-(?P<host>[0-9a-f]{8})-(?P<process>[0-9]{1,9})"  # What `new_owner` gives.
_LONGEST_IDLE = 7 * 24 * 3600  # Seconds, after which what another host left counts as abandoned.
_own_tokens: set[str] = set()


def _this_host() -> str:
    """Containers may have one host name, and still each their own numbers for processes."""
    name = socket.gethostname()
    with suppress(OSError):
        name += os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(name.encode()):08x}"


def new_owner() -> str:
    token = uuid.uuid4().hex[:8]
    _own_tokens.add(token)
    return f"{token}-{_this_host()}-{os.getpid()}"


def is_running(token: str, host: str, process: str) -> bool | None:
    """Whether the owner of a name is still at work, or None if it is on another host and cannot be asked."""
    if host != _this_host():
        return None
    if int(process) == os.getpid():  # In a container, each start of a program may get the same number.
        return token in _own_tokens
    try:
        return psutil.Process(int(process)).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)


def has_long_been_idle(path: str) -> bool:
    return time.time() - os.stat(path).st_mtime > _LONGEST_IDLE
