"""Chooses the questions to ask the LLM about a catalogue, and turns answers into verdicts."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from actors.envs.commands import command_number
from actors.envs.registry import load_environment
from actors.goals.discover.catalogue import MAX_FACTS, MAX_UNASKED, Catalogue, Entry, Fact
from actors.goals.discover.families import families, rarer, unite
from actors.goals.discover.grading import ANCHORS, rank
from actors.goals.discover.phrases import fold, outline
from actors.goals.discover.questions import Questions
from actors.goals.discover.stand_in import guess
from actors.goals.spec import GoalSpec
from llm_service.client import LLMAccess
from llm_service.judge import judge_query
from llm_service.queries import Exchange, Goals, Query, exchange
from reward_service.matchers import SHORTLISTED
from reward_service.similarity import Similarity
from reward_service.vector_cache import VectorCache

FIRST_GRADES = 144
"""This many grades are asked for first, since a goal may be demoted once its rivals are graded."""
CANDIDATE_FACTS, RELEVANT_FACTS = 3, 2
"""The LLM is asked about the facts that are nearest to a goal, and keeps some."""
CANDIDATE_CAPTIONS = 2
"""An imagined goal is compared with so many of the captions that are nearest to it."""


class Question(NamedTuple):
    query: Query
    take: Callable[[Goals], object]
    """The callback that puts the answer in the catalogue."""


class Advisor:
    def __init__(self, spec: GoalSpec, llm: LLMAccess, similarity: Similarity) -> None:
        self._spec, self._llm, self._similarity = spec, llm, similarity
        self._ask = Questions(llm.templates, load_environment(spec.env))
        self._action_names = self._ask.action_names
        envs = spec.description
        self._deeds = dict(zip_longest(envs.deeds, envs.caption_actions))
        room = 2 * (MAX_UNASKED + MAX_FACTS + llm.goals.part_options["budget"])
        self._vectors = VectorCache(similarity.embed, room)
        self._unanswered: set[Query] = set()
        """The queries that got neither Yes nor No. A resumed run asks them again."""

    def questions(self, catalogue: Catalogue) -> Iterator[Question]:
        """Yields the open questions, most pressing first. At least half are grades, if any wait."""
        return (each for each in self._open(catalogue) if each.query not in self._unanswered)

    def exchange(self, graded: Entry) -> Exchange:
        return exchange(self._ask.grade(graded.text), (str(graded.margin),))

    def conclude(self, catalogue: Catalogue) -> None:
        """Brings every verdict up to date."""
        entries = catalogue.commonest()
        for entry in entries:
            entry.grade = entry.verdict = entry.pays_as = None
        graded = [each for each in entries if each.margin is not None]
        rank(graded, catalogue.anchors)
        happened = {
            goal
            for each in graded
            for goal in each.achieves
            if each.achieves[goal] and each.verdict == "goal"
        }
        for members in self._families(catalogue):
            unite(members)
        for entry in (each for each in graded if not each.pays_as):
            replaced = not entry.count and entry.text in happened
            if entry.verdict == "goal" and (replaced or not catalogue.admit(entry)):
                entry.verdict = "neutral"
            if entry.verdict == "goal":
                facts = self._candidate_facts(catalogue, entry)
                facts.sort(key=lambda each: -entry.relevance.get(each, 0))
                entry.relevant_to = sorted(facts[:RELEVANT_FACTS])
        for entry in entries:
            if self._unanswered and self._ask.grade(entry.text) in self._unanswered:
                entry.verdict = "unknown"
        examples = [each for each in graded if each.count and each.grade is not None]
        guess(examples, [each for each in entries if each.count and not each.verdict], self._embed)

    def _open(self, catalogue: Catalogue) -> Iterator[Question]:
        for anchor in ANCHORS:
            if anchor not in catalogue.anchors:
                yield self._margin(self._ask.grade(anchor), catalogue.anchors, anchor)
        self._add_listed(catalogue)
        entries = catalogue.commonest()
        last = {each.text for members in self._families(catalogue) for each in rarer(members)}
        grades = (
            self._margin(self._ask.grade(each.text), vars(each), "margin")
            for each in sorted(entries, key=lambda each: each.text in last)
            if each.margin is None
        )
        yield from islice(grades, max(0, FIRST_GRADES - sum(e.margin is not None for e in entries)))
        others = self._relevance(catalogue, entries), self._imagining(catalogue)
        yield from _in_turn(grades, _in_turn(*others, self._matching(entries)))

    def _margin(self, query: Query, table: dict[str, float], key: str) -> Question:
        def take(answer: Goals) -> None:
            margin = float(answer[0])
            if math.isnan(margin):
                self._unanswered.add(query)
            else:
                table[key] = margin

        return Question(query, take)

    def _families(self, catalogue: Catalogue) -> list[list[Entry]]:
        """Groups similar captions. Listed deeds that are near-duplicates keep their own flags."""
        return families(catalogue, near_duplicates=not self._deeds)

    def _add_listed(self, catalogue: Catalogue) -> None:
        """Adds the listed deeds, or else the actions' names if one has occurred as a caption."""
        names = {name: action for action, name in enumerate(self._action_names)}
        met = (catalogue.entries.get(fold(each)) for each in names)
        named = any(each and each.count for each in met)
        for text, action in (self._deeds or (names if named else {})).items():
            catalogue.imagine(text, action)

    def _relevance(self, catalogue: Catalogue, entries: list[Entry]) -> Iterator[Question]:
        for entry in entries:
            if entry.verdict != "goal" or entry.pays_as:
                continue
            facts = self._candidate_facts(catalogue, entry)
            for fact in facts if len(facts) > RELEVANT_FACTS else ():
                if fact not in entry.relevance:
                    query = self._ask.relevance(entry.text, catalogue.facts[fact].text)
                    yield self._margin(query, entry.relevance, fact)

    def _candidate_facts(self, catalogue: Catalogue, entry: Entry) -> list[str]:
        """Returns the few facts that a goal may be relevant to, preferring its circumstances."""
        if entry.facts is None and entry.imagined_from:
            return [outline(entry.imagined_from)]
        if entry.facts == frozenset():  # it happens in states that have nothing in common
            return []
        facts = catalogue.circumstances(entry) or sorted(catalogue.facts)
        if len(facts) <= RELEVANT_FACTS:
            return facts
        vectors = self._embed([entry.text, *(catalogue.facts[each].text for each in facts)])
        nearest = (-vectors[1:] @ vectors[0]).argsort(kind="stable")[:CANDIDATE_FACTS]
        return [facts[each] for each in nearest]

    def _imagining(self, catalogue: Catalogue) -> Iterator[Question]:
        if self._deeds:  # nothing else can happen
            return
        for fact in sorted(catalogue.facts.values(), key=lambda each: -each.count):
            if not fact.asked:
                take = partial(self._take_step, catalogue, fact)
                yield Question(self._ask.next_step(fact.text), take)

    def _take_step(self, catalogue: Catalogue, fact: Fact, steps: Goals) -> None:
        fact.asked = True
        for step in steps[:1]:
            starts = [name for name in self._action_names if f"{step} ".startswith(f"{name} ")]
            action = self._action_names.index(max(starts, key=len)) if starts else None
            if self._spec.description.has_commands:
                action = command_number(step)
            catalogue.imagine(step, action, fact.text)

    def _matching(self, entries: list[Entry]) -> Iterator[Question]:
        """Matches imagined goals with real captions, yielding any questions for the judge."""
        goals = [e.text for e in entries if e.imagined_from and not e.count and e.verdict == "goal"]
        met = [e for e in entries if e.count and e.margin is not None and (e.grade or 0) > 0]
        if not goals or not met:
            return
        similarities = self._embed([each.text for each in met]) @ self._embed(goals).T
        ranks = (-similarities).argsort(0, kind="stable").argsort(0)
        shortlist = (ranks < CANDIDATE_CAPTIONS) & (similarities > SHORTLISTED)
        for row, column in np.argwhere(shortlist).tolist():
            entry, goal = met[row], goals[column]
            if goal in entry.achieves:
                continue
            if self._spec.reward.matcher == "judge":
                query = judge_query(self._llm.templates, entry.text, goal)
                yield Question(query, partial(_take_verdict, entry, goal))
            else:
                score = self._similarity.scores([entry.text], [goal]).item()
                entry.achieves[goal] = score > self._spec.threshold

    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        return np.stack(self._vectors(texts))


def _take_verdict(entry: Entry, goal: str, answer: Goals) -> None:
    entry.achieves[goal] = float(answer[0]) > 0


def _in_turn(*kinds: Iterator[Question]) -> Iterator[Question]:
    return filter(None, chain.from_iterable(zip_longest(*kinds)))
