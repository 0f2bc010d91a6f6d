"""Plays a policy on worlds that no training run sees."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import cast

import numpy as np

from actors.envs.batched import BatchedEnv
from actors.envs.episodes import Episode
from actors.envs.registry import envs_at_once
from actors.goals.episode import EpisodeGoals, Observer, Payment
from actors.policy.epsilon_greedy import QFunction
from actors.rollout import Rollout
from actors.spec import RolloutSpec
from ellm.agent.turns import Turn, TurnsDraws, TurnsWorlds

logger = logging.getLogger("ellm")

WORLDS_IN_A_BATCH = 256
"""Seeds are drawn for this many worlds at a time, so changing it changes the worlds."""

USUAL_EPISODES, RUN_SHARE, LEAST_STEPS = 100, 0.25, 2000
"""By default, it plays so many episodes, within this share of the run's steps or so many steps."""
GROWTH = 5
"""Under a bound, a turn has up to so many times the episodes that have shown their length."""
NOTICE_SECONDS = 10

Watch = Callable[[BatchedEnv, int], Observer | None]
"""Makes an observer for a batch of envs, given the index of the batch's first episode."""


def play_unseen(
    spec: RolloutSpec,
    policy: QFunction,
    count: int,
    epsilon: float,
    seed: int,
    series: tuple[int, ...] = (),
    watch: Watch | None = None,
    most_steps: int | None = None,
) -> list[Episode]:
    """Plays one episode in each of `count` worlds. Another `series` gives other worlds.

    It starts no more worlds than seem to fit `most_steps`, but ends each one that it has started.
    """
    episodes: list[Episode] = []
    progress = _Progress(count, is_bound=most_steps is not None)
    at_once = envs_at_once(spec.env, WORLDS_IN_A_BATCH, spec.actors.envs)
    while len(episodes) < count:
        first = len(episodes) - len(episodes) % WORLDS_IN_A_BATCH
        start, total = len(episodes) - first, min(WORLDS_IN_A_BATCH, count - first)
        room = total if most_steps is None else _room(most_steps, progress.steps, len(episodes))
        if room < 1:
            break
        turn = Turn(start, min(at_once, total - start, room), total)
        seeds = partial(np.random.SeedSequence, seed, spawn_key=(first, *series))
        with closing(spec.create_envs(turn.count, frozen=True)) as envs:
            rollout = _rollout(spec, policy, envs, turn, seeds)
            observer = watch and watch(envs, len(episodes))
            rollout.actor.core.observers += [progress, *filter(None, [observer])]
            progress.follow(rollout, len(episodes))
            episodes += rollout.play_once(epsilon)
    return episodes


def _room(most_steps: int, steps: int, episodes: int) -> int:
    """Returns how many more episodes fit, by the mean length of those so far."""
    if not episodes:
        return 1
    return min((most_steps - steps) * episodes // max(steps, 1), GROWTH * episodes)


class _Progress:
    """Counts an evaluation's steps, and tells now and then how far it has got."""

    def __init__(self, count: int, *, is_bound: bool) -> None:
        self.steps = 0
        self._count = f"at most {count:,}" if is_bound else f"{count:,}"
        self._due = time.monotonic() + NOTICE_SECONDS

    def follow(self, rollout: Rollout, earlier: int) -> None:
        self._finished, self._earlier = rollout.loop.finished, earlier

    def before_step(self, episodes: list[EpisodeGoals]) -> None:
        self.steps += len(episodes)
        if time.monotonic() > self._due:
            self._due = time.monotonic() + NOTICE_SECONDS
            ended = self._earlier + len(self._finished)
            logger.info(f"Evaluating: {ended:,} of {self._count} episodes, {self.steps:,} steps")

    def after_step(
        self, episodes: list[EpisodeGoals], captions: list[str], payments: list[Payment]
    ) -> None:
        pass


def _rollout(
    spec: RolloutSpec,
    policy: QFunction,
    envs: BatchedEnv,
    turn: Turn,
    seed: Callable[[], np.random.SeedSequence],
) -> Rollout:
    start = partial(Rollout, spec, policy, turn.count, unseen_worlds=True)
    if turn.count == turn.total:
        return start(seed(), envs=envs)
    worlds = np.random.default_rng(seed().spawn(1)[0])  # as `Rollout` draws them
    rollout = start(seed(), envs=cast(BatchedEnv, TurnsWorlds(envs, turn, worlds)))
    acting = rollout.actor.policy
    acting.rng = cast(np.random.Generator, TurnsDraws(acting.rng, turn))
    return rollout
