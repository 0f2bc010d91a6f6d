"""What the coordinator sends the actors: each event's worth, and the goals to show."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from actors.goals.discover.options import users_grade
from actors.goals.discover.phrases import fold, sentences, shortened

SLOTS = 64
"""The policy tells goals apart by a flag each. Beyond so many goals, some share one."""


class Event(NamedTuple):
    """What a transition caption is worth, and what it does to the facts of a state."""

    text: str
    worth: float = 0.0
    situations: tuple[tuple[str, float], ...] = ()
    """The sentences of a state under which it has another worth."""
    needs: frozenset[str] = frozenset()
    """The facts that have always held before it."""
    flips: frozenset[str] = frozenset()
    """The facts that it always brings about or ends."""
    can_undo: bool = False
    """Whether it has happened often enough for its `flips` to be no coincidence."""
    recurs: bool = False
    """Whether it has happened twice in one episode."""

    def worth_in(self, state: str) -> float:
        said = sentences(state) if self.situations else ()
        return next((worth for each, worth in self.situations if each in said), self.worth)


class Goal(NamedTuple):
    text: str
    event: Event
    actions: tuple[int, ...]
    """The actions that may achieve the goal, or in a text game, each `command_number`."""
    slot: int
    facts: frozenset[str]
    """The facts of which one makes the goal relevant. Without any, it always is."""
    has_happened: bool = True


@dataclass(frozen=True)
class GoalTable:
    edition: int = 0
    goals: tuple[Goal, ...] = ()
    """The events that pay in some state, from the best grade to the worst."""
    events: Mapping[str, Event] = field(default_factory=dict)
    """The events by their captions' `fold`."""
    users_grades: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def by_action(self) -> Mapping[int, list[Goal]]:
        """The goals that each action may achieve."""
        found: dict[int, list[Goal]] = {}
        for goal in self.goals:
            for action in goal.actions:
                found.setdefault(action, []).append(goal)
        return found

    @cached_property
    def made(self) -> frozenset[str]:
        """The facts that some event always brings about."""
        sure = (each for each in self.events.values() if each.can_undo)
        return frozenset().union(*(each.flips - each.needs for each in sure))

    @cached_property
    def conditional(self) -> frozenset[str]:
        """The goals that do not pay in every state."""
        worths = {e.text: [e.event.worth, *dict(e.event.situations).values()] for e in self.goals}
        return frozenset(goal for goal in worths if min(worths[goal]) < 0)

    def event(self, caption: str) -> Event:
        """Looks a caption up. One that nobody has graded yet is worth nothing."""
        known = self.events.get(fold(caption))
        return known or Event(shortened(caption), users_grade(self.users_grades, caption) or 0.0)
