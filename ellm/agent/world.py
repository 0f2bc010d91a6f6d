"""One world of a `BatchedEnv`, as a Gymnasium env."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from actors.envs.batched import NO_PICTURE, BatchedEnv, world_seeds

ONLY = np.arange(1)


class World(gymnasium.Env[np.ndarray, Any]):
    """A Gymnasium env whose `info` holds the env itself, for agents that need its full state."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012
    render_mode = "rgb_array"

    def __init__(self, envs: BatchedEnv) -> None:
        self.envs = envs
        self.observation_space = envs.observation_space
        self.action_space = Discrete(envs.action_count, start=envs.first_action)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.envs.reset(ONLY, world_seeds(self.np_random, 1, unseen=True))
        self.envs.available(ONLY)
        return self.envs.observe(ONLY)[0], {"world": self, "transition": ""}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        done = self.envs.step(ONLY, np.reshape(action, 1) - self.envs.first_action)
        reward = 0.0 if done.rewards is None else float(done.rewards[0])
        ends = bool(done.terminated[0]), bool(done.truncated[0])
        info = {"world": self, "transition": done.captions[0]}
        return self.envs.observe(ONLY)[0], reward, *ends, info

    def render(self) -> Any:
        picture = self.envs.picture(0)
        return None if picture is NO_PICTURE else picture

    def close(self) -> None:
        self.envs.close()
