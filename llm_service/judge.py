"""The LLM as the judge of whether a caption achieves a goal."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from llm_service.client import LLMAccess, QueryClient
from llm_service.queries import YesNo
from llm_service.strategies.templates import Templates

MAX_LENGTH = 200
"""The judge reads so many characters of a caption or a goal."""


def judge_query(templates: Templates, caption: str, goal: str) -> YesNo:
    texts = {"event": caption, "goal": goal}
    asked = {name: " ".join(text[:MAX_LENGTH].split()) for name, text in texts.items()}
    return YesNo(*templates["judge"].options({}, asked, YesNo.goals))


@dataclass
class LLMJudge:
    """Asks the LLM, through the cache, if captions achieve goals. It pickles until called."""

    access: LLMAccess

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        """Tells whether each caption achieves its goal, waiting for the LLM if it has to."""
        queries = [judge_query(self.access.templates, *pair) for pair in pairs]
        answers = self._client.answers(queries)
        return [each.margin(answers) > 0 for each in queries]

    @cached_property
    def _client(self) -> QueryClient:
        return QueryClient(self.access)
