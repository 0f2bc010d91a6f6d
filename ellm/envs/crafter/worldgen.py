"""Draws a fresh world from Crafter's distribution."""

import math

import numpy as np

from actors.envs.jit import Record, rule
from ellm.envs.crafter.names import (
    COAL,
    COW,
    DIAMOND,
    DOWN,
    GRASS,
    HEALTH,
    IRON,
    LAVA,
    OUTSIDE,
    PATH,
    PLAYER,
    SAND,
    SKELETON,
    STONE,
    TREE,
    WATER,
    ZOMBIE,
)
from ellm.envs.crafter.noise import PERIOD, add_noise
from ellm.envs.crafter.state import CHUNK, NOBODY, PLAYER_SLOT, SIZE, below, chance, spawn

CENTRE = SIZE // 2

_FIELDS = 11
(
    CLEARING,
    WETNESS,
    HEIGHT,
    CAVES,
    EAST_TUNNELS,
    SOUTH_TUNNELS,
    COAL_SEAMS,
    IRON_SEAMS,
    LAVA_POOLS,
    BEACHES,
    FORESTS,
) = range(_FIELDS)

# Field, slice of the noise, feature size along x and along y, weight.
_LAYERS = (
    (CLEARING, 8.0, 3.0, 3.0, 2.0),
    (WETNESS, 3.0, 15.0, 15.0, 1.0),
    (WETNESS, 3.0, 5.0, 5.0, 0.15),
    (HEIGHT, 0.0, 15.0, 15.0, 1 / 1.3),
    (HEIGHT, 0.0, 5.0, 5.0, 0.3 / 1.3),
    (CAVES, 6.0, 7.0, 7.0, 1.0),
    (EAST_TUNNELS, 7.0, 15.0, 1.5, 1.0),
    (SOUTH_TUNNELS, 7.0, 1.5, 15.0, 1.0),
    (COAL_SEAMS, 1.0, 8.0, 8.0, 1.0),
    (IRON_SEAMS, 2.0, 6.0, 6.0, 1.0),
    (LAVA_POOLS, 6.0, 5.0, 5.0, 1.0),
    (BEACHES, 4.0, 9.0, 9.0, 1.0),
    (FORESTS, 5.0, 7.0, 7.0, 1.0),
)

WORKSPACE = np.dtype([("permutation", "i8", PERIOD), ("fields", "f8", (_FIELDS, SIZE, SIZE))])
"""Scratch memory for `generate`."""


@rule
def generate(world: Record, rules: Record, workspace: Record, seed: int) -> None:
    world.random_state = seed
    _clear(world, rules)
    _draw_fields(world, workspace)
    spawn(world, PLAYER, CENTRE, CENTRE).facing = DOWN
    for x in range(SIZE):
        for y in range(SIZE):
            distance = math.sqrt((x - CENTRE) ** 2 + (y - CENTRE) ** 2)
            material, tunnel = _terrain(world, workspace.fields[:, x, y], distance)
            world.material[x, y] = material
            world.chunk_materials[x // CHUNK, y // CHUNK, material] += 1
            if rules.walkable[material]:
                _populate(world, x, y, distance, tunnel)


@rule
def _clear(world: Record, rules: Record) -> None:
    world.time, world.sleeping, world.slots_used = 0, False, PLAYER_SLOT
    world.hunger = world.thirst = world.fatigue = world.recovery = 0
    for item in range(len(world.inventory)):
        world.inventory[item] = rules.initial[item]
    world.last_health = world.inventory[HEALTH]
    world.achievements.fill(0)
    world.material.fill(OUTSIDE)
    world.occupant.fill(NOBODY)
    world.chunk_materials.fill(0)
    world.chunk_visited.fill(False)


@rule
def _draw_fields(world: Record, workspace: Record) -> None:
    permutation = workspace.permutation
    for index in range(PERIOD):
        other = below(world, index + 1)
        permutation[index] = permutation[other]
        permutation[other] = index
    workspace.fields.fill(0)
    for field, z, x_scale, y_scale, weight in _LAYERS:
        add_noise(workspace.fields[field], permutation, z, x_scale, y_scale, weight)


@rule
def _terrain(world: Record, fields: np.ndarray, distance: float) -> tuple[int, bool]:
    """Returns the material of a cell, and whether it is in a tunnel."""
    clearing = 1 / (1 + math.exp(distance - 4 - fields[CLEARING]))
    wetness = fields[WETNESS] + 0.1 - 2 * clearing
    height = fields[HEIGHT] - 4 * clearing - 0.3 * wetness
    if clearing > 0.5:
        return GRASS, False
    if height > 0.15:
        return _mountain(world, fields, height)
    if 0.25 < wetness <= 0.35 and fields[BEACHES] > -0.2:
        return SAND, False
    if wetness > 0.3:
        return WATER, False
    return (TREE if fields[FORESTS] > 0 and chance(world, 0.2) else GRASS), False


@rule
def _mountain(world: Record, fields: np.ndarray, height: float) -> tuple[int, bool]:
    if height > 0.3 and fields[CAVES] > 0.15:
        return PATH, False
    if max(fields[EAST_TUNNELS], fields[SOUTH_TUNNELS]) > 0.4:
        return PATH, True
    if fields[COAL_SEAMS] > 0 and chance(world, 0.15):
        return COAL, False
    if fields[IRON_SEAMS] > 0.4 and chance(world, 0.25):
        return IRON, False
    if height > 0.18 and chance(world, 0.006):
        return DIAMOND, False
    return (LAVA if height > 0.3 and fields[LAVA_POOLS] > 0.35 else STONE), False


@rule
def _populate(world: Record, x: int, y: int, distance: float, tunnel: bool) -> None:
    if distance > 3 and world.material[x, y] == GRASS and chance(world, 0.015):
        spawn(world, COW, x, y)
    elif distance > 10 and chance(world, 0.007):
        spawn(world, ZOMBIE, x, y)
    elif tunnel and chance(world, 0.05):
        spawn(world, SKELETON, x, y)
