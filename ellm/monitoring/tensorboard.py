"""Writes TensorBoard's event files."""

import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary


class ScalarWriter:
    """Writes scalars without `SummaryWriter`'s thread, whose death on a full disk hangs a run."""

    def __init__(self, folder: Path, first_step: int) -> None:
        """Starts an event file, which supersedes what earlier ones have from `first_step` on."""
        folder.mkdir(exist_ok=True)
        self._writer = EventsWriter(str(folder / "events"), f".{uuid.uuid4().hex[:8]}")
        self._write(first_step, session_log=SessionLog(status=SessionLog.START))

    def add(self, step: int, values: Mapping[str, float | None]) -> None:
        scalars = [
            Summary.Value(tag=name, simple_value=value)
            for name, value in values.items()
            if value is not None
        ]
        self._write(step, summary=Summary(value=scalars))

    def close(self) -> None:
        with suppress(OSError):  # each event was flushed, and any failure raised, when it was added
            self._writer.close()

    def _write(self, step: int, **content: Any) -> None:
        self._writer.write_event(Event(wall_time=time.time(), step=step, **content))
        self._writer.flush()
