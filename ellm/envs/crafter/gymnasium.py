"""Crafter for Gymnasium, singly and natively vectorised, with the game's own reward."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from actors.envs.adapter import checked_render_mode
from ellm.envs.crafter.engine import create_engine
from ellm.envs.crafter.names import ACHIEVEMENTS
from ellm.envs.crafter.observation import observation_space

_METADATA = {"render_modes": ["rgb_array"], "render_fps": 5}
_ONLY = np.array([0])


class CrafterEnv(gymnasium.Env[np.ndarray, np.int64]):
    metadata = _METADATA

    def __init__(
        self, rules: str = "paper", engine: str = "fast", render_mode: str | None = None
    ) -> None:
        self.render_mode = checked_render_mode(render_mode)
        self._engine = create_engine(engine, 1, rules)
        self.action_names = self._engine.action_names
        self.observation_space = observation_space()
        self.action_space = Discrete(len(self.action_names))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._engine.reset(_ONLY, np.array([_world_seed(self.np_random)]))
        return self._engine.observations[0].copy(), self._info()

    def step(self, action: np.int64) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._engine.step(_ONLY, np.reshape(action, -1))
        observation = self._engine.observations[0].copy()
        outcomes = self._engine.status[["reward", "terminated", "truncated"]]
        reward, terminated, truncated = outcomes[0].item()
        return observation, reward, terminated, truncated, self._info()

    def render(self) -> Any:
        return self._engine.render(0) if self.render_mode else None

    def _info(self) -> dict[str, Any]:
        status = self._engine.status[0]
        counts = dict(zip(ACHIEVEMENTS, status["achievements"].tolist(), strict=True))
        return {"achievements": counts, "outcome": int(status["outcome"])}


class CrafterVectorEnv(VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """Plays the same episodes as a `SyncVectorEnv` of `CrafterEnv` with the same seed."""

    def __init__(
        self,
        num_envs: int = 1,
        rules: str = "paper",
        engine: str = "fast",
        render_mode: str | None = None,
    ) -> None:
        self.metadata = {**_METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs = num_envs
        self.render_mode = checked_render_mode(render_mode)
        self._engine = create_engine(engine, num_envs, rules)
        self.action_names = self._engine.action_names
        self.single_observation_space = observation_space()
        self.single_action_space = Discrete(len(self.action_names))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._generators = [np.random.default_rng() for _ in range(num_envs)]

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is not None:
            seeds = range(seed, seed + self.num_envs) if isinstance(seed, int) else seed
            if len(seeds) != self.num_envs:
                raise ValueError(f"expected {self.num_envs} seeds, got {len(seeds)}")
            for index, each in enumerate(seeds):
                if each is not None:
                    self._generators[index] = np.random.default_rng(each)
        self._restart(np.flatnonzero((options or {}).get("reset_mask", [True] * self.num_envs)))
        return self._engine.observations.copy(), self._info()

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if np.shape(actions) != (self.num_envs,):
            raise ValueError(f"expected {self.num_envs} actions, got shape {np.shape(actions)}")
        status = self._engine.status
        ended = status["terminated"] | status["truncated"]
        self._engine.step(np.flatnonzero(~ended), np.asarray(actions)[~ended])
        self._restart(np.flatnonzero(ended))
        rewards, terminated, truncated = (
            status[field].copy() for field in ("reward", "terminated", "truncated")
        )
        return self._engine.observations.copy(), rewards, terminated, truncated, self._info()

    def render(self) -> Any:
        return tuple(map(self._engine.render, range(self.num_envs))) if self.render_mode else None

    def _restart(self, indices: np.ndarray) -> None:
        if len(indices):
            seeds = [_world_seed(self._generators[index]) for index in indices]
            self._engine.reset(indices, np.array(seeds))

    def _info(self) -> dict[str, Any]:
        present = np.ones(self.num_envs, bool)
        counts = dict(zip(ACHIEVEMENTS, self._engine.status["achievements"].T.copy(), strict=True))
        masks = {f"_{name}": present for name in ACHIEVEMENTS}
        outcomes = {"outcome": self._engine.status["outcome"].astype(int), "_outcome": present}
        return {"achievements": counts | masks, "_achievements": present} | outcomes


def _world_seed(generator: np.random.Generator) -> int:
    return int(generator.integers(2**63))
