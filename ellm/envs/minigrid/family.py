"""Reads MiniGrid's view, for the captions and for the learner."""

import io
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import lru_cache
from types import MappingProxyType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict, MultiDiscrete

from actors.envs.commands import word_numbers
from actors.envs.families import Family
from actors.envs.states import State

# MiniGrid's own numbers, from `minigrid.core.constants` and `minigrid.core.actions`
KINDS = ("unseen", "empty", "wall", "floor", "door", "key", "ball", "box", "goal", "lava", "agent")
COLOURS = ("red", "green", "blue", "purple", "yellow", "grey")
DOOR_STATES = ("open", "closed", "locked")
HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))
FORWARD, PICK_UP, DROP, TOGGLE = 2, 3, 4, 5

CARRIED = ("key", "ball", "box")
MISSION_WORDS, WORD_LEVELS = 24, 251

DEFAULTS = {
    "learner.epsilon_rut": 3,  # many actions change nothing, so an agent easily gets stuck
    "learner.double": True,
    "learner.batch_size": 128,
    "learner.lr": 6e-4,
}

Cell = tuple[str, str, int]
"""A cell's kind, colour and state."""


class MiniGrid(Family):
    defaults = MappingProxyType(DEFAULTS)

    def make(self, spec: EnvSpec, **arguments: Any) -> gymnasium.Env[Any, Any]:
        return _Judged(gymnasium.make(spec, **arguments))

    def learner_inputs(self, space: Any) -> tuple[Any, Callable[[Any], Any]] | None:
        """Gives two symbols for each cell, one for the heading, and one for each mission word."""
        is_plain = isinstance(space, Dict) and {*space} == {"image", "direction", "mission"}
        if not (is_plain and self.can_caption(space)):
            return None
        cells = int(np.prod(space["image"].shape[:2]))
        levels = [len(KINDS) * len(HEADINGS)] * cells + [len(COLOURS)] * cells + [len(HEADINGS)]
        return MultiDiscrete(levels + [WORD_LEVELS] * MISSION_WORDS), _symbols

    def can_caption(self, space: Any) -> bool:
        view: Any = space.get("image") if isinstance(space, Dict) else space
        is_grid = isinstance(view, Box) and view.dtype == np.uint8 and view.shape[2:] == (3,)
        return is_grid and max(view.shape) < 32  # a larger one is a picture

    def caption_state(self, state: State) -> str:
        view, seen = _view(state), state.observation
        _, hand = _ahead_and_hand(view)
        cells = view[view[..., 0] > KINDS.index("floor")].tolist()
        things = [_named(_cell(each)) for each in cells if KINDS[each[0]] != "agent"]
        sentences = []
        if isinstance(seen, Mapping) and seen.get("mission"):
            sentences.append(f"Your mission: {seen['mission']}.")
        if hand[0] in CARRIED:
            things.remove(_named(hand))
            sentences.append(f"You hold {_named(hand)}.")
        return " ".join([*sentences, f"You see {', '.join(sorted({*things})) or 'only walls'}."])

    def caption_transition(self, before: State, action: Any, after: State) -> str:
        """Leaves out closing a door and merely dropping a thing, which would be paid as deeds."""
        was, now = _ahead_and_hand(_view(before))[0], _ahead_and_hand(_view(after))[0]
        if action == FORWARD and was[0] in ("goal", "lava"):
            return "You reach the goal." if was[0] == "goal" else "You fall into the lava."
        if was == now:
            return ""
        if action == PICK_UP and was[0] in CARRIED:
            return f"You pick up the {was[1]} {was[0]}."
        if action == DROP and now[0] in CARRIED:
            near = [each for each in _beside_ahead(_view(after)) if each[0] in CARRIED]
            place = near and f"next to the {near[0][1]} {near[0][0]}"
            return f"You put the {now[1]} {now[0]} {place}." if near else ""
        if action == TOGGLE and (was[0] == "box" or (was[0] == "door" and was[2])):
            verb = "unlock" if DOOR_STATES[was[2]] == "locked" else "open"
            return f"You {verb} the {was[1]} {was[0]}."
        if action <= FORWARD and now[0] in CARRIED:
            return f"You go to the {now[1]} {now[0]}."
        return ""


class _Judged(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds `success` to `info`, and keeps BabyAI from printing each level that it rejects."""

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        with redirect_stdout(io.StringIO()):
            return self.env.reset(**arguments)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, {**info, "success": float(reward) > 0}


def _view(state: State) -> np.ndarray:
    seen = state.observation
    return seen["image"] if isinstance(seen, Mapping) else seen


def _places(view: np.ndarray) -> tuple[tuple[int, int], tuple[int, int]]:
    """Returns the place of the cell that the agent faces, and of its own."""
    kinds, agent = view[..., 0], KINDS.index("agent")
    column, row, step = len(view) // 2, view.shape[1] - 1, (0, -1)
    if kinds.max() == agent:  # it is a view of the whole grid
        column, row = np.argwhere(kinds == agent)[0]
        step = HEADINGS[view[column, row, 2]]
    return (column + step[0], row + step[1]), (column, row)


def _ahead_and_hand(view: np.ndarray) -> tuple[Cell, Cell]:
    """Returns the cell that the agent faces, and its own, which shows what it carries."""
    ahead, own = _places(view)
    return _cell(view[ahead].tolist()), _cell(view[own].tolist())


def _beside_ahead(view: np.ndarray) -> list[Cell]:
    (column, row), _ = _places(view)
    return [_cell(view[column + across, row + down].tolist()) for across, down in HEADINGS]


def _cell(numbers: list[int]) -> Cell:
    return KINDS[numbers[0]], COLOURS[numbers[1]], numbers[2]


def _named(cell: Cell) -> str:
    kind, colour, state = cell
    if kind == "door":
        return f"{'a' if state else 'an'} {DOOR_STATES[state]} {colour} door"
    return {"goal": "the goal", "lava": "lava"}.get(kind, f"a {colour} {kind}")


def _symbols(observation: Mapping[str, Any]) -> np.ndarray:
    cells = observation["image"].reshape(-1, 3)
    parts = cells[:, 0] * len(HEADINGS) + cells[:, 2], cells[:, 1], [observation["direction"]]
    return np.concatenate([*parts, _mission(observation["mission"])]).astype(np.uint8)


@lru_cache(maxsize=4096)
def _mission(text: str) -> list[int]:
    words = [1 + each % (WORD_LEVELS - 1) for each in word_numbers(text)[:MISSION_WORDS]]
    return words + [0] * (MISSION_WORDS - len(words))
