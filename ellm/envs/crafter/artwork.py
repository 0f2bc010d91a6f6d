"""Every tile of Crafter's picture, drawn once for each size by the `crafter` package itself."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from crafter import constants, engine

from ellm.envs.crafter.names import DIRECTIONS, ITEMS, MATERIALS, OUTSIDE, SYMBOLS
from ellm.envs.crafter.observation import ITEM_LEVELS, VIEW_HEIGHT, VIEW_WIDTH

ASLEEP = len(DIRECTIONS)
"""The pose of a sleeping player. Every other pose is the direction faced."""
_VOID = 127
_VIGNETTE_WIDTH = 0.5


class Artwork(NamedTuple):
    """The tiles of Crafter's picture at one size. Each is indexed `[row, column, channel]`."""

    cells: np.ndarray
    """The view's tiles, indexed by material, symbol shown and the occupant's pose."""
    items: np.ndarray
    """The inventory's tiles, indexed by item and count."""
    vignette: np.ndarray
    """How much of the night's noise reaches each pixel of the view."""


@lru_cache(maxsize=4)
def artwork(size: int) -> Artwork:
    textures, unit = engine.Textures(constants.root / "assets"), np.full(2, size // VIEW_WIDTH)
    cells = [
        [
            [_cell(textures, unit, material, _sprite(symbol, pose)) for pose in range(ASLEEP + 1)]
            for symbol in SYMBOLS
        ]
        for material in MATERIALS
    ]
    items = [[_item(textures, unit, item, count) for count in range(ITEM_LEVELS)] for item in ITEMS]
    rows, columns = (np.linspace(-1, 1, side * unit[0]) for side in (VIEW_HEIGHT, VIEW_WIDTH))
    vignette = 1 - np.exp(-0.5 * (rows[:, None] ** 2 + columns**2) / _VIGNETTE_WIDTH**2)
    return Artwork(np.array(cells), np.array(items), vignette)


def _sprite(symbol: str, pose: int) -> str | None:
    if symbol in MATERIALS:
        return None
    if symbol == "player" and pose == ASLEEP:
        return "player-sleep"
    if symbol in ("player", "arrow"):
        return f"{symbol}-{DIRECTIONS[pose % ASLEEP]}"
    return "plant-ripe" if symbol == "ripe_plant" else symbol


def _cell(
    textures: engine.Textures, unit: np.ndarray, material: str, sprite: str | None
) -> np.ndarray:
    tile = np.full((*unit, 3), _VOID, np.uint8)
    if material != MATERIALS[OUTSIDE]:
        engine._draw(tile, (0, 0), textures.get(material, unit))
    if sprite:
        engine._draw_alpha(tile, (0, 0), textures.get(sprite, unit))
    return tile.swapaxes(0, 1)


def _item(textures: engine.Textures, unit: np.ndarray, item: str, count: int) -> np.ndarray:
    return engine.ItemView(textures, (1, 1))({item: count}, unit).swapaxes(0, 1)
