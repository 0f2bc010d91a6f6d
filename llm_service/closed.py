"""The paper's closed-form goals: one yes/no question for each candidate."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from llm_service.queries import Answers, Query, YesNo
from llm_service.settings import GoalSettings
from llm_service.templates import PromptTemplate

WORDS = ("Yes", "No")
_ROUNDING = 1e-6


class Candidate(NamedTuple):
    """It is a goal if the LLM gives `question` this `answer`."""

    goal: str
    question: str
    answer: bool = True
    rivals: tuple[str, ...] = ()
    """For `goals.calibration`: this question and others like it, of which few deserve a yes."""

    @classmethod
    def among(cls, questions: Mapping[str, str]) -> list["Candidate"]:
        """Goals whose questions are each other's rivals."""
        rivals = tuple(questions.values())
        return [cls(goal, question, True, rivals) for goal, question in questions.items()]


class Closed:
    def __init__(
        self,
        settings: GoalSettings,
        template: PromptTemplate,
        candidates: Callable[[str], Iterable[Candidate]],
    ) -> None:
        self._deviations = settings.calibration
        self._template = template
        self._candidates = lru_cache(maxsize=1024)(lambda caption: list(candidates(caption)))
        self._query = lru_cache(maxsize=16_384)(self._ask)

    def queries(self, caption: str) -> list[Query]:
        candidates = self._candidates(caption)
        questions = dict.fromkeys(each.question for each in candidates)
        for rivals in dict.fromkeys(map(self._rivals, candidates)):
            questions |= dict.fromkeys(rivals)
        return list(map(self._query, questions))

    def goals(self, caption: str, answers: Answers) -> Iterator[str]:
        candidates = self._candidates(caption)
        bars = {e: self._bar(e, answers) for e in set(map(self._rivals, candidates))}
        for each in candidates:
            if (self._margin(each.question, answers) > bars[self._rivals(each)]) == each.answer:
                yield each.goal

    def _rivals(self, candidate: Candidate) -> tuple[str, ...]:
        return () if self._deviations is None else tuple(candidate.rivals)

    def _bar(self, rivals: tuple[str, ...], answers: Answers) -> float:
        """What log P(Yes) - log P(No) must exceed. A bias that all the rivals share drops out."""
        margins = [self._margin(each, answers) for each in rivals]
        if self._deviations is None or len(set(margins)) < 2:
            return 0.0
        return float(np.mean(margins) + self._deviations * np.std(margins)) - _ROUNDING

    def _margin(self, question: str, answers: Answers) -> float:
        return float(answers[self._query(question)][0])

    def _ask(self, question: str) -> YesNo:
        asked = {"question": " ".join(question.split())}
        return YesNo(*self._template.options({}, asked, WORDS), goals=WORDS, min_probability=0.5)
