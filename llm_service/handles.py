"""Reaches the `GoalService`, in this process or as a Ray actor, through one interface."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import ray

from llm_service.backends import create_backend
from llm_service.cache import CacheAddress
from llm_service.identity import model_identity
from llm_service.queries import Goals, Query
from llm_service.service import GoalService, LLMStats
from llm_service.settings import LLMSettings

T = TypeVar("T")


class LLMActor(GoalService):
    """The service, built from settings. Ray is optional: `RemoteLLM` adds it."""

    def __init__(self, pinned: LLMSettings, cache: CacheAddress) -> None:
        backend = create_backend(pinned)
        super().__init__(backend, cache.open(), model_identity(pinned), pinned.batch_size)


class LocalLLM:
    """Answers before it returns, so nothing depends on timing."""

    def __init__(self, service: GoalService) -> None:
        self._service = service

    def submit(self, queries: list[Query]) -> Future[list[Goals]]:
        future: Future[list[Goals]] = Future()
        future.set_result(_run(self._service.answer(queries)))
        return future

    def stats(self) -> LLMStats:
        return _run(self._service.stats())


class RemoteLLM:
    """The one LLM actor of a run."""

    def __init__(self, pinned: LLMSettings, cache: CacheAddress, **actor_options: Any) -> None:
        actor_class: Any = ray.remote(LLMActor)
        self._actor = actor_class.options(**actor_options).remote(pinned, cache)

    def submit(self, queries: list[Query]) -> Future[list[Goals]]:
        return self._actor.answer.remote(queries).future()

    def stats(self) -> LLMStats:
        return self._actor.stats.remote().future().result()

    def stop(self) -> None:
        ray.kill(self._actor)


def _run(coroutine: Coroutine[Any, Any, T]) -> T:
    """On a thread, because the caller may have an event loop already, as a notebook does."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()
