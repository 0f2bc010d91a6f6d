"""Measures random play for a report whose runs lack it."""

import logging
from contextlib import closing
from itertools import accumulate
from typing import Any

import numpy as np

from actors.envs.environment import Environment
from actors.envs.episodes import Episode
from actors.envs.random_play import random_play
from actors.envs.registry import create_envs, envs_at_once
from actors.envs.settings import ENVIRONMENT, EnvSettings
from ellm.analysis.recordings import Recording
from ellm.analysis.reports.groups import Group, Seed
from ellm.config.parts import blamed_on
from ellm.config.settings import Settings
from ellm.extensions import extension
from ellm_common.errors import InputError

logger = logging.getLogger("ellm.report")


def random_level(beside: Group) -> Group | None:
    """Plays the group's environment at random, unless its code or its files are not at hand."""
    fastest = {"observation": "symbols"} | extension(beside.setup.name, "report:FASTEST", {})
    env = beside.setup.model_copy(update=fastest)
    try:
        with blamed_on(f"Leaving out random play on {beside.place}"):
            episodes = _episodes(env, beside)
            summary = ENVIRONMENT.load(env.name).summarise(episodes, beside.task)
    except InputError as error:
        logger.warning("%s", error)
        return None
    ends = list(accumulate(episode["length"] for episode in episodes))
    place: dict[str, Any] = {"transfer": beside.settings.transfer, "output": beside.settings.output}
    settings = Settings(method="random", steps=int(ends[-1]), env=env, **place)
    seed = Seed(Recording("random play", episodes, ends), summary)
    return Group("random", settings, [seed], is_random=True)


def _episodes(env: EnvSettings, beside: Group) -> list[Episode]:
    task, options = beside.task, beside.settings.transfer.options
    batched = ENVIRONMENT.load(env.name).batch is not Environment.batch
    count = 500 if batched and env.name in ENVIRONMENT.built_in else 50  # the others may be slow
    at_once, episodes = envs_at_once(env, count, beside.settings.actors.envs), []
    for start in range(0, count, at_once):
        with closing(create_envs(env, min(at_once, count - start), task, options)) as envs:
            list(random_play(envs, seed=start, restart=False))
            episodes += envs.episodes(np.arange(envs.count))
    return episodes
