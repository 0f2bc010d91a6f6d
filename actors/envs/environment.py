"""The interface of an environment."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

from actors.envs.batched import BatchedEnv
from actors.envs.episodes import Episode, achievements, means
from actors.envs.facts.captioner import FieldCaptioner, why_unfit
from actors.envs.facts.fields import named_fields
from actors.envs.grid_view import GridView
from actors.envs.ids import make_env
from actors.envs.overlap import single_envs
from actors.envs.states import State
from actors.envs.vector import VectorEnvs
from ellm_common.errors import UserCodeError
from ellm_common.parts import Part
from llm_service.strategies.factored import Vocabulary


class Environment(Part):
    """A Gymnasium env, its captions, and a way to ask the LLM about it.

    Subclass it, and set `env.name` to `module:Class`. Each process makes its own instance.
    For `goals.strategy=closed`, add a method `candidates(caption)` that gives `Candidate`s.
    """

    description: str = ""
    """One sentence on what the agent is doing there: all that `goals.strategy=discover` needs."""
    gymnasium_id: str | None = None
    """The id of the env that `make` gives by default, as `--env` takes it."""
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
    """How the symbols or the frames show the cells round the agent, for `learner.grid`."""
    max_steps: int = 10_000
    """Where an episode is cut off, if the env has not ended it."""
    tasks: Sequence[str] = ("game_score",)
    """The built-in tasks that suit it. `game_score` is the env's own reward."""
    attempt_settings: Mapping[str, Any] | None = None
    """The `env` settings with which it captions attempts, for `method=novelty` and `uniform`."""
    versioned_modules: Sequence[str] = ()
    """Top-level modules whose versions a run records, besides those of the env's classes."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings
        """The run's `env` section."""

    def make(self) -> gymnasium.Env[Any, Any]:
        """Returns a new Gymnasium env, with `Discrete` actions unless it has `commands`.

        Pixels, learned captioners, the live picture and videos need `render_mode="rgb_array"`.
        """
        if not self.gymnasium_id:
            raise NotImplementedError
        return make_env(self.gymnasium_id, {})

    def make_vec(self, count: int) -> VectorEnv[Any, Any, Any] | None:
        """Returns a Gymnasium `VectorEnv` to use in place of `make`, or None.

        Args:
            count: The number of envs in it.
        """

    def facts(self, state: State) -> Mapping[str, Any]:
        """Returns the fields that the default captioners put into words, by name.

        By default, those of `info` and of a `Dict` observation, less any reward or score.

        Args:
            state: The env's `observation` and `info`.
        """
        fields = named_fields(state).items()
        return {name: value for name, value in fields if not why_unfit(name, value)}

    def commands(self, state: State) -> Sequence[str]:
        """Write this for a text game. It returns the texts that `step` can take in a state.

        Args:
            state: The env's `observation` and `info`.
        """
        raise NotImplementedError

    def caption_state(self, state: State) -> str:
        """Returns what the LLM is told of a state. Fewer distinct captions mean fewer prompts.

        Args:
            state: The env's `observation` and `info`.
        """
        return self.field_captioner.state(state)

    def caption_transition(self, before: State, action: Any, after: State) -> str:
        """Returns what the agent did, in words, or "" if nothing of note.

        Args:
            before: The state before the step.
            action: The action taken, or in a text game, the command.
            after: The state after the step.
        """
        return self.field_captioner.transition(before, action, after)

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
        if vector is None and not (self.defines("make") or self.gymnasium_id):
            raise UserCodeError(f"{self.settings.name} lacks make, or a gymnasium_id")
        if vector is None:
            return single_envs(self, count, pays=pays)
        return VectorEnvs(self, vector, count, pays=pays)

    def defines(self, method: str) -> bool:
        """Tells whether it has a method of its own by that name.

        Args:
            method: The name of one of the methods above.
        """
        own = getattr(self, method)
        return callable(own) and getattr(own, "__func__", own) is not getattr(Environment, method)

    @property
    def captions_fields(self) -> bool:
        """Whether it leaves a captioner to the default one."""
        lacks_one = not (self.defines("caption_state") and self.defines("caption_transition"))
        return lacks_one and not self.defines("batch")

    @cached_property
    def field_captioner(self) -> FieldCaptioner:
        """What the default captioners go by."""
        return FieldCaptioner(self.facts if self.defines("facts") else None, self.settings.survey)

    @classmethod
    def summarise(cls, episodes: Sequence[Episode], task: str | None) -> dict[str, Any]:
        """Returns the figures that a run's summary and metrics give for some episodes.

        Args:
            episodes: The records of finished episodes.
            task: The downstream task's name, or None.
        """
        found = achievements(episodes)
        return (found if found["success_rates"] else {"episodes": len(episodes)}) | means(episodes)
