"""Preprocesses an Atari game, and puts its RAM where `facts` can read it."""

from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import MaxAndSkipObservation

from actors.envs.families import Family

FRAMES_PER_STEP = 4


class Atari(Family):
    def make(self, spec: EnvSpec, **arguments: Any) -> gymnasium.Env[Any, Any]:
        """Repeats each action for four frames, and keeps the brighter of the last two."""
        if "frameskip" in arguments or arguments.get("obs_type") == "ram":  # the user's own way
            return _WithRam(gymnasium.make(spec, **arguments))
        env = gymnasium.make(spec, frameskip=1, **{"obs_type": "grayscale", **arguments})
        return _WithRam(MaxAndSkipObservation(env, FRAMES_PER_STEP))


class _WithRam(gymnasium.Wrapper[Any, Any, Any, Any]):
    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        return observation, self._with_ram(info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, self._with_ram(info)

    def _with_ram(self, info: dict[str, Any]) -> dict[str, Any]:
        return {**info, "ram": self.get_wrapper_attr("ale").getRAM()}
