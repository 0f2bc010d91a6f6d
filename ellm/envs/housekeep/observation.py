"""The compact observation: the agent's pose, hand and aim, and the way to what matters.

A pointer is a bearing, a range, a rise and, for a target out of reach, the bearing of the path to
it. All are relative to the agent, or zeros for nothing, so what is learned about following one
holds for every object and receptacle.
"""

import math

import numpy as np
from gymnasium.spaces import MultiDiscrete

from actors.envs.batched import symbol_space
from actors.envs.jit import Record, kernel, rule
from ellm.envs.housekeep.flat import NOTHING, Flat, Layout
from ellm.envs.housekeep.rays import FAR, Box, eye, heading, middle, minus, object_box, piece_box
from ellm.envs.housekeep.routes import best_turns, in_reach, pose_towards, remaining
from ellm.envs.housekeep.rules import can_stand, square
from ellm.envs.housekeep.state import ACTIONS, MAX_TILTS, REACH, SQUARES, STRIDE, TURNS

RANGES = 8
"""The number of distance bins, which grow from 0.5 m by factors of the root of 2."""
RISES = 2 * MAX_TILTS + 3
FEELERS = (-4, -2, 0, 2, 4)
"""The turns from the heading in which the agent feels whether it could step."""
BLOCKED, OPEN, LEADS_ON = range(3)
"""What a feeler reports. `LEADS_ON` is a way to a square that the agent has not visited."""
FEELER_STRIDES = 12

BEARING, RANGE, RISE, PATH, POINTER_SIZE = range(5)
SQUARE, HEADING, PITCH, HAND_FULL, HELD, AIMED_KIND, AIMED, LAST_ACTION = range(8)
AIMED_AT_GOAL, GOAL = range(8, 10)
UNTOUCHED = GOAL + POINTER_SIZE
"""Where the pointer starts that leads to the nearest object seen but not yet moved."""
FREE = UNTOUCHED + POINTER_SIZE
HIDDEN_SYMBOLS = (SQUARE, HEADING, HELD, AIMED)


def observation_space(flat: Flat) -> MultiDiscrete:
    objects, receptacles = len(flat.objects), len(flat.receptacles)
    pose, hand = [SQUARES**2, TURNS, 2 * MAX_TILTS + 1], [2, 1 + objects]
    aim = [3, 1 + objects + receptacles, len(ACTIONS), 2]
    pointer = [1 + TURNS, 1 + RANGES, 1 + RISES, 1 + TURNS]
    return symbol_space(pose + hand + aim + 2 * pointer + [3] * len(FEELERS))


@kernel
def observe(
    worlds: np.ndarray, layout: Layout, routes: np.ndarray, indices: np.ndarray, out: np.ndarray
) -> None:
    """Writes each world's observation into its row of `out`, which must be zeroed."""
    untouched = np.zeros(len(layout.start_pieces), np.bool_)
    for row, index in enumerate(indices):
        world = worlds[index]
        observe_pose(world, layout, out[row])
        observe_things(world, layout, out[row])
        if world.held == NOTHING:
            for thing in range(len(untouched)):
                untouched[thing] = not world.moved[thing]
            point_at_object(world, layout, routes, untouched, out[row, UNTOUCHED:])


@rule
def observe_pose(world: Record, layout: Layout, out: np.ndarray) -> None:
    out[SQUARE], out[HEADING] = square(layout, world.x, world.z), world.turns
    out[PITCH], out[LAST_ACTION] = world.tilts + MAX_TILTS, world.action
    for feeler in range(len(FEELERS)):
        out[FREE + feeler] = feel(world, layout, heading(layout, world.turns + FEELERS[feeler]))


@rule
def feel(world: Record, layout: Layout, angle: float) -> int:
    x, z = world.x, world.z
    for strides in range(FEELER_STRIDES):
        x, z = x - STRIDE * math.sin(angle), z - STRIDE * math.cos(angle)
        if not can_stand(layout, x, z):
            return OPEN if strides else BLOCKED
        if not world.visited[square(layout, x, z)]:
            return LEADS_ON
    return OPEN


@rule
def observe_things(world: Record, layout: Layout, out: np.ndarray) -> None:
    objects = len(layout.start_pieces)
    out[HAND_FULL], out[HELD] = world.held != NOTHING, 1 + world.held
    if world.aimed_object != NOTHING:
        out[AIMED_KIND], out[AIMED] = 1, 1 + world.aimed_object
    elif world.aimed_piece != NOTHING and layout.names[world.aimed_piece] != NOTHING:
        out[AIMED_KIND], out[AIMED] = 2, 1 + objects + layout.names[world.aimed_piece]


@kernel
def point_out(
    worlds: np.ndarray,
    layout: Layout,
    routes: np.ndarray,
    indices: np.ndarray,
    wanted: np.ndarray,
    out: np.ndarray,
) -> None:
    """Writes the pointer to each world's nearest wanted target into its observation.

    `wanted` has, by world and object: to pick it up, and to place it in each receptacle.
    """
    for row, index in enumerate(indices):
        world, pointer = worlds[index], out[row, GOAL:]
        if world.held == NOTHING:
            picks, thing = wanted[row, :, 0], world.aimed_object
            point_at_object(world, layout, routes, picks, pointer)
            out[row, AIMED_AT_GOAL] = thing != NOTHING and picks[thing]
        else:
            places, piece = wanted[row, world.held, 1:], world.aimed_piece
            point_at_receptacle(world, layout, routes, places, pointer)
            name = NOTHING if piece == NOTHING else layout.names[piece]
            out[row, AIMED_AT_GOAL] = name != NOTHING and places[name]


@rule
def point_at_object(
    world: Record, layout: Layout, routes: np.ndarray, wanted: np.ndarray, out: np.ndarray
) -> None:
    nearest = FAR
    for thing in range(len(wanted)):
        if wanted[thing] and world.seen_objects[thing]:
            route = routes[world.pieces[thing] if world.moved[thing] else len(layout.boxes) + thing]
            box = object_box(world, thing)
            nearest = point_if_nearer(world, layout, route, box, NOTHING, nearest, out)


@rule
def point_at_receptacle(
    world: Record, layout: Layout, routes: np.ndarray, wanted: np.ndarray, out: np.ndarray
) -> None:
    nearest = FAR
    for piece, name in enumerate(layout.names):
        if name != NOTHING and wanted[name] and world.seen_pieces[piece]:
            box = piece_box(layout, piece)
            nearest = point_if_nearer(world, layout, routes[piece], box, piece, nearest, out)


@rule
def point_if_nearer(
    world: Record,
    layout: Layout,
    route: np.ndarray,
    box: Box,
    piece: int,
    nearest: float,
    out: np.ndarray,
) -> float:
    """Points at a target if it costs less than `nearest`, and returns the lower cost.

    The cost is the straight distance within reach, and otherwise a penalty plus the walk.
    """
    way = minus(middle(box), eye(world))
    distance, arrived = math.hypot(way[0], way[2]), in_reach(layout, eye(world), box, piece)
    effort = distance if arrived else 2 * REACH + remaining(layout, route, world.x, world.z)
    if effort < nearest:
        turns, tilts = pose_towards(layout, way)
        out[BEARING] = 1 + (turns - world.turns) % TURNS
        out[RANGE] = 1 + min(RANGES - 1, int(2 * math.log2(max(1.0, 2 * distance))))
        out[RISE] = 1 + min(RISES - 1, max(0, tilts - world.tilts + RISES // 2))
        out[PATH] = 0 if arrived else 1 + best_turns(layout, route, world.x, world.z, world.turns)
    return min(effort, nearest)
