"""A model on a server: its completions and chat endpoints, and how it is kept from thinking."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from ellm_common.settings import given
from llm_service.backends.http.connection import Connection
from llm_service.backends.http.faults import UnsupportedError
from llm_service.backends.http.naming import NameCheck
from llm_service.backends.http.parameters import NO_THINKING, TOO_LONG, Json
from llm_service.backends.http.replies import (
    Echo,
    Written,
    read_chat,
    read_completion,
    read_echoes,
    read_ollama,
)
from llm_service.errors import UnreadableError

T = TypeVar("T")

TOP_TOKENS = 20
THINKING_TOKENS, FEWEST_THINKING_TOKENS = 4096, 512
_ANY_TOKEN = {"temperature": 100, "top_k": 100, "top_p": 1, "min_p": 0}
"""Sampling options that avoid the end token, at which Ollama reports no log-probabilities.

Those that it does report ignore the temperature.
"""


class Model:
    def __init__(self, connection: Connection, name: str) -> None:
        self.connection = connection
        self._name = name
        self._name_check = NameCheck(connection, name)
        self._hushed = False
        """Whether chats ask it not to think."""
        self._room = 0
        """The tokens that a chat's limit leaves for thought."""

    async def echo(self, texts: Sequence[str] | str) -> list[Echo]:
        request = {"prompt": texts, "echo": True, "logprobs": 1, "max_tokens": 0}
        sent = [texts] if isinstance(texts, str) else texts
        return await self._post("completions", request, partial(read_echoes, sent))

    async def complete(
        self,
        prompt: str,
        limit: int,
        *,
        top: bool = False,
        temperature: float = 0,
        seed: int | None = None,
        stop: str | None = None,
    ) -> Written:
        """Continues the bare prompt."""
        sampling = given({"temperature": temperature, "seed": seed, "stop": stop and [stop]})
        if self.connection.ollama_url:
            return await self._complete_on_ollama(prompt, limit, top, sampling)
        request = {"prompt": prompt, "max_tokens": limit} | sampling
        request |= {"logprobs": TOP_TOKENS} if top else {}
        return await self._post("completions", request, read_completion)

    async def chat(
        self,
        prompt: str,
        limit: int,
        *,
        top: bool = False,
        temperature: float = 0,
        seed: int | None = None,
    ) -> Written:
        """Asks as a chat. A model that thinks its tokens away is told not to, and gets more."""
        request: Json = {"messages": [{"role": "user", "content": prompt}]}
        request |= given({"temperature": temperature, "seed": seed})
        request |= {"logprobs": True, "top_logprobs": TOP_TOKENS} if top else {}
        hushed, room = self._hushed, self._room
        while True:
            sent = request | (NO_THINKING if hushed else {}) | {"max_tokens": limit + room}
            # OpenAI's reasoning models give log-probabilities only if they do not reason.
            may_withhold = top and not hushed
            try:
                written = await self._post("chat/completions", sent, read_chat)
            except UnsupportedError as error:
                if not room and "limit was reached" in error.complaint:  # OpenAI's, in mid-thought
                    room = THINKING_TOKENS
                elif room > FEWEST_THINKING_TOKENS and TOO_LONG.search(error.complaint):
                    room //= 2
                elif not may_withhold:
                    raise
            else:
                self._room = room or self._room
                if written.lost_to_thought(limit):
                    if room:
                        raise thought_too_long(limit + room)
                    room = THINKING_TOKENS
                elif written.tokens or not may_withhold:
                    return written
            hushed = True
            self._hush()

    def _hush(self) -> None:
        if not self._hushed:
            self._hushed = True
            self.connection.forget_objections()  # some, as to a temperature, were for its thinking

    async def _complete_on_ollama(
        self, prompt: str, limit: int, top: bool, sampling: Json
    ) -> Written:
        """Uses Ollama's own API: its `/v1/completions` adds a chat template, and drops scores."""
        options = (
            sampling | {"num_predict": limit, "repeat_penalty": 1} | (_ANY_TOKEN if top else {})
        )
        request = {"prompt": prompt, "raw": True, "stream": False, "options": options}
        request |= {"logprobs": True, "top_logprobs": TOP_TOKENS} if top else {}
        return await self._post(f"{self.connection.ollama_url}/api/generate", request, read_ollama)

    async def _post(self, endpoint: str, request: Json, read: Callable[[Json], T]) -> T:
        async def ask_for(name: str) -> str | None:
            return await self.connection.post(endpoint, {"model": name} | request, _author)

        def read_own(response: Json) -> tuple[T, str | None]:
            self._name_check.check_unchanged(_author(response))
            return read(response), _author(response)

        named = {"model": self._name} | request
        answer, author = await self.connection.post(endpoint, named, read_own)
        await self._name_check.confirm(author, ask_for)
        return answer


def thought_too_long(limit: int) -> UnreadableError:
    return UnreadableError(f"it thought for {limit:,} tokens, without a whole reply")


def _author(response: Json) -> str | None:
    return str(response.get("model") or "") or None
