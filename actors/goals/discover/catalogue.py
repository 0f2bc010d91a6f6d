"""Every transition caption that the actors have met or the LLM has imagined, up to a limit."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from actors.goals.discover.phrases import doings, fold, outline, sentences
from actors.goals.discover.table import SLOTS, CaptionCount, Counts, Goal, GoalTable
from ellm_common.files import check_version
from ellm_common.migrations import upgrade_catalogue

FORMAT_VERSION = 2
MAX_UNASKED = 2048
"""The most entries kept that were never graded or a goal. The rarest are dropped first."""
MAX_FACTS = 1024
MAX_GOALS = 2048
"""The most goals in a whole run, since the learner keeps the text of each."""
NEUTRAL_COST = 0.2
NEARLY_ALWAYS = 0.8
USUAL_ACTION = 0.1
"""An action may achieve a goal if it has led to its caption in this share of cases."""
LOG_COINCIDENCES, LOG_DOINGS = 16, 8
"""With this many compound captions and distinct doings, captions count as a message log."""

Verdict = Literal["goal", "neutral", "bad", "unknown"]
"""An `unknown` caption neither pays nor costs, and is shown to people as neutral."""


@dataclass
class Entry(CaptionCount):
    margin: float | None = None
    """The LLM's log-odds that the caption is a sensible thing to do."""
    grade: float | None = None
    """The margin on the scale of `grading`, or else the stand-in model's guess."""
    verdict: Verdict | None = None
    pays_as: str | None = None
    """The goal that the caption achieves, if it is not a goal itself."""
    imagined_from: str | None = None
    """The fact for which the LLM suggested this goal, if it did."""
    achieves: dict[str, bool] = field(default_factory=dict)
    """Whether the caption achieves each of some imagined goals, by the matcher."""
    relevance: dict[str, float] = field(default_factory=dict)
    """For some facts, the LLM's log-odds that the fact makes this goal relevant."""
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
    def is_kept(self) -> bool:
        return self.margin is not None or self.number is not None or not self.count


@dataclass
class Fact:
    text: str
    count: int = 0
    asked: bool = False
    """Whether the LLM has imagined a next step for it."""


