"""Lines up a choice's continuations as tokens."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import TypeVar

from llm_service.queries import Choice

Token = TypeVar("Token")


def split_choice(
    choice: Choice, encode: Callable[[str], list[int]]
) -> tuple[list[int], list[list[int]]]:
    """The tokens of the prompt, and of each continuation after it.

    A continuation can merge with the prompt's last token, so the prompt ends where they part.
    """
    texts = [encode(text) for text in choice.texts]
    prompt = shared_start([encode(choice.prefix + choice.question), *texts])
    return prompt, [text[len(prompt) :] for text in texts]


def shared_start(sequences: Sequence[Sequence[Token]]) -> list[Token]:
    columns = zip(*sequences, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
