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
    """Those that may achieve it."""
    slot: int
    facts: frozenset[str]
    """It is relevant in a state with any of these outlines. If there is none, it always is."""


@dataclass(frozen=True)
class GoalTable:
    """The catalogue's verdicts. Its tables have each caption under its `key`."""

    edition: int = 0
    goals: tuple[Goal, ...] = ()
    """Best first."""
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
        """The goals about "the" thing that another goal puts in its place, as picking it up is.

        Done again, such a one undoes the other, whereas "a" thing may be another each time.
        """
        topics = {each.text: topic(each.text) for each in self.goals}
        placed = {thing for thing, says_where in topics.values() if thing and says_where}
        return frozenset(
            text
            for text, (thing, says_where) in topics.items()
            if thing in placed and not says_where and f"the {thing}" in outline(text)
        )

    def goal_of(self, caption: str) -> str:
        """The first that it achieves, or ""."""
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
    """The outlines of those that have held every time. None if it has never happened."""

    def __post_init__(self) -> None:
        self.text = " ".join(self.text[:MAX_LENGTH].split())

    def add(self, count: int, paid: int, facts: frozenset[str] | None) -> None:
        self.count, self.paid = self.count + count, self.paid + paid
        if facts is not None:
            self.facts = facts if self.facts is None else self.facts & facts


@dataclass
class Counts:
    """An actor's, since its last fragment."""

    captions: dict[str, CaptionCount] = field(default_factory=dict)
    facts: Counter[str] = field(default_factory=Counter)
    """In how many of the `states` each held."""
    states: int = 0
    """Distinct state captions."""
    reached_goal: bool = False
    """Whether the table that the actor had makes a goal of any of the captions."""
