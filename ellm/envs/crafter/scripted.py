"""Scripted players of mixed skill, to label frames by. No agent learns from them."""

import numpy as np

from ellm.envs.crafter.actions import PAPER_ACTIONS, STOCK_EQUIVALENT, action_names, as_stock
from ellm.envs.crafter.names import DIRECTIONS, DOWN, LEFT, RIGHT, RIPE_PLANT, SYMBOLS, UP
from ellm.envs.crafter.observation import FACED, FACING, INVENTORY, VIEW_HEIGHT, VIEW_WIDTH
from ellm.envs.crafter.oracle import Oracle
from ellm.envs.crafter.rules import RULE_SETS

NO_TARGET = -1
SKILLS = (0.0, 0.5, 0.8, 1.0)
"""The share of a player's actions that serve a goal. The rest are random."""


def _target(action: str) -> int:
    noun = as_stock("paper", action)[1]
    return NO_TARGET if noun is None else RIPE_PLANT if noun == "plant" else SYMBOLS.index(noun)


_TARGETS = np.array(list(map(_target, PAPER_ACTIONS)))
_MOVES = np.array([PAPER_ACTIONS.index(f"move {direction}") for direction in DIRECTIONS])
_USES = (np.arange(len(SYMBOLS))[:, None] == _TARGETS).argmax(1)
"""For each symbol, the action that works on it, or else doing nothing."""
_RANDOM = np.array([*map(PAPER_ACTIONS.index, STOCK_EQUIVALENT), *np.repeat(_MOVES, 6)])
_DY, _DX = np.mgrid[:VIEW_HEIGHT, :VIEW_WIDTH].reshape(2, -1) - [
    [VIEW_HEIGHT // 2],
    [VIEW_WIDTH // 2],
]


class ScriptedPlayers:
    def __init__(self, rules: str, count: int, rng: np.random.Generator) -> None:
        self._oracle = Oracle(RULE_SETS[rules])
        self._rng = rng
        self._skills = rng.choice(SKILLS, count)
        names = (
            PAPER_ACTIONS if rules == "paper" else [as_stock("paper", e)[0] for e in PAPER_ACTIONS]
        )
        self._numbers = np.array(list(map(action_names(rules).index, names)))

    def __call__(self, observations: np.ndarray, wishes: np.ndarray) -> np.ndarray:
        """Returns each player's action towards the achievable goal that it wishes for most."""
        count, wanted = len(observations), wishes * self._oracle(observations)
        goals = wanted.argmax(1)
        targets, luck = _TARGETS[goals], self._rng.random(count)
        actions = np.where(
            (targets == NO_TARGET) | (targets == observations[:, FACED]),
            goals,
            self._approach(observations, targets),
        )
        # What has no target may need another spot, so its player also wanders.
        keen = luck < self._skills * np.where(targets == NO_TARGET, 0.6, 0.95) * wanted.any(1)
        return self._numbers[np.where(keen, actions, self._rng.choice(_RANDOM, count))]

    def _approach(self, observations: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Returns actions that head straight for the nearest target, clearing the way."""
        there = observations[:, :INVENTORY] == targets[:, None]
        cells = np.where(there, abs(_DX) + abs(_DY), INVENTORY).argmin(1)
        dx, dy = _DX[cells], _DY[cells]
        across = self._rng.random(len(cells)) * (abs(dx) + abs(dy)) < abs(dx)
        ways = np.where(across, np.where(dx < 0, LEFT, RIGHT), np.where(dy < 0, UP, DOWN))
        faced = observations[:, FACED]
        blocked = (ways == observations[:, FACING]) & (faced != SYMBOLS.index("grass"))
        return np.where(blocked & (_USES[faced] > 0), _USES[faced], _MOVES[ways])