@dataclass
class Catalogue:
    """All known captions and state facts. Entries are keyed by `fold`, and facts by `outline`."""

    entries: dict[str, Entry] = field(default_factory=dict)
    facts: dict[str, Fact] = field(default_factory=dict)
    anchors: dict[str, float] = field(default_factory=dict)
    questions: int = 0
    goal_count: int = 0
    states: int = 0
    by_sentence: bool = False
    """Whether the entries are the captions' `doings`. It never goes back to False."""
    by_outline: bool = False
    """Whether near-duplicates share an entry, as an older run's do until it is trained further."""

    def add(self, counts: Counts) -> None:
        for seen in counts.captions.values():
            self._add(seen)
        self.states += counts.states
        for text, count in counts.facts.items():
            self.facts.setdefault(outline(text), Fact(text)).count += count

    def _add(self, seen: CaptionCount) -> None:
        for text in doings(seen.text) if self.by_sentence else [seen.text]:
            key = fold(text)
            entry = self.entries.get(key) or self.entries.setdefault(key, Entry(text))
            if entry.imagined_from and not entry.count:
                entry.number, entry.actions = None, Counter()
                entry.verdict = None if entry.verdict == "goal" else entry.verdict
            paid = seen.paid if text == seen.text or entry.verdict == "goal" else 0
            entry.add(seen.count, paid, seen.facts)
            entry.actions.update(seen.actions)

    def reopen(self) -> None:
        """Rekeys a catalogue that is `by_outline`, so verdicts hold only for graded captions."""
        if not self.by_outline:
            return
        self.by_outline = False
        self.entries = {fold(each.text): each for each in self.entries.values()}
        # Such a run noted a reply that it could not read as log-odds of exactly 0.
        self.anchors = {text: margin for text, margin in self.anchors.items() if margin != 0}
        for entry in self.entries.values():
            if not entry.margin:
                entry.margin = entry.grade = entry.verdict = entry.pays_as = None

    def split_log(self) -> None:
        """Switches to an entry per sentence, if the captions turn out to be a game's message log.

        Such captions never run out, and most of what they tell is not the agent's doing.
        """
        if self.by_sentence:
            return
        met = {key: each for key, each in self.entries.items() if each.count}
        kinds = {outline(each.text): each.text for each in met.values()}
        compounds = (parts for parts in map(sentences, kinds.values()) if len(parts) > 1)
        coincidences = sum(any(outline(part) in kinds for part in parts) for parts in compounds)
        done = {outline(part) for text in kinds.values() for part in doings(text)}
        if coincidences < LOG_COINCIDENCES or len(done) < LOG_DOINGS:
            return
        self.by_sentence = True
        for entry in [self.entries.pop(k) for k, e in met.items() if doings(e.text) != (e.text,)]:
            self._add(entry)

    def imagine(self, text: str, action: int | None, fact: str | None = None) -> None:
        """Adds an entry for a caption that may never have occurred, unless it has one."""
        actions = Counter([] if action is None else [action])
        self.entries.setdefault(fold(text), Entry(text, actions=actions, imagined_from=fact))

    def trim(self) -> None:
        unasked = [key for key, each in self.entries.items() if not each.is_kept]
        for key in sorted(unasked, key=lambda e: self.entries[e].count)[:-MAX_UNASKED]:
            del self.entries[key]
        for key in sorted(self.facts, key=lambda e: self.facts[e].count)[:-MAX_FACTS]:
            del self.facts[key]

    def commonest(self) -> list[Entry]:
        return sorted(self.entries.values(), key=lambda each: -each.count)

    def circumstances(self, entry: Entry) -> list[str]:
        """Returns the facts that held whenever the caption occurred, but that often do not hold."""
        known = sorted(self.facts.keys() & (entry.facts or ()))
        return [each for each in known if self.facts[each].count < NEARLY_ALWAYS * self.states]

    def cost(self, entry: Entry) -> float:
        """Returns an entry's share of the penalty. A harmless deed done anywhere is free."""
        if entry.verdict == "neutral" and (not entry.count or self.circumstances(entry)):
            return NEUTRAL_COST
        return float(entry.verdict == "bad")

    def admit(self, entry: Entry) -> bool:
        """Gives an entry a goal number if there is room, and tells whether it has one."""
        if entry.number is None and self.goal_count < MAX_GOALS:
            entry.number = self.goal_count
            self.goal_count += 1
            least = USUAL_ACTION * entry.actions.total()
            entry.goal_actions = sorted(e for e, n in entry.actions.items() if n >= least)
        return entry.number is not None

    def table(self, edition: int = 1) -> GoalTable:
        chosen = [each for each in self.commonest() if each.verdict == "goal" and not each.pays_as]
        chosen.sort(key=lambda each: -(each.grade or 0))
        entries = self.entries.items()
        costs = {key: self.cost(each) for key, each in entries}
        return GoalTable(
            edition,
            tuple(
                Goal(e.goal, (*e.goal_actions,), (e.number or 0) % SLOTS, frozenset(e.relevant_to))
                for e in chosen
            ),
            {key: each.pays_as or each.goal for key, each in entries if each.verdict == "goal"},
            {key: cost for key, cost in costs.items() if cost},
            self.by_sentence,
            self.by_outline,
        )

    def rows(self, entries: Iterable[Entry] | None = None) -> list[dict[str, Any]]:
        """Describes `entries` for people to read. By default, that is all, commonest first."""
        return [
            {
                "caption": each.text,
                "count": each.count,
                "grade": None if each.grade is None else round(each.grade, 3),
                "graded_by": None if each.grade is None else _grader(each),
                "verdict": "neutral" if each.verdict == "unknown" else each.verdict,
                "paid": each.paid,
                "pays_as": each.pays_as,
                "relevant_to": [self.facts[e].text for e in each.relevant_to if e in self.facts],
                "imagined_from": each.imagined_from,
            }
            for each in (self.commonest() if entries is None else entries)
        ]

    def export(self) -> dict[str, Any]:
        """Returns the whole catalogue as JSON."""
        entries = {
            key: vars(each)
            | {"actions": list(each.actions.items())}
            | {"facts": None if each.facts is None else sorted(each.facts)}
            | {"achieves": dict(each.achieves), "relevance": dict(each.relevance)}
            for key, each in self.entries.items()
        }
        facts = {key: dict(vars(each)) for key, each in self.facts.items()}
        tables = {"entries": entries, "facts": facts, "anchors": dict(self.anchors)}
        return {"version": FORMAT_VERSION} | vars(self) | tables

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> Self:
        check_version(stored, FORMAT_VERSION, "the checkpoint's catalogue")
        stored = upgrade_catalogue(stored)
        entries = {
            key: Entry(
                **each
                | {"actions": Counter(dict(each["actions"]))}
                | {"facts": None if each["facts"] is None else frozenset(each["facts"])}
            )
            for key, each in stored["entries"].items()
        }
        facts = {key: Fact(**each) for key, each in stored["facts"].items()}
        names = ("anchors", "questions", "goal_count", "states", "by_sentence", "by_outline")
        return cls(entries, facts, **{name: stored[name] for name in names})


def _grader(entry: Entry) -> str:
    return "stand-in" if entry.margin is None else "llm"
