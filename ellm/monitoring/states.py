"""Tells whether a run is over, and keeps the status of one that is from looking alive."""

import os
import socket
import time
from collections.abc import Mapping
from typing import Any

import psutil

ENDED = ("finished", "stopped", "failed", "silent")
SILENT_AFTER_SECONDS = 30
LATE_AFTER_SECONDS = 2
"""The age of a status at which its process is looked for.

A fresher status is believed, since a container can share a host name but not process ids.
"""


def this_process() -> dict[str, Any]:
    return {"host": socket.gethostname(), "id": os.getpid()}


def as_of_now(status: Mapping[str, Any]) -> dict[str, Any]:
    """Marks a stale status as `silent`, and zeroes the speeds of a run that has ended."""
    status = dict(status)
    if status["state"] not in ENDED:
        age = time.time() - status["updated"]
        if age > LATE_AFTER_SECONDS and _is_gone(status.get("process")):
            status |= {"state": "silent", "reason": "Its process was killed."}
        elif age > SILENT_AFTER_SECONDS:
            status |= {"state": "silent", "reason": "It has died or hangs, or is out of reach."}
        else:
            return status
    return status | {
        "seconds_left": None,
        "steps_per_second": 0.0,
        "actor_steps_per_second": dict.fromkeys(status["actor_steps_per_second"], 0.0),
        "updates_per_second": 0.0,
        "llm_queue": 0,
        "llm_activity": "",
        "down": [],
    }


def _is_gone(process: Mapping[str, Any] | None) -> bool:
    if not process or process["host"] != socket.gethostname():
        return False
    try:
        return psutil.Process(process["id"]).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)
