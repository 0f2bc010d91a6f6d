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
    standing: dict[str, "Change"] = field(default_factory=dict)
    """For each fact that an event has changed, that change, until the fact changes back."""


class Claim(NamedTuple):
    """An event to be paid for. The replay keeps it, and prices it by the latest grade."""

    caption: str
    state: str
    """The caption of the state in which it happened."""
    weight: float
    """What its worth is multiplied by, if that is above 0."""


class Change(NamedTuple):
    """What an event has done to the state."""

    claim: Claim | None
    """What it was paid by, or None if it only undid another event."""
    after: str
    """The caption of the state that it left."""


class Payment(NamedTuple):
    """The reward for one transition, with the goal behind it."""

    reward: float = 0.0
    achieved: str = ""
    """The goal that was paid for, if any."""
    nearest: str = ""
    """The goal that was most like the transition's caption, whether or not it paid."""
    similarity: float = 0.0
    claim: Claim | None = None
    """With discovered goals, the event that the reward is for."""
    undone: Claim | None = None
    """An earlier event, whose reward this one takes back."""
    was_called_for: bool = False
    """Whether the event is right in this state and wrong in others, as under an instruction."""


NOTHING = Payment()


class Observer(Protocol):
    """Code that only looks on while environments step, such as a trace or a video."""

    def before_step(self, episodes: list[EpisodeGoals]) -> None: ...

    def after_step(
        self, episodes: list[EpisodeGoals], captions: list[str], payments: list[Payment]
    ) -> None: ...
