"""The interface of an environment."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

from actors.envs.adapter import SingleEnvs
from actors.envs.batched import BatchedEnv
from actors.envs.episodes import Episode, achievements, means
from actors.envs.grid_view import GridView
from actors.envs.states import State
from actors.envs.vector import VectorEnvs
from ellm_common.errors import UserCodeError
from ellm_common.parts import Part
from llm_service.strategies.factored import Vocabulary


class Environment(Part):
    """A Gymnasium env, its two captioners, and a way to ask the LLM about it.

    Subclass it, and set `env.name` to `module:Class`. Each process makes its own instance.
    For `goals.strategy=closed`, add a method `candidates(caption)` that gives `Candidate`s.
    """

    description: str = ""
    """One sentence on what the agent is doing there: all that `goals.strategy=discover` needs."""
    action_names: Sequence[str] = ()
    """Optional: a few words for each action, in order."""
    deeds: Mapping[str, int | None] = MappingProxyType({})
    """Every transition caption, if they can be listed, and the action that earns it, if one."""
    aliases: Mapping[str, str] = MappingProxyType({})
    """Deeds that are another by a second name. The two count as one goal."""
    prompts: Mapping[str, str] = MappingProxyType({})
    """Prompt templates by name. `goals.strategy=open` needs `open`."""
    vocabulary: Vocabulary | None = None
    """For `goals.strategy=factored`."""
    grid_view: GridView | None = None
    """For `learner.grid`: how its symbols show the cells round the agent."""
    max_steps: int = 10_000
    """Where an episode is cut off, if the env has not ended it."""
    tasks: Sequence[str] = ("game_score",)
    """The built-in tasks that suit it. `game_score` is the env's own reward."""
    attempt_settings: Mapping[str, Any] | None = None
    """The `env` settings with which it captions attempts, for `method=novelty` and `uniform`."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings
        """The run's `env` section."""

    def make(self) -> gymnasium.Env[Any, Any]:
        """A new env with `Discrete` actions. Pixels and videos need `render_mode="rgb_array"`."""
        raise NotImplementedError

    def make_vec(self, count: int) -> VectorEnv[Any, Any, Any] | None:
        """Optional, in place of `make`: a Gymnasium `VectorEnv` of `count` envs."""

    def caption_state(self, state: State) -> str:
        """What the LLM is told. The fewer distinct captions, the fewer prompts."""
        raise NotImplementedError

    def caption_transition(self, before: State, action: int, after: State) -> str:
        """What the agent did, in the words of a goal, or "" if nothing of note."""
        raise NotImplementedError

    def caption_for_policy(self, state: State) -> str:
        """Returns the caption that `policy.state_caption` shows. By default, it is the LLM's."""
        return self.caption_state(state)

    def succeeded(self, after: State) -> bool:
        """Tells whether the step to this state did what its caption says, or only tried to."""
        return True

    def judge_success(self, state: State) -> float | None:
        """From 0 to 1, for the last state of an episode. None if there is no such notion."""
        found = state.info.get("is_success", state.info.get("success"))
        return float(found) if isinstance(found, int | float | np.number | np.bool_) else None

    def batch(self, count: int, *, pays: bool) -> BatchedEnv:
        """What an actor steps. For speed, override it in place of the methods above.

        Only if it `pays` may its transitions have the env's own reward.
        """
        vector = self.make_vec(count)
        needed = ["caption_state", "caption_transition", *(["make"] if vector is None else [])]
        if lacking := [e for e in needed if getattr(type(self), e) is getattr(Environment, e)]:
            raise UserCodeError(f"{self.settings.name} lacks {', '.join(lacking)}")
        if vector is None:
            return SingleEnvs(self, count, pays=pays)
        return VectorEnvs(self, vector, count, pays=pays)

    @classmethod
    def summarise(cls, episodes: Sequence[Episode], task: str | None) -> dict[str, Any]:
        """The figures that a run's summary and metrics give for these episodes."""
        found = achievements(episodes)
        return (found if found["success_rates"] else {"episodes": len(episodes)}) | means(episodes)
