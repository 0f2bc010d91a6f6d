"""A text game's state as the replay keeps it: one row of word numbers, with its commands."""

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from ellm_common.errors import UserCodeError

VOCABULARY = 8192
"""Words are hashed to numbers below this, so that endless texts need no table."""
SENTENCE, COMMAND, GOAL_COMMAND, FIRST_WORD = 1, 2, 3, 4
"""In a row, each sentence and each command starts with its mark. Zeros fill the row up."""
MAX_SENTENCES, MAX_SENTENCE_WORDS = 64, 32
"""A longer sentence counts as several."""
MAX_COMMANDS, MAX_COMMAND_WORDS = 1024, 16

_WORD = re.compile(r"\w+")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
_ARTICLES = ("a", "an", "the")


def text_space() -> Box:
    """Returns the learner's space for a text game. A row is as long as its state needs."""
    return Box(0, VOCABULARY - 1, (1,), np.uint16)


def sentences(text: str) -> list[str]:
    return [each for each in _SENTENCE_END.split(text) if each]


def word_numbers(text: str) -> list[int]:
    span = VOCABULARY - FIRST_WORD
    return [FIRST_WORD + zlib.crc32(word.encode()) % span for word in _WORD.findall(text.lower())]


@lru_cache(maxsize=8192)
def command_number(command: str) -> int:
    """Returns what stands for a command where other games have the number of an action."""
    words = (each for each in _WORD.findall(command.lower()) if each not in _ARTICLES)
    return zlib.crc32(" ".join(words).encode())


def state_row(text: str, commands: Sequence[str]) -> np.ndarray:
    """Returns the row of a state. Of too long a text, it keeps the start and the end."""
    parts = dict.fromkeys(sentences(text))
    lines = [line for part in parts for line in _sentence_lines(part)]
    if len(lines) > MAX_SENTENCES:
        del lines[MAX_SENTENCES // 2 : -MAX_SENTENCES // 2]
    return np.frombuffer(b"".join([*lines, *map(_command_line, commands)]), np.uint16)


def stacked(rows: Sequence[np.ndarray]) -> np.ndarray:
    """Stacks rows, of which there may be none, and fills the shorter ones up."""
    batch = np.zeros((len(rows), max([1, *map(len, rows)])), np.uint16)
    for target, row in zip(batch, rows, strict=True):
        target[: len(row)] = row
    return batch


def mark_goals(row: np.ndarray, places: Sequence[int]) -> None:
    """Marks, in place, the commands that could achieve a goal."""
    if places:
        row[np.flatnonzero(row == COMMAND)[list(places)]] = GOAL_COMMAND


def observation_text(observation: Any) -> str:
    """Returns the text of a text game's observation, which may have several parts."""
    return "\n".join(_texts(observation, "observation"))


def checked_commands(commands: Any) -> list[str]:
    is_list = isinstance(commands, list | tuple | np.ndarray | Set)
    if not (is_list and all(isinstance(each, str) for each in commands)):
        raise UserCodeError(f"commands() must return a list of texts, not {commands!r:.80}")
    if len(commands) > MAX_COMMANDS:
        raise UserCodeError(f"commands() gave {len(commands):,}; the limit is {MAX_COMMANDS:,}")
    return sorted(commands) if isinstance(commands, Set) else list(commands)


def _texts(part: Any, name: str) -> Iterator[str]:
    if isinstance(part, str):
        yield part
    elif isinstance(part, Mapping):
        yield from (text for key, each in part.items() for text in _texts(each, str(key)))
    elif isinstance(part, list | tuple):
        yield from (text for each in part for text in _texts(each, name))
    elif isinstance(part, int | np.integer | np.bool_):
        yield f"{name} {part}"
    elif part is not None:
        raise UserCodeError(
            f"a text game's observation is made of texts and whole numbers, but {name!r} is "
            f"{part!r:.60}; put it into words"
        )


@lru_cache(maxsize=8192)
def _sentence_lines(sentence: str) -> list[bytes]:
    words, size = word_numbers(sentence), MAX_SENTENCE_WORDS
    return [_line(SENTENCE, words[at : at + size]) for at in range(0, len(words), size)]


@lru_cache(maxsize=8192)
def _command_line(command: str) -> bytes:
    words = word_numbers(command)
    if len(words) > MAX_COMMAND_WORDS:
        del words[MAX_COMMAND_WORDS // 2 : -MAX_COMMAND_WORDS // 2]
    return _line(COMMAND, words)


def _line(mark: int, words: list[int]) -> bytes:
    return np.array([mark, *words], np.uint16).tobytes()
