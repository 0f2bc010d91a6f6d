"""Finds out which model a server has, and the best way to ask it."""

from collections.abc import Awaitable
from typing import NamedTuple, TypeVar

from ellm_common.errors import InputError
from llm_service.backends.http.connection import Connection
from llm_service.backends.http.endpoints import Model
from llm_service.backends.http.faults import GarbledError, ServerFaultError, UnsupportedError
from llm_service.backends.http.naming import OtherModelError, listing
from llm_service.backends.http.replies import Written
from llm_service.errors import UnreadableError
from llm_service.settings import LLMSettings

T = TypeVar("T")

PROBE = "Monday, Tuesday, Wednesday, Thursday and"
"""A prompt at whose end no model would stop writing."""
PLAIN_TOKENS = 12
"""The most tokens that the probe has, outside a chat template."""
CHAT_TOKENS = 16
"""The token limit of the chat probe, since some hosts refuse a lower one."""

_WAYS = {
    "echo": "by scored prompts",
    "top_tokens": "by the likeliest next tokens",
    "chat_tokens": "by the likeliest first tokens of a chat reply",
    "text": "by the words of its reply, since it gives no log-probabilities",
}
"""The ways to score a choice, from the best to the worst."""


class Way(NamedTuple):
    chat: bool
    """Whether to write through the chat endpoint."""
    scoring: str


def describe(found: LLMSettings) -> str:
    endpoint = "as a chat" if found.chat else "with plain prompts"
    return (
        f"{found.model} at {found.url}, asked {endpoint}; choices are scored "
        f"{_WAYS[found.scoring]} (llm.scoring={found.scoring})"
    )


async def probe(connection: Connection, settings: LLMSettings) -> LLMSettings:
    """Returns `settings` with the model's name, `chat` and `scoring` decided."""
    name = _choose_model(connection, settings)
    if settings.scoring != "auto":
        return settings.model_copy(update={"model": name})
    try:
        way = await _best_way(Model(connection, name), settings.chat)
    except OtherModelError as error:
        if error.served is None:
            raise InputError(str(error)) from None
        name = error.served
        way = await _best_way(Model(connection, name), settings.chat)
    except UnsupportedError as error:
        if connection.models and name not in connection.models:
            raise InputError(f"{error}\n{listing(connection)}") from None
        raise
    return settings.model_copy(update={"model": name, **way._asdict()})


def _choose_model(connection: Connection, settings: LLMSettings) -> str:
    listed = connection.models
    if settings.names_model or settings.model in listed or not listed:
        return settings.model
    if len(listed) > 1:
        raise InputError(listing(connection))
    return listed[0]


async def _best_way(model: Model, chat: bool) -> Way:
    """Finds the best way to ask a model. After a server fault, which may pass, it looks again."""
    search = _Search(model)
    ways = [await search.run(chat)]
    if search.met_fault:
        ways.append(await search.run(chat))
    way = min(ways, key=lambda each: (list(_WAYS).index(each.scoring), each.chat))
    if way == Way(chat=True, scoring="text") and not search.has_talked:
        await model.chat(PROBE, CHAT_TOKENS)  # the last way, so its refusal is the one to report
    return way


class _Search:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.met_fault = False
        self.has_talked = False

    async def run(self, chat: bool) -> Way:
        model, is_ollama = self._model, bool(self._model.connection.ollama_url)
        plain = None
        if not chat:
            echoed = None if is_ollama else await self._tried(model.echo(PROBE))
            if echoed:
                return Way(chat=False, scoring="echo")
            plain = await self._tried(model.complete(PROBE, 1, top=True))
            plain = plain or await self._tried(model.complete(PROBE, 1))
        if plain and plain.has_top and (is_ollama or _is_surely_plain(plain)):
            return Way(chat=False, scoring="top_tokens")
        talked = await self._talk(top=True)
        has_top = bool(talked and talked.tokens and any(each.top for each in talked.tokens))
        if plain and not is_ollama and not _is_surely_plain(plain):
            talked = talked or await self._talk(top=False)
            if talked and _is_chat_in_disguise(plain, talked):
                plain = None
        if plain and plain.has_top:
            return Way(chat=False, scoring="top_tokens")
        return Way(chat=plain is None, scoring="chat_tokens" if has_top else "text")

    async def _talk(self, *, top: bool) -> Written | None:
        try:
            talked = await self._tried(self._model.chat(PROBE, CHAT_TOKENS, top=top))
        except UnreadableError:
            self.has_talked = True
            return None
        self.has_talked |= talked is not None
        return talked

    async def _tried(self, request: Awaitable[T]) -> T | None:
        """Awaits a request, and returns None if the server does not support it."""
        try:
            return await request
        except UnsupportedError:
            return None
        except (GarbledError, ServerFaultError):
            self.met_fault = True
            return None


def _is_surely_plain(written: Written) -> bool:
    return _goes_on(written) and not _has_template(written)


def _is_chat_in_disguise(written: Written, talked: Written) -> bool:
    """Tells whether a gateway has put the completion's prompt in a chat. One sign is not enough.

    Some plain servers trim the first space, and the replies of some chat models begin with one.
    """
    counted_alike = written.prompt_tokens == talked.prompt_tokens
    if not _goes_on(written):
        return counted_alike or _has_template(written)
    return counted_alike and talked.text.strip().startswith(written.text.strip())


def _goes_on(written: Written) -> bool:
    """Tells whether a text continues the probe, by the leading space that a chat reply lacks."""
    first = written.tokens[0].text if written.tokens else written.text
    return first[:1].isspace() or written.text[:1].isspace()


def _has_template(written: Written) -> bool:
    return (written.prompt_tokens or 0) > PLAIN_TOKENS
