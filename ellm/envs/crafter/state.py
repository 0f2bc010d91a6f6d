"""The state of one world, and the small operations that every rule is made of."""

import numpy as np

from actors.envs.jit import Record, rule
from ellm.envs.crafter.names import (
    ACHIEVEMENTS,
    ARROW,
    COW,
    HEALTH,
    ITEMS,
    MATERIALS,
    OUTSIDE,
    PLANT,
    PLAYER,
    SKELETON,
    ZOMBIE,
)

SIZE = 64
CHUNK = 12
CHUNKS = -(-SIZE // CHUNK)
DAY_LENGTH = 300
RIPE_AFTER = 300

NOBODY = 0
"""The slot of an empty cell. Its entity's kind is `GONE`."""
PLAYER_SLOT = 1
GONE = 0
"""The kind of an entity that has left the world."""

ENTITY = np.dtype(
    [
        ("kind", "u1"),
        ("x", "i1"),
        ("y", "i1"),
        ("facing", "i1"),
        ("health", "i1"),  # the player's is in the inventory
        ("timer", "i4"),  # a zombie's cooldown, a skeleton's reload or a plant's age
    ],
    align=True,
)
WORLD = np.dtype(
    [
        ("random_state", "u8"),
        ("time", "i4"),
        ("sleeping", "?"),
        ("hunger", "f4"),
        ("thirst", "f4"),
        ("fatigue", "f4"),
        ("recovery", "f4"),
        ("last_health", "i1"),
        ("inventory", "i1", len(ITEMS)),
        ("achievements", "i4", len(ACHIEVEMENTS)),
        ("material", "u1", (SIZE, SIZE)),
        ("occupant", "i2", (SIZE, SIZE)),  # slots of `entities`
        ("chunk_materials", "i2", (CHUNKS, CHUNKS, len(MATERIALS))),  # cells of each material
        ("chunk_visited", "u1", (CHUNKS, CHUNKS)),  # creatures spawn only where something has been
        ("slots_used", "i4"),
        ("entities", ENTITY, SIZE * SIZE),  # oldest first, which is the order in which they act
    ],
    align=True,
)


@rule
def uniform(world: Record) -> float:
    """Draws from [0, 1) by SplitMix64. Each world has its own stream."""
    world.random_state += np.uint64(0x9E3779B97F4A7C15)
    return scramble(world.random_state)


@rule
def scramble(bits: np.uint64) -> float:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@rule
def chance(world: Record, probability: float) -> bool:
    return uniform(world) < probability


@rule
def below(world: Record, limit: int) -> int:
    return int(uniform(world) * limit)


@rule
def daylight(world: Record) -> float:
    return 1 - abs(np.cos(np.pi * (world.time / DAY_LENGTH % 1 + 0.3))) ** 3


@rule
def inside(x: int, y: int) -> bool:
    return 0 <= x < SIZE and 0 <= y < SIZE


@rule
def material_at(world: Record, x: int, y: int) -> int:
    return world.material[x, y] if inside(x, y) else OUTSIDE


@rule
def occupant_at(world: Record, x: int, y: int) -> int:
    return world.occupant[x, y] if inside(x, y) else NOBODY


@rule
def set_material(world: Record, x: int, y: int, material: int) -> None:
    world.chunk_materials[x // CHUNK, y // CHUNK, world.material[x, y]] -= 1
    world.chunk_materials[x // CHUNK, y // CHUNK, material] += 1
    world.material[x, y] = material


@rule
def player_distance(world: Record, x: int, y: int) -> int:
    player = world.entities[PLAYER_SLOT]
    return abs(player.x - x) + abs(player.y - y)


@rule
def spawn(world: Record, kind: int, x: int, y: int) -> Record:
    entity = world.entities[world.slots_used]
    entity.kind, entity.facing, entity.timer = kind, 0, 0
    entity.health = _full_health(kind)
    _settle(world, world.slots_used, x, y)
    world.slots_used += 1
    return entity


@rule
def move(world: Record, entity: Record, x: int, y: int) -> None:
    if entity.kind != GONE:
        slot = world.occupant[entity.x, entity.y]
        world.occupant[entity.x, entity.y] = NOBODY
        _settle(world, slot, x, y)


@rule
def remove(world: Record, entity: Record) -> None:
    world.occupant[entity.x, entity.y] = NOBODY
    entity.kind = GONE


@rule
def hurt(world: Record, entity: Record, damage: int) -> None:
    if entity.kind == PLAYER:
        world.inventory[HEALTH] = max(0, world.inventory[HEALTH] - damage)
    elif entity.kind != ARROW:
        entity.health = max(0, entity.health - damage)


@rule
def reclaim_slots(world: Record) -> None:
    """Closes the gaps that removed entities left, keeping the order."""
    used = PLAYER_SLOT
    for slot in range(PLAYER_SLOT, world.slots_used):
        entity = world.entities[slot]
        if entity.kind != GONE:
            if slot != used:
                world.entities[used] = entity
                world.occupant[entity.x, entity.y] = used
            used += 1
    world.slots_used = used


@rule
def _settle(world: Record, slot: int, x: int, y: int) -> None:
    world.entities[slot].x, world.entities[slot].y = x, y
    world.occupant[x, y] = slot
    world.chunk_visited[x // CHUNK, y // CHUNK] = True


@rule
def _full_health(kind: int) -> int:
    if kind == ZOMBIE:
        return 5
    if kind in (COW, SKELETON):
        return 3
    return 1 if kind == PLANT else 0
