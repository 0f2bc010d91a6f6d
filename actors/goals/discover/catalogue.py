"""Every transition caption that the actors have met or the LLM has imagined, up to a limit."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from actors.goals.discover.grading import worth
from actors.goals.discover.notes import Notes, Tally
from actors.goals.discover.phrases import fact_key, fold
from actors.goals.discover.table import SLOTS, Event, Goal, GoalTable
from actors.goals.discover.variables import Variables
from ellm_common.files import check_version
from ellm_common.migrations import upgrade_catalogue

FORMAT_VERSION = 3
MAX_UNASKED = 2048
"""The most entries kept that were never graded or a goal. The rarest are dropped first."""
MAX_FACTS = 1024
MAX_GOALS = 2048
"""The most goals in a whole run, since the learner keeps the text of each."""
NEARLY_ALWAYS = 0.8
USUAL_ACTION = 0.1
"""An action may achieve a goal if it has led to its caption in this share of cases."""
LEAST_TO_UNDO = 12
CAUSED_SHARE = 0.4
"""A fact can be undone only if at least this share of its changes are some event's doing."""

_TOTALS = ("questions", "goal_count", "states")
_SETS = ("needs", "leaves", "uses")


@dataclass
class Entry(Tally):
    margin: float | None = None
    """The LLM's log-odds that the caption is a sensible thing to do."""
    sensible: dict[str, float] = field(default_factory=dict)
    """The same log-odds, where each of some sentences holds."""
    because: dict[str, float] = field(default_factory=dict)
    """For each of those sentences, the log-odds that it is a reason for the event."""
    grade: float | None = None
    situations: dict[str, float] = field(default_factory=dict)
    """Its other grades, by the sentence under which each holds."""
    graded_by: Literal["llm", "stand-in", "user", "control"] | None = None
    doubt: float = 0.0
    """How far its grades below 0 are raised, while it is new."""
    outdone_by: str | None = None
    """A better event, which uses up the same fact."""
    imagined_from: str | None = None
    """The fact for which the LLM suggested this goal, if it did."""
    relevant_to: list[str] = field(default_factory=list)
    number: int | None = None
    """The entry's place in the order in which entries first became goals."""
    goal_actions: list[int] = field(default_factory=list)
    """The goal's usual actions, fixed when it became one, since the replay describes it by them."""

    @property
    def goal(self) -> str:
        """The goal's text. An imagined goal is marked, as it gets new actions once it happens."""
        return f"{self.text} (imagined)" if self.imagined_from and not self.count else self.text

    @property
    def best_grade(self) -> float:
        return max([self.grade or 0, *self.situations.values()])

    def worth(self, grade: float | None) -> float:
        """Returns its worth at a grade. There is no curiosity about what has been settled."""
        if grade is None or self.graded_by == "user" or (self.outdone_by and not self.situations):
            return grade or 0.0
        return worth(grade, self.count, self.doubt)


@dataclass
class Fact:
    text: str
    count: int = 0
    lasts: bool = False
    """Whether it has ever outlasted a step. If not, its end is no event's doing."""
    changes: int = 0
    """How often it has begun or ended within an episode."""
    asked: bool = False
    """Whether the LLM has imagined a next step for it."""


