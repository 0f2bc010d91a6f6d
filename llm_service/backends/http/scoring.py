"""The ways to score a choice's continuations on a server. `llm.scoring` names one."""

import asyncio
import heapq
import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from string import ascii_uppercase

import numpy as np

from llm_service.backends.http.endpoints import Model
from llm_service.backends.http.faults import GarbledError, ServerFaultError, UnsupportedError
from llm_service.backends.http.replies import Token, Written, leave_no_doubt
from llm_service.backends.tokens import shared_start
from llm_service.errors import UnreadableError
from llm_service.parsing import chosen, without_thoughts
from llm_service.queries import Choice, YesNo

NEGLIGIBLE = 5.0
"""An answer whose start is so many nats less likely than a whole answer is not followed up."""
PARSED_MARGIN = 4.0
"""The lead in nats that stands for an answer without probabilities."""
ANSWER_TOKENS = 32
DRAWS = 8
ECHO_TRIES = 3


class Scorer:
    def __init__(self, model: Model, chat: bool) -> None:
        self._model = model
        self._chat = chat
        self._takes_lists = True
        self._has_had_top = False
        # Ollama keeps one prompt's cache, which questions that took turns would keep replacing.
        self._turn = asyncio.Lock() if model.connection.ollama_url else nullcontext()

    async def echo(self, choice: Choice) -> list[float]:
        for _ in range(ECHO_TRIES):
            scores = await self._echo_scores(choice)
            known = [each for each in scores if each is not None]
            if len(known) == len(scores) or leave_no_doubt(known):
                return [_rarer(known) if each is None else each for each in scores]
        raise UnreadableError("it gave null for the log-probability of an answer")

    async def top_tokens(self, choice: Choice) -> list[float]:
        """Follows the continuations a token at a time, likeliest first, with a request for each.

        The server does not tell how it would split them, so each takes its likeliest split.
        """
        ends, prompt = choice.continuations, choice.prefix + choice.question
        scores = [-math.inf] * len(ends)
        starts, followed = [(0.0, "")], set()
        async with self._turn:
            while starts:
                cost, start = heapq.heappop(starts)
                better = [
                    index
                    for index, end in enumerate(ends)
                    if end.startswith(start) and scores[index] < -cost
                ]
                if start in followed or not better:
                    continue
                followed.add(start)
                given_up = -cost < max(scores) - NEGLIGIBLE
                for index in better:
                    if given_up or ends[index] == start:
                        scores[index] = -cost
                rests = [ends[e][len(start) :] for e in better if scores[e] < -cost]
                if rests:
                    top = await self._next_tokens(prompt + start)
                    steps = _first_tokens(rests, top)
                    if not start and steps.keys().isdisjoint(top):
                        raise UnreadableError(f"it began with {max(top, key=top.__getitem__)!r}")
                    for token, score in steps.items():
                        heapq.heappush(starts, (cost - score, start + token))
        return scores

    async def chat_tokens(self, choice: Choice) -> list[float]:
        """Scores by the likeliest tokens where the answer begins, or failing that by its words."""
        return await self._ask(choice, lambda e: self._model.chat(e, ANSWER_TOKENS, top=True))

    async def text(self, choice: Choice) -> list[float]:
        """Scores by the words of the answer alone."""
        if self._chat:
            return await self._ask(choice, lambda e: self._model.chat(e, ANSWER_TOKENS))
        written = await self._model.complete(choice.prefix + choice.question, ANSWER_TOKENS)
        if not (written.only_thinks or written.lost_to_thought(ANSWER_TOKENS)):
            first_line = without_thoughts(written.text).strip().partition("\n")[0]
            scores = _parsed(first_line, (), choice)
            if scores:
                return scores
        try:
            return await self._ask(choice, lambda e: self._model.chat(e, ANSWER_TOKENS))
        except UnsupportedError:
            raise UnreadableError(f"it replied {written.text[:80]!r}") from None

    async def _echo_scores(self, choice: Choice) -> list[float | None]:
        """Returns each continuation's log-probability, or None if one of its tokens has none."""
        texts, echoes = [choice.prefix + choice.question, *choice.texts], None
        if self._takes_lists:
            with suppress(UnsupportedError, ServerFaultError, GarbledError):
                echoes = await self._model.echo(texts)
        if echoes is None:
            echoes = [(await self._model.echo(text))[0] for text in texts]
            self._takes_lists = False
        start = len(shared_start([[token for token, _ in each] for each in echoes]))
        ends = [[score for _, score in each[start:]] for each in echoes[1:]]
        return [None if None in end else sum(filter(None, end)) for end in ends]

    async def _next_tokens(self, prompt: str) -> dict[str, float]:
        """Returns the likeliest next tokens, drawing again if the server reports none."""
        for draw in range(DRAWS):
            heat = min(draw, 1)
            written = await self._model.complete(prompt, 1, top=True, temperature=heat, seed=draw)
            if written.has_top:
                self._has_had_top = True
                return dict(reversed(written.tokens[0].top))
        if not written.text:
            return {"": math.log(0.9)}
        if written.tokens or self._has_had_top:
            raise UnreadableError("it gave null for the log-probabilities of its next token")
        url = self._model.connection.url
        raise UnsupportedError(f"{url} gives no `logprobs`; set llm.scoring=auto")

    async def _ask(self, choice: Choice, send: Callable[[str], Awaitable[Written]]) -> list[float]:
        labels, prompts = _as_question(choice)
        for prompt in prompts:
            written = await send(prompt)
            answer = without_thoughts(written.text).strip()
            scores = _by_first_token(answer, written.tokens, labels)
            scores = scores or _parsed(answer, labels, choice)
            if scores:
                return scores
        raise UnreadableError(f"it replied {answer[:80]!r}")


