"""The random baseline, for a report whose sources lack it."""

import numpy as np

from actors.envs.base import Episode, world_seeds
from actors.envs.registry import BUILT_IN, create_envs
from actors.settings import EnvSettings

EPISODES = 500
FEWER_EPISODES = 50
"""For an environment of the user's, which may be slow."""


def random_play(settings: EnvSettings, task: str | None) -> list[Episode]:
    envs = create_envs(settings, EPISODES if settings.name in BUILT_IN else FEWER_EPISODES, task)
    rng, everyone = np.random.default_rng(0), np.arange(envs.count)
    envs.reset(everyone, world_seeds(rng, envs.count))
    playing = everyone
    while len(playing):
        step = envs.step(playing, rng.integers(envs.action_count, size=len(playing)))
        playing = playing[~(step.terminated | step.truncated)]
    return envs.episodes(everyone)
