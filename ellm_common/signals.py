"""Turns Ctrl-C, SIGTERM and a closed terminal into a stop that is prompt, and leaves things whole.

Within `stop_requests`, a signal asks for a stop. Code that does not come to an end by itself is
interrupted: `interruptible` says how soon, and `undisturbed` puts it off. A watchdog thread sees
to that, because the main thread may be waiting for a server, or for an env that hangs.
"""

import math
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

PATIENCE_SECONDS = 5.0
"""How long a stop waits for code that sets no patience of its own, such as cleaning up."""
REPEAT_SECONDS = 2.5
"""The time between interruptions of code that carries on regardless."""
MAX_INTERRUPTIONS = 2
"""After this many interruptions, the watchdog gives up on the main thread and ends the process."""
ECHO_SECONDS = 0.5
"""Signals that are this close count as one. A closing terminal sends two."""
_TICK_SECONDS = 0.1
_INTERRUPT = signal.SIGURG
"""The watchdog's signal to the main thread. It is harmless when there is no handler for it."""


class Terminated(KeyboardInterrupt):
    """A stop on request. As with Ctrl-C, no `except Exception` can swallow it."""


class _Watchdog:
    def __init__(self) -> None:
        self.request: int | None = None
        """The number of the signal that asked for a stop."""
        self.last_resorts: list[Callable[[], object]] = []
        self._patience = PATIENCE_SECONDS
        self._due = math.inf
        self._interruptions = 0
        self._handled_at: float | None = None
        self._lock = threading.RLock()
        """The lock holds the main thread still, should it come back after it was given up on."""
        self._numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            self._numbers.append(signal.SIGHUP)
        self._installed = ExitStack()

    @contextmanager
    def watching(self) -> Iterator[None]:
        # Python writes each signal's number to this pipe, even while no handler can run.
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        threading.Thread(target=self._watch, args=[reader], name="ellm-stop", daemon=True).start()
        with self._installed as undo:
            undo.callback(os.close, writer)
            undo.callback(self.set_patience, math.inf)
            undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer))
            handlers = dict.fromkeys(self._numbers, self._handle) | {_INTERRUPT: self._interrupt}
            for number, handler in handlers.items():
                before = signal.signal(number, handler)
                undo.callback(signal.signal, number, before or signal.SIG_DFL)
            yield

    def leave_in_child(self) -> None:
        """Removes the handlers in a forked process, whose signals are no request to its parent."""
        self._lock = threading.RLock()
        self._installed.close()

    def set_patience(self, seconds: float) -> float:
        """Starts the wait for an interruption anew, and returns the patience that held before."""
        with self._lock:
            before, self._patience = self._patience, seconds
            self._interruptions = 0
            self._due = time.monotonic() + (seconds or REPEAT_SECONDS)
        return before

    def _note(self, number: int) -> None:
        if self.request is None:
            self.set_patience(self._patience)
            self.request = number

    def _handle(self, number: int, _: object) -> None:
        self._note(number)
        if self._handled_at is None:
            self._handled_at = time.monotonic()
            at_once = self._patience == 0
        else:
            at_once = time.monotonic() > self._handled_at + ECHO_SECONDS
        if at_once:
            raise KeyboardInterrupt if number == signal.SIGINT else Terminated

    def _interrupt(self, number: int, _: object) -> None:
        if self._interruptions:  # or else the main thread has moved on since
            raise Terminated

    def _watch(self, reader: int) -> None:
        with open(reader, "rb", buffering=0) as signals:
            while True:
                if select.select([signals], [], [], _TICK_SECONDS)[0]:
                    received = signals.read(1)
                    if not received:
                        return
                    if received[0] in self._numbers:
                        self._note(received[0])
                with self._lock:
                    if self.request and time.monotonic() > self._due:
                        self._insist()

    def _insist(self) -> None:
        at_a_prompt = self.request == signal.SIGINT and hasattr(sys, "ps1")  # or in a notebook
        if self._interruptions >= MAX_INTERRUPTIONS and not at_a_prompt:
            try:
                for action in reversed(self.last_resorts):
                    action()
            finally:
                os._exit(1)
        self._interruptions += 1
        self._due = time.monotonic() + REPEAT_SECONDS
        signal.pthread_kill(threading.main_thread().ident or 0, _INTERRUPT)


_watchdogs: list[_Watchdog] = []


@contextmanager
def stop_requests() -> Iterator[None]:
    """Takes the first signal as a request to stop. A second interrupts anything.

    A request that the block has not acted on is raised at its end, so that none is lost.
    Like all of this module, it does nothing outside the main thread, which alone gets signals.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    watchdog = _Watchdog()
    _watchdogs.append(watchdog)
    try:
        with watchdog.watching():
            yield
    finally:
        _watchdogs.remove(watchdog)
    if watchdog.request:
        raise Terminated


def stop_requested() -> bool:
    return any(each.request for each in _watchdogs)


@contextmanager
def interruptible(after: float = 0) -> Iterator[None]:
    """Lets a stop interrupt the block, once it has waited `after` seconds for its end.

    An error in the block then counts as the stop, which may well have caused it.
    """
    with _patience(after):
        if not after and stop_requested():
            raise Terminated
        try:
            yield
        except BaseException as error:  # Ray, for one, makes its own of an interruption
            as_it_came = not after and isinstance(error, KeyboardInterrupt)
            if stop_requested() and not as_it_came:
                raise Terminated from error
            raise


@contextmanager
def undisturbed() -> Iterator[None]:
    """Makes a stop wait for the end of the block, which must not be left half done."""
    with _patience(math.inf):
        yield


@contextmanager
def last_resort(action: Callable[[], object]) -> Iterator[None]:
    """Has another thread call `action` and end the process, if the block cannot be interrupted."""
    watchdog = _current()
    actions = watchdog.last_resorts if watchdog else []
    actions.append(action)
    try:
        yield
    finally:
        actions.remove(action)


@contextmanager
def _patience(seconds: float) -> Iterator[None]:
    with ExitStack() as stack:
        watchdog = _current()
        if watchdog:
            stack.callback(watchdog.set_patience, watchdog.set_patience(seconds))
        yield


def _current() -> _Watchdog | None:
    in_main_thread = threading.current_thread() is threading.main_thread()
    return _watchdogs[-1] if _watchdogs and in_main_thread else None


def _leave_in_child() -> None:
    while _watchdogs:
        _watchdogs.pop().leave_in_child()


os.register_at_fork(after_in_child=_leave_in_child)
