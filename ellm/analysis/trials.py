"""Tries a user's parts on a little random play, as a run would use them."""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from actors.envs.registry import TASK, create_envs
from actors.methods import METHOD
from actors.settings import ActorSettings
from ellm.config.parts import blamed_on, own_parts
from ellm.config.settings import Settings
from ellm_common.errors import UserCodeError
from ellm_common.parts import PartKind
from learner.settings import BONUS, NETWORK, BonusSettings
from llm_service.backends.base import create_backend
from llm_service.errors import LLMError
from llm_service.local import api_key
from llm_service.queries import Choice, Goals, Query
from llm_service.service import ask_backend
from llm_service.settings import BACKEND
from llm_service.strategies.base import Strategy
from reward_service.settings import MATCHER

if TYPE_CHECKING:
    from actors.fragment import Fragment
    from learner.dqn.network import NetworkSpec
    from learner.plan import Plan

ENVS, BATCH, EMBEDDING_SIZE = 4, 8, 16


def try_strategy(strategy: Strategy, captions: list[str]) -> list[Query]:
    """Its distinct queries. It reads their answers as if the LLM had no preference."""
    answers: dict[Query, Goals] = {}
    for caption in captions:
        for query in strategy.queries(caption):
            if not isinstance(query, Query):
                raise UserCodeError(
                    f"queries() must give Choice, YesNo or Completion: {query!r:.80}"
                )
            answers[query] = (
                query.read([0] * len(query.continuations)) if isinstance(query, Choice) else ()
            )
        goals = strategy.goals(caption, answers)
        if isinstance(goals, str) or not all(isinstance(goal, str) for goal in goals):
            raise UserCodeError("goals() must give a str for each goal")
    return list(answers)


def try_parts(settings: Settings, deeds: list[str], queries: list[Query]) -> dict[str, str]:
    """The name of each of the user's, by its setting."""
    own = own_parts(settings)
    trials: dict[PartKind, Callable[[], object]] = {
        MATCHER: partial(_try_matcher, settings, deeds[:BATCH] or ["wait"]),
        BACKEND: lambda: asyncio.run(_try_backend(settings, queries[:1])),
        **dict.fromkeys([METHOD, TASK], partial(_play, settings)),
        NETWORK: partial(_try_network, settings),
        BONUS: partial(_try_bonus, settings),
    }
    for kind, trial in trials.items():
        if kind in own or (kind is BONUS and ":" in settings.active_bonus.name):
            with blamed_on(kind.setting), ThreadPoolExecutor(1) as thread:  # free of any event loop
                thread.submit(trial).result()
    return {kind.setting: name for kind, name in own.items()}


def _try_matcher(settings: Settings, texts: list[str]) -> None:
    from reward_service.service import SimilarityService

    SimilarityService(settings.reward).scores(texts, [*texts, "wait a while"])


async def _try_backend(settings: Settings, queries: list[Query]) -> None:
    backend = create_backend(settings.llm, api_key())
    try:
        await backend.start()
        for answer in (await ask_backend(backend, queries)).values():
            if isinstance(answer, LLMError):
                raise answer
    finally:
        await backend.close()


def _play(settings: Settings) -> tuple["Plan", "Fragment"]:
    """Without any model, so that no goal is reached."""
    from actors.rollout import Rollout
    from ellm.run.services import rollout_spec
    from learner.plan import Plan

    spec, bonus = rollout_spec(settings, None, None), settings.active_bonus
    fragment = Rollout(spec, None, ENVS, np.random.SeedSequence(0)).fragment(1.0, sys.maxsize)
    return Plan(
        spec, settings.learner, 0, 0, 0, bonus.model_copy(update={"captions": False})
    ), fragment


def _try_bonus(settings: Settings) -> tuple["NetworkSpec", dict[str, Any]]:
    """Replays a batch, which pays and trains any bonus."""
    import torch

    from learner.plan import create_memory, network_spec

    plan, fragment = _play(
        settings.model_copy(
            update={"actors": ActorSettings(fragment_length=2 * settings.learner.n_step)}
        )
    )
    spec = network_spec(plan.rollout, plan.learner)
    memory = create_memory(
        replace(plan, learner=plan.learner.model_copy(update={"replay_size": 1000})),
        spec,
        torch.device("cpu"),
    )
    memory.add(0, fragment)
    drawn = memory.batch(BATCH, np.random.default_rng(0))
    assert drawn is not None
    return spec, drawn[0]


def _try_network(settings: Settings) -> None:
    """With zeros for the inputs that a run would get from the encoder."""
    import torch

    spec, batch = _try_bonus(settings.model_copy(update={"bonus": BonusSettings()}))
    policy, deeds = settings.active_policy, create_envs(settings.env, 1).caption_actions
    used = {"goals": policy.goal_embeddings, "caption": policy.state_caption}
    sizes = {name: EMBEDDING_SIZE for name in used if used[name]}
    spec = replace(spec, embedding_inputs=sizes, caption_actions=list(deeds) * policy.goal_matches)
    texts = {name: torch.zeros(BATCH, size) for name, size in spec.text_inputs.items()}
    values = spec.build()(batch["obs"] | texts)
    if values.shape != (shape := (BATCH, spec.action_count)):
        raise UserCodeError(f"forward() must give {shape} for this batch, not {(*values.shape,)}")
    values.sum().backward()