@dataclass
class Catalogue:
    """All known captions and state facts. Entries are keyed by `fold`, and facts by `fact_key`."""

    entries: dict[str, Entry] = field(default_factory=dict)
    facts: dict[str, Fact] = field(default_factory=dict)
    anchors: dict[str, float] = field(default_factory=dict)
    questions: int = 0
    goal_count: int = 0
    states: int = 0
    variables: dict[str, Variables] = field(default_factory=dict, compare=False)
    """How each entry's states differ. That is stored only where it has decided a grade."""

    def add(self, notes: Notes) -> None:
        for key, tally in notes.tallies.items():
            entry = self.entries.get(key) or self.entries.setdefault(key, Entry(tally.text))
            if entry.imagined_from and not entry.count:
                entry.number, entry.actions = None, Counter()
            entry.add(tally)
            self.variables.setdefault(key, Variables()).add(notes.samples.get(key, ()))
        self.states += notes.states
        for text, count in notes.facts.items():
            self.facts.setdefault(fact_key(text), Fact(text)).count += count
        for key in notes.lasting & self.facts.keys():
            self.facts[key].lasts = True
        for key in notes.changing.keys() & self.facts.keys():
            self.facts[key].changes += notes.changing[key]

    def imagine(self, text: str, action: int | None, fact: str | None = None) -> None:
        """Adds an entry for a caption that may never have occurred, unless it has one."""
        actions = Counter([] if action is None else [action])
        self.entries.setdefault(fold(text), Entry(text, actions=actions, imagined_from=fact))

    def trim(self) -> None:
        met = {key: each for key, each in self.entries.items() if each.count}
        unasked = [key for key in met if met[key].margin is None and met[key].number is None]
        for key in sorted(unasked, key=lambda each: met[each].count)[:-MAX_UNASKED]:
            del self.entries[key]
            self.variables.pop(key, None)
        for key in sorted(self.facts, key=lambda each: self.facts[each].count)[:-MAX_FACTS]:
            del self.facts[key]

    def commonest(self) -> list[Entry]:
        return sorted(self.entries.values(), key=lambda each: -each.count)

    def circumstances(self, entry: Entry) -> list[str]:
        """Returns the facts that held whenever the caption occurred, but that often do not hold."""
        known = sorted(self.facts.keys() & (entry.needs or ()))
        return [each for each in known if self.facts[each].count < NEARLY_ALWAYS * self.states]

    def admit(self, entry: Entry) -> None:
        """Gives an entry a goal number, if it has none and there is room."""
        if entry.number is None and self.goal_count < MAX_GOALS:
            entry.number = self.goal_count
            self.goal_count += 1
            least = USUAL_ACTION * entry.actions.total()
            entry.goal_actions = sorted(e for e, n in entry.actions.items() if n >= least)

    def table(self, edition: int = 1, users_grades: Mapping[str, float] | None = None) -> GoalTable:
        settled = self._settled_facts()
        events = {key: _event(each, settled) for key, each in self.entries.items()}
        goals = (
            Goal(
                each.goal,
                events[fold(each.text)],
                tuple(each.goal_actions),
                each.number % SLOTS,
                frozenset(each.relevant_to),
                bool(each.count),
            )
            for each in sorted(self.commonest(), key=lambda each: -each.best_grade)
            if each.number is not None and is_wanted(each)
        )
        return GoalTable(edition, tuple(goals), events, users_grades or {})

    def _settled_facts(self) -> frozenset[str]:
        """Returns the facts that stay as events leave them, unlike what the agent is facing."""
        caused: Counter[str] = Counter()
        for entry in self.entries.values():
            caused.update(dict.fromkeys(entry.flips, entry.count))
        lasting = {key: each for key, each in self.facts.items() if each.lasts}
        return frozenset(e for e in lasting if caused[e] >= CAUSED_SHARE * lasting[e].changes)

    def export(self) -> dict[str, Any]:
        """Returns the catalogue as JSON."""
        entries = {key: _exported(each) for key, each in self.entries.items()}
        facts = {key: dict(vars(each)) for key, each in self.facts.items()}
        totals = {name: getattr(self, name) for name in _TOTALS}
        tables: dict[str, Any] = {"entries": entries, "facts": facts, "anchors": dict(self.anchors)}
        deciding = (key for key in self.variables if self.entries[key].situations)
        tables["variables"] = {key: self.variables[key].export() for key in deciding}
        return {"version": FORMAT_VERSION} | totals | tables

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> Self:
        check_version(stored, FORMAT_VERSION, "the checkpoint's catalogue")
        stored = upgrade_catalogue(stored)
        entries = {fold(each["text"]): _restored(each) for each in stored["entries"].values()}
        facts = {fact_key(each["text"]): Fact(**each) for each in stored["facts"].values()}
        totals = {name: stored[name] for name in _TOTALS}
        variables = {key: Variables.restore(each) for key, each in stored["variables"].items()}
        return cls(entries, facts, dict(stored["anchors"]), **totals, variables=variables)


def is_wanted(entry: Entry) -> bool:
    """Tells whether an entry pays in some state. One that never happened needs a grade above 0."""
    best = entry.best_grade
    return entry.grade is not None and (entry.worth(best) if entry.count else best) > 0


def _event(entry: Entry, settled: frozenset[str]) -> Event:
    return Event(
        entry.text,
        entry.worth(entry.grade),
        tuple((sentence, entry.worth(grade)) for sentence, grade in entry.situations.items()),
        entry.needs or frozenset(),
        entry.flips & settled,
        entry.count >= LEAST_TO_UNDO,
        entry.recurs,
    )


def _exported(entry: Entry) -> dict[str, Any]:
    fields = {name: dict(e) if type(e) is dict else e for name, e in vars(entry).items()}
    sets = {name: sorted(fields[name]) for name in _SETS if fields[name] is not None}
    return fields | sets | {"actions": list(entry.actions.items())}


def _restored(stored: Mapping[str, Any]) -> Entry:
    sets = {name: frozenset(stored[name]) for name in _SETS if stored.get(name) is not None}
    return Entry(**{**stored, **sets, "actions": Counter(dict(stored["actions"]))})
