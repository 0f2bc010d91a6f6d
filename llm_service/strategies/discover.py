"""The questions of `goals.strategy=discover`. They are the same in every environment."""

from collections.abc import Iterator, Sequence
from typing import Any

from ellm_common.errors import UserCodeError
from llm_service.queries import Answers, Completion, Query, YesNo
from llm_service.strategies.base import Strategy
from llm_service.strategies.phrases import facts

MAX_LISTED_ACTIONS = 40
STEP_TOKENS = 10


class Discover(Strategy):
    """As a plain strategy, it gives the imagined steps alone. A run's catalogue asks the rest."""

    needs = "a `description`"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._setting = {"description": " ".join(str(self.environment.description).split())}

    def suits(self) -> bool:
        return isinstance(self.environment.description, str) and bool(self._setting["description"])

    @property
    def action_names(self) -> Sequence[str]:
        names = self.environment.action_names or ()
        if not isinstance(names, list | tuple) or not all(isinstance(e, str) for e in names):
            raise UserCodeError(f"action_names must be a list of texts, not {names!r:.80}")
        return [" ".join(each.replace("_", " ").lower().split()) for each in names]

    def grade(self, event: str) -> YesNo:
        """Whether it is a sensible thing to do."""
        return YesNo(*self.templates["grade"].options(self._setting, {"event": event}, YesNo.goals))

    def relevance(self, goal: str, fact: str) -> YesNo:
        """Whether a fact about the state makes it the time for a goal."""
        asked = {"goal": goal, "fact": fact}
        return YesNo(*self.templates["relevant"].options(self._setting, asked, YesNo.goals))

    def next_step(self, fact: str) -> Completion:
        names = self.action_names
        listed = ", ".join(names) if 0 < len(names) <= MAX_LISTED_ACTIONS else "any"
        fixed = self._setting | {"actions": listed}
        prefix, question, _ = self.templates["imagine"].fill(fixed, {"fact": fact})
        return Completion(prefix, question, max_tokens=STEP_TOKENS, stop="\n")

    def queries(self, caption: str) -> list[Query]:
        return list(map(self.next_step, facts(caption)))

    def goals(self, caption: str, answers: Answers) -> Iterator[str]:
        return (goal for query in self.queries(caption) for goal in answers[query][:1])
