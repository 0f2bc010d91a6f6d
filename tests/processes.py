"""Runs the real command line, and watches what its processes do."""

import contextlib
import ipaddress
import os
import subprocess
import sys
import tempfile
import time

import psutil


def survivors(processes, patience=20):
    def alive(process):
        with contextlib.suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    deadline = time.monotonic() + patience
    while (left := list(filter(alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return left


class Command:
    """`ellm ARGUMENTS...`, with every process that it starts and every address that they use."""

    def __init__(self, *arguments, env=None):
        self._output = [tempfile.TemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        command = [sys.executable, "-m", "ellm", *map(str, arguments)]
        self.process = psutil.Popen(
            command,
            stdout=self._output[0],
            stderr=self._output[1],
            env=env,
            stdin=subprocess.DEVNULL,
        )
        self.family, self.names, self.addresses = {self.process}, set(), set()

    def until(self, condition, patience=300):
        deadline = time.monotonic() + patience
        while not condition():
            if self.process.poll() is not None and not condition():
                raise AssertionError(f"it ended first:\n{self.stderr}")
            if time.monotonic() > deadline:
                self.process.kill()
                raise AssertionError(f"it hangs:\n{self.stderr}")
            self._look()
            time.sleep(0.25)
        return self

    def finish(self, code=0):
        self.until(lambda: self.process.poll() is not None)
        assert self.process.returncode == code, self.stderr
        return self

    @property
    def stdout(self):
        return self._read(0)

    @property
    def stderr(self):
        return self._read(1)

    @property
    def outside_addresses(self):
        parsed = map(ipaddress.ip_address, self.addresses)
        return [
            each for each in parsed if not (getattr(each, "ipv4_mapped", None) or each).is_loopback
        ]

    def _read(self, index):
        return os.pread(self._output[index].fileno(), 2**24, 0).decode(errors="replace")

    def _look(self):
        with contextlib.suppress(psutil.Error):
            self.family.update(self.process.children(recursive=True))
            self.names.update(child.name() for child in self.process.children(recursive=True))
        pids = {process.pid for process in self.family}
        for socket in psutil.net_connections("inet"):
            if socket.pid in pids:
                self.addresses.update(end.ip for end in (socket.laddr, socket.raddr) if end)
