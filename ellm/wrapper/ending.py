"""Tells whether a wrapper is closing because its program has failed."""

import sys
import threading

from ellm.monitoring.reasons import reason_of
from ellm_common.errors import RunError


def program_failure() -> BaseException | None:
    """Returns a picklable stand-in for the exception that is ending this program, if any."""
    error = sys.exception()
    is_exiting = not threading.main_thread().is_alive()
    if error is None and is_exiting and not hasattr(sys, "ps1"):  # a prompt outlives its errors
        error = getattr(sys, "last_value", None)
    if isinstance(error, KeyboardInterrupt):
        return KeyboardInterrupt()
    return RunError(reason_of(error)) if isinstance(error, Exception) else None
