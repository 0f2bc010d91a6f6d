"""The questions of `goals.strategy=discover`. They are the same in every environment."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from ellm_common.errors import UserCodeError
from llm_service.queries import Completion, Odds, YesNo
from llm_service.strategies.templates import PromptTemplate, Templates, read_prompts

PROMPTS = read_prompts(Path(__file__).parent / "prompts")
PLACEHOLDERS = {
    "grade": (["event", "answer"], ["description", "situation"]),
    "because": (["event", "answer"], ["description"]),
    "imagine": (["fact"], ["description", "actions"]),
}
MAX_LISTED_ACTIONS = 40
STEP_TOKENS = 10


class Questions:
    """Fills the prompts in, for one environment."""

    def __init__(self, templates: Templates, description: str, action_names: object = ()) -> None:
        self._templates = templates
        self._setting = {"description": " ".join(str(description).split())}
        self._action_names = action_names or ()
        self.grade = lru_cache(maxsize=4096)(self._grade)

    def export(self) -> dict[str, str]:
        """Returns what it takes to word the questions about grades again."""
        return self._setting | {name: self._templates[name].text for name in ("grade", "because")}

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> Self:
        return cls({name: PromptTemplate(stored[name]) for name in stored}, stored["description"])

    @property
    def action_names(self) -> Sequence[str]:
        names = self._action_names
        if not isinstance(names, list | tuple) or not all(isinstance(e, str) for e in names):
            raise UserCodeError(f"action_names must be a list of texts, not {names!r:.80}")
        return [" ".join(each.replace("_", " ").lower().split()) for each in names]

    def _grade(self, event: str, sentence: str = "") -> YesNo:
        """Asks whether an event is a sensible thing to do, at all or where a sentence holds."""
        asked = {"situation": sentence and f"Situation: {sentence}\n", "event": event}
        return YesNo(*self._templates["grade"].options({}, self._setting | asked, YesNo.goals))

    def because(self, event: str, sentence: str) -> Odds:
        """Asks whether a sentence reads as a reason for an event, or as one against it."""
        clause = (sentence[:1].lower() + sentence[1:]).rstrip(".!?;")
        ends = f" because {clause}.", f", even though {clause}."
        parts = self._templates["because"].options(
            self._setting, {"event": event.rstrip(".!")}, ends
        )
        return Odds(*parts, ("because", "even though"))

    def next_step(self, fact: str) -> Completion:
        names = self.action_names
        listed = ", ".join(names) if 0 < len(names) <= MAX_LISTED_ACTIONS else "any"
        fixed = self._setting | {"actions": listed}
        prefix, question, _ = self._templates["imagine"].fill(fixed, {"fact": fact})
        return Completion(prefix, question, max_tokens=STEP_TOKENS, stop="\n")
