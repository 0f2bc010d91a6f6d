"""Fills the goal cache before a run."""

from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from actors.envs.base import CaptionedEnvs, world_seeds
from actors.envs.registry import create_envs, load_environment
from ellm.services import local_llm
from ellm.settings import Settings

WORLDS = 16
OPEN_STEPS = 1000
"""The default length of random play, when the prompts cannot be listed."""


def warm(
    settings: Settings, captions: Sequence[str] | None, steps: int | None, progress: bool
) -> dict[str, int]:
    size = settings.llm.batch_size
    with local_llm(settings) as access:
        envs = create_envs(settings.env, WORLDS)
        if captions is None and steps is None:
            covered = envs.covering_captions and settings.goals.strategy != "open"
            captions, steps = (envs.covering_captions, None) if covered else (None, OPEN_STEPS)
        played = _random_play(envs, steps or 0, settings.seed)
        distinct = list(dict.fromkeys([*(captions or []), *played]))
        client = access.connect(load_environment(settings.env))
        with tqdm(total=len(distinct), unit=" captions", disable=not progress) as bar:
            for start in range(0, len(distinct), size):
                bar.update(len(client.goals(distinct[start : start + size])))
        return {"captions": len(distinct), "llm_queries": access.llm.stats().result().queries}


def _random_play(envs: CaptionedEnvs, steps: int, seed: int) -> Iterator[str]:
    rng = np.random.default_rng(seed)
    ended = np.arange(envs.count)
    for done in range(0, steps, envs.count):
        envs.reset(ended, world_seeds(rng, len(ended)))
        playing = np.arange(min(envs.count, steps - done))
        yield from envs.captions_for_llm(playing)
        result = envs.step(playing, rng.integers(envs.action_count, size=len(playing)))
        ended = playing[result.terminated | result.truncated]
