"""Keeps a run's status fresh, on a thread, so that it stays true while the run is stuck."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self

from actors.goals.spec import GoalSpec
from ellm.config.fields import FIELDS, PLACEMENT, values_of, why_unused
from ellm.config.settings import Settings
from ellm.monitoring.reasons import is_stop_request, reason_of
from ellm.monitoring.server import serve_page
from ellm.monitoring.side_process import AgentSource
from ellm.monitoring.states import as_of_now, this_process
from ellm.monitoring.terminal import printable
from ellm.monitoring.tracker import Tracker, describe_run
from ellm.store.run_folder import STATUS_FILE, RunFolder
from ellm_common.errors import InputError
from ellm_common.secrets import VARIABLES
from learner.report import Progress, Report
from llm_service.cache.address import CacheAddress
from llm_service.cache.base import CacheError
from llm_service.progress import TELL_EVERY_SECONDS

logger = logging.getLogger("ellm")

TICK_SECONDS = 1.0
EXACT_SECONDS = 5.0


def side_overrides(settings: Settings, folder: RunFolder) -> dict[str, Any]:
    """Returns the settings that a resume may have changed, for the process that plays orders.

    A stored URL is left out, since an override would name its host for the user's secrets.
    """
    stored_urls = values_of(folder.settings(), tuple(VARIABLES))
    values = values_of(
        settings, [key for key in FIELDS if key in PLACEMENT or key.startswith("llm.")]
    )
    for key in [key for key in values if why_unused(settings, key)]:
        del values[key]
    for key, url in stored_urls.items():
        if values[key] == url:
            del values[key]
    return values


def _earlier_requests(folder: RunFolder, carried: Mapping[str, Any]) -> int:
    """Counts the LLM requests before a resume, including those after the last checkpoint."""
    answered = carried.get("llm_queries", 0)
    with suppress(InputError, TypeError):
        return max(answered, folder.read_json(STATUS_FILE).get("llm_requests", 0))
    return answered


class Watcher:
    def __init__(
        self,
        settings: Settings,
        folder: RunFolder,
        spec: GoalSpec,
        cache: CacheAddress | None,
        carried: Mapping[str, Any],
        earlier: Progress,
    ) -> None:
        self._settings = settings
        self._folder = folder
        self._agent, self._resume = None, folder.resume_hint
        if not folder.is_wrappers:
            overrides = side_overrides(settings, folder)
            self._agent = AgentSource(folder.path.absolute(), overrides, spec.definitions)
        self._llm = spec.llm.llm if spec.llm else None
        self._reward: Any = spec.similarity
        self._cache = cache.open() if cache else None
        actors = 1 if settings.serial else settings.actors.count
        carried = {**carried, "llm_requests": _earlier_requests(folder, carried)}
        self._tracker = Tracker(describe_run(settings, folder), actors, carried, earlier)
        self._gauges = None
        if not settings.serial:
            from ellm.monitoring.prometheus import Gauges

            self._gauges = Gauges(folder.name)
        self._lock = threading.Lock()
        self._calls: dict[Callable[[Any], None], Future[Any]] = {}
        """The pending request for each service's stats, keyed by what takes the answer."""
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="ellm-watcher", daemon=True)
        self._stack = ExitStack()
        self._tell_at = 0.0
        self._listener: Callable[[Mapping[str, Any]], None] | None = None
        self._finished_at = earlier.steps if folder.finished else None
        """A finished run's last step. It keeps its final status until it takes another."""
        self._status = self._tracker.status(time.monotonic())

    def __enter__(self) -> Self:
        if self._settings.dashboard.enabled:
            page = serve_page(self._settings.dashboard, self._page_status, self._agent)
            url = self._stack.enter_context(page)
            if url:
                logger.info("Live page: %s", url)
        self._ask_services()  # before any actor starts, so that the LLM knows of earlier queries
        self._thread.start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._stopping.set()
        self._thread.join()
        self.llm_totals(exact=True)
        if self._folder.finished:
            self.announce("finished")
        elif error is None or is_stop_request(error):
            self.announce("stopped")
        else:
            self.announce("failed", reason_of(error))
        self._publish()
        self._stack.close()

    def _page_status(self) -> dict[str, Any]:
        return as_of_now(self._status) | {"resume": self._resume}

    @contextmanager
    def telling(self, listener: Callable[[Mapping[str, Any]], None]) -> Iterator[None]:
        """Gives the listener each new status, on the watcher's thread."""
        self._listener = listener
        try:
            yield
        finally:
            self._listener = None

    def goal_history(self) -> dict[str, Any]:
        with self._lock:
            return self._tracker.goals.export()

    def announce(self, state: str, reason: str | None = None) -> None:
        with self._lock:
            self._tracker.announce(state, reason)

    def show(self, report: Report, *state: Any) -> None:
        """Passes a learner's report, and the arguments that follow it, to `Tracker.add_report`."""
        with self._lock:
            self._tracker.add_report(report, *state)

    def llm_totals(self, *, exact: bool) -> dict[str, int]:
        """Returns the LLM's counts over the whole run. Unless `exact`, they may be a second old."""
        calls = [self._llm.stats()] if exact and self._llm else []
        answered = [call for call in wait(calls, EXACT_SECONDS).done if not call.exception()]
        with self._lock:
            for call in answered:
                self._tracker.add_llm(call.result())
            return self._tracker.llm_totals()

    def _watch(self) -> None:
        while not self._stopping.wait(TICK_SECONDS):
            self._ask_services()
            wait(self._calls.values(), TICK_SECONDS / 5)
            with self._lock:
                for take in [take for take, call in self._calls.items() if call.done()]:
                    name = "the LLM" if take == self._tracker.add_llm else "the reward actor"
                    call = self._calls.pop(take)
                    if call.exception():
                        self._tracker.services_down.add(name)
                    else:
                        self._tracker.services_down.discard(name)
                        take(call.result())
            self._tell_of_llm()
            with suppress(CacheError):
                if self._cache:
                    self._tracker.add_cache(self._cache.incarnation())
            self._publish()

    def _tell_of_llm(self) -> None:
        """Logs the LLM's activity while it holds the run up. In a serial run, the LLM does so."""
        if self._settings.serial or self._status["state"] == "stalled":  # the progress line says so
            return
        waits = self._status["steps_per_second"] == 0
        if waits and self._tracker.llm_activity and time.monotonic() > self._tell_at:
            self._tell_at = time.monotonic() + TELL_EVERY_SECONDS
            logger.info(printable(self._tracker.llm_activity))

    def _ask_services(self) -> None:
        tracker = self._tracker
        with self._lock:
            if self._llm and tracker.add_llm not in self._calls:
                self._calls[tracker.add_llm] = self._llm.stats(dict(tracker.incarnation_requests))
            if self._reward and tracker.add_reward not in self._calls:
                stats = self._reward.stats()
                if isinstance(stats, Future):
                    self._calls[tracker.add_reward] = stats
                else:
                    tracker.add_reward(stats)

    def _publish(self) -> None:
        with self._lock:
            status = self._tracker.status(time.monotonic())
        self._status = as_of_now(status) | {"process": this_process()}
        if self._gauges:
            self._gauges.set(self._status)
        with suppress(OSError):  # the logs report a full disk
            if self._status["steps"] != self._finished_at:
                self._folder.write_json(STATUS_FILE, self._status, sync=False)
        listener = self._listener
        if listener:
            with suppress(OSError):  # stderr is closed
                listener(self._status)
