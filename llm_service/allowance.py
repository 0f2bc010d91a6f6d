"""The bound on how often a run, or another command, may ask the model."""

import sys
from dataclasses import dataclass

from llm_service.errors import LLMRefusedError
from llm_service.settings import LLMSettings

PAID_QUERIES = 10_000
"""The default bound for a paid service. Discovered goals ask up to 3,000 questions by default."""


@dataclass
class Allowance:
    limit: int | None = None
    earlier: int = 0
    """What the run spent before this service started."""
    spent: int = 0

    @property
    def left(self) -> int:
        if self.limit is None:
            return sys.maxsize
        return max(0, self.limit - self.earlier - self.spent)

    def spend(self, count: int = 1) -> None:
        if count > self.left:
            raise self.refusal()
        self.spent += count

    def refusal(self) -> LLMRefusedError:
        larger = max(2 * (self.earlier + self.spent), 100)
        return LLMRefusedError(
            f"the LLM would be asked more than llm.max_queries={self.limit} times; to allow more, "
            f"add --set llm.max_queries={larger}"
        )


def query_limit(settings: LLMSettings, api_key: str | None) -> int | None:
    """Returns `llm.max_queries`, or its default. A service with a key or HTTPS counts as paid."""
    if settings.max_queries is not None:
        return settings.max_queries
    is_service = settings.url is not None or ":" in settings.backend
    is_paid = bool(api_key) or str(settings.url).lower().startswith("https:")
    return PAID_QUERIES if is_service and is_paid else None
