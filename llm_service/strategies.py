"""The ways to ask for goals. A strategy turns a caption into the queries that answer it."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from llm_service.closed import Candidate, Closed
from llm_service.factored import Factored, Vocabulary
from llm_service.queries import Answers, Completion, Query
from llm_service.settings import GoalSettings
from llm_service.templates import PromptTemplate, Templates


class Subject(Protocol):
    """What the LLM is asked about."""

    vocabulary: Vocabulary | None

    def candidates(self, caption: str) -> Iterable[Candidate]: ...


class Strategy(Protocol):
    def queries(self, caption: str) -> list[Query]:
        """What the LLM must answer for this caption."""

    def goals(self, caption: str, answers: Answers) -> Iterator[str]:
        """What those answers come to. A goal may come twice."""


class OpenEnded:
    """The paper's way: the whole caption in, a free-form list out."""

    def __init__(
        self, settings: GoalSettings, template: PromptTemplate, words: Vocabulary | None
    ) -> None:
        self._settings = settings
        self._template = template
        verbs = words.thing_verbs + words.build_verbs + words.bare_actions if words else ()
        self._fixed = {"verbs": ", ".join(verbs)}

    def queries(self, caption: str) -> list[Query]:
        prefix, question, _ = self._template.fill(
            self._fixed, {"caption": " ".join(caption.split())}
        )
        return [Completion(prefix, question, self._settings.temperature, self._settings.max_tokens)]

    def goals(self, caption: str, answers: Answers) -> Iterator[str]:
        return iter(answers[self.queries(caption)[0]])


def create_strategy(settings: GoalSettings, templates: Templates, subject: Subject) -> Strategy:
    """The subject must have what the strategy needs."""
    if settings.strategy == "open":
        return OpenEnded(settings, templates["open"], subject.vocabulary)
    if settings.strategy == "closed":
        return Closed(settings, templates["closed"], subject.candidates)
    assert subject.vocabulary is not None
    return Factored(settings, templates, subject.vocabulary)
