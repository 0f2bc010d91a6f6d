"""Turns Ctrl-C, SIGTERM and a closed terminal into a stop that leaves a run in order."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Terminated(KeyboardInterrupt):
    """A signal other than Ctrl-C. Like that, no `except Exception` can swallow it."""


@contextmanager
def stop_requests(*, at_once: bool = False) -> Iterator[threading.Event]:
    """Set by the first signal. A second interrupts. Enter it after Ray has started."""
    requested = threading.Event()

    def handle(number: int, _: object) -> None:
        if at_once or requested.is_set():
            raise KeyboardInterrupt if number == signal.SIGINT else Terminated
        requested.set()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handle) for number in numbers if main}
    try:
        yield requested
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
