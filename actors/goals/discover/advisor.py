"""Chooses the questions to ask the LLM about a catalogue, and puts the answers in it."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, zip_longest
from typing import NamedTuple

from actors.envs.description import EnvDescription
from actors.goals.discover.catalogue import Catalogue, Entry, Fact
from actors.goals.discover.grading import ANCHORS
from actors.goals.discover.judgement import Judgement
from actors.goals.discover.phrases import fold
from actors.goals.discover.questions import Questions
from llm_service.queries import Goals, Query


class Question(NamedTuple):
    query: Query
    take: Callable[[Goals], object]
    """The callback that puts the answer in the catalogue."""


class Advisor:
    def __init__(self, ask: Questions, envs: EnvDescription) -> None:
        self._ask = ask
        self._action_names = ask.action_names
        self._deeds = dict(zip_longest(envs.deeds, envs.caption_actions))
        self._unanswered: set[Query] = set()
        """The queries that got neither Yes nor No. A resumed run asks them again."""

    def questions(self, catalogue: Catalogue, judgement: Judgement | None) -> Iterator[Question]:
        """Yields the open questions: first the plain grades, with the commonest events first."""
        self._add_listed(catalogue)
        entries = catalogue.commonest()
        anchors = (
            self._margin(self._ask.grade(each), catalogue.anchors, each)
            for each in ANCHORS
            if each not in catalogue.anchors
        )
        grades = (
            self._margin(self._ask.grade(each.text), vars(each), "margin")
            for each in entries
            if each.margin is None
        )
        situations = self._situations(entries, judgement) if judgement else ()
        questions = chain(anchors, grades, self._imagining(catalogue), situations)
        return (each for each in questions if each.query not in self._unanswered)

    def was_refused(self, entry: Entry) -> bool:
        return bool(self._unanswered) and self._ask.grade(entry.text) in self._unanswered

    def _situations(self, entries: list[Entry], judgement: Judgement) -> Iterator[Question]:
        for entry in (each for each in entries if each.graded_by == "llm"):
            sentences, both_ways = judgement.wanted_sentences(entry)
            for sentence in sentences:
                if sentence not in entry.sensible:
                    query = self._ask.grade(entry.text, sentence)
                    yield self._margin(query, entry.sensible, sentence, entry.margin)
                if both_ways and sentence not in entry.because:
                    reason = self._ask.because(entry.text, sentence)
                    yield self._margin(reason, entry.because, sentence, 0.0)

    def _margin(
        self, query: Query, table: dict[str, float], key: str, if_unclear: float | None = None
    ) -> Question:
        def take(answer: Goals) -> None:
            margin = if_unclear if math.isnan(float(answer[0])) else float(answer[0])
            if margin is None:
                self._unanswered.add(query)
            else:
                table[key] = margin

        return Question(query, take)

    def _add_listed(self, catalogue: Catalogue) -> None:
        """Adds the listed deeds, or else the actions' names if one has occurred as a caption."""
        names = {name: action for action, name in enumerate(self._action_names)}
        met = (catalogue.entries.get(fold(each)) for each in names)
        named = any(each and each.count for each in met)
        for text, action in (self._deeds or (names if named else {})).items():
            catalogue.imagine(text, action)

    def _imagining(self, catalogue: Catalogue) -> Iterator[Question]:
        """Asks for next steps, which tell exploration what action to try where."""
        if self._deeds or not self._action_names:
            return
        for fact in sorted(catalogue.facts.values(), key=lambda each: -each.count):
            if not fact.asked:
                take = partial(self._take_step, catalogue, fact)
                yield Question(self._ask.next_step(fact.text), take)

    def _take_step(self, catalogue: Catalogue, fact: Fact, steps: Goals) -> None:
        fact.asked = True
        for step in steps[:1]:
            starts = [name for name in self._action_names if f"{step} ".startswith(f"{name} ")]
            if starts:
                catalogue.imagine(step, self._action_names.index(max(starts, key=len)), fact.text)
