"""Reads a server's responses, in each dialect, into one form."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from llm_service.backends.http.parameters import Json
from llm_service.errors import LLMRefusedError
from llm_service.parsing import without_thoughts

CHARACTERS_PER_TOKEN = 4
_THOUGHT_FIELDS = ("reasoning_content", "reasoning", "thinking")

Echo = list[tuple[str, float | None]]
"""A text's tokens, with their log-probabilities where the server gave a number."""


class Token(NamedTuple):
    text: str
    top: list[tuple[str, float]]
    """The likeliest tokens in its place, with their log-probabilities."""


class Written(NamedTuple):
    text: str
    cut_off: bool
    tokens: list[Token]
    """The reply's tokens, if they were asked for and the server reports them."""
    hid_thoughts: bool
    prompt_tokens: int | None

    @property
    def only_thinks(self) -> bool:
        return not without_thoughts(self.text).strip()

    @property
    def has_top(self) -> bool:
        return bool(self.tokens and self.tokens[0].top)

    def lost_to_thought(self, limit: int) -> bool:
        """Tells whether thoughts, shown or hidden, took tokens that a reply of `limit` needed."""
        reply = without_thoughts(self.text)
        has_thought = self.hid_thoughts or reply != self.text
        shortest = limit * (CHARACTERS_PER_TOKEN if has_thought else 1)
        return self.cut_off and len(reply) < shortest


def read_completion(response: Json) -> Written:
    choice = response["choices"][0]
    return _written(choice["text"], choice, response)


def read_chat(response: Json) -> Written:
    choice = response["choices"][0]
    text = choice["message"].get("content") or ""
    if isinstance(text, list):  # of parts, of which some are thoughts
        text = "".join(part["text"] for part in text if part["type"] == "text")
    return _written(text, choice | choice["message"], response)


def read_ollama(response: Json) -> Written:
    choice = {
        "finish_reason": response.get("done_reason"),
        "logprobs": {"content": response.get("logprobs")},
        "thinking": response.get("thinking"),
    }
    return _written(response["response"], choice, response)


def read_echoes(texts: Sequence[str], response: Json) -> list[Echo]:
    choices = sorted(response["choices"], key=lambda each: each.get("index", 0))
    echoes = []
    for choice, text in zip(choices, texts, strict=True):
        told = choice.get("logprobs") or {}
        scores = [_number(each) for each in told.get("token_logprobs") or ()]
        # A server that ignores `echo` may tell of tokens that it wrote instead.
        is_echo = choice["text"].rstrip().endswith(text.rstrip()[-16:])
        if not is_echo or all(each is None for each in scores):
            raise ValueError("it does not score prompts; set llm.scoring=auto")
        echoes.append(list(zip(told["tokens"], scores, strict=True)))
    return echoes


def leave_no_doubt(scores: Iterable[float]) -> bool:
    """Tells whether these log-probabilities are so high that no missing one could be the best.

    JSON has no minus infinity, so null stands for that, and also for a number that was lost.
    """
    return sum(math.exp(min(each, 0)) for each in scores) > 0.5


def _written(text: Any, choice: Json, response: Json) -> Written:
    reason, usage = choice.get("finish_reason"), response.get("usage") or {}
    if reason == "content_filter":
        raise LLMRefusedError("the server refused a prompt by its content filter")
    if text is None and reason == "length":
        text = ""
    if not isinstance(text, str) or reason in ("abort", "error"):
        raise ValueError(f"it ended with {reason!r}")
    hid_thoughts = any(map(choice.get, _THOUGHT_FIELDS)) or _counts_thoughts(usage)
    tokens = _tokens(choice.get("logprobs") or {})
    return Written(text, reason == "length", tokens, hid_thoughts, usage.get("prompt_tokens"))


def _counts_thoughts(usage: Json) -> bool:
    match usage:
        case {"completion_tokens_details": {"reasoning_tokens": int(thought)}} if thought:
            return True
        case {
            "prompt_tokens": int(read),
            "completion_tokens": int(said),
            "total_tokens": int(sum_),
        }:
            return sum_ > read + said
    return False


def _tokens(told: Json) -> list[Token]:
    """Reads the form of OpenAI's chat endpoint, or that of its completions endpoint."""
    if "content" not in told:
        pairs = zip(told.get("tokens") or (), told.get("top_logprobs") or (), strict=False)
        return [Token(text, _top(list((top or {}).items()))) for text, top in pairs]
    tokens = []
    for token in told["content"] or ():
        listed = [(each["token"], each.get("logprob")) for each in token.get("top_logprobs") or ()]
        tokens.append(Token(token["token"], _top(listed)))
    return tokens


def _top(listed: list[tuple[str, Any]]) -> list[tuple[str, float]]:
    known = [(text, score) for text, score in listed if _number(score) is not None]
    is_whole = len(known) == len(listed)
    return known if is_whole or leave_no_doubt(score for _, score in known) else []


def _number(score: Any) -> float | None:
    return score if isinstance(score, int | float) and math.isfinite(score) else None
