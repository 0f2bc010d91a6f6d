"""A slow simulator for `ellm bench`. Each worker imports this, so it loads no torch or Ray."""

import time
from typing import Any

import gymnasium
import numpy as np

from actors.envs.environment import Environment

WAIT_SECONDS = 0.005


class _Remote(gymnasium.Env[np.ndarray, int]):
    """An env that only waits, as for the answer of a simulator on another machine."""

    observation_space = gymnasium.spaces.Box(0, 1, (8,))
    action_space: Any = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        super().reset(seed=seed)
        return self.np_random.random(8, np.float32), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        time.sleep(WAIT_SECONDS)
        observation = self.np_random.random(8, np.float32)
        return observation, float(action == 0), bool(observation[0] < 0.005), False, {}


class Waiting(Environment):
    def make(self) -> gymnasium.Env[Any, Any]:
        return _Remote()
