"""Puts new worlds as they might be later in a game, so that rare events can be filmed."""

import numpy as np

from ellm.envs.crafter.names import (
    COAL,
    COW,
    DIAMOND,
    FURNACE,
    GRASS,
    HEALTH,
    IRON,
    IS_VITAL,
    ITEMS,
    PATH,
    PLANT,
    SAND,
    SKELETON,
    TABLE,
    WATER,
    ZOMBIE,
)
from ellm.envs.crafter.observation import ITEM_LEVELS
from ellm.envs.crafter.state import DAY_LENGTH, NOBODY, PLAYER_SLOT, RIPE_AFTER, set_material

UNTOUCHED_SHARE, WORKSHOP_SHARE = 0.25, 0.25
_SIGHTS = (WATER, COAL, IRON, DIAMOND, DIAMOND, COW, ZOMBIE, SKELETON, SKELETON, GRASS)
_IS_RAW = np.isin(ITEMS, ("wood", "stone", "coal", "iron"))


def give_head_start(world: np.void, rng: np.random.Generator) -> None:
    """Randomises the time of day and, in most worlds, the inventory, needs and position."""
    world["time"] = rng.integers(DAY_LENGTH)
    if rng.random() < UNTOUCHED_SHARE:
        return
    amounts = np.minimum(rng.geometric(rng.uniform(0.15, 0.7), len(ITEMS)), ITEM_LEVELS - 1)
    items = amounts * (rng.random(len(ITEMS)) < rng.random())
    world["inventory"] = np.where(IS_VITAL, ITEM_LEVELS - amounts, items)
    world["last_health"] = world["inventory"][HEALTH]
    world["hunger"], world["thirst"], world["fatigue"] = rng.integers(20, size=3)
    _move_near(world, rng.choice(_SIGHTS), rng)
    if rng.random() < WORKSHOP_SHARE:
        world["inventory"][_IS_RAW] = amounts[_IS_RAW]
        _set_up_workshop(world, rng)


def hasten_plants(worlds: np.ndarray) -> None:
    entities = worlds["entities"][:, : worlds["slots_used"].max()]
    entities["timer"][entities["kind"] == PLANT] += RIPE_AFTER // 8


def _set_up_workshop(world: np.void, rng: np.random.Generator) -> None:
    player = world["entities"][PLAYER_SLOT]
    free = np.argwhere(world["occupant"] == NOBODY)
    beside = free[abs(free - [player["x"], player["y"]]).max(1) == 1]
    for (x, y), utility in zip(rng.permutation(beside), (TABLE, FURNACE), strict=False):
        set_material(world, x, y, utility)


def _move_near(world: np.void, sight: int, rng: np.random.Generator) -> None:
    material, occupant = world["material"], world["occupant"]
    spots = np.argwhere((material == sight) | (world["entities"]["kind"][occupant] == sight))
    free = np.argwhere(np.isin(material, (GRASS, SAND, PATH)) & (occupant == NOBODY))
    if len(spots) and len(free):
        x, y = free[abs(free - rng.choice(spots)).sum(1).argmin()]
        player = world["entities"][PLAYER_SLOT]
        occupant[player["x"], player["y"]], occupant[x, y] = NOBODY, PLAYER_SLOT
        player["x"], player["y"] = x, y
