"""An env of NLE or MiniHack, with compact observations, and with its words in `info`."""

import random
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import MultiDiscrete
from nle import nethack

from ellm.envs.nethack.view import LEVELS, View
from ellm.envs.nethack.words import action_name, new_messages

KEYS = ("glyphs", "blstats", "message", "inv_glyphs")
"""The observations that `Game` needs from the engine."""
_IN_QUESTION = 1
"""The index, in NLE's `internal` observation, of the flag for an open question."""


class Game(gymnasium.Env[np.ndarray, int]):
    """Wraps an NLE or MiniHack engine as a Gymnasium env with compact observations.

    `info` has the state's `caption`, the step's `message`, and NLE's `end_status` by name.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012
    render_mode = "rgb_array"

    def __init__(self, engine: Any) -> None:
        self.observation_space = MultiDiscrete(list(LEVELS))
        self.action_space = engine.action_space
        self.action_names = tuple(map(action_name, engine.actions))
        self._engine, self._screen = engine, engine.nethack._obs_buffers
        self._view = View()
        self._lines: list[bytes] = []
        self._question, self._quitting = b"", False
        # One step may press many keys, and NLE keeps only the message after the last.
        self._press, engine.nethack.step = engine.nethack.step, self._press_and_listen

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**32)) if seed is None else seed
        self._engine.seed(seed, seed, False)
        state = random.getstate()  # some of MiniHack's games draw their level from `random`
        random.seed(seed)
        try:
            self._engine.reset()
        finally:
            random.setstate(state)
        self._view, self._question, self._quitting = View(), b"", False
        self._view.update(self._screen, b"", False)
        return self._view.symbols, self._info("", "RUNNING")

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._lines.clear()
        _, reward, ended, _, info = self._engine.step(action)
        asking = not ended and self._look()
        message = new_messages(tuple(self._lines), self._question, asking)
        self._question, self._quitting = self._lines[-1] if asking else b"", False
        status = info["end_status"].name
        out_of_time = status == "ABORTED"
        symbols, info = self._view.symbols.copy(), self._info(message, status)
        return symbols, reward, ended and not out_of_time, out_of_time, info

    def render(self) -> Any:
        return self._view.picture()

    def close(self) -> None:
        self._engine.close()

    def _info(self, message: str, status: str) -> dict[str, Any]:
        return {"caption": self._view.caption, "message": message, "end_status": status}

    def _look(self) -> bool:
        """Updates the view, and tells whether the game awaits an answer."""
        asking = bool(self._screen["internal"][_IN_QUESTION])
        self._view.update(self._screen, self._lines[-1], asking)
        return asking

    def _press_and_listen(self, key: int) -> Any:
        if key == nethack.Command.QUIT and self._lines:
            # That is how NLE ends an episode, and it wipes the screen.
            self._look()
            self._quitting = True
        outcome = self._press(key)
        if not self._quitting:
            self._lines.append(self._screen["message"].tobytes().partition(b"\0")[0])
        return outcome
