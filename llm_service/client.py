"""An actor's way to goals: its own memo, then the cache, then the shared LLM."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain
from typing import Any, NamedTuple, Protocol

from ellm_common.errors import first_line
from llm_service.cache.base import CacheSource
from llm_service.cache.tolerant import TolerantCache
from llm_service.errors import LLMError, LLMRefusedError
from llm_service.identity import cached_answers
from llm_service.queries import Answers, Exchange, Goals, Query, exchange
from llm_service.service import LLMStats
from llm_service.settings import GoalSettings, LLMSettings
from llm_service.strategies.base import create_strategy
from llm_service.strategies.templates import Templates

logger = logging.getLogger("ellm.llm")

MEMO_LIMIT = 8192
"""The most answers in an actor's memo: few enough to fill early, so its memory stays flat."""
WAIT_SECONDS = 0.5
"""No caller waits for the LLM for longer at a time, so that it can report, or stop."""
ASKED_AT_ONCE = 256
MOST_SOURCES = 3
RETRY_SECONDS = (0.5, 10.0)
"""The shortest and the longest pause after a failure. In between, it is half the outage."""
RECHECK_SECONDS = 0.5
"""How often pending queries are sought in the cache, where each lands before its batch ends."""


class LLMHandle(Protocol):
    def submit(self, queries: list[Query]) -> Future[list[Goals]]: ...

    def stats(self, incarnation_queries: Mapping[str, int] | None = None) -> Future[LLMStats]: ...


class Tier(IntEnum):
    """Where a look-up was served. One that needs several queries counts as its slowest."""

    MEMO = 0
    CACHE = 1
    LLM = 2


class Answer(NamedTuple):
    goals: Goals | None
    """The state's goals, or None while the LLM is at work."""
    tier: Tier


class QueryClient:
    """Gets answers to queries. It repeats those that fail, for as long as its patience lasts."""

    def __init__(self, access: "LLMAccess") -> None:
        self._access = access
        self._cache = TolerantCache(access.cache.open())
        self._failing_since: dict[Query, float] = {}
        self._retry_at = self._recheck_at = 0.0
        self._memo: dict[Query, Goals] = {}
        self._pending: dict[Future[list[Goals]], list[Query]] = {}

    def poll(self, queries: Iterable[Query]) -> tuple[Answers, dict[Query, Tier]]:
        """Returns the answers at hand, and the tier serving each query. Ask again for the rest."""
        if len(self._memo) > MEMO_LIMIT:
            self._memo.clear()
        self._collect()
        tiers = self._fetch(dict.fromkeys(queries))
        self._collect()
        return self._memo, tiers

    def answers(self, queries: Sequence[Query]) -> Answers:
        """Returns the answers to all the queries, waiting for the LLM if it has to."""
        found: dict[Query, Goals] = {}
        while left := [each for each in queries if each not in found][:ASKED_AT_ONCE]:
            at_hand, _ = self.poll(left)
            found |= {each: at_hand[each] for each in left if each in at_hand}
            self.wait()
        return found

    def wait(self, timeout: float | None = None) -> None:
        """Waits until the LLM may have answered something."""
        if self._pending:
            wait(self._pending, RECHECK_SECONDS if timeout is None else timeout, FIRST_COMPLETED)
        elif self._failing_since:
            time.sleep(RETRY_SECONDS[0])

    def _fetch(self, queries: Iterable[Query]) -> dict[Query, Tier]:
        tiers = {query: Tier.MEMO if query in self._memo else Tier.LLM for query in queries}
        asked = set(chain.from_iterable(self._pending.values()))
        now = time.monotonic()
        if now < self._retry_at:
            asked.update(self._failing_since)
        unknown = [query for query in tiers if query not in self._memo]
        new = [query for query in unknown if query not in asked]
        sought = new
        if now >= self._recheck_at:
            sought, self._recheck_at = unknown, now + RECHECK_SECONDS
        found = cached_answers(self._cache, self._access.model, sought) if sought else []
        for query, goals in zip(sought, found, strict=True):
            if goals is not None:
                self._memo[query] = goals
                tiers[query] = Tier.LLM if query in asked else Tier.CACHE
                self._failing_since.pop(query, None)
        missing = [query for query in new if query not in self._memo]
        if missing:
            self._pending[self._access.llm.submit(missing)] = missing
        return tiers

    def _collect(self) -> None:
        for future in [future for future in self._pending if future.done()]:
            queries = self._pending.pop(future)
            error = future.exception()
            if error:
                self._back_off(queries, getattr(error, "cause", None) or error)  # Ray wraps it
                continue
            self._memo.update(zip(queries, future.result(), strict=True))
            for query in queries:
                self._failing_since.pop(query, None)

    def _back_off(self, queries: list[Query], error: BaseException) -> None:
        if isinstance(error, LLMRefusedError):
            raise error
        queries = [query for query in queries if query not in self._memo]
        if not queries:
            return
        now, reason = time.monotonic(), first_line(error)
        if not self._failing_since:
            logger.warning("The LLM is down, and will be asked again: %s", reason)
        outage = now - min(self._failing_since.setdefault(query, now) for query in queries)
        if outage > self._access.patience:
            raise LLMError(f"the LLM has been down for {outage:.0f} s: {reason}")
        self._retry_at = now + min(max(outage / 2, RETRY_SECONDS[0]), RETRY_SECONDS[1])


class GoalClient(QueryClient):
    def __init__(self, access: "LLMAccess", environment: Any) -> None:
        super().__init__(access)
        self._strategy = create_strategy(access.goals, access.templates, environment)

    def request(self, captions: Sequence[str]) -> list[Answer]:
        """Returns the goals that are at hand, without waiting. Ask again for the others."""
        needed = [self._strategy.queries(caption) for caption in captions]
        _, tiers = self.poll(chain.from_iterable(needed))
        return [
            Answer(self._goals(caption, each), max(map(tiers.__getitem__, each), default=Tier.MEMO))
            for caption, each in zip(captions, needed, strict=True)
        ]

    def goals(self, captions: Sequence[str]) -> list[Goals]:
        """Returns each caption's goals, waiting for the LLM if it has to."""
        while True:
            found = [goals for goals, _ in self.request(captions) if goals is not None]
            if len(found) == len(captions):
                return found
            self.wait()

    def exchanges(self, caption: str, goal: str) -> list[Exchange] | None:
        """Returns the queries and answers behind a caption's goal, or None if not at hand."""
        if not all(query in self._memo for query in self._strategy.queries(caption)):
            return None
        sources = self._strategy.sources(caption, goal, self._memo)
        return [exchange(each, self._memo[each]) for each in sources[:MOST_SOURCES]]

    def _goals(self, caption: str, queries: Sequence[Query]) -> Goals | None:
        if not all(query in self._memo for query in queries):
            return None
        goals = dict.fromkeys(self._strategy.goals(caption, self._memo))
        return tuple(goals)[: self._access.goals.max_goals]


@dataclass(frozen=True)
class LLMAccess:
    """All that a process needs to make a `GoalClient`. It can be sent to another process."""

    goals: GoalSettings
    templates: Templates
    cache: CacheSource
    llm: LLMHandle
    model: LLMSettings
    """The LLM's settings, with its revision pinned."""
    patience: float
    """For how many seconds a query may keep failing."""
