"""Texts that never end must not fill the memory, and forgetting them must change no result."""

from itertools import count

import numpy as np
import pytest

import ellm
from actors.settings import PolicySettings
from learner.memory import Memory
from learner.replay.changes import apply_changes, changes_since
from learner.settings import LearnerSettings
from reward_service.settings import RewardSettings
from tests.helpers.loops import rollout, spec

TEXTS = PolicySettings(goal_embeddings=True, state_caption=True)


class EverNew(ellm.GoalSource):
    width = 3

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.numbers = count()

    def goals(self, indices):
        return [[f"visit {next(self.numbers)}", "drink grass", "chop grass"] for _ in indices]


class Endless(ellm.Method):
    goals = EverNew


def experience(monkeypatch, spare):
    for module in ("actors.policy.texts", "learner.memory"):
        monkeypatch.setattr(f"{module}.SPARE_TEXTS", spare)
    method = f"{__name__}:Endless"
    actor = rollout(method, policy=TEXTS, reward=RewardSettings())
    memory = Memory(LearnerSettings(replay_size=1000), spec(method, policy=TEXTS).conditioning)
    copy, sizes = {}, []
    for _ in range(24):
        memory.add(1, actor.fragment(1, 10**6))
        sizes.append((len(actor.actor.texts.table), len(memory.texts)))
        changes = changes_since(memory.replay.export(), int(copy.get("inserted", 0)))
        copy = apply_changes(copy, changes)
    np.testing.assert_equal(copy, memory.replay.export())
    return memory, np.max(sizes, axis=0)


def test_the_tables_stay_small_and_the_learner_sees_the_same(monkeypatch):
    whole, unbounded = experience(monkeypatch, 10**9)
    trimmed, (in_actor, in_learner) = experience(monkeypatch, 200)
    assert unbounded.min() > 3000
    assert in_actor < 400
    assert in_learner < 2500
    expected, found = (each.batch(500, np.random.default_rng(0))[0] for each in (whole, trimmed))
    assert expected["rewards"].any()
    assert found["rewards"] == pytest.approx(expected["rewards"])
    for name, values in expected["obs"].items():
        np.testing.assert_allclose(found["obs"][name], values, atol=1e-6)
