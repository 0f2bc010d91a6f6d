"""The paper's closed-form goals: one yes/no question for each candidate."""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

import ellm_common.settings
from ellm_common.errors import UserCodeError
from llm_service.queries import CERTAIN, Answers, Query, YesNo
from llm_service.strategies.base import Strategy

_ROUNDING = 1e-6


class Candidate(NamedTuple):
    """A possible goal for `goals.strategy=closed`, with the yes/no question that decides it."""

    goal: str
    """The goal's text."""
    question: str
    """The question put to the LLM."""
    answer: bool = True
    """The answer that makes it a goal: True for yes."""
    rivals: tuple[str, ...] = ()
    """For `goals.calibration`: this question and others like it, of which few deserve a yes."""

    @classmethod
    def among(cls, questions: Mapping[str, str]) -> list["Candidate"]:
        """Returns candidates that are each other's rivals, for `goals.calibration`.

        Args:
            questions: The question for each goal.
        """
        rivals = tuple(questions.values())
        return [cls(goal, question, True, rivals) for goal, question in questions.items()]


class Closed(Strategy):
    needs = "the method `candidates`"
    asks_per_state = False
    placeholders = MappingProxyType({"closed": (["question", "answer"], [])})

    class Options(ellm_common.settings.Options):
        calibration: float | None = Field(default=None, ge=-5, le=5)
        """If set, a yes must be so many standard deviations above the mean of its rivals."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._deviations = self.options.calibration
        self.candidates = lru_cache(maxsize=1024)(self._find_candidates)
        self._query = lru_cache(maxsize=16_384)(self._ask)

    def suits(self) -> bool:
        return hasattr(self.environment, "candidates")

    def queries(self, caption: str) -> list[Query]:
        candidates = self.candidates(caption)
        questions = dict.fromkeys(each.question for each in candidates)
        for rivals in dict.fromkeys(map(self._rivals, candidates)):
            questions |= dict.fromkeys(rivals)
        return list(map(self._query, questions))

    def goals(self, caption: str, answers: Answers) -> Iterator[str]:
        candidates = self.candidates(caption)
        bars = {e: self._bar(e, answers) for e in set(map(self._rivals, candidates))}
        for each in candidates:
            margin = self._query(each.question).margin(answers)
            says_yes = margin > bars[self._rivals(each)]
            if says_yes == each.answer and not math.isnan(margin):
                yield each.goal

    def sources(self, caption: str, goal: str, answers: Answers) -> list[Query]:
        return [self._query(e.question) for e in self.candidates(caption) if e.goal == goal]

    def _rivals(self, candidate: Candidate) -> tuple[str, ...]:
        return () if self._deviations is None else tuple(candidate.rivals)

    def _bar(self, rivals: tuple[str, ...], answers: Answers) -> float:
        """Returns the margin that a yes must exceed. A bias that all the rivals share drops out."""
        margins = [self._query(each).margin(answers) for each in rivals]
        answered = [each for each in margins if not math.isnan(each)]
        widest = max((abs(each) for each in answered if abs(each) < CERTAIN), default=0)
        bounded = np.clip(answered, -widest, widest)
        if self._deviations is None or len(set(bounded)) < 2:
            return 0.0
        bar = float(bounded.mean() + self._deviations * bounded.std()) - _ROUNDING
        # The rival without an answer may be the one that deserves the yes.
        return bar if len(answered) == len(margins) else max(bar, 0.0)

    def _find_candidates(self, caption: str) -> list[Candidate]:
        found = list(self.environment.candidates(caption))
        others = [each for each in found if not isinstance(each, Candidate)]
        if others:
            raise UserCodeError(f"candidates() must give ellm.Candidate, not {others[0]!r:.80}")
        return found

    def _ask(self, question: str) -> YesNo:
        asked = {"question": " ".join(question.split())}
        return YesNo(*self.templates["closed"].options({}, asked, YesNo.goals))
