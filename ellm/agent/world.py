"""One world of a `BatchedEnv`, as a Gymnasium env."""

import string
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, Text

from actors.envs.batched import NO_PICTURE, BatchedEnv, world_seeds
from ellm_common.errors import InputError

ONLY = np.arange(1)
TEXT = Text(100_000, min_length=0, charset=string.printable)


class World(gymnasium.Env[np.ndarray, Any]):
    """A Gymnasium env whose `info` holds the env itself, for agents that need its full state."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012
    render_mode = "rgb_array"

    def __init__(self, envs: BatchedEnv) -> None:
        self.envs = envs
        self.observation_space = envs.observation_space
        self.action_space = Discrete(envs.action_count, start=envs.first_action)
        if envs.has_commands:
            self.action_space = TEXT

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.envs.reset(ONLY, world_seeds(self.np_random, 1, unseen=True))
        self.envs.available(ONLY)
        return self.envs.observe(ONLY)[0], self._info("")

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        done = self.envs.step(ONLY, self._numbered(action))
        reward = 0.0 if done.rewards is None else float(done.rewards[0])
        ends = bool(done.terminated[0]), bool(done.truncated[0])
        return self.envs.observe(ONLY)[0], reward, *ends, self._info(done.captions[0])

    def render(self) -> Any:
        picture = self.envs.picture(0)
        return None if picture is NO_PICTURE else picture

    def close(self) -> None:
        self.envs.close()

    def _numbered(self, action: Any) -> np.ndarray:
        if not self.envs.has_commands:
            return np.reshape(action, 1) - self.envs.first_action
        [commands] = self.envs.commands(ONLY)
        if action not in commands:
            raise InputError(f"{action!r:.80} is not among this state's commands")
        return np.array([commands.index(action)])

    def _info(self, transition: str) -> dict[str, Any]:
        info: dict[str, Any] = {"world": self, "transition": transition}
        if self.envs.has_commands:
            return info | {"commands": self.envs.commands(ONLY)[0]}
        masks = self.envs.action_masks(ONLY)
        return info if masks is None else info | {"action_mask": np.array(masks[0], np.int8)}
