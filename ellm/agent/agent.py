"""Plays a checkpoint on worlds that no training run sees."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from actors.envs.episodes import Episode, means
from actors.envs.registry import ENVIRONMENT
from actors.goal_loop import GoalLoop, Observer
from actors.rollout import Rollout, RolloutSpec
from ellm.config.settings import Settings
from ellm.store.run_folder import RunFolder
from ellm_common.errors import InputError
from ellm_common.settings import given
from learner.checkpoint import Checkpoint, load_checkpoint
from learner.dqn.frozen import FrozenPolicy

WORLDS_AT_ONCE = 256
CHECKPOINTS = ("newest", "best")


@dataclass(frozen=True)
class Agent:
    """A checkpoint, with the services that it plays by."""

    spec: RolloutSpec
    checkpoint: Checkpoint
    settings: Settings
    series: tuple[int, ...] = ()
    """Another gives other worlds."""

    def rollout(self, count: int, first: int = 0) -> Rollout:
        seed = np.random.SeedSequence(self.settings.seed, spawn_key=(first, *self.series))
        policy = FrozenPolicy.from_checkpoint(self.checkpoint)
        spec = replace(self.spec, book=policy.book) if policy.catalogue else self.spec
        return Rollout(spec, policy, count, seed, unseen_worlds=True)

    def play(
        self, watch: Callable[[GoalLoop, int], Observer | None] | None = None
    ) -> list[Episode]:
        """`watch` gives the observer of each batch of worlds, from the number of its first."""
        total, episodes = self.settings.eval.episodes, []
        for done in range(0, total, WORLDS_AT_ONCE):
            with closing(self.rollout(min(WORLDS_AT_ONCE, total - done), done)) as rollout:
                if watch and (observer := watch(rollout.loop, done)):
                    rollout.loop.observers.append(observer)
                episodes += rollout.play_once(self.settings.eval.epsilon if self.spec.learns else 1)
        return episodes

    def scores(self, episodes: list[Episode]) -> dict[str, Any]:
        own = ENVIRONMENT.load(self.spec.env.name).summarise(episodes, self.spec.task)
        return own | given({"game_reward": (means(episodes) | own).get("game_reward")})


def stored_weights(folder: RunFolder, checkpoint: str = "newest") -> Checkpoint:
    if checkpoint not in CHECKPOINTS:
        raise InputError(f"checkpoint: should be {' or '.join(CHECKPOINTS)}, not {checkpoint!r}")
    path = folder.best if checkpoint == "best" else folder.checkpoints
    folder.fetch(f"{path.name}/", without="replay.safetensors")
    if checkpoint == "best" and not path.exists():
        raise InputError(
            f"{folder.location} has no best checkpoint: a run keeps one with eval.every"
        )
    return load_checkpoint(path, files=["learner"])
