"""Keeps a run's catalogue, spends the LLM's budget on it, and issues the actors' `GoalTable`."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from actors.envs.registry import load_environment
from actors.goals.adaptive import Coordinator
from actors.goals.discover import explanation
from actors.goals.discover.advisor import Advisor, Question
from actors.goals.discover.catalogue import MAX_FACTS, MAX_UNASKED, Catalogue, Entry, is_wanted
from actors.goals.discover.grading import DOUBT, Scale
from actors.goals.discover.judgement import Judgement, shuffle
from actors.goals.discover.notes import Notes
from actors.goals.discover.options import DEFAULTS, users_grade
from actors.goals.discover.phrases import fact_key
from actors.goals.discover.questions import Questions
from actors.goals.discover.table import GoalTable
from actors.goals.methods import METHOD
from actors.goals.sources import ShuffledGoals
from actors.goals.spec import GoalSpec
from llm_service.client import WAIT_SECONDS
from llm_service.queries import Exchange
from reward_service.vector_cache import VectorCache

FIRST_ROUND, ROUND_STEPS = 1024, 4096
OPENING, HALFWAY_STEPS = 1 / 3, 100_000
"""This share of the budget is free at once, and half of the rest after so many steps."""
BATCH, LEAST_BATCH = 64, 8
RELEVANT_FACTS = 3
SHOWN_ROWS = 200


class DiscoveryCoordinator(Coordinator):
    """Grades captions with the LLM. Without one, it is the control: every grade is 1."""

    def __init__(self, spec: GoalSpec) -> None:
        super().__init__(spec)
        self.catalogue = Catalogue()
        self.broadcast = GoalTable(users_grades=self.options.grades)
        self._ask: Questions | None = None
        self._advisor: Advisor | None = None
        if spec.llm:
            environment = load_environment(spec.env)
            ask = Questions(spec.llm.templates, environment.description, environment.action_names)
            self._ask, self._advisor = ask, Advisor(ask, spec.description)
        room = 4 * (MAX_UNASKED + MAX_FACTS + self.options.budget)
        self._vectors = VectorCache(spec.similarity.embed, room) if spec.similarity else None
        self._asking: list[Question] = []
        self._due = FIRST_ROUND
        self._explained: set[str] = set()
        self._was_due = False

    def rows(self) -> list[dict[str, Any]]:
        """Returns the rows for the live page: the goals, then the commonest other captions."""
        entries = sorted(self.catalogue.commonest(), key=lambda each: each.best_grade <= 0)
        terms = self.catalogue, self.spec.reward.penalty, self._ask
        return [explanation.row(each, *terms) for each in entries[:SHOWN_ROWS]]

    @classmethod
    def describe(cls, stored: Mapping[str, Any]) -> dict[str, Any]:
        catalogue, wording = Catalogue.restore(stored), stored.get("wording")
        penalty = stored.get("penalty", DEFAULTS["reward.penalty"])
        terms = catalogue, penalty, Questions.restore(wording) if wording else None
        rows = [explanation.row(each, *terms) for each in catalogue.commonest()]
        return {"questions": catalogue.questions, "captions": rows}

    def export(self) -> dict[str, Any]:
        wording = self._ask and self._ask.export()
        return self.catalogue.export() | {"penalty": self.spec.reward.penalty, "wording": wording}

    @property
    def holds_actors(self) -> bool:  # type: ignore[override]
        """Whether the budget's first part is still being asked."""
        return bool(self._asking) and self.catalogue.questions + LEAST_BATCH <= self._allowance(0)

    def add(self, notes: Notes) -> None:
        self.catalogue.add(notes)
        self._was_due |= notes.was_due
        self.is_finished = False

    def advance(self, steps: int) -> None:
        """Asks what is due and takes the answers. It waits, briefly, only if `holds_actors`."""
        if steps >= self._due and not self._asking:
            self._due = steps + min(steps, ROUND_STEPS)
            self._next_round(steps, LEAST_BATCH)
        if self._asking and self._take_answers(wait=self.holds_actors):
            self._next_round(steps, LEAST_BATCH)

    def finish(self, steps: int) -> None:
        """Asks what the budget still allows, at the end of a run. Call it until `is_finished`."""
        if not self._asking or self._take_answers(wait=True):
            self._next_round(steps, least_batch=1)
        self.is_finished = not self._asking

    def restore(self, stored: Mapping[str, Any]) -> None:
        self.catalogue = Catalogue.restore(stored)
        self.is_finished = all(e.grade is not None for e in self.catalogue.commonest() if e.count)
        self._overrule()
        self._publish()

    def worth(self, caption: str, state: str) -> float:
        return self.broadcast.event(caption).worth_in(state)

    def new_exchanges(self, goals: Iterable[str]) -> dict[str, list[Exchange]]:
        """Returns how the LLM graded each of `goals`, except those already reported."""
        new = {*goals} - self._explained
        if not (new and self._advisor):
            return {}
        self._explained |= new
        entries = (each for each in self.catalogue.entries.values() if each.goal in new)
        return {each.goal: explanation.exchanges(each, self._ask, []) for each in entries}

    def explanation(self) -> str | None:
        """Says why nothing pays, unless the actors have done something that should have."""
        has_paid = self._was_due or any(each.paid for each in self.catalogue.entries.values())
        cause = None if has_paid else explanation.why_unpaid(self.catalogue)
        return cause and f"no goal has been reached: {cause}"

    def _take_answers(self, *, wait: bool) -> bool:
        """Returns whether the batch is answered. It never waits long, so the caller can stop."""
        answers, _ = self.llm.poll(each.query for each in self._asking)
        if not all(each.query in answers for each in self._asking):
            if wait:
                self.llm.wait(WAIT_SECONDS)
            return False
        for each in self._asking:
            each.take(answers[each.query])
        self.catalogue.questions += len(self._asking)
        return True

    def _next_round(self, steps: int, least_batch: int) -> None:
        catalogue = self.catalogue
        catalogue.trim()
        judgement = self._grade()
        self._overrule()
        for entry in filter(is_wanted, catalogue.commonest()):
            catalogue.admit(entry)
            entry.relevant_to = self._relevant_facts(entry)
        self._publish()
        if self._advisor:
            self.fault = explanation.distrust(catalogue)
            left = self._allowance(steps) - catalogue.questions
            size = min(BATCH, left) if left >= least_batch else 0
            self._asking = list(islice(self._advisor.questions(catalogue, judgement), size))

    def _grade(self) -> Judgement | None:
        """Brings every grade up to date. Returns None unless the LLM's can be trusted."""
        entries, scale = self.catalogue.commonest(), Scale.fit(self.catalogue.anchors)
        for entry in entries:
            entry.outdone_by, entry.doubt = None, DOUBT if self.spec.reward.game_weight else 0.0
            entry.grade, entry.graded_by = (None, None) if self._advisor else (1, "control")
        if not (self._advisor and scale):
            return None
        judgement = Judgement(self.catalogue, scale, self._embed)
        judgement.grade_all()
        for entry in filter(self._advisor.was_refused, entries):
            entry.grade = entry.graded_by = None
        if METHOD.load(self.spec.method).goals is ShuffledGoals:
            shuffle(entries, self.spec.seed)
        return judgement

    def _relevant_facts(self, entry: Entry) -> list[str]:
        """Returns the few facts under which a goal is worth trying: its circumstances, if known."""
        known = self.catalogue.facts
        if entry.imagined_from and not entry.count:
            return [fact_key(entry.imagined_from)]
        facts = self.catalogue.circumstances(entry) if entry.count else sorted(known)
        if len(facts) <= 1:
            return facts
        vectors = self._embed([entry.text, *(known[each].text for each in facts)])
        nearest = (-vectors[1:] @ vectors[0]).argsort(kind="stable")
        return sorted(facts[each] for each in nearest[: RELEVANT_FACTS - bool(entry.count)])

    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        assert self._vectors is not None
        return self._vectors.stacked(texts)

    def _allowance(self, steps: int) -> int:
        share = OPENING + (1 - OPENING) * steps / (steps + HALFWAY_STEPS)
        return max(int(share * self.options.budget), min(self.options.budget, 100))

    def _overrule(self) -> None:
        grades = self.options.grades
        for entry in self.catalogue.entries.values() if grades else ():
            grade = users_grade(grades, entry.text)
            if grade is not None:
                entry.grade, entry.graded_by, entry.situations = grade, "user", {}

    def _publish(self) -> None:
        self.broadcast = self.catalogue.table(self.broadcast.edition + 1, self.options.grades)
