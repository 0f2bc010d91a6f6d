"""Starts what a rollout depends on: the cache, the LLM, the reward model and the captioner."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import ray
from ray.exceptions import RayError, RayTaskError

from actors.captioners.captioned import CaptionerAccess
from actors.captioners.handles import RemoteCaptioner
from actors.captioners.service import CaptionerError, Captioning, CaptionService
from actors.envs.registry import create_envs, load_environment
from actors.goal_filter import GoalFilter, load_hook
from actors.rollout import RolloutSpec
from actors.user_code import UserCodeError
from ellm.captioner.pinning import pinned_captioner, run_captioner
from ellm.checking import check_fit
from ellm.cluster import ray_cluster, user_modules
from ellm.config import load_settings
from ellm.errors import InputError, RunError
from ellm.goal_cache import goal_cache
from ellm.local_ray import loopback_only
from ellm.placement import (
    ResourceError,
    assign_gpus,
    await_resources,
    learner_demands,
    local_needs,
    service_demands,
)
from ellm.prompts import run_templates
from ellm.settings import Settings, TransferSettings
from learner.errors import ActorsDownError
from llm_service.cache import CacheAddress, CacheError, CacheSource
from llm_service.cache.relay import relay
from llm_service.client import LLMAccess, LLMHandle
from llm_service.errors import LLMError
from llm_service.handles import LocalLLM, RemoteLLM
from llm_service.identity import ModelNotFoundError, hub_commit, model_identity, pin_model
from reward_service.handles import RemoteSimilarity, RewardActor
from reward_service.service import RewardError

_EXPECTED = (
    *(LLMError, CacheError, RewardError, CaptionerError, UserCodeError),
    *(ActorsDownError, ResourceError, RayError),
)


@dataclass(frozen=True)
class Services:
    """Each is None if the method does without it."""

    spec: RolloutSpec
    cache: CacheAddress | None
    reward: RewardActor | RemoteSimilarity | None


def pin_models(settings: Settings) -> Settings:
    """Checks the environment, the models and the filter of a run, and fixes the LLM's revision.

    Paths become absolute, so that the settings mean the same from any folder.
    """
    check_fit(settings)
    problems, llm, encoder = [], settings.llm, settings.reward.encoder
    try:
        if settings.asks_llm:
            llm = pin_model(llm)
    except ModelNotFoundError as error:
        problems.append(f"llm.model: {error}")
    try:
        if settings.embeds_text and not Path(encoder).expanduser().is_dir():
            hub_commit(encoder)
    except ModelNotFoundError as error:
        problems.append(f"reward.encoder: {error}")
    try:
        if settings.goals.filter and not settings.transfer.task:
            load_hook(settings.goals.filter)
    except UserCodeError as error:
        problems.append(f"goals.filter: {error}")
    try:
        captioner = pinned_captioner(settings)
    except InputError as error:
        problems.append(f"captioner.model: {error}")
    if problems:
        raise InputError("\n".join(problems))
    paths = {"cache.dir": settings.cache.dir, "goals.templates": settings.goals.templates}
    paths["env.data_dir"] = settings.env.data_dir
    paths["reward.encoder"] = encoder if Path(encoder).expanduser().is_dir() else None
    absolute = {key: Path(path).expanduser().absolute() for key, path in paths.items() if path}
    return load_settings(settings.model_copy(update={"llm": llm}), overrides=absolute | captioner)


@contextmanager
def explained_failures() -> Iterator[None]:
    """Turns the failure of a service or an actor into a `RunError` that names its cause."""
    try:
        yield
    except _EXPECTED as error:
        cause: BaseException = error
        while isinstance(cause, RayTaskError):
            cause = cause.cause
        if not isinstance(cause, _EXPECTED):
            raise  # a bug, whose traceback is wanted
        raise RunError(str(cause)) from error


@contextmanager
def local_llm(settings: Settings) -> Iterator[LLMAccess]:
    """The LLM alone, in this process."""
    asking = {"method": "ellm", "transfer": TransferSettings()}
    settings = pin_models(settings.model_copy(update=asking))
    with (
        goal_cache(settings) as cache,
        explained_failures(),
        closing(LocalLLM.create(settings.llm, cache)) as llm,
    ):
        yield _access(settings, cache, llm)


def ask_llm(settings: Settings, captions: Sequence[str]) -> list[list[str]]:
    """The goals for each caption that an actor would be given."""
    with local_llm(settings) as access:
        wanted = GoalFilter(settings.goals, create_envs(settings.env, 1).aliases)
        client = access.connect(load_environment(settings.env))
        answers = zip(captions, client.goals(captions), strict=True)
        return [[goal for goal in goals if wanted.allows(goal, each)] for each, goals in answers]


@contextmanager
def rollout_services(settings: Settings, address: str | None = None) -> Iterator[Services]:
    """As Ray actors, or in this process if `settings.serial`. The models must be pinned."""
    if settings.serial and address:
        raise InputError("serial=true runs in one process, so it takes no address")
    llm: LLMAccess | None = None
    reward: RewardActor | RemoteSimilarity | None = None
    asks, pays = settings.asks_llm, settings.embeds_text
    with ExitStack() as stack:
        cache = stack.enter_context(goal_cache(settings)) if asks else None
        if settings.serial:
            stack.enter_context(loopback_only())
            if cache:
                handle = stack.enter_context(closing(LocalLLM.create(settings.llm, cache)))
                llm = _access(settings, cache, handle)
            reward = RewardActor(settings.reward) if pays else None
        else:
            joined = stack.enter_context(
                ray_cluster(address, *local_needs(settings), user_modules(settings))
            )
            placed = _place(settings)
            if cache:
                source: CacheSource = cache
                if joined and not cache.networked:
                    source = stack.enter_context(relay(cache))
                actor = stack.enter_context(closing(RemoteLLM(placed.llm, source)))
                llm = _access(settings, source, actor)
            if pays:
                reward = RemoteSimilarity(placed.reward, settings.cluster.patience_seconds)
                stack.callback(reward.close)
        stack.enter_context(explained_failures())
        spec = RolloutSpec(
            method=settings.method,
            env=settings.env,
            actors=settings.actors,
            policy=settings.active_policy,
            threshold=settings.threshold,
            similarity=reward,
            llm=llm,
            goals=settings.goals,
            stretch=settings.learner.epsilon_stretch,
            rut=settings.learner.epsilon_rut,
            penalty=settings.reward.penalty,
            keep_caption=settings.active_bonus.captions,
            trace_every=settings.output.trace_every,
            task=settings.transfer.task,
            captioner=_captioner(settings, stack) if settings.learned_captions else None,
        )
        yield Services(spec, cache, reward)


def _captioner(settings: Settings, stack: ExitStack) -> CaptionerAccess:
    blueprint = run_captioner(settings).blueprint(*settings.learned_captions)
    service: Captioning = CaptionService(blueprint)
    if not settings.serial:
        gpus, patience = settings.captioner.gpus, settings.cluster.patience_seconds
        service = stack.enter_context(closing(RemoteCaptioner(blueprint, gpus, patience)))
    return CaptionerAccess(service, settings.learned_captions, blueprint.frame_size)


def _place(settings: Settings) -> Settings:
    placed = assign_gpus(settings, ray.cluster_resources().get("GPU", 0))
    demands = service_demands(placed) + learner_demands(placed, placed.actors.count)
    try:
        await_resources(demands, settings.cluster.wait_seconds)
    except ResourceError as error:
        raise InputError(f"{error}\nask for less, or wait with cluster.wait_seconds") from None
    return placed


def _access(settings: Settings, cache: CacheSource, llm: LLMHandle) -> LLMAccess:
    return LLMAccess(
        settings.goals,
        run_templates(settings),
        cache,
        llm,
        model_identity(settings.llm),
        settings.cluster.patience_seconds,
    )
