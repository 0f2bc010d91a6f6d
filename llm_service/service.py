"""The shared LLM: batches the queries of all actors, and answers each only once."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from llm_service.backends import Backend
from llm_service.cache import GoalCache
from llm_service.parsing import parse_goals
from llm_service.queries import Choice, Completion, Goals, Query, cache_key


class LLMError(RuntimeError):
    pass


@dataclass
class LLMStats:
    queries: int = 0
    """Prompts that went through the model."""
    batches: int = 0
    merged: int = 0
    """Requests that joined an identical one in flight."""


class GoalService:
    def __init__(self, backend: Backend, cache: GoalCache, identity: str, batch_size: int) -> None:
        self._backend = backend
        self._cache = cache
        self._identity = identity
        self._batch_size = batch_size
        # Oldest first. Each environment waits for one state at most, which bounds this.
        self._in_flight: dict[Query, asyncio.Future[Goals]] = {}
        self._worker: asyncio.Task[None] | None = None
        self._stats = LLMStats()

    async def answer(self, queries: Sequence[Query]) -> list[Goals]:
        for query in queries:
            if query in self._in_flight:
                self._stats.merged += 1
            else:
                self._in_flight[query] = asyncio.get_running_loop().create_future()
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        # Shielded: one caller giving up must not cancel a query for the others.
        return await asyncio.gather(*(asyncio.shield(self._in_flight[each]) for each in queries))

    async def stats(self) -> LLMStats:
        return replace(self._stats)

    async def _work(self) -> None:
        while batch := list(islice(self._in_flight, self._batch_size)):
            try:
                answers = await self._resolve(batch)
            except Exception as error:
                failure = LLMError(f"the LLM failed: {type(error).__name__}: {error}")
                failure.__cause__ = error
                for query in batch:
                    self._in_flight.pop(query).set_exception(failure)
            else:
                for query in batch:
                    self._in_flight.pop(query).set_result(answers[query])

    async def _resolve(self, batch: list[Query]) -> dict[Query, Goals]:
        # An actor can miss the cache just before an answer lands in it, so look again.
        keys = {query: cache_key(self._identity, query) for query in batch}
        cached = zip(batch, self._cache.get(list(keys.values())), strict=True)
        known = {query: goals for query, goals in cached if goals is not None}
        fresh = await self._ask([query for query in batch if query not in known])
        self._cache.put({keys[query]: goals for query, goals in fresh.items()})
        return known | fresh

    async def _ask(self, queries: list[Query]) -> dict[Query, Goals]:
        answers: dict[Query, Goals] = {}
        if choices := [query for query in queries if isinstance(query, Choice)]:
            for choice, scores in zip(choices, await self._backend.score(choices), strict=True):
                answers[choice] = choice.read(scores)
        if completions := [query for query in queries if isinstance(query, Completion)]:
            replies = await self._backend.generate(completions)
            answers.update(zip(completions, map(parse_goals, replies), strict=True))
        self._stats.queries += len(queries)
        self._stats.batches += bool(queries)
        return answers
