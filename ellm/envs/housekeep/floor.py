"""Where the agent can stand, and where the walls must be, on a fine grid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ellm_common.errors import InputError

CELL = 0.025
AGENT_RADIUS = 0.2
"""The agent's radius of 0.18 m, as the mesh's own grid rounds it."""
STOREY = 0.5
"""A polygon further than this above or below the start is a roof, or the top of something."""
NOOK = 0.3
"""Beside furniture, floor that is too tight for the agent is taken to reach this far."""
MARGIN = 1.0


class Floor(NamedTuple):
    origin: np.ndarray
    """The x and z of the corner of the grids, whose axes are in that order."""
    walkable: np.ndarray
    clearance: np.ndarray
    """The distance to the nearest wall: 0 within one."""


def lay_floor(polygons: Sequence[np.ndarray], start: np.ndarray, footprints: np.ndarray) -> Floor:
    """Rasterises the floor, and takes whatever is neither floor nor furniture to be wall.

    The files have no walls. A footprint is a piece's lowest and highest x and z.
    """
    level = [each[:, ::2] for each in polygons if abs(each[:, 1].mean() - start[1]) < STOREY]
    corners = np.concatenate([*level, footprints.reshape(-1, 2), start[None, ::2]])
    origin = corners.min(0) - MARGIN
    shape = np.ceil((corners.max(0) + MARGIN - origin) / CELL).astype(int)
    meshed, furnished = np.zeros((2, *shape), bool)
    for polygon in level:
        _fill(meshed, (polygon - origin) / CELL)
    for low, high in ((footprints - origin) / CELL).astype(int):
        furnished[low[0] : high[0] + 1, low[1] : high[1] + 1] = True

    islands, _ = ndimage.label(meshed)
    own = islands[tuple(((start[::2] - origin) / CELL).astype(int))]
    if not own:
        raise InputError("the episode's start_position is not on the scene's floor")
    walkable = islands == own
    open_floor = _distance_to(walkable) <= AGENT_RADIUS
    return Floor(origin, walkable, _distance_to(_walls(open_floor, furnished)).astype(np.float32))


def _walls(open_floor: np.ndarray, furnished: np.ndarray) -> np.ndarray:
    """Marks the walls, leaving out gaps beside furniture, as between a table and its chairs."""
    rest = ~(open_floor | furnished)
    parts, _ = ndimage.label(rest)
    return np.isin(parts, np.unique(parts[rest & (_distance_to(furnished) > NOOK)]))


def _distance_to(cells: np.ndarray) -> np.ndarray:
    return CELL * ndimage.distance_transform_edt(~cells)


def _fill(grid: np.ndarray, polygon: np.ndarray) -> None:
    """Marks every cell that the polygon touches, so that no narrow passage is lost."""
    low, high = polygon.min(0).astype(int), polygon.max(0).astype(int) + 1
    x, z = np.mgrid[low[0] : high[0], low[1] : high[1]] + 0.5
    edges = np.roll(polygon, -1, axis=0) - polygon
    sides = np.array(
        [dx * (z - z0) - dz * (x - x0) for (x0, z0), (dx, dz) in zip(polygon, edges, strict=True)]
    )
    slack = np.abs(edges).sum(1)[:, None, None] / 2
    grid[low[0] : high[0], low[1] : high[1]] |= (sides >= -slack).all(0) | (sides <= slack).all(0)
