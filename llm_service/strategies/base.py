"""The interface of a goal strategy."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from ellm_common.errors import UserCodeError
from ellm_common.parts import Part
from llm_service.queries import Answers, Query, YesNo
from llm_service.settings import STRATEGY, GoalSettings
from llm_service.strategies.templates import Templates

MOST_TRIED = 64


class Strategy(Part, ABC):
    """What `goals.strategy` names. It turns a caption into queries, and their answers into goals.

    Each actor has one. The answers are batched and cached for it.
    """

    needs = ""
    """What it wants of an environment, for the message if it does not suit one."""
    asks_per_state = True
    """Whether each new caption may cost a prompt. If not, the cache can be filled beforehand."""

    def __init__(self, settings: GoalSettings, templates: Templates, environment: Any) -> None:
        self.settings = settings
        self.templates = templates
        self.environment = environment

    def suits(self) -> bool:
        """Whether the environment and its prompts have what it `needs`."""
        return True

    def check_caption(self, caption: str, name: str) -> None:
        """Raises an `InputError` for a caption that a person has typed in the wrong form."""

    @abstractmethod
    def queries(self, caption: str) -> Sequence[Query]:
        """What the LLM must answer for this caption."""

    def goals(self, caption: str, answers: Answers) -> Iterable[str]:
        """What those answers come to. By default, all the goals in them. One may come twice."""
        queries = self.queries(caption)
        if any(isinstance(query, YesNo) for query in queries):
            raise UserCodeError("a YesNo names no goal: write goals(), and read its margin() there")
        return (goal for query in queries for goal in answers[query])

    def sources(self, caption: str, goal: str, answers: Answers) -> list[Query]:
        """For the live page: the queries whose answers name the goal, or else that it needs."""
        queries = list(self.queries(caption))
        if naming := [query for query in queries if goal in answers[query]]:
            return naming
        own, needed = {query: answers[query] for query in queries}, []
        for query in queries[:MOST_TRIED]:
            with suppress(Exception):  # a strategy need not expect an answer that it never gets
                if goal not in self.goals(caption, own | {query: query.undecided}):
                    needed.append(query)
        return needed


def create_strategy(settings: GoalSettings, templates: Templates, environment: Any) -> Strategy:
    return STRATEGY.create(settings.strategy, settings.options, settings, templates, environment)
