"""Starts what a rollout depends on: the cache, the LLM, the reward model and the captioner."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import ray

from actors.captioners.captioned import CaptionerAccess
from actors.captioners.handles import RemoteCaptioner
from actors.captioners.service import Captioning, CaptionService
from actors.envs.registry import create_envs, load_environment
from actors.goal_filter import GoalFilter
from actors.policy import Exploring
from actors.rollout import RolloutSpec
from ellm.cluster import ray_cluster, user_modules
from ellm.errors import InputError
from ellm.failures import explained_failures
from ellm.goal_cache import goal_cache
from ellm.local_ray import loopback_only
from ellm.pinning import pin_models, run_captioner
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
from llm_service.cache import CacheAddress, CacheSource
from llm_service.cache.relay import relay
from llm_service.client import LLMAccess, LLMHandle
from llm_service.handles import LocalLLM, RemoteLLM
from llm_service.identity import model_identity
from reward_service.encoder import EncoderSimilarity
from reward_service.handles import RemoteSimilarity


@dataclass(frozen=True)
class Services:
    """Each is None if the method does without it."""

    spec: RolloutSpec
    cache: CacheAddress | None
    reward: EncoderSimilarity | RemoteSimilarity | None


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
    reward: EncoderSimilarity | RemoteSimilarity | None = None
    asks, embeds, learner = settings.asks_llm, settings.embeds_text, settings.learner
    with ExitStack() as stack:
        cache = stack.enter_context(goal_cache(settings)) if asks else None
        if settings.serial:
            stack.enter_context(loopback_only())
            if cache:
                handle = stack.enter_context(closing(LocalLLM.create(settings.llm, cache)))
                llm = _access(settings, cache, handle)
            reward = EncoderSimilarity(settings.reward) if embeds else None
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
            if embeds:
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
            reward=settings.reward,
            exploring=Exploring(
                learner.epsilon_stretch, learner.epsilon_rut, learner.epsilon_goals
            ),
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
