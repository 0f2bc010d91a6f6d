"""The shared LLM: batches the queries of all actors, and answers each only once."""

import asyncio
import time
import uuid
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ellm_common.errors import located
from llm_service.backends.base import Backend
from llm_service.cache.base import Entry, GoalCache
from llm_service.cache.tolerant import TolerantCache
from llm_service.errors import LLMError, LLMRefusedError
from llm_service.identity import model_identity
from llm_service.queries import Choice, Completion, Goals, Query, cache_key
from llm_service.settings import LLMSettings


@dataclass
class LLMStats:
    """Totals since the service started."""

    incarnation: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Another one after a restart."""
    queries: int = 0
    """Prompts that went through the model."""
    batches: int = 0
    latency_seconds: float = 0.0
    """From arrival to answer, summed over `queries`."""
    queue: int = 0
    """Prompts without an answer, just now."""


@dataclass
class _Request:
    answer: asyncio.Future[Goals]
    arrived: float


class GoalService:
    def __init__(
        self, create_backend: Callable[[], Backend], cache: GoalCache, pinned: LLMSettings
    ) -> None:
        """The backend is created at the first miss: a warm cache needs none."""
        self._create_backend = create_backend
        self._backend: Backend | None = None
        self._starting = asyncio.Lock()
        self._cache = TolerantCache(cache)
        self._settings = pinned
        self._identity = model_identity(pinned)
        # Each environment waits for one state at most, which bounds these.
        self._in_flight: dict[Query, _Request] = {}
        self._queue: deque[Query] = deque()
        self._workers: list[asyncio.Task[None]] = []
        self._stats = LLMStats()
        self._asked_before = 0
        self._asking = 0

    async def answer(self, queries: Sequence[Query]) -> list[Goals]:
        for query in queries:
            if query not in self._in_flight:
                future = asyncio.get_running_loop().create_future()
                self._in_flight[query] = _Request(future, time.monotonic())
                self._queue.append(query)
        self._start_worker()
        # Shielded: one caller giving up must not cancel a query for the others.
        return await asyncio.gather(
            *(asyncio.shield(self._in_flight[query].answer) for query in queries)
        )

    async def stats(self, incarnation_queries: Mapping[str, int] | None = None) -> LLMStats:
        """The queries of the run's other incarnations count towards `llm.max_queries`."""
        if incarnation_queries is not None:
            own = incarnation_queries.get(self._stats.incarnation, 0)
            self._asked_before = sum(incarnation_queries.values()) - own
        self._cache.flush()
        return replace(self._stats, queue=len(self._in_flight))

    async def close(self) -> None:
        for worker in self._workers:
            worker.cancel()
        self._cache.flush()
        if self._backend:
            await self._backend.close()

    def _start_worker(self) -> None:
        self._workers = [worker for worker in self._workers if not worker.done()]
        if self._queue and len(self._workers) < (self._backend.concurrency if self._backend else 1):
            self._workers.append(asyncio.create_task(self._work()))

    async def _work(self) -> None:
        while size := min(len(self._queue), self._settings.batch_size):
            batch = [self._queue.popleft() for _ in range(size)]
            self._start_worker()
            try:
                await self._resolve(batch)
            except Exception as error:
                cause = f"the LLM failed: {located(error)}"
                for query in filter(self._in_flight.__contains__, batch):
                    failure = error if isinstance(error, LLMError) else LLMError(cause)
                    self._in_flight.pop(query).answer.set_exception(failure)

    async def _resolve(self, batch: list[Query]) -> None:
        # An actor can miss the cache just before an answer lands in it, so look again.
        keys = {query: cache_key(self._identity, query) for query in batch}
        known = dict(zip(batch, self._cache.get(list(keys.values())), strict=True))
        new = [query for query in batch if known[query] is None]
        allowed = new[: self._allowance(len(new))]
        self._asking += len(allowed)
        try:
            fresh = await self._ask(allowed) if allowed else {}
        finally:
            self._asking -= len(allowed)
        self._cache.put(
            {
                keys[query]: Entry(goals, self._identity, query.question)
                for query, goals in fresh.items()
                if not isinstance(goals, LLMError)
            }
        )
        for query, goals in (known | fresh).items():
            if isinstance(goals, LLMError):
                self._in_flight.pop(query).answer.set_exception(goals)
            elif goals is not None:
                self._in_flight.pop(query).answer.set_result(goals)
        if len(allowed) < len(new):
            raise LLMRefusedError(
                f"the run needs more than llm.max_queries={self._settings.max_queries} prompts"
            )

    def _allowance(self, wanted: int) -> int:
        if (cap := self._settings.max_queries) is None:
            return wanted
        return max(0, cap - self._asked_before - self._stats.queries - self._asking)

    async def _ask(self, queries: list[Query]) -> dict[Query, Goals | LLMError]:
        async with self._starting:
            backend = self._backend = self._backend or await asyncio.to_thread(self._create_backend)
            await backend.start()
        limit = None if self._settings.url else self._settings.timeout_seconds
        try:
            answers = await asyncio.wait_for(ask_backend(backend, queries), limit)
        except TimeoutError:
            await backend.close()
            raise LLMError(f"the LLM gave no answer within llm.timeout_seconds={limit}") from None
        queries = [each for each in queries if not isinstance(answers[each], LLMError)]
        self._stats.queries += len(queries)
        self._stats.batches += 1
        now = time.monotonic()
        self._stats.latency_seconds += sum(now - self._in_flight[each].arrived for each in queries)
        return answers


async def ask_backend(backend: Backend, queries: list[Query]) -> dict[Query, Goals | LLMError]:
    answers: dict[Query, Goals | LLMError] = {}
    kinds: dict[type, Any] = {Choice: backend.score, Completion: backend.generate}
    for kind, ask in kinds.items():
        if alike := [query for query in queries if isinstance(query, kind)]:
            for query, result in zip(alike, await ask(alike), strict=True):
                answers[query] = result if isinstance(result, LLMError) else query.read(result)
    return answers
