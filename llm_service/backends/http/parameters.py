"""Adapts a request to a server that objects to some of its parameters."""

import re
from collections.abc import Collection
from typing import Any

Json = dict[str, Any]

NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}
TOO_LONG = re.compile(r"context|length|too (?:long|large|many tokens)|\btokens\b|max_\w*tokens")
"""Finds a complaint that the prompt and its reply would not fit."""

_NEWER_LIMIT = "max_completion_tokens"
_DISPENSABLE = ("temperature", "seed", "stop", *NO_THINKING)
_TOP_COUNTS = ("top_logprobs", "logprobs")
_FEWEST_TOP_TOKENS = 5


def adapted(request: Json, refused: Collection[str]) -> Json:
    sent = dict(request)
    for name in request.keys() & refused:
        if name in _TOP_COUNTS:
            sent[name] = min(request[name], _FEWEST_TOP_TOKENS)
        elif name == "max_tokens":
            sent[_NEWER_LIMIT] = sent.pop(name)
        else:
            del sent[name]
    return sent


def blamed(sent: Json, complaint: str) -> list[str]:
    """Returns the parameters that a complaint is about, among those that can be adapted."""
    if "max_tokens" in sent and _NEWER_LIMIT in complaint:
        return ["max_tokens"]
    many = [name for name in _TOP_COUNTS if sent.get(name, 0) > _FEWEST_TOP_TOKENS]
    if many and "logprobs" in complaint:
        return many
    named = [name for name in _DISPENSABLE if name in sent and re.search(rf"\b{name}\b", complaint)]
    if named or not complaint or TOO_LONG.search(complaint):
        return named
    return [name for name in NO_THINKING if name in sent][:1]  # the least standard one
