"""Spawns and despawns creatures, to keep each chunk's population near its target."""

from typing import NamedTuple

import numpy as np

from actors.envs.jit import Record, rule
from ellm.envs.crafter.names import COW, GRASS, PATH, SKELETON, ZOMBIE
from ellm.envs.crafter.state import (
    CHUNK,
    CHUNKS,
    NOBODY,
    PLAYER_SLOT,
    SIZE,
    below,
    chance,
    daylight,
    player_distance,
    remove,
    spawn,
)

BALANCE_EVERY = 10


class Species(NamedTuple):
    kind: int
    habitat: int
    min_habitat: int
    """Cells of its habitat that a chunk needs before any spawn."""
    spawn_distance: int
    despawn_distance: int
    spawn_probability: float
    despawn_probability: float


_ZOMBIES = Species(ZOMBIE, GRASS, 50, 6, 0, 0.3, 0.4)
_SKELETONS = Species(SKELETON, PATH, 6, 7, 7, 0.1, 0.1)
_COWS = Species(COW, GRASS, 30, 5, 5, 0.01, 0.1)


@rule
def balance_population(world: Record, census: np.ndarray) -> None:
    """Spawns and despawns each species. `census` is scratch memory, one integer per chunk."""
    light = daylight(world)
    zombies = int(3.5 - 3 * light)
    _balance(world, census, _ZOMBIES, zombies, zombies)
    _balance(world, census, _SKELETONS, 1, 2)
    _balance(world, census, _COWS, 1, int(1.5 + light))


@rule
def _balance(world: Record, census: np.ndarray, species: Species, least: int, most: int) -> None:
    census.fill(0)
    for slot in range(PLAYER_SLOT, world.slots_used):
        entity = world.entities[slot]
        if entity.kind == species.kind:
            census[entity.x // CHUNK, entity.y // CHUNK] += 1
    for i in range(CHUNKS):
        for j in range(CHUNKS):
            habitat = world.chunk_materials[i, j, species.habitat]
            habitable = world.chunk_visited[i, j] and habitat >= species.min_habitat
            if habitable and census[i, j] < least and chance(world, species.spawn_probability):
                _spawn_on(world, species, i, j, below(world, habitat))
            elif census[i, j] > most and chance(world, species.despawn_probability):
                _despawn(world, species, i, j, below(world, census[i, j]))


@rule
def _spawn_on(world: Record, species: Species, i: int, j: int, nth_cell: int) -> None:
    for x in range(i * CHUNK, min((i + 1) * CHUNK, SIZE)):
        for y in range(j * CHUNK, min((j + 1) * CHUNK, SIZE)):
            nth_cell -= world.material[x, y] == species.habitat
            if nth_cell < 0:
                far = player_distance(world, x, y) >= species.spawn_distance
                if far and world.occupant[x, y] == NOBODY:
                    spawn(world, species.kind, x, y)
                return


@rule
def _despawn(world: Record, species: Species, i: int, j: int, nth_creature: int) -> None:
    for slot in range(PLAYER_SLOT, world.slots_used):
        entity = world.entities[slot]
        if entity.kind == species.kind and entity.x // CHUNK == i and entity.y // CHUNK == j:
            nth_creature -= 1
            if nth_creature < 0:
                if player_distance(world, entity.x, entity.y) >= species.despawn_distance:
                    remove(world, entity)
                return
