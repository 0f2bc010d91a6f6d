"""What the learner gets of a text game's states, wherever its env is stepped."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from actors.envs.commands import checked_commands, observation_text, stacked, state_row
from actors.envs.states import State


def commands_of(environment: Any, state: State) -> list[str]:
    """Returns a state's commands. They are asked for once, since an action is a place in them."""
    if "commands" not in vars(state):
        vars(state)["commands"] = checked_commands(environment.commands(state))
    return vars(state)["commands"]


def command_masks(commands: Sequence[Sequence[str]]) -> np.ndarray:
    """Flags the places that hold a command, in rows as long as the longest list."""
    counts = np.array(list(map(len, commands)), int)
    return np.arange(counts.max(initial=1)) < counts[:, None]


def text_rows(environment: Any, states: Sequence[State]) -> np.ndarray:
    """Returns each state's row: its observation, its caption for the policy, and its commands."""
    texts = (
        f"{observation_text(each.observation)}\n{environment.caption_for_policy(each)}"
        for each in states
    )
    commands = (commands_of(environment, each) for each in states)
    return stacked(list(map(state_row, texts, commands)))
