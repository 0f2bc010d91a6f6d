"""Finds the goals that Crafter's rules allow, given what is in view and in the inventory."""

import numpy as np

from actors.envs.batched import Verdict
from ellm.envs.crafter.actions import ALIASES, PAPER_ACTIONS, STOCK_EQUIVALENT
from ellm.envs.crafter.names import ENERGY, ITEMS, MATERIALS, RIPE_PLANT, SYMBOLS
from ellm.envs.crafter.observation import FACING, INVENTORY
from ellm.envs.crafter.rules import RECIPES, RuleSet, rule_table

_SLEEP = PAPER_ACTIONS.index("sleep")
_MEANING = [PAPER_ACTIONS.index(ALIASES.get(name, name)) for name in PAPER_ACTIONS]
_STOCK = np.array([STOCK_EQUIVALENT.get(name, ("noop",))[0] for name in PAPER_ACTIONS])
_MOVES = np.char.startswith(_STOCK, "move")
_OUT_OF_REACH = np.where(
    _STOCK == "noop", Verdict.AGAINST_COMMON_SENSE, Verdict.CONTEXT_INSENSITIVE
)


class Oracle:
    def __init__(self, rules: RuleSet) -> None:
        table = rule_table(rules)[0]
        self._rested = table["limit"][ENERGY]
        self._real = np.zeros(len(PAPER_ACTIONS), bool)
        self._items = np.zeros((len(PAPER_ACTIONS), len(ITEMS)), int)
        self._symbols = np.zeros((len(PAPER_ACTIONS), len(SYMBOLS)), bool)
        for name, (action, target) in STOCK_EQUIVALENT.items():
            goal = PAPER_ACTIONS.index(name)
            self._real[goal] = name not in ALIASES and (target is not None or action in RECIPES)
            if target is not None:
                self._symbols[goal, RIPE_PLANT if target == "plant" else SYMBOLS.index(target)] = 1
            if target in MATERIALS:
                self._items[goal] = table["collect"][MATERIALS.index(target)]["requires"]
            if action in RECIPES:
                recipe = table["recipes"][RECIPES.index(action)]
                self._items[goal] = recipe["uses"]
                if action.startswith("make"):
                    self._symbols[goal, : len(MATERIALS)] = recipe["materials"]

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        """Flags, for each observation, which of `PAPER_ACTIONS` are achievable goals."""
        inventory = observations[:, INVENTORY:FACING]
        unseen = np.ones((len(observations), len(SYMBOLS)), bool)
        np.put_along_axis(unseen, observations[:, :INVENTORY], False, axis=1)
        affordable = (inventory[:, None] >= self._items).all(2)
        goals = self._real & affordable & ~(unseen @ self._symbols.T)
        goals[:, _SLEEP] = inventory[:, ENERGY] < self._rested
        return goals

    def verdicts(self, observations: np.ndarray) -> np.ndarray:
        """Returns, for each observation, a `Verdict` on each of `PAPER_ACTIONS`."""
        return np.where(self(observations)[:, _MEANING] | _MOVES, Verdict.GOOD, _OUT_OF_REACH)
