"""Runs the real command line, and watches what its processes do."""

import contextlib
import ipaddress
import os
import socket
import subprocess
import sys
import tempfile
import time

import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def assignments(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def survivors(processes, patience=20):
    def alive(process):
        with contextlib.suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    deadline = time.monotonic() + patience
    while (left := list(filter(alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return left


def _title(process):
    with contextlib.suppress(psutil.Error):
        return " ".join(process.cmdline()[:4])
    return ""


class Command:
    """`ellm ARGUMENTS...`, with every process that it starts and every address that they use."""

    def __init__(self, *arguments, program=(sys.executable, "-m", "ellm"), **options):
        self._output = [tempfile.TemporaryFile("a+") for _ in range(2)]  # noqa: SIM115
        command = list(map(str, [*program, *arguments]))
        self.process = psutil.Popen(
            command,
            stdout=self._output[0],
            stderr=self._output[1],
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            **options,
        )
        self.family, self.names, self.addresses = {self.process}, set(), set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        """With all that it has started, as if their machine had failed."""
        self._look()
        for process in self.family:
            with contextlib.suppress(psutil.Error):
                process.kill()
        self.process.wait()

    def descendants(self, name):
        self._look()
        return [each for each in survivors(self.family, 0) if name in _title(each)]

    def until(self, condition, patience=300):
        deadline = time.monotonic() + patience
        while not condition():
            if self.process.poll() is not None and not condition():
                raise AssertionError(f"it ended first:\n{self.stdout[-3000:]}{self.stderr}")
            if time.monotonic() > deadline:
                self.kill()
                raise AssertionError(f"it hangs:\n{self.stdout[-3000:]}{self.stderr}")
            self._look()
            time.sleep(0.5)
        return self

    def finish(self, code=0):
        self.until(lambda: self.process.poll() is not None)
        assert self.process.returncode == code, f"{self.stdout[-3000:]}{self.stderr}"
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
        for each in psutil.net_connections("inet"):
            if each.pid in pids:
                self.addresses.update(end.ip for end in (each.laddr, each.raddr) if end)
