"""The questions of `goals.strategy=discover`. They are the same in every environment."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ellm_common.errors import UserCodeError
from llm_service.queries import Completion, YesNo
from llm_service.strategies.templates import Templates, read_prompts

PROMPTS = read_prompts(Path(__file__).parent / "prompts")
PLACEHOLDERS = {
    "grade": (["event", "answer"], ["description"]),
    "relevant": (["goal", "fact", "answer"], ["description"]),
    "imagine": (["fact"], ["description", "actions"]),
}
MAX_LISTED_ACTIONS = 40
STEP_TOKENS = 10


class Questions:
    """Fills the prompts in, for one environment."""

    def __init__(self, templates: Templates, environment: Any) -> None:
        self.templates = templates
        self.environment = environment
        self._setting = {"description": " ".join(str(environment.description).split())}

    @property
    def action_names(self) -> Sequence[str]:
        names = self.environment.action_names or ()
        if not isinstance(names, list | tuple) or not all(isinstance(e, str) for e in names):
            raise UserCodeError(f"action_names must be a list of texts, not {names!r:.80}")
        return [" ".join(each.replace("_", " ").lower().split()) for each in names]

    def grade(self, event: str) -> YesNo:
        """Asks whether an event is a sensible thing to do."""
        return YesNo(*self.templates["grade"].options(self._setting, {"event": event}, YesNo.goals))

    def relevance(self, goal: str, fact: str) -> YesNo:
        """Asks whether a fact about the state makes it the time for a goal."""
        asked = {"goal": goal, "fact": fact}
        return YesNo(*self.templates["relevant"].options(self._setting, asked, YesNo.goals))

    def next_step(self, fact: str) -> Completion:
        names = self.action_names
        listed = ", ".join(names) if 0 < len(names) <= MAX_LISTED_ACTIONS else "any"
        fixed = self._setting | {"actions": listed}
        prefix, question, _ = self.templates["imagine"].fill(fixed, {"fact": fact})
        return Completion(prefix, question, max_tokens=STEP_TOKENS, stop="\n")
