"""The paper's open-ended goals: the whole caption in, a free-form list out."""

from types import MappingProxyType

from pydantic import Field

import ellm_common.settings
from ellm_common.errors import UserCodeError
from llm_service.queries import Completion, Query
from llm_service.strategies.base import Strategy


class OpenEnded(Strategy):
    needs = "the prompt `open`"
    placeholders = MappingProxyType({"open": (["caption"], ["verbs"])})

    class Options(ellm_common.settings.Options):
        temperature: float = Field(default=0.1, ge=0, le=2)
        """The sampling temperature. The draw is seeded by the prompt."""
        max_tokens: int = Field(default=200, ge=1, le=4096)
        """The longest reply."""

    def suits(self) -> bool:
        prompt = self.templates.get("open")
        if prompt and "$verbs" in prompt.text and not self.environment.vocabulary:
            raise UserCodeError("the prompt 'open' uses $verbs, which needs a `vocabulary`")
        return prompt is not None

    def queries(self, caption: str) -> list[Query]:
        words = self.environment.vocabulary
        verbs = words.thing_verbs + words.build_verbs + words.bare_actions if words else ()
        prefix, question, _ = self.templates["open"].fill(
            {"verbs": ", ".join(verbs)}, {"caption": " ".join(caption.split())}
        )
        return [Completion(prefix, question, self.options.temperature, self.options.max_tokens)]
