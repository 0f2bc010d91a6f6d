"""Takes the live page's orders one at a time, and keeps what became of the latest."""

import threading
import time
import uuid
from http import HTTPStatus
from typing import Any

from ellm.monitoring.order_guard import RefusedError
from ellm.monitoring.side_process import AgentSource, SideProcess
from ellm_common.limits import free_memory, memory_limit

IDLE_SECONDS = 300
"""How long the idle process, with its models, is kept for another order."""
STUCK_SECONDS = 600
FULL_MEMORY_PERCENT = 90
"""The memory use at which the process is ended. At 95, Ray begins to end the run's actors."""
_TICK_SECONDS = 0.2


class SideEpisodes:
    """Plays the live page's orders in a side process, which starts at the first order."""

    def __init__(self, source: AgentSource) -> None:
        self._source = source
        self._lock = threading.Lock()
        self._process: SideProcess | None = None
        self._threads: list[threading.Thread] = []
        self._closed = False
        self._orders = 0
        self._episode: dict[str, Any] = {}
        self._frames: list[dict[str, Any]] = []
        self._heard_at = 0.0

    def start(self, order: str) -> None:
        with self._lock:
            if self._closed:
                raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "The page is closing.")
            if self._busy:
                raise RefusedError(
                    HTTPStatus.CONFLICT, "The agent is still on another order. Wait for its end."
                )
            self._episode = {"id": uuid.uuid4().hex, "order": order, "activity": "Starting"}
            self._frames, self._heard_at = [], time.monotonic()
            try:
                (self._process or self._start_process()).connection.send((order, self._orders))
            except Exception as error:  # such as a script's class that cannot be pickled
                self._fail(f"It could not be started: {error}")
            self._orders += 1

    def latest(self, known: str = "", frames: int = 0) -> dict[str, Any] | None:
        """Returns the latest episode, without its first `frames` if `known` is its `id`.

        It is over when it has an `outcome`. `ellm.play.side_episode` lists its other keys.
        """
        with self._lock:
            if not self._episode:
                return None
            first = frames if known == self._episode["id"] else 0
            return self._episode | {"frames": self._frames[first:]}

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for thread in self._threads:
            thread.join()

    @property
    def _busy(self) -> bool:
        return bool(self._episode) and "outcome" not in self._episode

    def _start_process(self) -> SideProcess:
        self._process = process = SideProcess(self._source)
        thread = threading.Thread(
            target=self._follow, args=[process], name="ellm-side", daemon=True
        )
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()
        return process

    def _follow(self, process: SideProcess) -> None:
        """Collects the process's messages until there is a reason to end it, and then ends it."""
        while self._process is process:
            news, reason = {}, None
            try:
                if process.connection.poll(_TICK_SECONDS):
                    news = process.connection.recv()
            except (EOFError, OSError):
                reason = f"Its process ended, with {process.last_words()}"
            with self._lock:
                if news:
                    self._heard_at = time.monotonic()
                    self._frames += news.pop("frames", [])
                    self._episode |= news
                reason = reason or self._reason_to_end()
                if reason:
                    self._process = None
                    self._fail(reason)
        process.close()

    def _reason_to_end(self) -> str | None:
        quiet = time.monotonic() - self._heard_at
        if self._closed:
            return "The page has closed."
        if 100 * (1 - free_memory() / memory_limit()) > FULL_MEMORY_PERCENT:
            return f"It was ended, as this machine's memory is over {FULL_MEMORY_PERCENT}% full."
        if quiet > (STUCK_SECONDS if self._busy else IDLE_SECONDS):
            return f"It was ended, as it made no progress for {quiet:.0f} s."
        return None

    def _fail(self, reason: str) -> None:
        if self._busy:
            self._episode |= {"outcome": "failed", "error": reason}
