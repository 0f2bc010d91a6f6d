"""The shared LLM: batches the queries of all actors, and answers each only once."""

import asyncio
import logging
import time
import uuid
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cachetools import LRUCache

from ellm_common.errors import first_line, located
from llm_service.allowance import Allowance, query_limit
from llm_service.backends.base import Backend
from llm_service.cache.base import Entry, GoalCache
from llm_service.cache.tolerant import TolerantCache
from llm_service.errors import LLMError, LLMRefusedError, UnreadableError
from llm_service.identity import cached_answers, model_identity
from llm_service.parsing import Reply, without_thoughts
from llm_service.queries import Choice, Completion, Goals, Query, cache_key
from llm_service.settings import LLMSettings

logger = logging.getLogger("ellm.llm")

IDLE_SECONDS = 20
"""The idle time after which the backend frees its memory. It doubles after each release."""
MAX_REMEMBERED = 8192
HOPELESS_COUNT, HOPELESS_SHARE = 20, 0.9
"""A run ends once so many replies, and such a share of all, could not be understood."""


@dataclass
class LLMStats:
    """Totals since the service started."""

    incarnation: str = field(default_factory=lambda: uuid.uuid4().hex)
    """An id that changes when the service restarts."""
    queries: int = 0
    """Prompts that went through the model."""
    batches: int = 0
    latency_seconds: float = 0.0
    """From arrival to answer, summed over `queries`."""
    prompt_tokens: int = 0
    reply_tokens: int = 0
    """The tokens of all replies, as a server counts them."""
    unreadable: int = 0
    """The number of `queries` whose reply could not be understood."""
    last_unreadable: str = ""
    queue: int = 0
    """The number of prompts that are waiting for an answer."""
    activity: str = ""
    """What the waiting prompts wait for, and how long that may take."""
    failure: str = ""
    """Why the latest attempt to reach the model failed. It is empty once the model answers."""
    requests: int = 0
    """What counts towards `llm.max_queries`: attempts, whether or not they were answered."""


