"""What the actors tell the coordinator of their play."""

from collections import Counter
from dataclasses import dataclass, field

Facts = frozenset[str]


@dataclass
class Tally:
    """What has been seen of one transition caption. A set of facts is None until it is known."""

    text: str
    count: int = 0
    paid: int = 0
    recurs: bool = False
    """Whether it has happened twice in one episode."""
    actions: Counter[int] = field(default_factory=Counter)
    needs: Facts | None = None
    """The facts that held before it, every time."""
    leaves: Facts | None = None
    """The facts that held after it, every time."""
    uses: Facts | None = None
    """The facts that it ended, every time."""

    def narrow(self, needs: Facts | None, leaves: Facts | None, uses: Facts | None) -> None:
        """Keeps the facts that further occurrences have borne out."""
        self.needs = _shared(self.needs, needs)
        self.leaves = _shared(self.leaves, leaves)
        self.uses = _shared(self.uses, uses)

    def add(self, other: "Tally") -> None:
        self.count += other.count
        self.paid += other.paid
        self.recurs |= other.recurs
        self.actions.update(other.actions)
        self.narrow(other.needs, other.leaves, other.uses)

    @property
    def makes(self) -> Facts:
        """The facts that it brings about."""
        return (self.leaves or frozenset()) - (self.needs or frozenset())

    @property
    def flips(self) -> Facts:
        """The facts that it brings about or ends."""
        return self.makes | (self.uses or frozenset())


@dataclass
class Notes:
    """What an actor has seen since its last fragment."""

    tallies: dict[str, Tally] = field(default_factory=dict)
    samples: dict[str, list[str]] = field(default_factory=dict)
    """For each of those captions, some of the states in which it happened."""
    facts: Counter[str] = field(default_factory=Counter)
    """For each fact, the number of the `states` in which it held."""
    states: int = 0
    """The number of distinct state captions."""
    was_due: bool = False
    """Whether an event happened that the actor's table made worth something."""
    lasting: set[str] = field(default_factory=set)
    """The facts that have held both before and after a step."""
    changing: Counter[str] = field(default_factory=Counter)
    """For each fact, the different steps that it held only before, or only after."""


def _shared(one: Facts | None, other: Facts | None) -> Facts | None:
    return other if one is None else one if other is None else one & other
