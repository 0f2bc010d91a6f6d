"""Plays a checkpoint on worlds that no training run sees."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from actors.envs.base import Episode
from actors.goal_loop import GoalLoop
from actors.observers import Observer
from actors.rollout import Rollout, RolloutSpec
from ellm.errors import InputError
from ellm.pinning import pin_models
from ellm.run_folder import RunFolder
from ellm.scoring import outcomes
from ellm.services import rollout_services
from ellm.settings import Settings
from ellm.video import Film, check_video
from learner.checkpoint import Checkpoint, CheckpointError, load_checkpoint
from learner.frozen import FrozenPolicy

WORLDS_AT_ONCE = 256


@dataclass(frozen=True)
class Agent:
    """A checkpoint, with the services that it plays by."""

    spec: RolloutSpec
    checkpoint: Checkpoint
    settings: Settings

    def rollout(self, count: int, first: int = 0) -> Rollout:
        seed = np.random.SeedSequence(self.settings.seed, spawn_key=(first,))
        policy = FrozenPolicy.from_checkpoint(self.checkpoint)
        return Rollout(self.spec, policy, count, seed, unseen_worlds=True)

    def play(
        self, watch: Callable[[GoalLoop, int], Observer | None] | None = None
    ) -> list[Episode]:
        """`watch` gives the observer of each batch of worlds, from the number of its first."""
        total, episodes = self.settings.eval.episodes, []
        for done in range(0, total, WORLDS_AT_ONCE):
            rollout = self.rollout(min(WORLDS_AT_ONCE, total - done), done)
            if watch and (observer := watch(rollout.loop, done)):
                rollout.loop.observers.append(observer)
            episodes += rollout.play_once(self.settings.eval.epsilon if self.spec.learns else 1.0)
        return episodes

    def scores(self, episodes: list[Episode]) -> dict[str, Any]:
        return outcomes(episodes, self.settings)


@contextmanager
def load_agent(folder: RunFolder, settings: Settings) -> Iterator[Agent]:
    checkpoint, settings = newest_weights(folder), pin_models(settings)
    with rollout_services(settings) as services:
        yield Agent(services.spec, checkpoint, settings)


def newest_weights(folder: RunFolder) -> Checkpoint:
    folder.fetch("checkpoints/", without="replay.safetensors")
    try:
        return load_checkpoint(folder.checkpoints, files=["learner"])
    except CheckpointError as error:
        raise InputError(str(error)) from None


def evaluate_run(folder: RunFolder, settings: Settings, video: Path | None) -> dict[str, Any]:
    if video:
        check_video(video)
    with load_agent(folder, settings) as agent:
        film = Film()
        episodes = agent.play(lambda loop, done: film.follow(loop) if video and not done else None)
    if video:
        film.save(video)
    steps = agent.checkpoint.state["progress"]["steps"]
    return {"steps": steps, "engine": settings.env.engine} | agent.scores(episodes)
