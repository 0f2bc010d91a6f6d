"""Stock RLlib's PPO on a Ray cluster. All its env runners share one LLM actor. From this folder:

ray job submit --working-dir . -- python wrap_rllib_ppo.py [KEY=VALUE ...]
"""

import sys

import gymnasium
import numpy as np
import ray
from chores import Chores, Flat
from gymnasium.wrappers import DtypeObservation, FlattenObservation
from ray.rllib.algorithms.ppo import PPOConfig
from ray.tune import register_env

import ellm


def make_env(overrides: dict) -> gymnasium.Env:
    env = ellm.wrap(Flat(), environment=Chores, overrides=overrides)
    # These go outside the wrapper, so that the captioners see the env's own observation.
    return DtypeObservation(FlattenObservation(env), np.float32)


def train(iterations: int = 8, overrides: dict | None = None) -> float:
    ray.init(address="auto")
    register_env("chores", make_env)
    config = PPOConfig().environment("chores", env_config=overrides or {})
    config.env_runners(num_env_runners=2, num_cpus_per_env_runner=0.5, sample_timeout_s=None)
    config.training(lr=3e-3, train_batch_size_per_learner=1000, minibatch_size=250, num_epochs=4)
    algorithm = config.build_algo()
    for _ in range(iterations):
        result = algorithm.train()
    algorithm.stop()
    return result["env_runners"]["episode_return_mean"]


if __name__ == "__main__":
    settings = dict(each.split("=", 1) for each in sys.argv[1:])
    print(f"ELLM pays it {train(overrides=settings):.2f} an episode.")
