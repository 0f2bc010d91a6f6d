"""Finds the ways in which the states of one event differ."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Self

from actors.goals.discover.phrases import facts, holding, outline, sentences

LEAST_SAMPLES, MOST_SAMPLES = 16, 512
COVERING = 0.9
UNLIKELY = 3
"""Sentences that chance would have brought together so often must exclude each other."""
WELL_SAMPLED, LONG_LIST = 12, 4
"""Simple states have so many samples for each sentence, and no list so long that varies."""
MOST_LISTS = 16


class Variables:
    """Groups the sentences that take each other's place, as "It is dry." and "It is wet." do."""

    def __init__(self) -> None:
        self._seen: defaultdict[str, int] = defaultdict(int)
        """For each sentence, a bit for each sampled state that had it."""
        self._places: dict[str, int] = {}
        self._samples = 0
        self.facts: set[str] = set()
        """The facts that have held in any of the states."""
        self.are_simple = False
        """Whether `groups` found few, short sentences. Others would seem to matter by chance."""
        self._groups: list[list[str]] | None = []

    def add(self, states: Iterable[str]) -> None:
        for state in states if self._samples < MOST_SAMPLES else ():
            for place, sentence in enumerate(sentences(state)):
                self._places.setdefault(sentence, place)
                self._seen[sentence] |= 1 << self._samples
            self.facts |= holding(state)
            self._samples += 1
            self._groups = None

    def groups(self) -> list[list[str]]:
        """Returns the groups, commonest sentence first. "" stands for a state with none of them."""
        if self._groups is None:
            self._groups = self._find() if self._samples >= LEAST_SAMPLES else []
            are_few = len({*map(outline, self._seen)}) * WELL_SAMPLED <= self._samples
            self.are_simple = are_few and not any(map(_has_long_list, self._groups))
        return self._groups

    def export(self) -> dict[str, Any]:
        seen = {each: [self._places[each], f"{bits:x}"] for each, bits in self._seen.items()}
        return {"samples": self._samples, "sentences": seen}

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> Self:
        restored = cls()
        restored._samples, restored._groups = stored["samples"], None
        for sentence, (place, bits) in stored["sentences"].items():
            restored._places[sentence], restored._seen[sentence] = place, int(bits, 16)
            restored.facts |= holding(sentence)
        return restored

    def _find(self) -> list[list[str]]:
        covered: dict[str, int] = {}
        groups: dict[str, list[str]] = {}
        for sentence, states in sorted(self._seen.items(), key=lambda each: -each[1].bit_count()):
            first = next((e for e in groups if self._excludes(e, covered[e], sentence)), sentence)
            groups.setdefault(first, []).append(sentence)
            covered[first] = covered.get(first, 0) | states
        least = COVERING * self._samples
        whole = (group + [""] * (covered[e].bit_count() < least) for e, group in groups.items())
        return [each for each in whole if len(each) > 1]

    def _excludes(self, first: str, covered: int, sentence: str) -> bool:
        """Tells whether a sentence never comes with a group's, and that is more than chance."""
        states = self._seen[sentence]
        expected = covered.bit_count() * states.bit_count() / self._samples
        is_telling = expected >= UNLIKELY or self._places[first] == self._places[sentence]
        return is_telling and not covered & states


def is_listing(values: list[str]) -> bool:
    """Tells whether a variable is an ever-changing list, such as that of the things in view."""
    return len(values) > MOST_LISTS and _has_long_list(values)


def _has_long_list(values: list[str]) -> bool:
    return any(len(facts(each)) >= LONG_LIST for each in values)
