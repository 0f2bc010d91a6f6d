"""The `GoalService` in this process, behind the interface that it has as an actor."""

import asyncio
import logging
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, wait
from functools import partial

from ellm_common.secrets import secret_for
from llm_service.backends.base import create_backend
from llm_service.cache.base import CacheSource
from llm_service.progress import TELL_EVERY_SECONDS
from llm_service.queries import Goals, Query
from llm_service.service import GoalService, LLMStats
from llm_service.settings import LLMSettings

logger = logging.getLogger("ellm.llm")

CLOSE_SECONDS = 10


class LocalLLM:
    """Serves the LLM in this process. Calls block, so that nothing depends on timing."""

    def __init__(self, service: GoalService) -> None:
        self._service = service
        self._tell_at = 0.0
        self._loop = asyncio.new_event_loop()  # the caller may have its own, as a notebook does
        self._thread = threading.Thread(target=self._loop.run_forever, name="ellm-llm", daemon=True)
        self._thread.start()

    @classmethod
    def create(cls, pinned: LLMSettings, cache: CacheSource) -> "LocalLLM":
        key = api_key(pinned.url)
        return cls(GoalService(partial(create_backend, pinned, key), cache.open(), pinned))

    def submit(self, queries: list[Query]) -> Future[list[Goals]]:
        self._tell_at = max(self._tell_at, time.monotonic() + 2)
        future = asyncio.run_coroutine_threadsafe(self._service.answer(queries), self._loop)
        while not wait([future], max(0, self._tell_at - time.monotonic())).done:
            self._tell_at = time.monotonic() + TELL_EVERY_SECONDS
            activity = self.stats().result().activity
            if activity:
                logger.info(activity)
        future.result()
        return future

    def stats(self, incarnation_queries: Mapping[str, int] | None = None) -> Future[LLMStats]:
        return asyncio.run_coroutine_threadsafe(
            self._service.stats(incarnation_queries), self._loop
        )

    def close(self) -> None:
        wait([asyncio.run_coroutine_threadsafe(self._service.close(), self._loop)], CLOSE_SECONDS)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def api_key(url: str | None) -> str | None:
    """Returns the user's key, if the server at `url` may have it."""
    return (secret_for("llm.url", url) or "").strip() or None
