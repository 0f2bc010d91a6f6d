"""Fills the goal cache before a run."""

from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from actors.envs.base import CaptionedEnvs, create_envs
from ellm.services import local_llm
from ellm.settings import Settings

WORLDS = 16
OPEN_STEPS = 1000
"""The default length of random play, when there is no end to the prompts."""


def warm(
    settings: Settings, captions: Sequence[str] | None, steps: int | None, progress: bool
) -> dict[str, int]:
    envs = create_envs(settings.env, WORLDS)
    if captions is None and steps is None:
        factored = settings.goals.strategy == "factored"
        captions, steps = (envs.covering_captions, None) if factored else (None, OPEN_STEPS)
    distinct = list(
        dict.fromkeys([*(captions or []), *_random_play(envs, steps or 0, settings.seed)])
    )
    size = settings.llm.batch_size
    with local_llm(settings) as access:
        client = access.connect(envs.vocabulary)
        with tqdm(total=len(distinct), unit=" captions", disable=not progress) as bar:
            for start in range(0, len(distinct), size):
                bar.update(len(client.goals(distinct[start : start + size])))
        return {"captions": len(distinct), "llm_queries": access.llm.stats().result().queries}


def _random_play(envs: CaptionedEnvs, steps: int, seed: int) -> Iterator[str]:
    rng = np.random.default_rng(seed)
    ended = np.arange(envs.count)
    for done in range(0, steps, envs.count):
        envs.reset(ended, rng.integers(2**63, size=len(ended)))
        playing = np.arange(min(envs.count, steps - done))
        yield from envs.captions_for_llm(playing)
        result = envs.step(playing, rng.integers(len(envs.action_names), size=len(playing)))
        ended = playing[result.terminated | result.truncated]
