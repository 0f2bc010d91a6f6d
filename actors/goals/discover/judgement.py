"""Works out every entry's grades from the LLM's answers so far."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from statistics import median

import numpy as np

from actors.goals.discover import stand_in
from actors.goals.discover.catalogue import Catalogue, Entry
from actors.goals.discover.grading import (
    IRRELEVANT,
    Reading,
    Scale,
    against_alternatives,
    in_situations,
    sway,
)
from actors.goals.discover.phrases import fold, outline
from actors.goals.discover.variables import is_listing

Embed = Callable[[Sequence[str]], np.ndarray]

LEAST_TO_MAKE = 4
RELATED = 0.4
"""The least cosine between an untried deed and a fact that it is taken to use up."""
ALIKE = 0.6
"""The least cosine between alternatives, and between an event and a sentence among many."""
MOST_COMPARED = 128
SMALL_WORLD = 128
"""With more facts than this, some would pass for an event's reason by chance."""
VARIABLES, FIRST_VALUES, MOST_VALUES = 2, 2, 32
"""An event is tried under a few values of some variables, and under more of a telling one."""


class Judgement:
    def __init__(self, catalogue: Catalogue, scale: Scale, embed: Embed) -> None:
        self._catalogue, self._scale, self._embed = catalogue, scale, embed
        self._fixed = {key for key, each in catalogue.facts.items() if not each.changes}
        self._is_small = len({*map(outline, catalogue.facts)}) <= SMALL_WORLD

    def grade_all(self) -> None:
        entries = self._catalogue.commonest()
        answered = [each for each in entries if each.margin is not None]
        for entry, best in self._best_alternatives(answered):
            entry.grade = against_alternatives(self._score(entry), self._score(best))
            entry.graded_by, entry.outdone_by = "llm", None if best is entry else best.text
            self._situate(entry)
        known = [each for each in answered if each.count]
        unknown = [each for each in entries if each.count and each.margin is None]
        if unknown and len(known) >= stand_in.LEAST_EXAMPLES:
            examples, others = (self._embed([e.text for e in side]) for side in (known, unknown))
            guesses = stand_in.guess(examples, np.array([e.grade for e in known]), others)
            for entry, grade in zip(unknown, guesses, strict=True):
                entry.grade, entry.graded_by = grade, "stand-in"

    def wanted_sentences(self, entry: Entry) -> tuple[list[str], bool]:
        """Returns the sentences to grade an entry under, and whether to ask in both ways."""
        variables, are_simple = self._variables(entry)
        wanted = []
        for values in variables:
            nearest = self._by_nearness(entry, values)
            most = MOST_VALUES if are_simple or values[0] in entry.situations else FIRST_VALUES
            wanted += [*values[:FIRST_VALUES], *nearest[:most]]
        return list(dict.fromkeys(filter(None, wanted))), are_simple

    def _score(self, entry: Entry) -> float:
        return self._scale.score(entry.margin or 0)

    def _best_alternatives(self, entries: list[Entry]) -> Iterator[tuple[Entry, Entry]]:
        """Pairs each entry with the best that uses up the same fact, of an event's making."""
        made = frozenset().union(*(each.makes for each in entries if each.count >= LEAST_TO_MAKE))
        uses = {each.text: sorted(made & (each.uses or set())) for each in entries}
        users: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in entries:  # those that have happened come first
            if not entry.count:
                uses[entry.text] = self._likely_uses(entry, users)
            for fact in uses[entry.text]:
                users[fact].append(entry)
        for entry in entries:
            best = entry
            for other in (each for fact in uses[entry.text] for each in users[fact]):
                if self._score(other) > self._score(best) and self._compete(entry, other):
                    best = other
            yield entry, best

    def _likely_uses(self, untried: Entry, users: Mapping[str, list[Entry]]) -> list[str]:
        """Returns the fact most like an untried deed, of those that its action has used up."""
        facts = [e for e in users if untried.actions.keys() & users[e][0].actions.keys()]
        nearest = self._by_nearness(untried, facts)[:1] if facts else []
        return [each for each in nearest if self._near(untried, each) > RELATED]

    def _compete(self, entry: Entry, other: Entry) -> bool:
        """Tells whether another event is like this one, and has happened in such episodes."""
        ones, others = (self._fixed & (each.needs or set()) for each in (entry, other))
        sampled = self._catalogue.variables.get(fold(other.text))
        others |= ones & sampled.facts if sampled else set()
        may_meet = ones & others or ones == others or not (entry.count and other.count)
        return bool(may_meet) and self._near(entry, other.text) > ALIKE

    def _situate(self, entry: Entry) -> None:
        """Grades an entry under each value of the one variable that matters most to it."""
        variables, are_simple = self._variables(entry)
        options = [(self._readings(entry, values, are_simple), values) for values in variables]
        options = [each for each in options if sway([*each[0].values()]) > IRRELEVANT]
        entry.situations = {}
        if options:
            readings, values = max(options, key=lambda each: sway([*each[0].values()]))
            found = in_situations(entry.grade or 0, [*readings.values()])
            grades, usual = dict(zip(readings, found, strict=True)), median(found)
            entry.situations = {each: grades.get(each, usual) for each in values}
            entry.grade = grades.get("", usual)

    def _readings(self, entry: Entry, values: list[str], both_ways: bool) -> dict[str, Reading]:
        scale = self._scale
        reasons = {each: scale.score(scale.zero + odds) for each, odds in entry.because.items()}
        scores = {e: scale.score(entry.sensible[e]) for e in values if e in entry.sensible}
        if "" in values:  # to say nothing is as much of a reason as the other sentences are
            scores[""] = self._score(entry)
            reasons[""] = median([reasons[each] for each in reasons if each not in values] or [0])
        return {
            each: Reading(score, reasons[each] if both_ways else None, self._near(entry, each))
            for each, score in scores.items()
            if each in reasons or not both_ways
        }

    def _variables(self, entry: Entry) -> tuple[list[list[str]], bool]:
        """Returns the variables worth trying, and whether the entry's states are simple.

        In other states, a variable must always have a value, and one that is like the event.
        """
        sampled = self._catalogue.variables.get(fold(entry.text))
        found = sampled.groups() if sampled else []
        if sampled and sampled.are_simple and self._is_small:
            return found, True
        always = (values for values in found if "" not in values and not is_listing(values))
        near = [(self._near(entry, self._by_nearness(entry, e)[0]), e) for e in always]
        return [values for cosine, values in sorted(near)[-VARIABLES:] if cosine > ALIKE], False

    def _by_nearness(self, entry: Entry, sentences: list[str]) -> list[str]:
        texts = list(filter(None, sentences[:MOST_COMPARED]))
        vectors = self._embed([entry.text, *texts])
        return [texts[at] for at in (-vectors[1:] @ vectors[0]).argsort(kind="stable")]

    def _near(self, entry: Entry, text: str) -> float:
        return float(np.dot(*self._embed([entry.text, text]))) if text else 0.0


def shuffle(entries: list[Entry], seed: int) -> None:
    """Passes each grade on to the next event in a seeded order, or deals it out among situations.

    A situation may get its own grade back, or else two of them would always be opposites.
    """

    def in_order(texts: Iterable[str], salt: str = "") -> list[str]:
        return sorted(texts, key=lambda e: hashlib.sha256(f"{seed} {salt}{e}".encode()).digest())

    plain = {e.text: e for e in entries if e.grade is not None and not e.situations}
    ring = [plain[text] for text in in_order(plain)]
    for entry, grade in zip(ring, [each.grade for each in ring[1:] + ring[:1]], strict=True):
        entry.grade = grade
    for entry in entries:
        dealt = in_order(entry.situations, entry.text)
        entry.situations = dict(zip(dealt, sorted(entry.situations.values()), strict=True))
        entry.grade, entry.outdone_by = entry.situations.get("", entry.grade), None
