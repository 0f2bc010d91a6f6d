"""The public interface of an environment."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium

from actors.settings import EnvSettings
from llm_service.closed import Candidate
from llm_service.factored import Vocabulary

if TYPE_CHECKING:
    from actors.envs.base import CaptionedEnvs


class State(NamedTuple):
    """What a Gymnasium env returned from `reset` or `step`."""

    observation: Any
    info: dict[str, Any]


class Environment(ABC):
    """A Gymnasium env, its two captioners, and a way to ask the LLM about it.

    Subclass it, and set `env.name` to `module:Class`. Each process makes its own instance.
    """

    deeds: Mapping[str, int | None] = MappingProxyType({})
    """Every transition caption, if they can be listed, and the action that earns it, if one."""
    prompts: Mapping[str, str] = MappingProxyType({})
    """Prompt templates by name. `goals.strategy=open` needs `open`."""
    vocabulary: Vocabulary | None = None
    """For `goals.strategy=factored`."""
    max_steps: int = 10_000
    """Where an episode is cut off, if the env has not ended it."""
    tasks: Sequence[str] = ("game_score",)
    """What `ellm transfer` can train for. `game_score` is the env's own reward."""

    def __init__(self, settings: EnvSettings) -> None:
        self.settings = settings

    @abstractmethod
    def make(self) -> gymnasium.Env[Any, Any]:
        """A new env with `Discrete` actions. Pixels and videos need `render_mode="rgb_array"`."""

    @abstractmethod
    def caption_state(self, state: State) -> str:
        """What the LLM is told. The fewer distinct captions, the fewer prompts."""

    @abstractmethod
    def caption_transition(self, before: State, action: int, after: State) -> str:
        """What the agent did, in the words of a goal, or "" if nothing of note."""

    def candidates(self, caption: str) -> Iterable[Candidate]:
        """For `goals.strategy=closed`: what might be a goal in a state with this caption."""
        raise NotImplementedError

    def batch(self, count: int, task: str | None) -> "CaptionedEnvs":
        """What an actor steps. The built-in environments put a compiled simulator here."""
        from actors.envs.adapter import GymnasiumEnvs

        return GymnasiumEnvs(self, count, pays=task is not None)
