"""Stable-Baselines3's SAC drives a car up a hill, on the game's reward plus ELLM's.

python wrap_sb3_sac.py
"""

import gymnasium
import numpy as np
from stable_baselines3 import SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import ellm

GAME = "MountainCarContinuous-v0"
ABOUT = "You drive a weak car in a valley, and swing to and fro to reach the flag on the hilltop."
HEIGHTS = ("a little way", "some way", "halfway", "most of the way", "all the way")
LEARNER = {"train_freq": 32, "gradient_steps": 8, "learning_rate": 1e-3, "batch_size": 128}
LEARNER |= {"use_sde": True, "policy_kwargs": {"net_arch": [64, 64]}}


def height(state: ellm.State) -> int:
    """Counts from 0, for the floor of the valley."""
    return int(np.digitize(np.sin(3 * state.observation[0]), [-0.9, -0.7, -0.3, 0.2, 0.8]))


def caption_transition(before: ellm.State, action: np.ndarray, after: ellm.State) -> str:
    if height(after) <= height(before):
        return ""
    side = "left" if after.observation[0] < -0.5 else "right"
    return f"You climb {HEIGHTS[height(after) - 1]} up the {side} hill."


def wrapped(env: object, overrides: dict | None = None) -> object:
    return ellm.wrap(
        env, ABOUT, caption_transition=caption_transition, game_weight=1, overrides=overrides
    )


def train(steps: int = 30_000, seed: int = 0, overrides: dict | None = None) -> float:
    env = wrapped(gymnasium.make(GAME), overrides)
    agent = SAC("MlpPolicy", env, seed=seed, **LEARNER).learn(steps)
    env.close()
    return evaluate_policy(agent, make_vec_env(GAME, 1, seed + 1000), n_eval_episodes=10)[0]


if __name__ == "__main__":
    print(f"The game's return is {train():.1f}; 90 counts as solved.")
