"""What the core knows of an episode under way, and what it makes of a transition."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from llm_service.queries import Goals


@dataclass(slots=True)
class EpisodeGoals:
    """The goals of one environment's latest state, and those that its episode has achieved."""

    index: int
    state: str = ""
    """The state's caption, if the goals depend on it."""
    suggested: Goals = ()
    active: Goals = ()
    """The suggested goals that the novelty filter has left."""
    times: dict[str, int] = field(default_factory=dict)
    """How often each goal has been achieved."""
    stale: bool = False
    """Whether a goal has been achieved since `active` was worked out."""
    command: str = ""
    """In a text game, the command of the step under way."""
    is_order: bool = False
    """Whether the goals are a user's orders, so that no other goal counts."""


class Payment(NamedTuple):
    """The reward for one transition, with the goal behind it."""

    reward: float = 0.0
    achieved: str = ""
    """The goal that was paid for, if any."""
    nearest: str = ""
    """The goal that was most like the transition's caption, whether or not it paid."""
    similarity: float = 0.0


NOTHING = Payment()


class Observer(Protocol):
    """Code that only looks on while environments step, such as a trace or a video."""

    def before_step(self, episodes: list[EpisodeGoals]) -> None: ...

    def after_step(
        self, episodes: list[EpisodeGoals], captions: list[str], payments: list[Payment]
    ) -> None: ...
