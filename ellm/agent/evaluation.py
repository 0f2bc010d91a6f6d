"""Plays a policy on worlds that no training run sees."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import cast

import numpy as np

from actors.envs.batched import BatchedEnv
from actors.envs.episodes import Episode
from actors.envs.registry import envs_at_once
from actors.goals.episode import Observer
from actors.policy.epsilon_greedy import QFunction
from actors.rollout import Rollout
from actors.spec import RolloutSpec
from ellm.agent.turns import Turn, TurnsDraws, TurnsWorlds

WORLDS_IN_A_BATCH = 256
"""Seeds are drawn for this many worlds at a time, so changing it changes the worlds."""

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
) -> list[Episode]:
    """Plays one episode in each of `count` worlds. Another `series` gives other worlds."""
    episodes: list[Episode] = []
    for first, turn in _turns(spec, count):
        seeds = partial(np.random.SeedSequence, seed, spawn_key=(first, *series))
        with closing(spec.create_envs(turn.count, frozen=True)) as envs:
            rollout = _rollout(spec, policy, envs, turn, seeds)
            observer = watch and watch(envs, len(episodes))
            if observer:
                rollout.actor.core.observers.append(observer)
            episodes += rollout.play_once(epsilon)
    return episodes


def _turns(spec: RolloutSpec, count: int) -> Iterator[tuple[int, Turn]]:
    """Splits the worlds into turns, and yields each with the index at which its batch starts."""
    at_once = envs_at_once(spec.env, WORLDS_IN_A_BATCH, spec.actors.envs)
    for first in range(0, count, WORLDS_IN_A_BATCH):
        total = min(WORLDS_IN_A_BATCH, count - first)
        for start in range(0, total, at_once):
            yield first, Turn(start, min(at_once, total - start), total)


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
