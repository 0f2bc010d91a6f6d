"""The random baseline, for a report whose sources lack it."""

import numpy as np

from actors.envs.base import Episode
from actors.envs.registry import create_envs
from actors.settings import EnvSettings

EPISODES = 500


def random_play(settings: EnvSettings, task: str | None) -> list[Episode]:
    envs = create_envs(settings, EPISODES, task)
    rng, everyone = np.random.default_rng(0), np.arange(EPISODES)
    envs.reset(everyone, rng.integers(2**63, size=EPISODES))
    playing = everyone
    while len(playing):
        step = envs.step(playing, rng.integers(envs.action_count, size=len(playing)))
        playing = playing[~(step.terminated | step.truncated)]
    return envs.episodes(everyone)