def _first_tokens(texts: Sequence[str], top: Mapping[str, float]) -> dict[str, float]:
    """Scores the listed tokens that begin one of the texts, and each text's first word or sign."""
    words = [word for text in texts for word in re.findall(r"(?s)\A(?: ?\w+|.)", text)]
    listed = {e: top[e] for e in top if e and any(text.startswith(e) for text in texts)}
    return dict.fromkeys(words, _rarer(list(top.values()))) | listed


def _as_question(choice: Choice) -> tuple[Sequence[str], list[str]]:
    """Returns a one-word label for each answer, and prompts to try in turn. Phrases get letters."""
    prompt, count = choice.prefix + choice.question, len(choice.continuations)
    if isinstance(choice, YesNo):
        return choice.goals, [prompt, f"{prompt}\n\nReply with Yes or No alone."]
    many = count > len(ascii_uppercase)
    labels = [str(each + 1) for each in range(count)] if many else list(ascii_uppercase[:count])
    pairs = zip(labels, choice.continuations, strict=True)
    options = "\n".join(f"{label}. {end.strip()}" for label, end in pairs)
    ask = f"Reply with its {'number' if many else 'letter'} alone."
    return labels, [f"{prompt} ...\n\nWhich of these continues that text best?\n{options}\n{ask}"]


def _by_first_token(answer: str, tokens: list[Token], labels: Sequence[str]) -> list[float] | None:
    """Scores the labels by the answer's first token, skipping any thoughts, or returns None."""
    place = "".join(each.text for each in tokens).rfind(answer) if answer else -1
    if place < 0 or labels[0].isdigit():  # a number may take several tokens
        return None
    for token in tokens:
        place -= len(token.text)
        if place < 0 and any(map(str.isalnum, token.text)):
            words = [(_word(text), score) for text, score in token.top]
            found = [[score for word, score in words if word == e.lower()] for e in labels]
            said = chosen(answer, labels)
            # After "The answer is B", the first token tells nothing.
            if not any(found) or (said is not None and _word(token.text) != labels[said].lower()):
                return None
            rarer = _rarer([score for _, score in words])
            return [float(np.logaddexp.reduce(each or [rarer])) for each in found]
    return None


def _parsed(answer: str, labels: Sequence[str], choice: Choice) -> list[float] | None:
    index = chosen(answer, labels)
    if index is None:
        index = chosen(answer, [each.strip(" .\n") for each in choice.continuations])
    if index is None:
        return None
    return [0.0 if each == index else -PARSED_MARGIN for each in range(len(choice.continuations))]


def _rarer(listed: Sequence[float]) -> float:
    """Returns a score for an unlisted token: below all listed ones, and at most what they leave."""
    rest = -math.expm1(float(np.logaddexp.reduce(listed)))
    return min(min(listed) - 1, math.log(max(rest, 1e-9)))


def _word(token: str) -> str:
    return re.sub(r"\W|_", "", token).lower()
