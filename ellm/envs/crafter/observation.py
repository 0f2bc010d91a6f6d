"""The symbolic observation: one byte for each thing that Crafter's picture shows."""

import numpy as np
from gymnasium.spaces import MultiDiscrete

from actors.envs.batched import symbol_space
from actors.envs.grid_view import GridView
from actors.envs.jit import Record, rule
from ellm.envs.crafter.actions import STOCK_ACTIONS
from ellm.envs.crafter.names import DIRECTIONS, DX, DY, ITEMS, PLANT, RIPE_PLANT, SYMBOLS
from ellm.envs.crafter.state import (
    GONE,
    PLAYER_SLOT,
    RIPE_AFTER,
    daylight,
    material_at,
    occupant_at,
)

VIEW_WIDTH, VIEW_HEIGHT = 9, 7
DAYLIGHT_LEVELS = 5
ITEM_LEVELS = 10

# Where each part starts. The view comes first, row by row from the top left.
INVENTORY = VIEW_WIDTH * VIEW_HEIGHT
FACING = INVENTORY + len(ITEMS)
FACED = FACING + 1
SLEEPING = FACED + 1
DAYLIGHT = SLEEPING + 1
OBSERVATION_SIZE = DAYLIGHT + 1

GRID_VIEW = GridView(
    VIEW_HEIGHT,
    VIEW_WIDTH,
    moves=[STOCK_ACTIONS.index(f"move_{way}") for way in DIRECTIONS],  # the paper's are the same
    facing=FACING,
    counts=range(INVENTORY, FACING),
    picture=(VIEW_WIDTH, VIEW_WIDTH),  # the inventory fills the rows below the view
)


def observation_space() -> MultiDiscrete:
    view, inventory = [len(SYMBOLS)] * INVENTORY, [ITEM_LEVELS] * len(ITEMS)
    rest = [len(DIRECTIONS), len(SYMBOLS), 2, DAYLIGHT_LEVELS]
    return symbol_space(view + inventory + rest)


@rule
def observe(world: Record, out: np.ndarray) -> None:
    player = world.entities[PLAYER_SLOT]
    left, top = player.x - VIEW_WIDTH // 2, player.y - VIEW_HEIGHT // 2
    for row in range(VIEW_HEIGHT):
        for column in range(VIEW_WIDTH):
            out[row * VIEW_WIDTH + column] = symbol_at(world, left + column, top + row)
    for item in range(len(world.inventory)):
        out[INVENTORY + item] = world.inventory[item]
    out[FACING] = player.facing
    out[FACED] = symbol_at(world, player.x + DX[player.facing], player.y + DY[player.facing])
    out[SLEEPING] = world.sleeping
    out[DAYLIGHT] = min(int(daylight(world) * DAYLIGHT_LEVELS), DAYLIGHT_LEVELS - 1)


@rule
def symbol_at(world: Record, x: int, y: int) -> int:
    entity = world.entities[occupant_at(world, x, y)]
    if entity.kind == GONE:
        return material_at(world, x, y)
    return RIPE_PLANT if entity.kind == PLANT and entity.timer > RIPE_AFTER else entity.kind
