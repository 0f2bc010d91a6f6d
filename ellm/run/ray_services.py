"""Starts the LLM and the reward model as Ray actors, with the cache that they share."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import ray.cloudpickle

from ellm.cluster.connection import ray_cluster, user_modules
from ellm.cluster.placement import (
    assign_gpus,
    await_resources,
    cluster_gpus,
    learner_demands,
    local_needs,
    service_demands,
)
from ellm.config.parts import own_parts
from ellm.config.settings import Settings
from ellm.run.models import Models, definitions, judge_by, llm_access
from ellm.store.goal_cache import goal_cache
from ellm_common.errors import InputError, RunError
from ellm_common.parts import DEFINED
from llm_service.cache.address import CacheAddress
from llm_service.cache.base import CacheSource
from llm_service.cache.relay import relay
from llm_service.ray_actor import RemoteLLM
from reward_service.ray_actor import RemoteSimilarity


@contextmanager
def ray_models(settings: Settings, address: str | None) -> Iterator[Models]:
    """Joins or starts Ray, waits until the whole run fits, and starts its models there."""
    _check_sendable(settings)
    with ExitStack() as stack:
        cache = stack.enter_context(goal_cache(settings)) if settings.needs_llm else None
        cluster = ray_cluster(address, *local_needs(settings), user_modules(settings))
        joined = stack.enter_context(cluster)
        yield stack.enter_context(model_actors(_place(settings), cache, other_nodes=joined))


@contextmanager
def model_actors(
    placed: Settings, cache: CacheAddress | None, *, other_nodes: bool
) -> Iterator[Models]:
    """Starts the actors, for settings in which each has its number of GPUs."""
    llm = similarity = None
    with ExitStack() as stack:
        if cache:
            source: CacheSource = cache
            if other_nodes and not cache.networked:
                source = stack.enter_context(relay(cache))
            actor = stack.enter_context(closing(RemoteLLM(placed.llm, source)))
            llm = llm_access(placed, source, actor)
        if placed.embeds_text:
            patience = placed.cluster.patience_seconds
            similarity = RemoteSimilarity(placed.reward, patience, judge_by(llm))
            stack.callback(similarity.close)
        yield Models(llm, similarity, cache)


def _check_sendable(settings: Settings) -> None:
    try:
        ray.cloudpickle.dumps(definitions(settings))
    except Exception as error:
        names = ", ".join(name for name in own_parts(settings).values() if name in DEFINED)
        raise InputError(
            f"{names} cannot be sent to Ray's actors ({error}); move it to a module of its own, "
            "or set serial=true"
        ) from None


def _place(settings: Settings) -> Settings:
    placed = assign_gpus(settings, cluster_gpus(settings))
    demands = service_demands(placed) + learner_demands(placed, placed.actors.count)
    try:
        await_resources(demands, settings.cluster.wait_seconds)
    except RunError as error:
        raise InputError(f"{error}\nask for less, or wait with cluster.wait_seconds") from None
    return placed
