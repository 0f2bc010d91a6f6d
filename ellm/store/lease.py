"""One writer at a time, in a store that has no locks."""

import json
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ellm_common.errors import InputError

LEASE = "lease.json"
BEAT_SECONDS = 5.0
MISSED_BEATS = 4


class Lease:
    """A lock held by rewriting a file every few seconds, so no clocks need to agree."""

    def __init__(self, store: Any, root: str, name: str, on_beat: Callable[[], None]) -> None:
        self.lost = False
        """Whether another writer has it now, having taken this one for dead."""
        self._store = store
        self._path = f"{root}/{LEASE}"
        self._name = name
        self._on_beat = on_beat
        self._owner = uuid.uuid4().hex
        self._beats = 0
        self._released = threading.Event()
        self._heartbeat = threading.Thread(target=self._beat, name="ellm-lease", daemon=True)

    def acquire(self) -> None:
        taken = InputError(f"another process is writing to {self._name}")
        before = self._read()
        if before:
            for _ in range(MISSED_BEATS):
                time.sleep(BEAT_SECONDS)
                if self._read() not in (before, b""):
                    raise taken
        self._write()
        time.sleep(BEAT_SECONDS / 5)  # of two that start together, the later write stands
        if not self._is_ours():
            raise taken
        self._heartbeat.start()

    def release(self) -> None:
        self._released.set()
        self._heartbeat.join()
        with suppress(OSError):
            if self._is_ours():
                self._store.delete_file(self._path)

    def _beat(self) -> None:
        while not self.lost and not self._released.wait(BEAT_SECONDS):
            with suppress(OSError):  # uploads report an outage
                self.lost = not self._is_ours()
                if not self.lost:
                    self._write()
                    self._on_beat()

    def _is_ours(self) -> bool:
        return self._owner.encode() in self._read()

    def _read(self) -> bytes:
        try:
            with self._store.open_input_stream(self._path) as stream:
                return stream.read()
        except FileNotFoundError:
            return b""

    def _write(self) -> None:
        self._beats += 1
        with self._store.open_output_stream(self._path) as stream:
            content = {"version": 1, "owner": self._owner, "beat": self._beats}
            stream.write(json.dumps(content).encode())
