"""The interface of an environment."""

from collections.abc import Collection, Mapping, Sequence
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
    """A few words for each action, in order, which help the LLM imagine goals."""
    deeds: Mapping[str, int | None] = MappingProxyType({})
    """Maps every transition caption, if they can be listed, to its action or to None."""
    aliases: Mapping[str, str] = MappingProxyType({})
    """Maps a deed's second name to its first. The two count as one goal."""
    prompts: Mapping[str, str] = MappingProxyType({})
    """Prompt templates by name. `goals.strategy=open` needs `open`."""
    vocabulary: Vocabulary | None = None
    """The words from which `goals.strategy=factored` builds its questions."""
    grid_view: GridView | None = None
    """How the symbols show the cells round the agent, for `learner.grid`."""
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
        """Returns a new Gymnasium env with `Discrete` actions.

        Pixels, learned captioners, the live picture and videos need `render_mode="rgb_array"`.
        """
        raise NotImplementedError

    def make_vec(self, count: int) -> VectorEnv[Any, Any, Any] | None:
        """Returns a Gymnasium `VectorEnv` to use in place of `make`, or None.

        Args:
            count: The number of envs in it.
        """

    def caption_state(self, state: State) -> str:
        """Returns what the LLM is told of a state. Fewer distinct captions mean fewer prompts.

        Args:
            state: The env's `observation` and `info`.
        """
        raise NotImplementedError

    def caption_transition(self, before: State, action: int, after: State) -> str:
        """Returns what the agent did, in words, or "" if nothing of note.

        Args:
            before: The state before the step.
            action: The action taken.
            after: The state after the step.
        """
        raise NotImplementedError

    def caption_for_policy(self, state: State) -> str:
        """Returns the caption that `policy.state_caption` shows: by default, the LLM's.

        Args:
            state: The env's `observation` and `info`.
        """
        return self.caption_state(state)

    def succeeded(self, after: State) -> bool:
        """Tells whether a step did what its caption says, or only tried to.

        Args:
            after: The state after the step.
        """
        return True

    def oracle(self, state: State) -> Collection[str]:
        """Returns the `deeds` that are right by ground truth. Only `method=oracle` asks.

        Args:
            state: The state to judge.
        """
        raise UserCodeError("this environment has no oracle")

    def judge_success(self, state: State) -> float | None:
        """Returns an episode's success from 0 to 1, or None if there is no such notion.

        By default, it reads `is_success` or `success` from `info`.

        Args:
            state: The episode's last state.
        """
        found = state.info.get("is_success", state.info.get("success"))
        return float(found) if isinstance(found, int | float | np.number | np.bool_) else None

    def batch(self, count: int, *, pays: bool) -> BatchedEnv:
        """Returns the batch that an actor steps. For speed, override it instead of `make`.

        Args:
            count: The number of environments.
            pays: Whether transitions carry the env's own reward.
        """
        vector = self.make_vec(count)
        needed = ["caption_state", "caption_transition", *(["make"] if vector is None else [])]
        lacking = [e for e in needed if getattr(type(self), e) is getattr(Environment, e)]
        if lacking:
            raise UserCodeError(f"{self.settings.name} lacks {', '.join(lacking)}")
        if vector is None:
            return SingleEnvs(self, count, pays=pays)
        return VectorEnvs(self, vector, count, pays=pays)

    @classmethod
    def summarise(cls, episodes: Sequence[Episode], task: str | None) -> dict[str, Any]:
        """Returns the figures that a run's summary and metrics give for some episodes.

        Args:
            episodes: The records of finished episodes.
            task: The downstream task's name, or None.
        """
        found = achievements(episodes)
        return (found if found["success_rates"] else {"episodes": len(episodes)}) | means(episodes)
