"""The compact observation: the agent's pose and hand, and where the objects and its goal are."""

import math

import numpy as np
from gymnasium.spaces import MultiDiscrete

from actors.envs.housekeep.flat import NOTHING, Flat, Layout
from actors.envs.housekeep.floor import CELL
from actors.envs.housekeep.rays import (
    FAR,
    Box,
    Vector,
    eye,
    heading,
    middle,
    minus,
    object_box,
    piece_box,
)
from actors.envs.housekeep.rules import can_stand
from actors.envs.housekeep.state import MAX_TILTS, STRIDE, TILT, TURN, TURNS
from actors.envs.jit import Record, kernel, rule

COORDINATES, SQUARES = 64, 15
"""Levels along the flat's longer side: of x and z alone, and of both at once."""
RANGES = 8
"""Of a distance, from 0.5 m up by factors of the root of 2."""
RISES = 2 * MAX_TILTS + 3
FEELERS = (-2, 0, 2)
"""The turns from the heading in which the agent feels whether it could step."""

BEARING, RANGE, RISE, PLACE, MOVED, PER_OBJECT = range(6)
"""The first three are a pointer, which is 0 for what has not been seen."""
X, Z, SQUARE, HEADING, PITCH, HELD, AIMED, FREE, AIMED_AT_GOAL, GOAL = range(10)
OBJECTS = GOAL + PLACE
"""`GOAL` is a pointer."""


def observation_space(flat: Flat) -> MultiDiscrete:
    objects, receptacles = len(flat.objects), len(flat.receptacles)
    pose = [COORDINATES, COORDINATES, SQUARES**2, TURNS, 2 * MAX_TILTS + 1]
    rest = [1 + objects, 1 + objects + receptacles, 2 ** len(FEELERS), 2]
    pointer = [1 + TURNS, 1 + RANGES, 1 + RISES]
    each_object = [*pointer, 1 + receptacles, 2]
    return MultiDiscrete(
        pose + rest + pointer + each_object * objects,
        dtype=np.uint8,
    )


@kernel
def observe(worlds: np.ndarray, layout: Layout, indices: np.ndarray, out: np.ndarray) -> None:
    """Into rows of zeros."""
    objects = len(layout.start_pieces)
    for row, index in enumerate(indices):
        observe_self(worlds[index], layout, out[row])
        for thing in range(objects):
            observe_object(worlds[index], layout, thing, out[row, OBJECTS + PER_OBJECT * thing :])


@rule
def observe_self(world: Record, layout: Layout, out: np.ndarray) -> None:
    side = CELL * max(layout.walkable.shape)
    x, z = (world.x - layout.origin[0]) / side, (world.z - layout.origin[1]) / side
    out[X], out[Z] = int(x * COORDINATES), int(z * COORDINATES)
    out[SQUARE] = SQUARES * int(x * SQUARES) + int(z * SQUARES)
    out[HEADING], out[PITCH], out[HELD] = world.turns, world.tilts + MAX_TILTS, 1 + world.held
    out[AIMED] = 1 + world.aimed_object
    if world.aimed_piece != NOTHING and layout.names[world.aimed_piece] != NOTHING:
        out[AIMED] = 1 + len(layout.start_pieces) + layout.names[world.aimed_piece]
    for turns in FEELERS:
        angle = heading(world, layout) + TURN * turns
        x, z = world.x - STRIDE * math.sin(angle), world.z - STRIDE * math.cos(angle)
        out[FREE] = 2 * out[FREE] + can_stand(layout, x, z)


@rule
def observe_object(world: Record, layout: Layout, thing: int, out: np.ndarray) -> None:
    out[MOVED] = world.moved[thing]
    if world.seen_objects[thing] and thing != world.held:
        out[PLACE] = 1 + layout.names[world.pieces[thing]]
        point(world, layout, minus(middle(object_box(world, thing)), eye(world)), out)


@kernel
def point_out(
    worlds: np.ndarray, layout: Layout, indices: np.ndarray, wanted: np.ndarray, out: np.ndarray
) -> None:
    """`wanted` has, by world and object: to pick it up, and to place it in each receptacle."""
    for row, index in enumerate(indices):
        world = worlds[index]
        if world.held == NOTHING:
            point_at_object(world, layout, wanted[row, :, 0], out[row])
        else:
            point_at_receptacle(world, layout, wanted[row, world.held, 1:], out[row])


@rule
def point_at_object(world: Record, layout: Layout, wanted: np.ndarray, out: np.ndarray) -> None:
    nearest = FAR
    for thing in range(len(wanted)):
        if wanted[thing] and world.seen_objects[thing]:
            nearest = point_if_nearer(world, layout, object_box(world, thing), nearest, out[GOAL:])
            out[AIMED_AT_GOAL] |= thing == world.aimed_object


@rule
def point_at_receptacle(world: Record, layout: Layout, wanted: np.ndarray, out: np.ndarray) -> None:
    nearest = FAR
    for piece, name in enumerate(layout.names):
        if name != NOTHING and wanted[name] and world.seen_pieces[piece]:
            nearest = point_if_nearer(world, layout, piece_box(layout, piece), nearest, out[GOAL:])
            out[AIMED_AT_GOAL] |= piece == world.aimed_piece


@rule
def point_if_nearer(
    world: Record, layout: Layout, box: Box, nearest: float, out: np.ndarray
) -> float:
    way = minus(middle(box), eye(world))
    distance = math.hypot(way[0], way[2])
    if distance < nearest:
        point(world, layout, way, out)
    return min(distance, nearest)


@rule
def point(world: Record, layout: Layout, way: Vector, out: np.ndarray) -> None:
    distance = math.hypot(way[0], way[2])
    tilts = round(math.atan2(way[1], distance) / TILT) - world.tilts
    turns = round((math.atan2(-way[0], -way[2]) - heading(world, layout)) / TURN)
    out[BEARING] = 1 + turns % TURNS
    out[RANGE] = 1 + min(RANGES - 1, int(2 * math.log2(max(1.0, 2 * distance))))
    out[RISE] = 1 + min(RISES - 1, max(0, tilts + RISES // 2))
