"""Keeps a run's catalogue, spends the LLM's budget on it, and issues the actors' `GoalBook`."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from actors.goals.book import GoalBook
from actors.rollout import WAIT_SECONDS, RolloutSpec
from learner.discovery.advisor import RELEVANT_FACTS, Advisor, Question
from learner.discovery.catalogue import Catalogue
from llm_service.client import QueryClient
from llm_service.queries import Exchange

FIRST_ROUND, ROUND_STEPS = 1024, 4096
INSTALMENTS, INSTALMENT_STEPS = 10, 750_000
"""The budget comes in so many parts: one at the start, and another over so many steps."""
LEAST_OPENING = 100
"""Enough to fit the stand-in."""
BATCH, LEAST_BATCH = 32, 8
SHOWN_ROWS = 200


class Curator:
    """Without an LLM, it is the control: every caption is a goal."""

    def __init__(self, spec: RolloutSpec) -> None:
        self.catalogue = Catalogue()
        self.book = GoalBook()
        self.rows: list[dict[str, Any]] = []
        """The goals and the commonest other captions, for the live page."""
        self._budget = spec.goals.budget
        self._advisor: Advisor | None = None
        if spec.llm and spec.similarity:
            self._advisor = Advisor(spec, spec.llm, spec.similarity)
            self._client = QueryClient(spec.llm)
        self._asking: list[Question] = []
        self._due = FIRST_ROUND
        self._explained: set[str] = set()

    @property
    def holds_actors(self) -> bool:
        """While the first instalment lasts, since nothing could stand in for the LLM yet."""
        return bool(self._asking) and self.catalogue.questions + LEAST_BATCH <= self._allowance(0)

    def advance(self, steps: int) -> None:
        """It waits for the LLM only while it `holds_actors`, and then briefly."""
        if steps >= self._due and not self._asking:
            self._due = steps + ROUND_STEPS
            self._next_round(steps)
        if self._asking:  # a batch at a time, so that the caller can report, or stop
            answers, _ = self._client.poll(each.query for each in self._asking)
            if all(each.query in answers for each in self._asking):
                for each in self._asking:
                    each.take(answers[each.query])
                self.catalogue.questions += len(self._asking)
                self._next_round(steps)
            elif self.holds_actors:
                self._client.wait(WAIT_SECONDS)

    def restore(self, stored: dict[str, Any]) -> None:
        self.catalogue = Catalogue.restore(stored)
        self._publish()

    def new_exchanges(self, goals: Iterable[str]) -> dict[str, list[Exchange]]:
        """How the LLM graded those of `goals` that this has not been asked about before."""
        if not self._advisor or not (new := {*goals} - self._explained):
            return {}
        self._explained |= new
        graded = (e for e in self.catalogue.entries.values() if e.margin is not None)
        return {each.goal: [self._advisor.exchange(each)] for each in graded if each.goal in new}

    def explanation(self) -> str | None:
        """Why nothing pays, if captions have been met and none of them is a goal."""
        met = [each for each in self.catalogue.entries.values() if each.count]
        graded = sorted((e for e in met if e.grade is not None), key=lambda e: -(e.grade or 0))
        if met and not graded and self._advisor:
            return f"no goal has been reached: none of {len(met):,} captions has been graded yet."
        if not graded or any(each.verdict == "goal" for each in met):
            return None
        best = "; ".join(f"{each.text!r} ({each.grade:.2f})" for each in graded[:3])
        return (
            f"no goal has been reached: the LLM finds none of the {len(met):,} captions met so far "
            f"worth doing. A goal needs a grade above 0, and the nearest misses are {best}. "
            "Check the environment's `description`, and see `ellm discoveries`."
        )

    def _next_round(self, steps: int) -> None:
        catalogue = self.catalogue
        catalogue.split_log()
        catalogue.trim()
        if self._advisor:
            self._advisor.conclude(catalogue)
            left = self._allowance(steps) - catalogue.questions
            size = min(BATCH, left) if left >= LEAST_BATCH else 0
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
        self.book = self.catalogue.book(self.book.edition + 1)
        rows = self.catalogue.rows()
        self.rows = sorted(rows, key=lambda row: row["verdict"] != "goal")[:SHOWN_ROWS]
