"""The `GoalService` as a Ray actor."""

import os
from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial

import ray

from ellm_common.limits import core_limit
from ellm_common.ray_actors import start_service
from llm_service.backends.base import create_backend
from llm_service.cache.base import CacheSource
from llm_service.local import CLOSE_SECONDS, api_key
from llm_service.queries import Goals, Query
from llm_service.service import GoalService, LLMStats
from llm_service.settings import LLMSettings


class LLMActor(GoalService):
    def __init__(self, pinned: LLMSettings, cache: CacheSource, key: str | None) -> None:
        # Ray allows an actor one thread. A model on the CPU may use all: whoever asks is waiting.
        os.environ["OMP_NUM_THREADS"] = str(core_limit())
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # spinning would starve the others
        backend = partial(create_backend, pinned, key)
        super().__init__(backend, cache.open(), pinned)


class RemoteLLM:
    """The one LLM actor of a run. While Ray restarts it, calls fail, and clients repeat them."""

    def __init__(self, pinned: LLMSettings, cache: CacheSource) -> None:
        # Calls that wait for answers must not keep `stats` out.
        options = {"num_gpus": pinned.gpus, "max_concurrency": 1_000_000}
        self._actor = start_service(LLMActor, pinned, cache, api_key(pinned.url), **options)

    def submit(self, queries: list[Query]) -> Future[list[Goals]]:
        return self._actor.answer.remote(queries).future()

    def stats(self, incarnation_queries: Mapping[str, int] | None = None) -> Future[LLMStats]:
        return self._actor.stats.remote(incarnation_queries).future()

    def close(self) -> None:
        ray.wait([self._actor.close.remote()], timeout=CLOSE_SECONDS)
        ray.kill(self._actor)