@dataclass
class _Request:
    answer: asyncio.Future[Goals | LLMError]
    """The goals or an error. An error is a result, since asyncio logs one that nobody awaits."""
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
        self._unreadable: LRUCache[Query, Goals] = LRUCache(MAX_REMEMBERED)
        """The queries with unreadable replies, which are not cached but must not be asked again."""
        # Each environment waits for one state at most, which bounds these.
        self._in_flight: dict[Query, _Request] = {}
        self._queue: deque[Query] = deque()
        self._workers: list[asyncio.Task[None]] = []
        self._stats = LLMStats()
        self._allowance = Allowance()
        self._idle_seconds = IDLE_SECONDS
        self._idle_timer: asyncio.TimerHandle | None = None
        self._seconds_each = 0.0
        """The seconds that a prompt has lately taken, while the model was busy."""
        self._answered_at = 0.0
        """The last answer, or else the start of this spell of work; 0 until that starts."""

    async def answer(self, queries: Sequence[Query]) -> list[Goals]:
        if not self._in_flight:
            self._answered_at = 0.0
        for query in queries:
            if query not in self._in_flight:
                future = asyncio.get_running_loop().create_future()
                self._in_flight[query] = _Request(future, time.monotonic())
                self._queue.append(query)
        self._start_worker()
        answers = []
        for future in [self._in_flight[query].answer for query in queries]:
            answer = await asyncio.shield(future)  # or one caller giving up would cancel it for all
            if isinstance(answer, LLMError):
                raise answer
            answers.append(answer)
        return answers

    async def stats(self, incarnation_queries: Mapping[str, int] | None = None) -> LLMStats:
        """Returns the totals. What other incarnations asked counts towards `llm.max_queries`."""
        if incarnation_queries is not None:
            own = incarnation_queries.get(self._stats.incarnation, 0)
            self._allowance.earlier = sum(incarnation_queries.values()) - own
        self._cache.flush()
        read, written = self._backend.count_tokens() if self._backend else (0, 0)
        queue = len(self._in_flight)
        return replace(
            self._stats,
            queue=queue,
            activity=self._activity(),
            prompt_tokens=read,
            reply_tokens=written,
            failure=self._failure(),
            requests=self._allowance.spent,
        )

    async def close(self) -> None:
        for worker in self._workers:
            worker.cancel()
        # Left pending, each would print a traceback when the event loop closes.
        await asyncio.gather(*self._workers, return_exceptions=True)
        for query in list(self._in_flight):
            self._in_flight.pop(query).answer.set_result(LLMError("the LLM has been closed"))
        self._queue.clear()
        self._cache.flush()
        if self._backend:
            await self._backend.close()

    def _failure(self) -> str:
        return (self._backend and self._backend.latest_failure()) or self._stats.failure

    def _activity(self) -> str:
        waiting = len(self._in_flight)
        if not waiting:
            return ""
        failure = self._failure()
        if failure:
            return f"The LLM is failing, and is being asked again: {failure}"
        if self._backend is None or self._backend.stage or self._starting.locked():
            return str((self._backend and self._backend.stage) or "Starting the LLM")
        left = waiting * self._seconds_each - (time.monotonic() - self._answered_at)
        counts = f"The LLM has answered {self._stats.queries:,} prompts, with {waiting:,} to go"
        return counts + (f", about {left:.0f} s left" if left >= 1 else "")

    def _release(self) -> None:
        if self._backend and not self._in_flight:
            self._backend.release()
            self._idle_seconds *= 2

    def _start_worker(self) -> None:
        self._workers = [worker for worker in self._workers if not worker.done()]
        most = self._backend.concurrency if self._backend else 1
        if self._settings.asks_server:
            most = self._settings.batch_size
        if self._queue and len(self._workers) < most:
            self._workers.append(asyncio.create_task(self._work()))

    async def _work(self) -> None:
        """Answers the queue in batches, or singly for a server, which batches for itself."""
        most = 1 if self._settings.asks_server else self._settings.batch_size
        while size := min(len(self._queue), most):
            batch = [self._queue.popleft() for _ in range(size)]
            self._start_worker()
            try:
                await self._resolve(batch)
            except Exception as error:
                if not isinstance(error, LLMError):
                    error = LLMError(f"the LLM failed: {located(error)}")
                for query in filter(self._in_flight.__contains__, batch):
                    self._settle(query, error)

    async def _resolve(self, batch: list[Query]) -> None:
        # An actor can miss the cache just before an answer lands in it, so look again.
        new = []
        named = self._decided() if self._settings.asks_server else self._settings
        cached = cached_answers(self._cache, named, batch)
        for query, goals in zip(batch, cached, strict=True):
            known = self._unreadable.get(query, goals)
            if known is None:
                new.append(query)
            else:
                self._settle(query, known)
        answers = await self._ask(new) if new else {}
        self._store(answers)
        for query in new:
            answer = answers[query] if query in answers else self._allowance.refusal()
            if isinstance(answer, UnreadableError):
                answer = self._stand_in(query, answer)
            self._settle(query, answer)

    def _settle(self, query: Query, answer: Goals | LLMError) -> None:
        if isinstance(answer, LLMError):
            self._stats.failure = first_line(answer)
        self._in_flight.pop(query).answer.set_result(answer)

    def _decided(self) -> LLMSettings:
        return (self._backend and self._backend.decided) or self._settings

    def _store(self, answers: Mapping[Query, Goals | LLMError]) -> None:
        entries = {}
        for query, goals in answers.items():
            if not isinstance(goals, LLMError):
                identity = model_identity(self._decided(), query)
                entries[cache_key(identity, query)] = Entry(goals, identity, query.question)
        self._cache.put(entries)

    def _stand_in(self, query: Query, error: UnreadableError) -> Goals | LLMError:
        stats = self._stats
        stats.unreadable += 1
        stats.last_unreadable = str(error)
        if stats.unreadable == 1:
            logger.warning(
                "Warning: a reply of the LLM made no sense, so it gives no goal and is not "
                "cached: asked %r, %s",
                query.question[-80:],
                error,
            )
        if stats.unreadable >= max(HOPELESS_COUNT, HOPELESS_SHARE * stats.queries):
            return LLMRefusedError(
                f"{stats.unreadable} of the LLM's {stats.queries} replies made no sense; last, "
                f"{error}. Try `ellm doctor`, llm.chat=true or another model"
            )
        self._unreadable[query] = query.undecided
        return query.undecided

    async def _started_backend(self) -> Backend:
        async with self._starting:
            if self._backend is None:
                self._backend = await asyncio.to_thread(self._create_backend)
                self._backend.allowance = self._allowance
                self._allowance.limit = query_limit(self._settings, self._backend.api_key)
            if not self._allowance.left:
                raise self._allowance.refusal()
            await self._backend.start()
            return self._backend

    async def _ask(self, queries: list[Query]) -> dict[Query, Goals | LLMError]:
        """Asks the backend, leaving out the queries that `llm.max_queries` does not allow."""
        backend = await self._started_backend()
        if not self._settings.asks_server:
            queries = queries[: self._allowance.left or 1]
            self._allowance.spend(len(queries))
        self._answered_at = self._answered_at or time.monotonic()
        limit = None if self._settings.url else self._settings.timeout_seconds
        try:
            answers = await asyncio.wait_for(ask_backend(backend, queries), limit)
        except TimeoutError:
            await backend.close()
            raise LLMError(f"the LLM gave no answer within llm.timeout_seconds={limit}") from None
        queries = [
            query
            for query, answer in answers.items()
            if isinstance(answer, UnreadableError) or not isinstance(answer, LLMError)
        ]
        if queries:
            self._stats.failure = ""
        self._stats.queries += len(queries)
        self._stats.batches += 1
        now = time.monotonic()
        each = (now - self._answered_at) / len(answers)
        self._answered_at = now
        self._seconds_each = (2 * (self._seconds_each or each) + each) / 3
        if self._idle_timer:
            self._idle_timer.cancel()
        self._idle_timer = asyncio.get_running_loop().call_later(self._idle_seconds, self._release)
        self._stats.latency_seconds += sum(now - self._in_flight[e].arrived for e in queries)
        return answers


async def ask_backend(backend: Backend, queries: list[Query]) -> dict[Query, Goals | LLMError]:
    answers: dict[Query, Goals | LLMError] = {}
    choices = [query for query in queries if isinstance(query, Choice)]
    if choices:
        for choice, scores in zip(choices, await backend.score(choices), strict=True):
            answers[choice] = scores if isinstance(scores, LLMError) else choice.read(scores)
    left = [query for query in queries if isinstance(query, Completion)]
    for generate in (backend.generate, backend.generate_as_chat):
        for asked, reply in zip(left, await generate(left) if left else [], strict=True):
            if reply is not None:
                answers[asked] = reply if isinstance(reply, LLMError) else _read(asked, reply)
        left = [each for each in left if isinstance(answers[each], UnreadableError)]
    return answers


def _read(asked: Completion, reply: Reply | str) -> Goals | UnreadableError:
    if isinstance(reply, Reply) and reply.cut_off and without_thoughts(reply.text) != reply.text:
        return UnreadableError("its thoughts left too few tokens for a whole reply")
    return asked.understand(reply)
