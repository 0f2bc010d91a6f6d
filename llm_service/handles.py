"""Reaches the `GoalService`, in this process or as a Ray actor, through one interface."""

import asyncio
import os
import threading
from collections.abc import Mapping
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

import ray

from llm_service.backends import create_backend
from llm_service.cache import CacheSource
from llm_service.queries import Goals, Query
from llm_service.service import GoalService, LLMStats
from llm_service.settings import API_KEY_VARIABLE, LLMSettings

CLOSE_SECONDS = 10


class LocalLLM:
    """Answers before it returns, so nothing depends on timing."""

    def __init__(self, service: GoalService) -> None:
        self._service = service
        self._loop = asyncio.new_event_loop()  # the caller may have its own, as a notebook does
        self._thread = threading.Thread(target=self._loop.run_forever, name="ellm-llm", daemon=True)
        self._thread.start()

    @classmethod
    def create(cls, pinned: LLMSettings, cache: CacheSource) -> "LocalLLM":
        return cls(GoalService(partial(create_backend, pinned, _api_key()), cache.open(), pinned))

    def submit(self, queries: list[Query]) -> Future[list[Goals]]:
        future = asyncio.run_coroutine_threadsafe(self._service.answer(queries), self._loop)
        future.result()
        return future

    def stats(self, queries_by_life: Mapping[str, int] | None = None) -> Future[LLMStats]:
        return asyncio.run_coroutine_threadsafe(self._service.stats(queries_by_life), self._loop)

    def close(self) -> None:
        wait([asyncio.run_coroutine_threadsafe(self._service.close(), self._loop)], CLOSE_SECONDS)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class LLMActor(GoalService):
    def __init__(self, pinned: LLMSettings, cache: CacheSource, api_key: str | None) -> None:
        # Ray allows an actor one thread. A model on the CPU may use all: whoever asks is waiting.
        os.environ["OMP_NUM_THREADS"] = str(os.cpu_count())
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # spinning would starve the others
        backend = partial(create_backend, pinned, api_key or _api_key())
        super().__init__(backend, cache.open(), pinned)


class RemoteLLM:
    """The one LLM actor of a run. While Ray restarts it, calls fail, and clients repeat them."""

    def __init__(self, pinned: LLMSettings, cache: CacheSource) -> None:
        actor_class: Any = ray.remote(LLMActor)
        self._actor = actor_class.options(
            num_cpus=0,
            num_gpus=pinned.gpus,
            max_restarts=-1,
            max_concurrency=1_000_000,  # calls that wait for answers must not keep `stats` out
            enable_task_events=False,
        ).remote(pinned, cache, _api_key())

    def submit(self, queries: list[Query]) -> Future[list[Goals]]:
        return self._actor.answer.remote(queries).future()

    def stats(self, queries_by_life: Mapping[str, int] | None = None) -> Future[LLMStats]:
        return self._actor.stats.remote(queries_by_life).future()

    def close(self) -> None:
        ray.wait([self._actor.close.remote()], timeout=CLOSE_SECONDS)
        ray.kill(self._actor)


def _api_key() -> str | None:
    return os.environ.get(API_KEY_VARIABLE, "").strip() or None
