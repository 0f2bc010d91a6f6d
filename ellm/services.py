"""Starts what a rollout depends on: the cache, the LLM and the reward model."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ray
from ray.exceptions import RayError, RayTaskError

from actors.rollout import RolloutSpec
from ellm.config import load_settings
from ellm.errors import InputError, RunError
from ellm.local_ray import local_ray, loopback_only
from ellm.settings import Settings
from llm_service.cache import CacheAddress, CacheError
from llm_service.cache.server import provide_cache
from llm_service.client import LLMAccess, LLMHandle
from llm_service.handles import LLMActor, LocalLLM, RemoteLLM
from llm_service.identity import ModelNotFoundError, hub_commit, model_identity, pin_model
from llm_service.service import LLMError
from llm_service.templates import load_templates
from reward_service.handles import RemoteSimilarity, RewardActor
from reward_service.service import Similarity


def pin_models(settings: Settings) -> Settings:
    """Checks that the models which the method needs exist, and fixes the LLM's revision.

    Paths become absolute, so that the settings mean the same from any folder.
    """
    problems, llm, encoder = [], settings.llm, settings.reward.encoder
    try:
        if settings.method == "ellm":
            llm = pin_model(llm)
    except ModelNotFoundError as error:
        problems.append(f"llm.model: {error}")
    try:
        if settings.method != "random" and not Path(encoder).expanduser().is_dir():
            hub_commit(encoder)
    except ModelNotFoundError as error:
        problems.append(f"reward.encoder: {error}")
    if problems:
        raise InputError("\n".join(problems))
    paths = {"cache.dir": settings.cache.dir, "goals.templates": settings.goals.templates}
    paths["reward.encoder"] = encoder if Path(encoder).expanduser().is_dir() else None
    absolute = {key: Path(path).expanduser().absolute() for key, path in paths.items() if path}
    return load_settings(settings.model_copy(update={"llm": llm}), overrides=absolute)


@contextmanager
def explained_failures() -> Iterator[None]:
    """Turns the failure of a service or an actor into a `RunError` that names its cause."""
    try:
        yield
    except (LLMError, CacheError, RayError) as error:
        cause: BaseException = error
        while isinstance(cause, RayTaskError):
            cause = cause.cause
        if not isinstance(cause, LLMError | CacheError | RayError):
            raise  # a bug, whose traceback is wanted
        raise RunError(str(cause)) from error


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
    llm = llm or LocalLLM(LLMActor(settings.llm, cache))
    return LLMAccess(
        settings.goals,
        load_templates(settings.goals.templates),
        cache,
        llm,
        model_identity(settings.llm),
    )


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
            similarity = RewardActor(settings.reward) if pays else None
        else:
            if not ray.is_initialized():
                stack.enter_context(local_ray(cpus=settings.actors.count))
            gpu = min(1, ray.cluster_resources().get("GPU", 0))
            if cache:
                # Without a GPU, the LLM may use every core: whoever asks it is waiting.
                threads = {"env_vars": {"OMP_NUM_THREADS": str(os.cpu_count())}}
                actor = RemoteLLM(
                    settings.llm, cache, num_cpus=0, num_gpus=0.8 * gpu, runtime_env=threads
                )
                stack.callback(actor.stop)
                llm = llm_access(settings, cache, actor)
            if pays:
                similarity = RemoteSimilarity(settings.reward, num_cpus=0, num_gpus=0.1 * gpu)
                stack.callback(similarity.stop)
        stack.enter_context(explained_failures())
        yield RolloutSpec(
            method=settings.method,
            env=settings.env,
            actors=settings.actors,
            policy=settings.policy,
            threshold=settings.reward.threshold,
            similarity=similarity,
            llm=llm,
        )
