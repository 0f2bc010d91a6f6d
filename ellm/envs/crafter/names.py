"""Crafter's things by name and by number. The numbering follows the `crafter` package."""

from enum import IntEnum

import numpy as np
from crafter import constants

ITEMS: tuple[str, ...] = tuple(constants.items)
ACHIEVEMENTS: tuple[str, ...] = tuple(constants.achievements)
MATERIALS: tuple[str, ...] = ("outside", *constants.materials)
SYMBOLS = (*MATERIALS, "player", "cow", "zombie", "skeleton", "arrow", "plant", "ripe_plant")
"""What a cell of the view can show: its occupant if it has one, else its material."""

OUTSIDE = 0
WATER, GRASS, STONE, PATH = map(MATERIALS.index, ("water", "grass", "stone", "path"))
SAND, TREE, LAVA, COAL = map(MATERIALS.index, ("sand", "tree", "lava", "coal"))
IRON, DIAMOND, TABLE, FURNACE = map(MATERIALS.index, ("iron", "diamond", "table", "furnace"))
PLAYER, COW, ZOMBIE, SKELETON, ARROW, PLANT, RIPE_PLANT = range(len(MATERIALS), len(SYMBOLS))

VITALS = ("health", "food", "drink", "energy")
IS_VITAL = np.isin(ITEMS, VITALS)
HEALTH, FOOD, DRINK, ENERGY = map(ITEMS.index, VITALS)

DEFEAT_SKELETON, DEFEAT_ZOMBIE, EAT_COW, EAT_PLANT, WAKE_UP = map(
    ACHIEVEMENTS.index, ("defeat_skeleton", "defeat_zombie", "eat_cow", "eat_plant", "wake_up")
)

DIRECTIONS = ("left", "right", "up", "down")
LEFT, RIGHT, UP, DOWN = range(len(DIRECTIONS))
DX = (-1, 1, 0, 0)
DY = (0, 0, -1, 1)


class Outcome(IntEnum):
    """What came of the player's action."""

    NOTHING = 0
    EFFECT = 1
    KILL = 2
    ASLEEP = 3
    """The player slept through the step, so the action was not tried."""
