"""An agent meets its environment again as it was in training, or else is refused."""

import os
from contextlib import closing
from pathlib import Path
from types import MappingProxyType

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

import ellm
from actors.envs.registry import create_envs
from actors.envs.settings import EnvSettings
from actors.rollout import Rollout
from ellm.agent.episodes import episodes
from ellm.agent.weights import stored_weights
from ellm.run.evaluation import stored_agent
from ellm.store.locations import open_folder
from learner.checkpoint import load_checkpoint, save_checkpoint
from learner.dqn.frozen import FrozenPolicy
from tests.helpers.runs import serial

SMALL = {"method": "rnd", "steps": 200, "learner.learning_starts": 100, "learner.width": 16}
SMALL |= {"actors.envs": 2, "eval.episodes": 2, "learner.batch_size": 8}


class Dial(gymnasium.Env):
    """It shows a sample of its space at each of four steps, and pays the action's number."""

    observation_space, action_space = Box(99, 101, (2,)), Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._sample(), {"time": 0}

    def step(self, action):
        assert action in self.action_space
        self.time += 1
        reward = action + self.np_random.random()
        return self._sample(), reward, self.time == 4, False, {"time": self.time}

    def _sample(self):
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample()


class Dials(ellm.Environment):
    description = "You turn a dial."

    def make(self):
        return Dial()

    def caption_state(self, state):
        return f"It is {state.info['time']}."

    def caption_transition(self, before, action, after):
        return "turn it up" if action == 1 else ""


class ListedDials(Dials):
    deeds = MappingProxyType({"turn it up": 1, "wait": None, "look": None})


class VectorDials(Dials):
    make = ellm.Environment.make

    def make_vec(self, count):
        return SyncVectorEnv([Dial] * count)


def normalised():
    return wrappers.NormalizeReward(wrappers.NormalizeObservation(Dial()))


class Single(Dials):
    def make(self):
        return normalised()


class Outside(Dials):
    def make_vec(self, count):
        vector = wrappers.vector.NormalizeObservation(SyncVectorEnv([Dial] * count))
        return wrappers.vector.NormalizeReward(vector)


class InsideSync(VectorDials):
    def make_vec(self, count):
        return SyncVectorEnv([normalised] * count)


class InsideAsync(VectorDials):
    def make_vec(self, count):
        return AsyncVectorEnv([normalised] * count)


def trained(tmp_path, name, **overrides):
    return serial(tmp_path, "run", **SMALL | {"env.name": f"{__name__}:{name}"} | overrides)


def transferred(run, mode="finetune"):
    out = run.path.with_name(mode)
    given = {"serial": True, "cache.dir": run.path.with_name("cache")}
    return ellm.transfer(
        run, task="game_score", mode=mode, steps=20, out=out, overrides=given, progress=False
    )


def state_of(run):
    return load_checkpoint(run.path / "checkpoints", files=[]).state


def as_released(run):
    """Takes from its checkpoint what the first release did not store."""
    checkpoint = load_checkpoint(run.path / "checkpoints")
    for key in ("env_statistics", "env_signature"):
        checkpoint.state.pop(key, None)
    save_checkpoint(run.path / "checkpoints", checkpoint.state["progress"]["steps"], checkpoint)


@pytest.mark.parametrize("name", ["Single", "Outside", "InsideSync", "InsideAsync"])
@pytest.mark.parametrize("frozen", [True, False])
def test_running_means_pass_to_new_envs(name, frozen):
    settings, everyone = EnvSettings(name=f"{__name__}:{name}"), np.arange(2)

    def play(envs):
        envs.reset(everyone, np.array([1, 2]) << 32)
        for _ in range(3):
            envs.step(everyone, np.array([2, 2]))
        return envs.statistics()

    with closing(create_envs(settings, 2)) as envs:
        learned = play(envs)
    assert set(learned) == {"obs_rms", "return_rms"}
    with closing(create_envs(settings, 2)) as envs:
        envs.restore_statistics(learned, frozen=frozen)
        assert envs.statistics() == learned
        after = play(envs)
    for key in learned:
        assert after[key]["count"] == pytest.approx(learned[key]["count"] * (2 - frozen), 1e-3)
        assert (after[key] == learned[key]) == frozen


