import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ellm  # noqa: F401 (registers the environment)
from ellm.envs.crafter.names import ACHIEVEMENTS

engines = pytest.mark.parametrize("engine", ["fast", "reference"])

PLAY = """
import hashlib, sys, gymnasium, numpy as np, ellm
env = gymnasium.make("ellm/Crafter-v0", rules="stock", engine=sys.argv[1], render_mode="rgb_array")
digest = hashlib.sha256(env.reset(seed=5)[0])
for action in np.random.default_rng(0).integers(17, size=600):
    observation, _, terminated, _, _ = env.step(action)
    digest.update(observation)
    if sys.argv[2] == "render":
        env.render()
    if terminated:
        env.reset()
print(digest.hexdigest())
"""


@engines
@pytest.mark.parametrize(("rules", "actions"), [("paper", 139), ("stock", 17)])
def test_passes_the_checker(engine, rules, actions):
    env = gymnasium.make("ellm/Crafter-v0", rules=rules, engine=engine, render_mode="rgb_array")
    check_env(env.unwrapped)
    assert env.action_space.n == actions
    assert env.reset(seed=0)[1]["achievements"] == dict.fromkeys(ACHIEVEMENTS, 0)
    assert env.render().shape == (64, 64, 3)


@engines
def test_a_seed_gives_the_same_episodes_in_any_process_rendered_or_not(engine):
    first, second = (
        subprocess.check_output([sys.executable, "-c", PLAY, engine, mode])
        for mode in ("render", "no")
    )
    assert first == second


def test_the_native_vector_env_plays_what_single_envs_play():
    native = gymnasium.make_vec("ellm/Crafter-v0", 3, rules="stock")
    looped = gymnasium.make_vec("ellm/Crafter-v0", 3, "sync", rules="stock")
    assert type(native).__name__ == "CrafterVectorEnv"
    np.testing.assert_equal(native.reset(seed=3), looped.reset(seed=3))
    deaths = 0
    for actions in np.random.default_rng(0).integers(17, size=(500, 3)):
        result = native.step(actions)
        np.testing.assert_equal(result, looped.step(actions))
        assert native.observation_space.contains(result[0])
        deaths += result[2].sum()
    assert deaths >= 3


@pytest.mark.parametrize("option", ["rules", "engine"])
def test_an_unknown_option_is_named(option):
    with pytest.raises(ValueError, match=f"{option} must be .*'other'"):
        gymnasium.make("ellm/Crafter-v0", **{option: "other"})


@pytest.mark.parametrize("action", [-1, 139, 1.5, [1, 2]])
def test_a_bad_action_is_refused(action):
    env = gymnasium.make("ellm/Crafter-v0").unwrapped
    env.reset(seed=0)
    with pytest.raises(ValueError, match="action"):
        env.step(action)


def test_stable_baselines_can_act_on_it():
    from stable_baselines3 import PPO

    env = gymnasium.make("ellm/Crafter-v0")
    action, _ = PPO("MlpPolicy", env, device="cpu").predict(env.reset(seed=0)[0])
    assert env.action_space.contains(int(action))
    assert sum(env.observation_space.nvec) == 1451
