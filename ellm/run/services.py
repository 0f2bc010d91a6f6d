"""Starts what a rollout depends on: the cache, the LLM, the reward model and the captioner."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import NamedTuple

from actors.captioners.captioned import CaptionerAccess
from actors.captioners.service import Captioning, CaptionService
from actors.envs.registry import describe_env
from actors.policy.epsilon_greedy import Exploration
from actors.spec import RolloutSpec
from ellm.config.settings import Settings
from ellm.run.local_services import local_models
from ellm.run.models import Models, goal_fields
from ellm.run.pinning import run_captioner
from ellm.run.warming import ask_ahead
from ellm_common.errors import InputError
from llm_service.cache.address import CacheAddress


class Services(NamedTuple):
    spec: RolloutSpec
    cache: CacheAddress | None
    """The goal cache's address, or None if the method asks no LLM."""


@contextmanager
def rollout_services(settings: Settings, address: str | None = None) -> Iterator[Services]:
    """Starts the services as Ray actors, or here if `settings.serial`. Models must be pinned."""
    from ellm.cluster.failures import explained_failures
    from ellm.cluster.local_ray import loopback_only
    from ellm.run.ray_services import ray_models

    if settings.serial and address:
        raise InputError("serial=true runs in one process, so it takes no address")
    with ExitStack() as stack:
        if settings.serial:
            stack.enter_context(loopback_only())
        started = local_models(settings) if settings.serial else ray_models(settings, address)
        models = stack.enter_context(started)
        stack.enter_context(explained_failures())
        if models.llm and not settings.serial:
            ask_ahead(settings, models.llm)
        spec = replace(rollout_spec(settings, models), captioner=_captioner(settings, stack))
        yield Services(spec, models.cache)


@contextmanager
def playing_services(settings: Settings) -> Iterator[RolloutSpec]:
    """Starts the services for an agent that only plays, without Ray or a private Redis."""
    with local_models(settings, served=False) as models, ExitStack() as stack:
        yield replace(rollout_spec(settings, models), captioner=_captioner(settings, stack))


def rollout_spec(settings: Settings, models: Models) -> RolloutSpec:
    learner = settings.learner
    return RolloutSpec(
        **goal_fields(settings, models, describe_env(settings.env)),
        actors=settings.actors,
        policy=settings.active_policy,
        exploration=Exploration(
            learner.epsilon_stretch, learner.epsilon_rut, learner.epsilon_goals
        ),
        keep_caption=settings.active_bonus.captions,
        trace_every=settings.output.trace_every,
        task_options=settings.transfer.options,
        instructed=settings.transfer.mode == "instructed",
    )


def _captioner(settings: Settings, stack: ExitStack) -> CaptionerAccess | None:
    if not settings.learned_captions:
        return None
    spec = run_captioner(settings).spec(*settings.learned_captions)
    gpus = settings.captioner.gpus
    service: Captioning = CaptionService(spec, gpus)
    if not settings.serial:
        from actors.captioners.ray_actor import RemoteCaptioner

        remote = RemoteCaptioner(spec, gpus, settings.cluster.patience_seconds)
        service = stack.enter_context(closing(remote))
    return CaptionerAccess(service, settings.learned_captions, spec.frame_size)
