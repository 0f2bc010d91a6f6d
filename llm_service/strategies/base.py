"""The interface of a goal strategy."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import Any

from ellm_common.errors import UserCodeError
from ellm_common.parts import Part
from llm_service.queries import Answers, Query, YesNo
from llm_service.settings import STRATEGY, GoalSettings
from llm_service.strategies.templates import Placeholders, Templates

MOST_TRIED = 64


class Strategy(Part, ABC):
    """Turns a state's caption into LLM queries, and their answers into goals.

    Each actor has one. The answers are batched and cached for it.
    """

    needs = ""
    """What it needs of an environment, in words for the error message."""
    asks_per_state = True
    """Whether each new caption may cost a prompt. If not, the cache can be filled beforehand."""
    placeholders: Mapping[str, Placeholders] = MappingProxyType({})
    """For each of its prompts, the required placeholders and the optional ones."""
    prompts: Mapping[str, str] = MappingProxyType({})
    """The text of those prompts, unless the environment or `goals.templates` has its own."""

    def __init__(self, settings: GoalSettings, templates: Templates, environment: Any) -> None:
        self.settings = settings
        """The run's `goals` settings."""
        self.templates = templates
        """The prompt templates, by name."""
        self.environment = environment
        """The run's `Environment`."""

    @classmethod
    def default_settings(cls, values: Mapping[str, Any]) -> Mapping[str, Any]:
        """Returns the settings that suit it better than the general defaults, by dotted key.

        Args:
            values: What the preset and the user have set, unchecked, which takes precedence.
        """
        return {}

    def suits(self) -> bool:
        """Tells whether the environment and its prompts have what it `needs`."""
        return True

    def check_caption(self, caption: str, name: str) -> None:
        """Raises an `InputError` for a caption that a person has typed in the wrong form.

        Args:
            caption: The caption of a state.
            name: What the error should call it.
        """

    @abstractmethod
    def queries(self, caption: str) -> Sequence[Query]:
        """Returns the questions that the LLM must answer for a state.

        Args:
            caption: The caption of the state.
        """

    def goals(self, caption: str, answers: Answers) -> Iterable[str]:
        """Returns a state's goals, which by default are all those in the answers.

        Args:
            caption: The caption of the state.
            answers: The LLM's answer to each of its `queries`.
        """
        queries = self.queries(caption)
        if any(isinstance(query, YesNo) for query in queries):
            raise UserCodeError("a YesNo names no goal: write goals(), and read its margin() there")
        return (goal for query in queries for goal in answers[query])

    def sources(self, caption: str, goal: str, answers: Answers) -> list[Query]:
        """Returns the queries that led to a goal, for the live page.

        Args:
            caption: The caption of the state.
            goal: One of its goals.
            answers: The LLM's answer to each of its `queries`.
        """
        queries = list(self.queries(caption))
        naming = [query for query in queries if goal in answers[query]]
        if naming:
            return naming
        own, needed = {query: answers[query] for query in queries}, []
        for query in queries[:MOST_TRIED]:
            with suppress(Exception):  # a strategy need not expect an answer that it never gets
                if goal not in self.goals(caption, own | {query: query.undecided}):
                    needed.append(query)
        return needed


def create_strategy(settings: GoalSettings, templates: Templates, environment: Any) -> Strategy:
    return STRATEGY.create(
        settings.strategy, settings.part_options, settings, templates, environment
    )
