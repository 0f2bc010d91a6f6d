"""Unpacks the rows of a text game into what its network is given."""

import numba
import numpy as np
import torch

from actors.envs.commands import FIRST_WORD, GOAL_COMMAND, SENTENCE


def command_inputs(rows: np.ndarray) -> dict[str, torch.Tensor]:
    """Returns `observations`, `commands`, `goal_commands` and `action_mask`.

    The first two are word numbers, as `[batch, sentences or commands, words]`.
    """
    names = ("observations", "commands", "goal_commands", "action_mask")
    return dict(zip(names, map(torch.from_numpy, _unpack(rows)), strict=True))


@numba.njit(cache=True)
def _unpack(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    lines, words = _sizes(rows)
    sentences = np.zeros((len(rows), lines[0], words[0]), np.int32)
    commands = np.zeros((len(rows), lines[1], words[1]), np.int32)
    goals = np.zeros((len(rows), lines[1]), np.float32)
    allowed = np.zeros((len(rows), lines[1]), np.bool_)
    allowed[:, 0] = True  # an episode's last state may have no command, but needs a value
    for at, row in enumerate(rows):
        sentence, command, word = -1, -1, 0
        for number in row:
            if number >= FIRST_WORD:
                if command < 0:
                    sentences[at, sentence, word] = number
                else:
                    commands[at, command, word] = number
                word += 1
            elif number == SENTENCE:
                sentence, word = sentence + 1, 0
            elif number:
                command, word = command + 1, 0
                allowed[at, command], goals[at, command] = True, number == GOAL_COMMAND
            else:
                break
    return sentences, commands, goals, allowed


@numba.njit(cache=True)
def _sizes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the most lines in a row and the most words in a line, for sentences and commands."""
    lines, words = np.ones(2, np.int64), np.ones(2, np.int64)
    for row in rows:
        counts, kind, length = np.zeros(2, np.int64), 0, 0
        for number in row:
            if number >= FIRST_WORD:
                length += 1
                words[kind] = max(words[kind], length)
            elif number:
                kind, length = int(number != SENTENCE), 0
                counts[kind] += 1
            else:
                break
        lines = np.maximum(lines, counts)
    return lines, words
