"""Fills the goal cache before a run."""

from collections.abc import Sequence
from contextlib import closing

from tqdm import tqdm

from actors.envs.random_play import random_play
from actors.envs.registry import create_envs, envs_at_once, load_environment
from ellm.config.parts import run_strategy
from ellm.config.settings import Settings
from ellm.run.local_services import local_llm
from llm_service.client import GoalClient, LLMAccess

WORLDS = 16
OPEN_STEPS = 1000
"""The default length of random play, when the prompts cannot be listed."""


def warm(
    settings: Settings, captions: Sequence[str] | None, steps: int | None, progress: bool
) -> dict[str, int]:
    size = settings.llm.batch_size
    count = envs_at_once(settings.env, WORLDS, settings.actors.envs)
    with local_llm(settings) as access, closing(create_envs(settings.env, count)) as envs:
        if captions is None and steps is None:
            covered = envs.covering_captions and not run_strategy(settings).asks_per_state
            captions, steps = (envs.covering_captions, None) if covered else (None, OPEN_STEPS)
        played: list[str] = []
        play = random_play(
            envs, lambda e: played.extend(envs.captions_for_llm(e)), seed=settings.seed
        )
        while len(played) < (steps or 0):
            next(play)
        distinct = list(dict.fromkeys([*(captions or []), *played[:steps]]))
        client = GoalClient(access, load_environment(settings.env))
        with tqdm(total=len(distinct), unit=" captions", disable=not progress) as bar:
            for start in range(0, len(distinct), size):
                bar.update(len(client.goals(distinct[start : start + size])))
        return {"captions": len(distinct), "llm_queries": access.llm.stats().result().queries}


def ask_ahead(settings: Settings, access: LLMAccess) -> None:
    """Has a local model load, and answer a game's few factored questions, while actors start."""
    is_free = settings.llm.loads_model and settings.llm.max_queries is None
    if is_free and settings.asks_llm and settings.goals.strategy == "factored":
        with closing(create_envs(settings.env, 1)) as envs:
            GoalClient(access, load_environment(settings.env)).request(envs.covering_captions or [])
