"""The compact observation: the agent's pose, hand and aim, and the way to what matters.

A pointer is a bearing, a range and a rise, all relative to the agent, or zeros for nothing. What
is learned about following one holds for every object and receptacle.
"""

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
from actors.envs.housekeep.state import ACTIONS, MAX_TILTS, STRIDE, TILT, TURN, TURNS
from actors.envs.jit import Record, kernel, rule

SQUARES = 15
"""Along the flat's longer side."""
RANGES = 8
"""Of a distance, from 0.5 m up by factors of the root of 2."""
RISES = 2 * MAX_TILTS + 3
FEELERS = (-4, -2, 0, 2, 4)
"""The turns from the heading in which the agent feels whether it could step."""

BEARING, RANGE, RISE, POINTER = range(4)
SQUARE, HEADING, PITCH, HAND_FULL, HELD, AIMED_KIND, AIMED, LAST_ACTION = range(8)
AIMED_AT_GOAL, GOAL = range(8, 10)
UNTOUCHED = GOAL + POINTER
"""It points at the nearest object that has been seen, but not yet moved."""
FREE = UNTOUCHED + POINTER
PARTICULARS = (SQUARE, HEADING, HELD, AIMED)


def observation_space(flat: Flat) -> MultiDiscrete:
    objects, receptacles = len(flat.objects), len(flat.receptacles)
    pose, hand = [SQUARES**2, TURNS, 2 * MAX_TILTS + 1], [2, 1 + objects]
    aim, pointer = (
        [3, 1 + objects + receptacles, len(ACTIONS), 2],
        [1 + TURNS, 1 + RANGES, 1 + RISES],
    )
    return MultiDiscrete(pose + hand + aim + 2 * pointer + [2] * len(FEELERS), dtype=np.uint8)


@kernel
def observe(worlds: np.ndarray, layout: Layout, indices: np.ndarray, out: np.ndarray) -> None:
    """Into rows of zeros."""
    for row, index in enumerate(indices):
        observe_pose(worlds[index], layout, out[row])
        observe_things(worlds[index], layout, out[row])


@rule
def observe_pose(world: Record, layout: Layout, out: np.ndarray) -> None:
    side = CELL * max(layout.walkable.shape) / SQUARES
    x, z = (world.x - layout.origin[0]) / side, (world.z - layout.origin[1]) / side
    out[SQUARE], out[HEADING] = SQUARES * int(x) + int(z), world.turns
    out[PITCH], out[LAST_ACTION] = world.tilts + MAX_TILTS, world.action
    for feeler in range(len(FEELERS)):
        angle = heading(world, layout) + TURN * FEELERS[feeler]
        x, z = world.x - STRIDE * math.sin(angle), world.z - STRIDE * math.cos(angle)
        out[FREE + feeler] = can_stand(layout, x, z)


@rule
def observe_things(world: Record, layout: Layout, out: np.ndarray) -> None:
    objects, nearest = len(layout.start_pieces), FAR
    out[HAND_FULL], out[HELD] = world.held != NOTHING, 1 + world.held
    if world.aimed_object != NOTHING:
        out[AIMED_KIND], out[AIMED] = 1, 1 + world.aimed_object
    elif world.aimed_piece != NOTHING and layout.names[world.aimed_piece] != NOTHING:
        out[AIMED_KIND], out[AIMED] = 2, 1 + objects + layout.names[world.aimed_piece]
    for thing in range(objects if world.held == NOTHING else 0):
        if world.seen_objects[thing] and not world.moved[thing]:
            box = object_box(world, thing)
            nearest = point_if_nearer(world, layout, box, nearest, out[UNTOUCHED:])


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
