"""Lets a run go on while its cache is down."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from cachetools import FIFOCache

from llm_service.cache.base import CacheError, Entry, GoalCache
from llm_service.queries import Goals

logger = logging.getLogger("ellm.cache")

MAX_UNSAVED = 100_000
REST_FACTOR = 10
"""After a failure, the cache is left alone this many times as long as the failure took."""


class TolerantCache:
    """While the cache is down, look-ups miss, and new entries wait here until it is back."""

    def __init__(self, cache: GoalCache) -> None:
        self._cache = cache
        self._unsaved: FIFOCache[str, Entry] = FIFOCache(MAX_UNSAVED)
        self._down = False
        self._retry_at = 0.0

    def get(self, keys: Sequence[str]) -> list[Goals | None]:
        found: list[Goals | None] = [None] * len(keys)
        if time.monotonic() >= self._retry_at:
            with self._attempt():
                found = self._cache.get(keys)
        return [
            self._unsaved[key].goals if key in self._unsaved else goals
            for key, goals in zip(keys, found, strict=True)
        ]

    def put(self, entries: Mapping[str, Entry]) -> None:
        self._unsaved.update(entries)
        self.flush()

    def flush(self) -> None:
        if self._unsaved and time.monotonic() >= self._retry_at:
            with self._attempt():
                self._cache.put(dict(self._unsaved))
                self._unsaved.clear()

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except CacheError as error:
            if not self._down:
                logger.warning("Going on without the goal cache until it is back: %s", error)
            self._down = True
            now = time.monotonic()
            self._retry_at = now + REST_FACTOR * (now - started)
        else:
            self._down = False