@pytest.mark.parametrize("name", ["Single", "Outside"])
def test_an_agent_always_sees_its_observations_as_training_scaled_them(tmp_path, name):
    run = trained(tmp_path, name)
    with ellm.load_agent(run) as agent, agent.make_env() as env, agent.make_world() as world:
        for each in (env, world):
            firsts = np.array([each.reset(seed=seed)[0] for seed in [*range(40), 0]])
            np.testing.assert_equal(firsts[0], firsts[-1])
            assert (abs(firsts[0]) > 0.02).all()  # a new wrapper makes its first one 0
            assert firsts.std() == pytest.approx(1, abs=0.4)

    before, seen = state_of(run)["env_statistics"], []
    with open_folder(run) as folder, stored_agent(folder, folder.settings()) as agent:
        agent.evaluate(lambda envs, _: seen.append(envs))
    assert seen[0].statistics() == before

    downstream = transferred(run, "guided" if name == "Single" else "finetune")
    for later in (downstream, ellm.resume(run, steps=220, progress=False)):
        counts = [each["obs_rms"]["count"] for each in (before, state_of(later)["env_statistics"])]
        assert counts[0] < counts[1] < 1.3 * counts[0]


def test_a_normaliser_that_has_gone_is_refused(tmp_path, monkeypatch):
    run = trained(tmp_path, "Single")
    monkeypatch.setattr(Single, "make", Dials.make)
    with pytest.raises(ellm.InputError, match="no longer normalises"):
        ellm.evaluate(run)


def test_each_episode_of_a_vector_env_starts_from_its_seed(tmp_path):
    with ellm.load_agent(trained(tmp_path, "VectorDials")) as agent:
        played = list(episodes(agent, 3, None, max_steps=2))
        assert [each.captions for each in played] == [["It is 0.", "It is 1.", "It is 2."]] * 3
        with agent.make_env() as env:
            firsts = [env.reset(seed=seed)[0].tolist() for seed in (1, 2, 1)]
            assert firsts[0] == firsts[2] != firsts[1]
            assert env.action_space == Discrete(3, start=-1)
            assert -1 <= env.step(-1)[1] < 0
            state = env.reset(seed=0)
            assert {agent.act(*state, epsilon=1) for _ in range(40)} == {-1, 0, 1}


@pytest.mark.parametrize("name", ["Dials", "VectorDials"])
def test_evaluation_in_turns_plays_as_the_whole_batch_does(tmp_path, name):
    run = trained(tmp_path, name, **{"learner.epsilon_goals": 0})
    with open_folder(run) as folder:
        given = {"eval.episodes": 7, "eval.epsilon": 0.5, "actors.envs": 3}
        settings = ellm.load_settings(folder.settings(), overrides=given)
        with stored_agent(folder, settings) as agent:
            policy = FrozenPolicy.from_checkpoint(stored_weights(folder))
            seed = np.random.SeedSequence(settings.seed, spawn_key=(0,))
            with closing(Rollout(agent.spec, policy, 7, seed, unseen_worlds=True)) as whole:
                expected = whole.play_once(0.5)
            counts = []
            assert agent.evaluate(lambda envs, _: counts.append(envs.count)) == expected
    assert counts == [3, 3, 1]
    assert len({each["reward"] for each in expected}) == 7


