"""How far it is over the floor to a spot from which a piece or an object can be aimed at."""

import math
from functools import lru_cache

import numpy as np
from scipy.sparse import coo_array, csgraph

from actors.envs.jit import kernel, rule
from ellm.envs.housekeep.flat import NOTHING, Flat, Layout
from ellm.envs.housekeep.floor import CELL
from ellm.envs.housekeep.rays import (
    Box,
    Vector,
    axes,
    cube,
    middle,
    minus,
    piece_box,
    to_furniture,
    to_unhidden,
)
from ellm.envs.housekeep.rules import stride
from ellm.envs.housekeep.state import EYE_HEIGHT, MAX_TILTS, REACH, TILT, TURN, TURNS

NO_ROUTE = 1000.0
_SPACING = 3
"""The distance, in cells, between the spots that are tried."""


@lru_cache(maxsize=4)
def lay_routes(flat: Flat) -> np.ndarray:
    """Returns a grid of walking distances to each piece, and then to each object's start."""
    layout, walkable = flat.layout, flat.layout.walkable
    spots = np.zeros((len(layout.boxes) + len(flat.objects), *walkable.shape), bool)
    find_spots(layout, spots)
    graph, routes = _floor_graph(walkable), np.full(spots.shape, NO_ROUTE, np.float32)
    for route, own in zip(routes, spots, strict=True):
        if own.any():
            sources = np.flatnonzero(own[walkable])
            lengths = csgraph.dijkstra(graph, directed=False, indices=sources, min_only=True)
            route[walkable] = np.minimum(lengths, NO_ROUTE)
    return routes


def _floor_graph(walkable: np.ndarray) -> coo_array:
    cells = np.argwhere(walkable)
    numbers = np.full(walkable.shape, NOTHING, np.int32)
    numbers[walkable] = np.arange(len(cells))
    moves = np.array([[0, 1], [1, 0], [1, 1], [1, -1]])
    neighbours = numbers[tuple((cells[:, None] + moves).transpose(2, 0, 1))]
    starts, kinds = np.nonzero(neighbours != NOTHING)
    ends = starts.astype(np.int32), neighbours[starts, kinds]
    return coo_array((CELL * np.hypot(*moves.T)[kinds], ends), shape=(len(cells), len(cells)))


@kernel
def find_spots(layout: Layout, out: np.ndarray) -> None:
    for target in range(len(out)):
        if target < len(layout.boxes):
            box, piece = piece_box(layout, target), target
        else:
            box, piece = cube(layout.start_points[target - len(layout.boxes)]), NOTHING
        for i in range(0, out.shape[1], _SPACING):
            for j in range(0, out.shape[2], _SPACING):
                x, z = layout.origin[0] + (i + 0.5) * CELL, layout.origin[1] + (j + 0.5) * CELL
                start = x, EYE_HEIGHT, z
                out[target, i, j] = layout.walkable[i, j] and in_reach(layout, start, box, piece)


@rule
def pose_towards(layout: Layout, way: Vector) -> tuple[int, int]:
    """Returns the turns and tilts that look closest along `way`, ignoring the tilt limit."""
    turns = round((math.atan2(-way[0], -way[2]) - layout.start_pose[2]) / TURN)
    return turns, round(math.atan2(way[1], math.hypot(way[0], way[2])) / TILT)


@rule
def in_reach(layout: Layout, start: Vector, box: Box, piece: int) -> bool:
    """Tells whether aiming at a box's middle would hit it. `piece` is `NOTHING` for an object."""
    turns, tilts = pose_towards(layout, minus(middle(box), start))
    ahead = axes(layout, turns, min(MAX_TILTS, max(-MAX_TILTS, tilts)))[0]
    if piece == NOTHING:
        return to_unhidden(layout, start, ahead, box) < REACH
    return to_furniture(layout, start, ahead, REACH)[0] == piece


@rule
def remaining(layout: Layout, route: np.ndarray, x: float, z: float) -> float:
    return route[int((x - layout.origin[0]) / CELL), int((z - layout.origin[1]) / CELL)]


@rule
def best_turns(layout: Layout, route: np.ndarray, x: float, z: float, turns: int) -> int:
    """Returns the left turns after which a step gains most. Each turn costs a little."""
    best, least = 0, np.inf
    for more in range(TURNS):
        to_x, to_z = stride(layout, x, z, turns + more)
        cost = remaining(layout, route, to_x, to_z) + CELL * min(more, TURNS - more)
        if cost < least and math.hypot(to_x - x, to_z - z) > CELL:
            best, least = more, cost
    return best
