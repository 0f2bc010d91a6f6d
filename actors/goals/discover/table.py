"""What the actors and the learner's catalogue tell each other, with `goals.strategy=discover`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from actors.goals.discover.phrases import MAX_LENGTH, doings, fold, outline, topic

SLOTS = 64
"""The policy tells goals apart by a flag each. Beyond so many goals, some share one."""


class Goal(NamedTuple):
    text: str
    actions: tuple[int, ...]
    """The actions that may achieve the goal, or in a text game, each `command_number`."""
    slot: int
    facts: frozenset[str]
    """The outlines of the facts that make the goal relevant. Without any, it always is."""


@dataclass(frozen=True)
class GoalTable:
    """The catalogue's verdicts, as sent to the actors. Captions are looked up by `key`."""

    edition: int = 0
    goals: tuple[Goal, ...] = ()
    """The goals, from the best grade to the worst."""
    pays: Mapping[str, str] = field(default_factory=dict)
    """The goal that each caption achieves, if one."""
    costs: Mapping[str, float] = field(default_factory=dict)
    """The share of `reward.penalty` that each other caption costs."""
    by_sentence: bool = False
    """Whether a caption counts as its `doings`, one by one."""
    by_outline: bool = False
    """Whether near-duplicates share a key, as in `Catalogue`."""

    @cached_property
    def undoing(self) -> frozenset[str]:
        """The goals that undo another, as picking "the" thing up undoes putting it in its place.

        Repeating one of these undoes the other goal, whereas "a" thing may be a new one each time.
        """
        topics = {each.text: topic(each.text) for each in self.goals}
        placed = {thing for thing, says_where in topics.values() if thing and says_where}
        return frozenset(
            text
            for text, (thing, says_where) in topics.items()
            if thing in placed and not says_where and f"the {thing}" in outline(text)
        )

    @cached_property
    def by_action(self) -> Mapping[int, tuple[str, ...]]:
        """The goals that each action may achieve."""
        found: dict[int, tuple[str, ...]] = {}
        for goal in self.goals:
            for action in goal.actions:
                found[action] = (*found.get(action, ()), goal.text)
        return found

    def goal_of(self, caption: str) -> str:
        """Returns the first goal that a caption achieves, or "" if there is none."""
        return next(filter(None, map(self.pays.get, self._keys(caption))), "")

    def cost_of(self, caption: str) -> float:
        return max((self.costs.get(key, 0) for key in self._keys(caption)), default=0)

    def key(self, caption: str) -> str:
        return outline(caption) if self.by_outline else fold(caption)

    def _keys(self, caption: str) -> Iterable[str]:
        return map(self.key, doings(caption) if self.by_sentence else [caption])


@dataclass
class CaptionCount:
    """What has been seen of one transition caption."""

    text: str
    count: int = 0
    paid: int = 0
    actions: Counter[int] = field(default_factory=Counter)
    facts: frozenset[str] | None = None
    """The outlines of the facts that held every time it occurred, or None if it never has."""

    def __post_init__(self) -> None:
        self.text = " ".join(self.text[:MAX_LENGTH].split())

    def add(self, count: int, paid: int, facts: frozenset[str] | None) -> None:
        self.count += count
        self.paid += paid
        if facts is not None:
            self.facts = facts if self.facts is None else self.facts & facts


@dataclass
class Counts:
    """The captions and facts that an actor has counted since its last fragment."""

    captions: dict[str, CaptionCount] = field(default_factory=dict)
    facts: Counter[str] = field(default_factory=Counter)
    """For each fact, the number of the `states` in which it held."""
    states: int = 0
    """The number of distinct state captions."""
    reached_goal: bool = False
    """Whether the table that the actor had makes a goal of any of the captions."""
