"""Answers queries through a server, in the way that suits it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from ellm_common.errors import InputError
from llm_service.backends.base import Backend
from llm_service.backends.http.connection import Connection, UnsupportedError
from llm_service.backends.http.endpoints import THINKING_TOKENS, Model
from llm_service.backends.http.probe import probe
from llm_service.backends.http.scoring import Scorer
from llm_service.errors import LLMError, LLMRefusedError, UnreadableError
from llm_service.parsing import Reply, without_thoughts
from llm_service.queries import Choice, Completion
from llm_service.settings import LLMSettings

Q = TypeVar("Q")
A = TypeVar("A")

BRIEF_TOKENS = 22


class HTTPBackend(Backend):
    _connection: Connection | None = None

    async def start(self) -> None:
        if self._connection is None:
            try:
                await self.connect()
            except InputError as error:
                raise LLMRefusedError(str(error)) from None

    async def connect(self) -> LLMSettings:
        """Returns the settings that suit the server."""
        connection = Connection(self.settings, self.api_key)
        try:
            await connection.look_around()
            self.decided = found = await probe(connection, self.settings)
        except BaseException:
            await connection.close()
            raise
        self._connection, self._model = connection, Model(connection, found.model)
        self._score = getattr(Scorer(self._model, found.chat), found.scoring)
        self._chat = found.chat
        return found

    def count_tokens(self) -> tuple[int, int]:
        used = self._connection
        return (used.prompt_tokens, used.reply_tokens) if used else (0, 0)

    async def score(self, choices: Sequence[Choice]) -> Sequence[list[float] | LLMError]:
        return await _each(self._score, choices)

    async def generate(self, completions: Sequence[Completion]) -> Sequence[Reply | LLMError]:
        return await _each(self._talk if self._chat else self._complete, completions)

    async def generate_as_chat(
        self, completions: Sequence[Completion]
    ) -> Sequence[Reply | LLMError | None]:
        if self._chat:
            return [None] * len(completions)
        replies = await _each(self._talk, completions)
        return [None if isinstance(each, UnsupportedError) else each for each in replies]

    async def close(self) -> None:
        if (connection := self._connection) is not None:
            self._connection = None
            await connection.close()

    async def _complete(self, asked: Completion) -> Reply:
        prompt, temperature, seed = asked.prefix + asked.question, asked.temperature, asked.seed
        written = await self._model.complete(
            prompt, asked.max_tokens, temperature=temperature, seed=seed, stop=asked.stop
        )
        if written.only_thinks and written.text.strip():  # it was stopped in mid-thought
            limit = asked.max_tokens + THINKING_TOKENS
            written = await self._model.complete(prompt, limit, temperature=temperature, seed=seed)
            if written.only_thinks:
                raise UnreadableError(f"it thought for up to {limit:,} tokens, without a reply")
            text, stopped, _ = without_thoughts(written.text).lstrip().partition(asked.stop)
            return Reply(text, written.cut_off and not stopped)
        return Reply(written.text, written.cut_off)

    async def _talk(self, asked: Completion) -> Reply:
        """Without the stop: a blank line may follow a word of introduction."""
        prompt, limit = asked.prefix + asked.question, asked.max_tokens
        if asked.stop == "\n":  # a chat model would begin with a sentence
            prompt, limit = f"{prompt} ...\n\nReply with a few words alone.", limit + BRIEF_TOKENS
        written = await self._model.chat(
            prompt, limit, temperature=asked.temperature, seed=asked.seed
        )
        return Reply(written.text, written.cut_off)


async def _each(ask: Callable[[Q], Awaitable[A]], queries: Sequence[Q]) -> list[A | LLMError]:
    async def one(query: Q) -> A | LLMError:
        try:
            return await ask(query)
        except LLMError as error:
            return error

    return await asyncio.gather(*map(one, queries))
