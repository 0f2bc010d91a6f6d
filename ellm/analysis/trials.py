"""Tries a user's parts on a little random play, as a run would use them."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from actors.envs.registry import envs_at_once
from actors.envs.settings import TASK
from actors.goals.methods import METHOD
from actors.rollout import Rollout
from ellm.config.parts import blamed_on, own_parts
from ellm.config.settings import Settings
from ellm.run.models import Models
from ellm.run.services import rollout_spec
from ellm_common.errors import UserCodeError
from ellm_common.event_loops import run_apart
from ellm_common.parts import PartKind
from learner.dqn.network import NetworkSpec
from learner.plan import Plan, create_memory, network_spec
from learner.settings import BONUS, NETWORK, BonusSettings
from llm_service.backends.base import create_backend
from llm_service.errors import LLMError
from llm_service.local import api_key
from llm_service.queries import Query
from llm_service.service import ask_backend
from llm_service.settings import BACKEND
from reward_service.service import SimilarityService
from reward_service.settings import MATCHER

ENVS, BATCH, EMBEDDING_SIZE = 4, 8, 384


def try_parts(settings: Settings, deeds: list[str], queries: list[Query]) -> None:
    own, texts = own_parts(settings), deeds[:BATCH] or ["wait"]
    trials: dict[PartKind, Callable[[], object]] = {
        MATCHER: lambda: SimilarityService(settings.reward).scores(texts, [*texts, "wait a while"]),
        BACKEND: lambda: run_apart(_try_backend(settings, queries[:1])),
        **dict.fromkeys([METHOD, TASK], partial(_replay, settings, BonusSettings())),
        BONUS: partial(_replay, settings, settings.active_bonus),
        NETWORK: partial(_try_network, settings),
    }
    for kind, trial in trials.items():
        if kind in own or (kind is BONUS and ":" in settings.active_bonus.name):
            with blamed_on(kind.setting):
                trial()


async def _try_backend(settings: Settings, queries: list[Query]) -> None:
    backend = create_backend(settings.llm, api_key(settings.llm.url))
    try:
        await backend.start()
        for answer in (await ask_backend(backend, queries)).values():
            if isinstance(answer, LLMError):
                raise answer
    finally:
        await backend.close()


def _replay(settings: Settings, bonus: BonusSettings) -> tuple[NetworkSpec, Any]:
    """Plays without the LLM, so that no goal is reached. Drawing a batch trains the bonus."""
    similarity = SimilarityService(settings.reward) if bonus.captions else None
    spec = rollout_spec(settings, Models(similarity=similarity))
    learner = settings.learner.model_copy(update={"replay_size": 1000, "n_step": 3})
    network = network_spec(spec, learner)
    plan = Plan(spec, learner, 0, 0, 0, bonus)
    memory = create_memory(plan, network, torch.device("cpu"))
    count = envs_at_once(settings.env, ENVS, settings.actors.envs)
    with closing(Rollout(spec, None, count, np.random.SeedSequence(0))) as rollout:
        for _ in range(BATCH):
            memory.add(0, rollout.fragment(1.0, ENVS * BATCH))
    return network, memory.batch(BATCH, np.random.default_rng(0))


def _try_network(settings: Settings) -> None:
    """Runs the network forwards and backwards, with zeros in place of text embeddings."""
    spec, (batch, _) = _replay(settings, BonusSettings())
    policy, flags = settings.active_policy, rollout_spec(settings, Models()).flag_actions
    used = {"goals": policy.goal_embeddings, "caption": policy.state_caption}
    sizes = {name: EMBEDDING_SIZE for name in used if used[name]}
    spec = replace(spec, embedding_inputs=sizes, caption_actions=flags * policy.goal_matches)
    texts = {name: torch.zeros(BATCH, size) for name, size in spec.text_inputs.items()}
    values = spec.build()(batch["obs"] | texts)
    shape = batch["obs"]["action_mask"].shape if spec.commands else (BATCH, spec.action_count)
    if values.shape != shape:
        raise UserCodeError(
            f"forward() must give {(*shape,)} for this batch, not {(*values.shape,)}"
        )
    values.sum().backward()
