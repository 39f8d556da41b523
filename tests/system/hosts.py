"""Several hosts on one machine. Each has its own network, name, processes and temporary folders.

They meet on a bridge in a further namespace, and none has a route to anywhere else.
"""

import collections
import fcntl
import os
import select
import shlex
import struct
import subprocess
import tempfile
import threading
import time
import uuid
from contextlib import ExitStack, suppress

import psutil

from tests.support import ROOT, wait_for
from tests.system.programs import background, call

NAMES = ["head", "driver", "store", "worker1", "worker2", "worker3", "worker4"]
ADDRESSES = {name: f"192.0.2.{number}" for number, name in enumerate(NAMES, 1)}  # A range that is never routed.
_TUNSETIFF, _BARE_TAP, _MTU = 0x400454CA, 0x1002, 60_000


class Namespace(ExitStack):
    """It lasts as long as its first process, whose end is that of all others in it."""

    def __init__(self):
        super().__init__()
        kinds = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        # A shell as the first process collects the orphans.
        holder = subprocess.Popen(["unshare", *kinds, "sh", "-c", "sleep infinity & wait"])
        self.callback(holder.wait)
        self.pid = wait_for(lambda: psutil.Process(holder.pid).children(recursive=True)[1:])[0].ppid()
        self.callback(psutil.Process(self.pid).kill)
        self.enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--uts", "--pid"]

    def set_up(self, script):
        call(*self.enter, "sh", "-ec", script)

    def socket(self):
        """The name of a new network card in here, and the file through which its frames pass."""
        name, frames = f"tap{uuid.uuid4().hex[:8]}", os.open("/dev/net/tun", os.O_RDWR)
        self.callback(os.close, frames)
        fcntl.ioctl(frames, _TUNSETIFF, struct.pack("16sH", name.encode(), _BARE_TAP))
        call("ip", "link", "set", name, "mtu", _MTU, "netns", self.pid)
        return name, frames


class Cable(threading.Thread):
    """It carries frames between two cards, late or not at all if asked. Not every kernel has `netem` for that."""

    def __init__(self, one, other):
        super().__init__(daemon=True)
        self.delay, self.is_cut, self._is_over = 0, False, False
        self._across = {one: other, other: one}
        self.start()

    def run(self):
        under_way = collections.deque()
        while not self._is_over:
            pause = max(under_way[0][0] - time.monotonic(), 0) if under_way else 0.1
            for end in select.select(list(self._across), [], [], pause)[0]:
                with suppress(OSError):
                    under_way.append((time.monotonic() + self.delay, self._across[end], os.read(end, 2**16)))
            while under_way and under_way[0][0] <= time.monotonic():
                _, end, frame = under_way.popleft()
                if not self.is_cut:
                    with suppress(OSError):
                        os.write(end, frame)

    def close(self):
        self._is_over = True
        self.join()


class Host(Namespace):
    def __init__(self, network, name):
        super().__init__()
        self.name, self.address, self.network = name, ADDRESSES[name], network
        (card, near), (port, far) = self.socket(), network.socket()
        network.set_up(f"ip link set {port} master bridge0 up")
        self.cable = Cable(near, far)
        self.callback(self.cable.close)
        names = "\n".join(["127.0.0.1 localhost", *(f"{address} {own}" for own, address in ADDRESSES.items())])
        self.set_up(f"""
            ip link set lo up; ip address add {self.address}/24 dev {card}; ip link set {card} up
            mount -t tmpfs tmpfs /dev/shm; mount -t tmpfs tmpfs {network.disk}; cd {network.disk}
            echo {name} > /proc/sys/kernel/hostname; echo '{names}' > hosts; mount --bind hosts /etc/hosts
            cp {shlex.quote(os.environ["HOME"])}/ray_bootstrap_config.yaml .
            test -z "$(ip route show default)"
        """)

    def command(self, *words):
        disk = self.network.disk
        settings = {"HOME": disk, "TMPDIR": disk, "PYTHONPATH": ROOT} | self.network.settings
        # This setting would keep Ray on the host's own loopback.
        environment = [
            "-u",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER",
            *(f"{key}={value}" for key, value in settings.items()),
        ]
        return [*self.enter, "env", f"--chdir={disk}", *environment, *map(str, words)]

    def start(self, *words):
        """It gives the path of the program's log."""
        log = self.network.logs / f"{self.name}-{uuid.uuid4().hex[:4]}"
        self.enter_context(background(self.command(*words), log))
        return log


class Network(Namespace):
    def __init__(self, logs, settings):
        super().__init__()
        self.logs, self.settings = logs, settings
        self.disk = self.enter_context(tempfile.TemporaryDirectory(prefix="h"))  # Each host mounts its own there.
        self.set_up("ip link add bridge0 type bridge; ip link set bridge0 up")

    def host(self, name):
        return self.enter_context(Host(self, name))