CHANGES = {
    "levels": (Dial, "observation_space", MultiDiscrete([3, 4, 3]), r"\[2, 4, 4\].*\[3, 4, 3\]"),
    "kind": (Dial, "observation_space", Box(0, 1, (3,)), "observations were"),
    "actions": (Dial, "action_space", Discrete(4, start=-1), "actions w"),
    "deeds": (ListedDials, "deeds", {"turn it up": 0, "wait": None, "look": None}, "deeds were"),
}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Dial, "observation_space", MultiDiscrete([2, 4, 4]))
        run = trained(tmp_path_factory.mktemp("released"), "ListedDials", method="everything")
    as_released(run)
    return run


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("use", [ellm.evaluate, ellm.load_agent, ellm.resume, transferred])
def test_a_changed_environment_is_refused(released, monkeypatch, change, use):
    monkeypatch.setattr(Dial, "observation_space", MultiDiscrete([2, 4, 4]))
    *attribute, message = CHANGES[change]
    monkeypatch.setattr(*attribute)
    with pytest.raises(ellm.InputError, match=f"has changed since.*{message}"):
        use(released)


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (Dial, "action_space", Discrete(3)),
        (Dial, "observation_space", Dict(a=Box(0, 1), b=Box(0, 1))),
        (ListedDials, "deeds", {"turn it up": 1, "look": None, "wait": None}),
    ],
)
def test_a_change_that_keeps_the_networks_shape_is_refused(listed, monkeypatch, owner, name, value):
    monkeypatch.setattr(owner, name, value)
    with pytest.raises(ellm.InputError, match="has changed since"):
        ellm.load_agent(listed)


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("listed"), "ListedDials", method="everything")


def test_a_released_run_that_took_an_image_as_a_vector_goes_on_so(tmp_path, monkeypatch):
    monkeypatch.setattr(Dial, "observation_space", Box(0, 1, (3 * 32 * 32,)))
    as_released(run := trained(tmp_path, "Dials"))
    monkeypatch.setattr(Dial, "observation_space", Box(0, 1, (3, 32, 32)))
    assert ellm.evaluate(run)["game_reward"] == run.summary["game_reward"]
    assert state_of(transferred(run))["network"]["numbers"] == 3 * 32 * 32
    assert ellm.resume(run, steps=220, progress=False).summary["steps"] == 220
    with ellm.load_agent(run) as agent, agent.make_env() as env:
        assert agent.act(*env.reset(seed=0)) in env.action_space


class OnlyClient(Dial):
    """It holds a file for as long as it is open, so a second one fails, in whichever process."""

    def __init__(self):
        self.seat = Path(os.environ["DIAL_SEAT"])
        self.seat.touch(exist_ok=False)

    def close(self):
        self.seat.unlink()


class OneSeat(Dials):
    def make(self):
        return OnlyClient()


class OwnMethod(ellm.Method):
    pass


@pytest.mark.parametrize("in_one_process", [True, pytest.param(False, marks=pytest.mark.extended)])
def test_a_simulator_that_takes_one_client_is_enough(tmp_path, monkeypatch, in_one_process):
    monkeypatch.setenv("DIAL_SEAT", str(seat := tmp_path / "seat"))
    given = {"actors.envs": 1, "eval.episodes": 3, "eval.every": 64, "serial": in_one_process}
    run = trained(tmp_path, "OneSeat", **given)
    assert ellm.metrics(run).eval_game_reward.count() >= 3
    assert ellm.evaluate(run)["game_reward"] == run.summary["game_reward"]
    assert len(ellm.play_agent(run, episodes=2)["episodes"]) == 2
    assert ellm.record_dataset(run, tmp_path / "data", episodes=2)["steps"] == 8
    assert "random" in ellm.report(run, out=tmp_path / "report").read_text()
    with ellm.load_agent(run) as agent, agent.make_env() as env:
        assert agent.act(*env.reset(seed=0)) in env.action_space
    own = {"env.name": f"{__name__}:OneSeat", "method": f"{__name__}:OwnMethod", "actors.envs": 1}
    assert ellm.check_environment(overrides=own, steps=50)["warnings"] == []
    assert not seat.exists()


def test_an_agent_without_an_encoder_is_exported_from_a_described_environment(tmp_path):
    run = trained(tmp_path, "Dials", **{"learner.epsilon_goals": 0.75})
    assert list(ellm.export_agent(run, tmp_path / "agent.onnx")["inputs"]) == ["observations"]


class TimedDials(ListedDials):
    def caption_transition(self, before, action, after):
        return "turn it up" if after.info["time"] == 1 else ""


def test_an_agent_that_lacks_its_info_says_so(tmp_path):
    run = trained(tmp_path, "TimedDials", method="everything")
    with ellm.load_agent(run) as agent, agent.make_env() as env:
        observation, *_ = env.step(agent.act(*env.reset(seed=0)))
        with pytest.raises(ellm.InputError, match=r"without its `info`.*'time'"):
            agent.act(observation)
