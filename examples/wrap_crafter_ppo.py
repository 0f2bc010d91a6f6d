"""Stable-Baselines3's PPO on Crafter, without the game's reward, and with the goals in view.

python wrap_crafter_ppo.py
"""

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import ellm

ENVS, EPISODES = 64, 128
LEARNER = {"n_steps": 32, "batch_size": 512, "n_epochs": 3, "gamma": 0.95, "gae_lambda": 0.8}
LEARNER |= {"learning_rate": 1e-3, "ent_coef": 0.02, "policy_kwargs": {"net_arch": [128, 128]}}


def train(steps: int = 1_000_000, seed: int = 0, overrides: dict | None = None) -> float:
    """Returns the achievements per episode, in worlds that it has not trained in."""
    overrides = {"env.success": "loose", **(overrides or {})}
    env = make_vec_env("ellm/Crafter-v0", ENVS, seed * ENVS)
    env = ellm.wrap(env, environment="crafter", show_goals=True, overrides=overrides)
    agent = PPO("MultiInputPolicy", env, seed=seed * ENVS, **LEARNER).learn(steps)

    observations, scores = env.reset(), [[] for _ in range(ENVS)]
    while min(map(len, scores)) < EPISODES // ENVS:
        observations, _, dones, infos = env.step(agent.predict(observations)[0])
        for index in np.flatnonzero(dones):
            scores[index].append(np.count_nonzero(list(infos[index]["achievements"].values())))
    env.close()
    return float(np.mean([each[: EPISODES // ENVS] for each in scores]))


if __name__ == "__main__":
    print(f"{train():.2f} achievements per episode")
