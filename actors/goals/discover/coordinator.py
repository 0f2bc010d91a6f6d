"""Keeps a run's catalogue, spends the LLM's budget on it, and issues the actors' `GoalTable`."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from actors.goals.adaptive import Coordinator
from actors.goals.discover.advisor import RELEVANT_FACTS, Advisor, Question
from actors.goals.discover.catalogue import Catalogue
from actors.goals.discover.explanation import distrust, why_unpaid
from actors.goals.discover.table import Counts, GoalTable
from actors.goals.spec import GoalSpec
from llm_service.client import WAIT_SECONDS
from llm_service.queries import Exchange

FIRST_ROUND, ROUND_STEPS = 1024, 4096
INSTALMENTS, INSTALMENT_STEPS = 10, 750_000
"""The budget comes in this many parts: one at the start, and one more per so many steps."""
LEAST_OPENING = 100
"""The fewest questions allowed at the start, which are enough to fit the stand-in model."""
BATCH, LEAST_BATCH = 32, 8
SHOWN_ROWS = 200


class DiscoveryCoordinator(Coordinator):
    """Grades captions with the LLM. Without one, it is the control: every caption is a goal."""

    def __init__(self, spec: GoalSpec) -> None:
        super().__init__(spec)
        self.catalogue = Catalogue()
        self.broadcast = GoalTable()
        self._budget = self.options.budget
        self._advisor: Advisor | None = None
        if spec.llm and spec.similarity:
            self._advisor = Advisor(spec, spec.llm, spec.similarity)
        self._asking: list[Question] = []
        self._due = FIRST_ROUND
        self._explained: set[str] = set()
        self._reached_goal = False

    def rows(self) -> list[dict[str, Any]]:
        """Returns the rows for the live page: the goals, then the commonest other captions."""
        entries = sorted(self.catalogue.commonest(), key=lambda each: each.verdict != "goal")
        return self.catalogue.rows(entries[:SHOWN_ROWS])

    @classmethod
    def describe(cls, stored: Mapping[str, Any]) -> dict[str, Any]:
        catalogue = Catalogue.restore(stored)
        totals = {"questions": catalogue.questions, "by_sentence": catalogue.by_sentence}
        return totals | {"captions": catalogue.rows()}

    def export(self) -> dict[str, Any]:
        return self.catalogue.export()

    @property
    def holds_actors(self) -> bool:  # type: ignore[override]
        """Whether the budget's first part is still being asked, so no stand-in exists yet."""
        return bool(self._asking) and self.catalogue.questions + LEAST_BATCH <= self._allowance(0)

    def add(self, notes: Counts) -> None:
        self.catalogue.add(notes)
        self._reached_goal |= notes.reached_goal
        self.is_finished = False

    def advance(self, steps: int) -> None:
        """Asks what is due and takes the answers. It waits, briefly, only if `holds_actors`."""
        if steps >= self._due and not self._asking:
            self._due = steps + ROUND_STEPS
            self._next_round(steps, LEAST_BATCH)
        if self._asking and self._take_answers(wait=self.holds_actors):
            self._next_round(steps, LEAST_BATCH)

    def finish(self, steps: int) -> None:
        """Asks what the budget still allows, at the end of a run. Call it until `is_finished`."""
        if not self._asking or self._take_answers(wait=True):
            self._next_round(steps, least_batch=1)
        if not self._asking:
            for entry in self.catalogue.entries.values():
                entry.verdict = entry.verdict or "unknown"
            self.is_finished = True

    def restore(self, stored: Mapping[str, Any]) -> None:
        self.catalogue = Catalogue.restore(stored)
        self._publish()

    def resume(self, stored: Mapping[str, Any]) -> None:
        """Restores a catalogue that is to grow further."""
        self.catalogue = Catalogue.restore(stored)
        has_verdicts = all(each.verdict for each in self.catalogue.entries.values())
        self.is_finished = has_verdicts or self.catalogue.by_outline  # an older run ends as it did
        self.catalogue.reopen()
        self._reached_goal = any(each.paid for each in self.catalogue.entries.values())
        self._publish()

    def new_exchanges(self, goals: Iterable[str]) -> dict[str, list[Exchange]]:
        """Returns how the LLM graded each of `goals`, except those already reported."""
        if not self._advisor:
            return {}
        new = {*goals} - self._explained
        if not new:
            return {}
        self._explained |= new
        graded = (e for e in self.catalogue.entries.values() if e.margin is not None)
        return {each.goal: [self._advisor.exchange(each)] for each in graded if each.goal in new}

    def explanation(self) -> str | None:
        """Says why nothing pays, unless the actors have reached a goal that should have."""
        return why_unpaid(self.catalogue, self._reached_goal)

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
        catalogue.split_log()
        catalogue.trim()
        if self._advisor:
            self._advisor.conclude(catalogue)
            self.fault = distrust(catalogue)
            left = self._allowance(steps) - catalogue.questions
            size = min(BATCH, left) if left >= least_batch else 0
            self._asking = list(islice(self._advisor.questions(catalogue), size))
        else:
            self._welcome_all()
        self._publish()

    def _allowance(self, steps: int) -> int:
        share = (1 + steps / INSTALMENT_STEPS) / INSTALMENTS
        return min(self._budget, max(LEAST_OPENING, int(share * self._budget)))

    def _welcome_all(self) -> None:
        facts = self.catalogue.facts
        for entry in self.catalogue.commonest():
            if self.catalogue.admit(entry):
                held = sorted(self.catalogue.circumstances(entry), key=lambda e: facts[e].count)
                entry.verdict, entry.relevant_to = "goal", held[:RELEVANT_FACTS]

    def _publish(self) -> None:
        self.broadcast = self.catalogue.table(self.broadcast.edition + 1)
