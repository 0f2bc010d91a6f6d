"""Makes sure that a server's answers come from the model whose name they are cached under."""

import re
from collections.abc import Awaitable, Callable

from llm_service.backends.http.connection import Connection
from llm_service.backends.http.faults import GarbledError, ServerFaultError
from llm_service.errors import LLMError, LLMRefusedError

NO_SUCH_MODEL = "ellm-no-such-model"
MOST_LISTED = 30
_SUFFIXES = re.compile(r"(:latest|\.gguf|-\d{4}-?\d\d-?\d\d)$")


class OtherModelError(LLMRefusedError):
    """The server ignores the model's name, and answers with another model."""

    served: str | None = None


class NameCheck:
    """Checks whether a model name that the server does not list or repeat is an alias or ignored.

    A request for a model that cannot exist tells the two apart.
    """

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._name = name
        self._reported: str | None = None
        """What the server has called the model in its answers so far."""
        self._is_alias = False

    def check_unchanged(self, reported: str | None) -> None:
        """Raises a retryable error if another model answers, as a gateway's fallback may."""
        if reported and self._reported and not self._knows(reported):
            raise LLMError(f"{self._connection.url} answered with {reported}, not {self._name}")

    async def confirm(
        self, reported: str | None, ask_for: Callable[[str], Awaitable[str | None]]
    ) -> None:
        """Raises unless the answer was the model's own. `ask_for` returns who answers to a name."""
        connection = self._connection
        if len(connection.models) == 1:  # it may have been restarted with another
            await connection.list_again()
        is_listed = not connection.models or any(map(self._is_own, connection.models))
        is_repeated = not reported or self._is_own(reported)
        if not (self._is_alias or (is_listed and is_repeated)):
            await self._check_alias(reported, ask_for)
        self.check_unchanged(reported)  # another answer may have come in the meantime
        self._reported = self._reported or reported

    async def _check_alias(
        self, reported: str | None, ask_for: Callable[[str], Awaitable[str | None]]
    ) -> None:
        try:
            served = await ask_for(NO_SUCH_MODEL)
        except (LLMRefusedError, GarbledError, ServerFaultError):
            self._is_alias = True
            return
        listed, url = self._connection.models, self._connection.url
        if served in (None, NO_SUCH_MODEL):
            served = listed[0] if len(listed) == 1 else None
        elif served != reported or self._is_own(served):  # only unknown names get that model
            self._is_alias = True
            return
        if served is None:
            raise OtherModelError(f"{url} has no {self._name}; {listing(self._connection)}")
        error = OtherModelError(
            f"{url} answers with {served}, not {self._name}; serve {self._name} there again, or "
            f"start a new run with llm.model={served}"
        )
        error.served = served
        raise error

    def _knows(self, name: str) -> bool:
        return self._is_own(name) or same_model(name, str(self._reported))

    def _is_own(self, name: str) -> bool:
        return same_model(name, self._name)


def same_model(one: str, other: str) -> bool:
    """Tells whether two names are one model, ignoring a provider, folder, tag or date."""
    short, long = sorted((_SUFFIXES.sub("", each.lower()) for each in (one, other)), key=len)
    return long == short or long.endswith(f"/{short}")


def listing(connection: Connection) -> str:
    names, more = sorted(connection.models), len(connection.models) - MOST_LISTED
    listed = ", ".join(names[:MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
    return f"set llm.model to one of those that {connection.url} has: {listed}"
