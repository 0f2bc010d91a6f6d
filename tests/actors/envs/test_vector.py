"""A Gymnasium `VectorEnv` steps all its envs at once, and resets them by itself."""

from types import MappingProxyType

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given
from hypothesis import strategies as st

import ellm
from actors.envs.settings import EnvSettings
from actors.fragment import Kind, Rows
from actors.rollout import Rollout
from llm_service.cache.address import CacheAddress
from llm_service.client import LLMAccess
from llm_service.settings import GoalSettings, LLMSettings
from llm_service.strategies.templates import load_templates
from tests.helpers.fakes import ManualLLM
from tests.helpers.loops import spec
from tests.helpers.runs import check_logs, serial
from tests.helpers.toys import Cart


class Counting(gymnasium.Env):
    """It observes its episode's length, its time, and the last action."""

    observation_space = gymnasium.spaces.MultiDiscrete([9, 9, 2])
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.length, self.time = int(self.np_random.integers(1, 6)), 0
        return np.array([self.length, 0, 0]), {"time": 0}

    def step(self, action):
        self.time += 1
        over, odd = self.time == self.length, self.length % 2 == 1
        seen = np.array([self.length, self.time, action])
        return seen, 1.0, over and odd, over and not odd, {"time": self.time}


class Vector(ellm.Environment):
    deeds = MappingProxyType({"tick": 1})
    prompts = MappingProxyType({"open": "$caption"})

    def make_vec(self, count):
        return SyncVectorEnv([Counting] * count)

    def caption_state(self, state):
        return f"It is {state.info['time']}."

    def caption_transition(self, before, action, after):
        assert after.info["time"] == before.info["time"] + 1
        return "tick" * action


class SameStep(Vector):
    def make_vec(self, count):
        return SyncVectorEnv([Counting] * count, autoreset_mode=AutoresetMode.SAME_STEP)


class Misplaced(Vector):
    make_vec = ellm.Environment.make_vec

    def make(self):
        return SyncVectorEnv([Counting])


class NativeCart(Cart):
    def make_vec(self, count):
        return gymnasium.make_vec("CartPole-v1", count, "vector_entry_point")


def started(count, seed=0, method="everything", **changes):
    own = spec(method, env=EnvSettings(name=f"{__name__}:Vector"), **changes)
    return Rollout(own, None, count, np.random.SeedSequence(seed))


@given(st.integers(1, 5), st.integers(0, 99), st.lists(st.integers(1, 90), min_size=1, max_size=3))
def test_every_row_follows_from_the_one_before_by_its_action(count, seed, orders):
    run, last, ended = started(count, seed), {}, 0
    for order in orders:
        fragment = run.fragment(1.0, order)
        assert fragment.steps <= order
        assert all(each["length"] == each["reward"] <= 5 for each in fragment.episodes)
        ended += len(fragment.episodes)
        rows = fragment.rows or Rows(*[[]] * 7)
        for env, seen, action, kind in zip(
            rows.envs, rows.observations.tolist(), rows.actions, rows.kinds, strict=True
        ):
            length, time, _ = seen
            assert seen == last.pop(env, [length, 0, 0])
            ends_here = Kind.TERMINAL if length % 2 and time + 1 == length else Kind.STEP
            assert kind == (Kind.FINAL if time == length else ends_here)
            if kind == Kind.STEP:
                last[env] = [length, time + 1, action]
    assert ended or sum(orders) < 5 * count


def test_evaluation_gets_one_whole_episode_of_each():
    lengths = [each["length"] for each in started(30).play_once(1.0)]
    assert (len(lengths), set(lengths)) == (30, {1, 2, 3, 4, 5})


def test_all_wait_while_one_waits_for_the_llm(tmp_path):
    llm, goals = ManualLLM(), GoalSettings(strategy="open")
    templates, cache = load_templates(None, Vector.prompts), CacheAddress(str(tmp_path / "cache"))
    loop = started(
        8, 0, "ellm", llm=LLMAccess(goals, templates, cache, llm, LLMSettings(), 60)
    ).loop
    taken = []
    for _ in range(40):
        taken.append(len(loop.step(np.arange(8)).envs))
        for queries, future in llm.requests:
            future.done() or future.set_result([("tick",)] * len(queries))
    assert taken.count(0) == len(llm.requests) > 2
    assert {env for _ in range(3) for env in loop.step(np.arange(8)).envs} == set(range(8))


def test_a_native_vector_env_is_checked_and_trained_on(tmp_path):
    given = {"env.name": f"{__name__}:NativeCart", "method": "rnd"}
    assert ellm.check_environment(overrides=given, steps=200)["warnings"] == []
    run = serial(tmp_path, "run", **given, steps=1501)
    assert run.summary["steps"] == 1501
    assert 8 <= run.summary["game_reward"] <= Cart.max_steps
    check_logs(run.path)


@pytest.mark.parametrize(
    ("name", "problem"), [("SameStep", "NEXT_STEP"), ("Misplaced", "make_vec")]
)
def test_a_vector_env_that_cannot_be_stepped_is_explained(name, problem):
    with pytest.raises(ellm.InputError, match=problem):
        ellm.check_environment(overrides={"env.name": f"{__name__}:{name}", "method": "rnd"})
