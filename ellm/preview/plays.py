"""Captioned episodes to try a reward on: from random play, a run's agent, or a dataset."""

import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from actors.envs.random_play import random_play
from actors.envs.registry import create_envs, envs_at_once
from ellm.agent.episodes import play_episode, unseen_seeds
from ellm.config.settings import Settings
from ellm.play.api import load_agent, need_packages
from ellm.store.locations import Location
from ellm_common.errors import InputError

WORLDS = 8
PLAY_SECONDS = 20
_COLUMNS = ("caption", "transition")


class Moment(NamedTuple):
    """One step of an episode, in words."""

    state: str
    caption: str
    after: str


Play = list[Moment]


def random_plays(settings: Settings, steps: int) -> list[Play]:
    """Plays at random, for so many steps or `PLAY_SECONDS`."""
    count = envs_at_once(settings.env, WORLDS, settings.actors.envs)
    current: list[Play] = [[] for _ in range(count)]
    plays, acting = list(current), dict[int, str]()

    def look(indices: np.ndarray) -> None:
        acting.clear()
        acting.update(zip(indices.tolist(), envs.captions_for_llm(indices), strict=True))

    with closing(create_envs(settings.env, count)) as envs:
        deadline = time.monotonic() + PLAY_SECONDS
        for step in random_play(envs, look, seed=settings.seed):
            afters, ends = (
                envs.captions_for_llm(np.array([*acting])),
                step.terminated | step.truncated,
            )
            for index, *outcome, has_ended in zip(acting, step.captions, afters, ends, strict=True):
                current[index].append(Moment(acting[index], *outcome))
                if has_ended:
                    current[index] = []
                    plays.append(current[index])
            steps -= len(acting)
            if steps <= 0 or time.monotonic() > deadline:
                break
    return list(filter(None, plays))


def agents_plays(run: Location, settings: Settings, steps: int) -> list[Play]:
    """Has a run's agent play, for so many steps or `PLAY_SECONDS`."""
    plays = []
    with load_agent(run, overrides={"cache": settings.cache.model_dump()}) as agent:
        deadline, seeds = time.monotonic() + PLAY_SECONDS, unseen_seeds(settings.seed)
        with agent.make_env() as env:
            while steps > 0 and time.monotonic() < deadline:
                played = play_episode(agent, env, next(seeds), None, steps)
                plays.append(_play(played.captions, played.transitions))
                steps -= len(plays[-1])
    return plays


def recorded_plays(folder: Path, steps: int) -> list[Play]:
    """Reads the first steps of the datasets that `ellm record` has written in a folder."""
    need_packages("minari", "h5py")
    import minari

    plays = []
    for metadata in sorted(folder.expanduser().glob("**/data/metadata.json")):
        for episode in minari.MinariDataset(metadata.parent).iterate_episodes():
            infos = episode.infos or {}
            if not infos.keys() >= {*_COLUMNS}:
                raise InputError(f"{metadata.parent} has no captions, as `ellm record` writes them")
            plays.append(_play(*([e.decode() for e in infos[name]] for name in _COLUMNS))[:steps])
            steps -= len(plays[-1])
            if steps <= 0:
                return plays
    if not plays:
        raise InputError(f"{folder} holds no dataset; `ellm record` writes one")
    return plays


def _play(states: list[str], transitions: list[str]) -> Play:
    """Takes each state's caption, and that of the transition which led to it."""
    return list(map(Moment, states, transitions[1:], states[1:]))
