"""Ends processes when their parent dies, however it dies.

A command that we start is tethered. Those that a library starts, such as vLLM's engine or Ray's
agents, cannot be wrapped, so a `Reaper` finds them.
"""

import contextlib
import os
import select
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, cast

import psutil

LOOK_EVERY_SECONDS = 0.2
_TETHER = 'exec 3<&0; "$@" & server=$!; (read _ <&3; kill -9 $server) & wait $server; kill $!'


def start_tethered(command: Sequence[str], folder: Path, log: IO[str]) -> subprocess.Popen[bytes]:
    """Starts a command that runs until its `stdin` is closed. Ctrl-C does not reach it."""
    return subprocess.Popen(
        ["sh", "-c", _TETHER, "sh", *command],
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )


class Reaper:
    """Runs this file as a process that kills the adopted processes when its parent ends."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__],  # -P: keeps this folder off its import path
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )

    @contextlib.contextmanager
    def adopting(self) -> Iterator[None]:
        """Marks the processes that are started within the block as the ones to end."""
        orders, replies = (
            cast(IO[bytes], self._process.stdin),
            cast(IO[bytes], self._process.stdout),
        )
        replies.read(1)
        try:
            yield
        except BaseException:
            self.reap()
            raise
        orders.write(b".")
        replies.read(1)

    def reap(self) -> None:
        if self._process.returncode is None:
            self._process.communicate()


def _watch() -> None:
    parent = psutil.Process(os.getppid())
    spared = set(parent.children(recursive=True))
    adopted: set[psutil.Process] = set()
    os.write(1, b".")
    with contextlib.suppress(psutil.Error, OSError):
        ordered = False
        while not ordered:
            ordered = bool(select.select([0], [], [], LOOK_EVERY_SECONDS)[0])
            adopted.update(parent.children(recursive=True))
        while os.read(0, 1):
            os.write(1, b".")
    for process in adopted - spared:
        # Python's resource tracker serves the whole parent, and ends by itself.
        with contextlib.suppress(psutil.Error):
            if "resource_tracker" not in " ".join(process.cmdline()):
                process.kill()


if __name__ == "__main__":
    _watch()
