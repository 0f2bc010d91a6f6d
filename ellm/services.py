"""Starts what a rollout depends on: the cache, the LLM and the reward model."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from actors.rollout import RolloutSpec
from actors.settings import PolicySettings
from ellm.errors import InputError
from ellm.local_ray import local_ray, loopback_only
from ellm.settings import Settings
from llm_service.cache import CacheAddress, CacheError
from llm_service.cache.server import provide_cache
from llm_service.client import LLMAccess
from llm_service.handles import ConfiguredService, LLMHandle, LocalLLM, RemoteLLM
from llm_service.identity import ModelNotFoundError, hub_commit, model_identity, pin_model
from reward_service.handles import LocalSimilarity, RemoteSimilarity
from reward_service.service import Similarity


def pin_models(settings: Settings) -> Settings:
    """Checks that the models which the method needs exist, and fixes the LLM's revision."""
    problems, llm, encoder = [], settings.llm, settings.reward.encoder
    try:
        if settings.method == "ellm":
            llm = pin_model(llm)
    except ModelNotFoundError as error:
        problems.append(f"llm.model: {error}")
    try:
        if settings.method != "random" and not Path(encoder).is_dir():
            hub_commit(encoder)
    except ModelNotFoundError as error:
        problems.append(f"reward.encoder: {error}")
    if problems:
        raise InputError("\n".join(problems))
    return settings.model_copy(update={"llm": llm})


@contextmanager
def goal_cache(settings: Settings) -> Iterator[CacheAddress]:
    with ExitStack() as stack:
        try:
            address = stack.enter_context(provide_cache(settings.cache))
        except CacheError as error:
            raise InputError(f"cache: {error}") from None
        yield address


def llm_access(settings: Settings, cache: CacheAddress, llm: LLMHandle | None = None) -> LLMAccess:
    """To `llm`, or to a model in this process."""
    llm = llm or LocalLLM(ConfiguredService(settings.llm, cache))
    return LLMAccess(settings.goals, cache, llm, model_identity(settings.llm))


@contextmanager
def rollout_services(settings: Settings) -> Iterator[RolloutSpec]:
    """As Ray actors, or in this process if `settings.serial`. The models must be pinned."""
    llm: LLMAccess | None = None
    similarity: Similarity | None = None
    asks, pays = settings.method == "ellm", settings.method != "random"
    with ExitStack() as stack:
        cache = stack.enter_context(goal_cache(settings)) if asks else None
        if settings.serial:
            stack.enter_context(loopback_only())
            llm = llm_access(settings, cache) if cache else None
            similarity = LocalSimilarity(settings.reward) if pays else None
        else:
            import ray

            if not ray.is_initialized():
                stack.enter_context(local_ray(cpus=settings.actors.count))
            gpu = min(1, ray.cluster_resources().get("GPU", 0))
            if cache:
                # Without a GPU, the LLM may use every core: whoever asks it is waiting.
                threads = {"env_vars": {"OMP_NUM_THREADS": str(os.cpu_count())}}
                actor = RemoteLLM(
                    settings.llm, cache, num_cpus=0, num_gpus=0.8 * gpu, runtime_env=threads
                )
                llm = llm_access(settings, cache, actor)
            if pays:
                similarity = RemoteSimilarity(settings.reward, num_cpus=0, num_gpus=0.1 * gpu)
        yield RolloutSpec(
            method=settings.method,
            env=settings.env,
            actors=settings.actors,
            policy=settings.policy if pays else PolicySettings(goals=False),
            threshold=settings.reward.threshold,
            similarity=similarity,
            llm=llm,
        )
