"""Plays a checkpoint on worlds that no training run sees."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from actors.envs.batched import BatchedEnv
from actors.envs.episodes import Episode, means
from actors.envs.registry import ENVIRONMENT, envs_at_once
from actors.goal_loop import GoalLoop, Observer
from actors.rollout import Rollout, RolloutSpec
from ellm.agent.compatibility import as_trained
from ellm.agent.turns import Turn, TurnsDraws, TurnsWorlds
from ellm.config.settings import Settings
from ellm.store.run_folder import RunFolder
from ellm_common.errors import InputError
from ellm_common.settings import given
from learner.checkpoint import Checkpoint, load_checkpoint
from learner.dqn.frozen import FrozenPolicy

WORLDS_IN_A_BATCH = 256
"""Seeds are drawn for so many at a time, so another number would give other worlds."""
CHECKPOINTS = ("newest", "best")


@dataclass(frozen=True)
class Agent:
    """A checkpoint, with the services that it plays by."""

    spec: RolloutSpec
    checkpoint: Checkpoint
    settings: Settings
    series: tuple[int, ...] = ()
    """Another gives other worlds."""

    def play(
        self, watch: Callable[[GoalLoop, int], Observer | None] | None = None
    ) -> list[Episode]:
        """`watch` gives the observer of each turn's worlds, from the number of its first."""
        epsilon = self.settings.eval.epsilon if self.spec.learns else 1
        episodes: list[Episode] = []
        for first, turn in self._turns():
            with closing(self._create_envs(turn.count)) as envs:
                rollout = self._rollout(envs, first, turn)
                if watch and (observer := watch(rollout.loop, len(episodes))):
                    rollout.loop.observers.append(observer)
                episodes += rollout.play_once(epsilon)
        return episodes

    def scores(self, episodes: list[Episode]) -> dict[str, Any]:
        own = ENVIRONMENT.load(self.spec.env.name).summarise(episodes, self.spec.task)
        return own | given({"game_reward": (means(episodes) | own).get("game_reward")})

    @cached_property
    def _policy(self) -> FrozenPolicy:
        return FrozenPolicy.from_checkpoint(self.checkpoint)

    @cached_property
    def _trained_spec(self) -> RolloutSpec:
        spec = replace(self.spec, env=as_trained(self.settings, self._policy).env)
        return replace(spec, book=self._policy.book) if self._policy.catalogue else spec

    def _turns(self) -> Iterator[tuple[int, Turn]]:
        """Gives each turn, after the number of the first world of its batch."""
        episodes = self.settings.eval.episodes
        at_once = envs_at_once(self.spec.env, WORLDS_IN_A_BATCH, self.settings.actors.envs)
        for first in range(0, episodes, WORLDS_IN_A_BATCH):
            total = min(WORLDS_IN_A_BATCH, episodes - first)
            for start in range(0, total, at_once):
                yield first, Turn(start, min(at_once, total - start), total)

    def _create_envs(self, count: int) -> BatchedEnv:
        spec = self._trained_spec
        return spec.create_envs(count, pays=spec.reward.game_weight > 0 and not spec.task)

    def _rollout(self, envs: BatchedEnv, first: int, turn: Turn) -> Rollout:
        if self._policy.env_statistics is not None:
            envs.restore_statistics(self._policy.env_statistics, frozen=True)
        seed = partial(np.random.SeedSequence, self.settings.seed, spawn_key=(first, *self.series))
        start = partial(Rollout, self._trained_spec, self._policy, turn.count, unseen_worlds=True)
        if turn.count == turn.total:
            return start(seed(), envs=envs)
        worlds = np.random.default_rng(seed().spawn(1)[0])  # as `Rollout` draws them
        rollout = start(seed(), envs=cast(BatchedEnv, TurnsWorlds(envs, turn, worlds)))
        policy = rollout.loop.policy
        policy.rng = cast(np.random.Generator, TurnsDraws(policy.rng, turn))
        return rollout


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
