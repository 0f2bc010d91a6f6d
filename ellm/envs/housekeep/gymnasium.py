"""Housekeep for Gymnasium, with the reward of the downstream task."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from actors.envs.adapter import checked_render_mode
from actors.envs.settings import EnvSettings
from ellm.envs.housekeep.flat import load_flat
from ellm.envs.housekeep.settings import Options
from ellm.envs.housekeep.simulator import Simulator
from ellm.envs.housekeep.state import ACTIONS

_ONLY = np.array([0])
_METADATA = {"render_modes": ["rgb_array"], "render_fps": 8}


class HousekeepEnv(gymnasium.Env[np.ndarray, np.int64]):
    metadata = _METADATA
    action_names = ACTIONS

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        """Takes the `env` settings `scene`, `episode`, `data_dir` and `observation`."""
        self.render_mode = checked_render_mode(render_mode)
        chosen = EnvSettings(**{"name": "housekeep", **settings})
        flat = load_flat(Options(**chosen.part_options))
        self._simulator = Simulator(flat, 1, pixels=chosen.observation == "pixels")
        self.observation_space = self._simulator.observation_space
        self.action_space = Discrete(len(ACTIONS))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._simulator.reset(_ONLY)
        return self._simulator.observe(_ONLY)[0], self._info()

    def step(self, action: np.int64) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        before = self._simulator.in_place(_ONLY).sum()
        [tidy], [out_of_time] = self._simulator.step(_ONLY, np.reshape(action, -1))
        reward = float(self._simulator.in_place(_ONLY).sum() - before)
        observation = self._simulator.observe(_ONLY)[0]
        return observation, reward, bool(tidy), bool(out_of_time), self._info()

    def render(self) -> Any:
        return self._simulator.render(_ONLY)[0] if self.render_mode else None

    def _info(self) -> dict[str, Any]:
        return {
            "success": float(self._simulator.in_place(_ONLY).mean()),
            "world": self._simulator.worlds.tobytes(),
        }
