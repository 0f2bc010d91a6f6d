"""Learning which deeds come before which, and following orders by that."""

import json

import numpy as np
import pytest

from actors.fragment import NO_DEED, Kind, Rows
from learner.dqn.orders.prerequisites import LEAST_EPISODES, Prerequisites

WOOD, TABLE, PICKAXE, WATER, STONE, HABIT = range(6)
NEEDS = {TABLE: {WOOD}, PICKAXE: {TABLE}, STONE: {PICKAXE, WATER}}


def add(learned, envs, deeds, kinds, actor=1):
    rows = Rows(np.array(envs), *[None] * 5, np.array(kinds))
    learned.add(actor, rows, np.array(deeds))


def episodes(learned, count, *deeds):
    for _ in range(count):
        add(learned, [0] * len(deeds), deeds, [*[Kind.STEP] * (len(deeds) - 1), Kind.TERMINAL])


@pytest.mark.parametrize("seed", range(3))
def test_the_rules_are_found_in_interleaved_episodes_and_habits_are_not(seed):
    rng, learned = np.random.default_rng(seed), Prerequisites()
    done = {each: set() for each in np.ndindex(2, 3)}
    for _ in range(5000):
        actor, env = rng.integers(2), rng.integers(3)
        has = done[actor, env]
        deed = HABIT if not has and rng.random() < 0.7 else int(rng.integers(5))
        deed = deed if NEEDS.get(deed, set()) <= has else NO_DEED
        kind = rng.choice([Kind.STEP, Kind.TERMINAL, Kind.FINAL], p=[0.96, 0.02, 0.02])
        add(learned, [env], [deed], [kind], actor)
        done[actor, env] = has | {deed} if kind == Kind.STEP else set()
    for each in learned, Prerequisites(json.loads(json.dumps(learned.export()))):
        assert each.of(STONE) == [WOOD, WATER, TABLE, PICKAXE]
        assert each.of(WOOD) == each.of(WATER) == each.of(99) == []
    assert sorted(learned.next_steps(STONE, set())) == [WOOD, WATER]
    assert learned.next_steps(STONE, {WOOD, WATER}) == [TABLE]
    assert learned.next_steps(STONE, {WOOD, WATER, TABLE, PICKAXE}) == [STONE]


def test_few_episodes_prove_nothing_and_a_rare_wrong_caption_disproves_nothing():
    learned = Prerequisites()
    episodes(learned, LEAST_EPISODES - 1, WOOD, TABLE)
    assert learned.of(TABLE) == []
    episodes(learned, 1100, WOOD, TABLE)
    episodes(learned, 1, TABLE)
    assert learned.of(TABLE) == [WOOD]
    episodes(learned, 1, TABLE)
    assert learned.of(TABLE) == []


def test_a_restarted_actor_has_done_nothing():
    learned = Prerequisites()
    for _ in range(LEAST_EPISODES):
        add(learned, [0], [WOOD], [Kind.STEP])
        learned.end_streams(1)
        episodes(learned, 1, WATER)
    assert learned.of(WATER) == []
