"""Stable-Baselines3's PPO learns the housework from ELLM's reward alone. From this folder:

python wrap_sb3_ppo.py
"""

from chores import Chores, Flat
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import ellm


def train(steps: int = 50_000, seed: int = 0, overrides: dict | None = None) -> float:
    env = ellm.wrap(make_vec_env(Flat, 8, seed), environment=Chores, overrides=overrides)
    agent = PPO("MlpPolicy", env, n_steps=128, batch_size=256, seed=seed).learn(steps)
    env.close()
    score, _ = evaluate_policy(agent, make_vec_env(Flat, 1, seed + 1000), n_eval_episodes=100)
    return score


if __name__ == "__main__":
    print(f"The game's own score, which it never saw, is {train():.2f} of 3.")
