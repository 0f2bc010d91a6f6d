"""Starts what a rollout depends on: the cache, the LLM, the reward model and the captioner."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import NamedTuple

import ray.cloudpickle

from actors.captioners.captioned import CaptionerAccess
from actors.captioners.ray_actor import RemoteCaptioner
from actors.captioners.service import Captioning, CaptionService
from actors.envs.registry import describe_envs, load_environment
from actors.goals.filter import GoalFilter
from actors.policy.epsilon_greedy import Exploration
from actors.rollout import RolloutSpec
from ellm.cluster.connection import ray_cluster, user_modules
from ellm.cluster.failures import explained_failures
from ellm.cluster.local_ray import loopback_only
from ellm.cluster.placement import (
    assign_gpus,
    await_resources,
    cluster_gpus,
    learner_demands,
    local_needs,
    service_demands,
)
from ellm.config.loading import as_pretraining
from ellm.config.parts import own_parts, run_templates
from ellm.config.settings import Settings
from ellm.run.pinning import pin_models, run_captioner
from ellm.store.goal_cache import goal_cache
from ellm_common.errors import InputError, RunError
from ellm_common.parts import DEFINED, Definitions
from llm_service.cache.address import CacheAddress
from llm_service.cache.base import CacheSource
from llm_service.cache.relay import relay
from llm_service.client import GoalClient, LLMAccess, LLMHandle
from llm_service.judge import LLMJudge
from llm_service.local import LocalLLM
from llm_service.ray_actor import RemoteLLM
from reward_service.ray_actor import RemoteSimilarity
from reward_service.reward import Similarity
from reward_service.service import SimilarityService

MOST_FOR_ONE_ACTION = 0.15
"""Of exploration. A discovered goal may be out of reach for good, and must not take it all."""


class Services(NamedTuple):
    spec: RolloutSpec
    cache: CacheAddress | None
    """None if the method asks no LLM."""


@contextmanager
def local_llm(settings: Settings, *, served: bool = True) -> Iterator[LLMAccess]:
    """The LLM alone, in this process."""
    settings = pin_models(as_pretraining(settings, "ellm"))
    with (
        goal_cache(settings, served=served) as cache,
        explained_failures(),
        closing(LocalLLM.create(settings.llm, cache)) as llm,
    ):
        yield _access(settings, cache, llm)


def ask_llm(settings: Settings, captions: Sequence[str]) -> list[list[str]]:
    """The goals for each caption that an actor would be given."""
    with local_llm(settings) as access:
        wanted = GoalFilter(settings.goals, describe_envs(settings.env).aliases)
        client = GoalClient(access, load_environment(settings.env))
        answers = zip(captions, client.goals(captions), strict=True)
        stats = access.llm.stats().result()
        if settings.llm.asks_server and 0 < stats.queries == stats.unreadable:
            raise RunError(f"no reply of {settings.llm.url} made sense: {stats.last_unreadable}")
        return [[goal for goal in goals if wanted.allows(goal, each)] for each, goals in answers]


@contextmanager
def rollout_services(
    settings: Settings, address: str | None = None, *, served: bool = True
) -> Iterator[Services]:
    """As Ray actors, or in this process if `settings.serial`. The models must be pinned.

    `served` is as for `goal_cache`.
    """
    if settings.serial and address:
        raise InputError("serial=true runs in one process, so it takes no address")
    llm: LLMAccess | None = None
    reward: SimilarityService | RemoteSimilarity | None = None
    asks, embeds = settings.needs_llm, settings.embeds_text
    with ExitStack() as stack:
        cache = stack.enter_context(goal_cache(settings, served=served)) if asks else None
        if settings.serial:
            stack.enter_context(loopback_only())
            if cache:
                handle = stack.enter_context(closing(LocalLLM.create(settings.llm, cache)))
                llm = _access(settings, cache, handle)
            reward = SimilarityService(settings.reward, verdicts=_judge(llm)) if embeds else None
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
                patience = settings.cluster.patience_seconds
                reward = RemoteSimilarity(placed.reward, patience, _judge(llm))
                stack.callback(reward.close)
        stack.enter_context(explained_failures())
        captioner = _captioner(settings, stack) if settings.learned_captions else None
        yield Services(replace(rollout_spec(settings, reward, llm), captioner=captioner), cache)


def rollout_spec(
    settings: Settings, reward: Similarity | None, llm: LLMAccess | None
) -> RolloutSpec:
    learner = settings.learner
    return RolloutSpec(
        method=settings.method,
        method_options=settings.method_options,
        env=settings.env,
        actors=settings.actors,
        policy=settings.active_policy,
        threshold=settings.threshold,
        similarity=reward,
        llm=llm if settings.asks_llm else None,
        goals=settings.goals,
        reward=settings.reward,
        exploration=Exploration(
            learner.epsilon_stretch,
            learner.epsilon_rut,
            learner.epsilon_goals,
            MOST_FOR_ONE_ACTION if settings.goals.discovered else 1,
            learner.epsilon_orders if learner.orders and learner.network == "dueling" else None,
        ),
        keep_caption=settings.active_bonus.captions,
        trace_every=settings.output.trace_every,
        task=settings.transfer.task,
        task_options=settings.transfer.options,
        instructed=settings.transfer.mode == "instructed",
        definitions=_definitions(settings),
    )


def _definitions(settings: Settings) -> Definitions:
    classes = {name: DEFINED[name] for name in own_parts(settings).values() if name in DEFINED}
    try:
        ray.cloudpickle.dumps({} if settings.serial else classes)
    except Exception as error:
        raise InputError(
            f"{', '.join(classes)} cannot be sent to Ray's actors ({error}); move it to a module "
            "of its own, or set serial=true"
        ) from None
    return Definitions(classes)


def _judge(llm: LLMAccess | None) -> LLMJudge | None:
    return LLMJudge(llm) if llm else None


def _captioner(settings: Settings, stack: ExitStack) -> CaptionerAccess:
    spec = run_captioner(settings).spec(*settings.learned_captions)
    service: Captioning = CaptionService(spec, settings.captioner.gpus)
    if not settings.serial:
        gpus, patience = settings.captioner.gpus, settings.cluster.patience_seconds
        service = stack.enter_context(closing(RemoteCaptioner(spec, gpus, patience)))
    return CaptionerAccess(service, settings.learned_captions, spec.frame_size)


def _place(settings: Settings) -> Settings:
    placed = assign_gpus(settings, cluster_gpus(settings))
    demands = service_demands(placed) + learner_demands(placed, placed.actors.count)
    try:
        await_resources(demands, settings.cluster.wait_seconds)
    except RunError as error:
        raise InputError(f"{error}\nask for less, or wait with cluster.wait_seconds") from None
    return placed


def _access(settings: Settings, cache: CacheSource, llm: LLMHandle) -> LLMAccess:
    patience = settings.cluster.patience_seconds
    return LLMAccess(settings.goals, run_templates(settings), cache, llm, settings.llm, patience)
