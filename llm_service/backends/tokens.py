"""Turns prompts into tokens, and lines up a choice's continuations."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, TypeVar

from llm_service.errors import LLMRefusedError
from llm_service.queries import Choice

Token = TypeVar("Token")

_MESSAGE = "\N{OBJECT REPLACEMENT CHARACTER}"


class PromptEncoder:
    """Tokenises prompts. In a chat, a prompt's last line begins the reply, for the model to go on.

    Special tokens come from the template alone, never from a caption.
    """

    def __init__(self, tokenizer: Any, *, chat: bool) -> None:
        self._tokenizer = tokenizer
        self._frame = _chat_frame(tokenizer) if chat else None

    def encode(self, prompt: str, continuation: str = "") -> list[int]:
        if self._frame is None:
            return self._text(prompt + continuation, opens=True)
        message, _, start = prompt.rpartition("\n") if "\n" in prompt else (prompt, "", "")
        before, after = self._frame
        return before + self._text(message) + after + self._text(start + continuation)

    def opening(self, prefix: str) -> list[int]:
        """Returns roughly the tokens with which the prompts that have this prefix start."""
        return self._frame[0] + self._text(prefix) if self._frame else self.encode(prefix)

    def split(self, choice: Choice) -> tuple[list[int], list[list[int]]]:
        """Returns the tokens of the prompt, and of each continuation after it.

        A continuation can merge with the prompt's last token, so the prompt ends where they part.
        """
        asked = choice.prefix + choice.question
        texts = [self.encode(asked, each) for each in choice.continuations]
        prompt = shared_start([self.encode(asked), *texts])
        return prompt, [text[len(prompt) :] for text in texts]

    def _text(self, text: str, *, opens: bool = False) -> list[int]:
        options = {"split_special_tokens": True, "add_special_tokens": opens}
        return self._tokenizer(text, **options)["input_ids"]


def _chat_frame(tokenizer: Any) -> tuple[list[int], list[int]]:
    """Returns the template's tokens before a user's message, and from there to the reply."""
    if not tokenizer.chat_template:
        raise LLMRefusedError("the model has no chat template; set llm.chat=false")
    text = tokenizer.apply_chat_template(
        [{"role": "user", "content": _MESSAGE}],
        tokenize=False,
        add_generation_prompt=True,
        enable_thinking=False,
    )
    if text.rstrip().endswith("<think>"):
        text += "\n</think>\n\n"
    before, _, after = text.partition(_MESSAGE)
    return tuple(tokenizer([before, after], add_special_tokens=False)["input_ids"])


def shared_start(sequences: Sequence[Sequence[Token]]) -> list[Token]:
    columns = zip(*sequences, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
