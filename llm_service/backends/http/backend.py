"""Answers queries through a server, in the way that suits it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from ellm_common.errors import InputError
from llm_service.allowance import Allowance
from llm_service.backends.base import Backend
from llm_service.backends.http.connection import Connection
from llm_service.backends.http.endpoints import THINKING_TOKENS, Model, thought_too_long
from llm_service.backends.http.faults import UnsupportedError
from llm_service.backends.http.probe import probe
from llm_service.backends.http.scoring import Scorer
from llm_service.errors import LLMError, LLMRefusedError
from llm_service.parsing import Reply, without_thoughts
from llm_service.queries import Choice, Completion
from llm_service.settings import LLMSettings

Q = TypeVar("Q")
A = TypeVar("A")

BRIEF_TOKENS = 22


class HTTPBackend(Backend):
    def __init__(self, settings: LLMSettings, api_key: str | None) -> None:
        super().__init__(settings, api_key)
        self._connection = Connection(settings, api_key)

    async def start(self) -> None:
        if self.decided is None:
            try:
                await self.connect()
            except InputError as error:
                raise LLMRefusedError(str(error)) from None

    async def connect(self) -> LLMSettings:
        """Returns the settings that suit the server."""
        await self._connection.look_around()
        self.decided = found = await probe(self._connection, self.settings)
        self._connection.allowance = self.allowance or Allowance()
        self._model = Model(self._connection, found.model)
        self._score = getattr(Scorer(self._model, found.chat), found.scoring)
        self._chat = found.chat
        return found

    def count_tokens(self) -> tuple[int, int]:
        return self._connection.prompt_tokens, self._connection.reply_tokens

    def latest_failure(self) -> str:
        return self._connection.failure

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
        await self._connection.close()

    async def _complete(self, asked: Completion) -> Reply:
        prompt, limit = asked.prefix + asked.question, asked.max_tokens
        write = partial(
            self._model.complete, prompt, temperature=asked.temperature, seed=asked.seed
        )
        written = await write(limit, stop=asked.stop)
        in_mid_thought = written.only_thinks and bool(written.text.strip())
        if not (in_mid_thought or written.lost_to_thought(limit)):
            return Reply(written.text, written.cut_off)
        written = await write(limit + THINKING_TOKENS)  # without the stop, which a thought may hold
        text, stopped, _ = without_thoughts(written.text).lstrip().partition(asked.stop)
        if written.only_thinks or (written.lost_to_thought(limit) and not stopped):
            raise thought_too_long(limit + THINKING_TOKENS)
        return Reply(text, written.cut_off and not stopped)

    async def _talk(self, asked: Completion) -> Reply:
        """Asks through the chat endpoint, with no stop: a blank line may follow an introduction."""
        prompt, limit = asked.prefix + asked.question, asked.max_tokens
        if asked.stop == "\n":  # a chat model would begin with a sentence
            prompt, limit = f"{prompt} ...\n\nReply with a few words alone.", limit + BRIEF_TOKENS
        written = await self._model.chat(
            prompt, limit, temperature=asked.temperature, seed=asked.seed
        )
        return Reply(without_thoughts(written.text), written.cut_off)


async def _each(ask: Callable[[Q], Awaitable[A]], queries: Sequence[Q]) -> list[A | LLMError]:
    async def one(query: Q) -> A | LLMError:
        try:
            return await ask(query)
        except LLMError as error:
            return error

    return await asyncio.gather(*map(one, queries))
