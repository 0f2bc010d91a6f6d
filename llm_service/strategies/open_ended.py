"""The paper's open-ended goals: the whole caption in, a free-form list out."""

from ellm_common.errors import UserCodeError
from llm_service.queries import Completion, Query
from llm_service.strategies.base import Strategy


class OpenEnded(Strategy):
    needs = "the prompt `open`"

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
        return [Completion(prefix, question, self.settings.temperature, self.settings.max_tokens)]
