"""How cows, zombies, skeletons, arrows and plants behave."""

from actors.envs.jit import Record, rule
from ellm.envs.crafter.names import (
    ARROW,
    COW,
    DOWN,
    DX,
    DY,
    FURNACE,
    LAVA,
    LEFT,
    PATH,
    PLANT,
    RIGHT,
    SKELETON,
    TABLE,
    UP,
    WATER,
    ZOMBIE,
)
from ellm.envs.crafter.state import (
    NOBODY,
    PLAYER_SLOT,
    below,
    chance,
    hurt,
    material_at,
    move,
    occupant_at,
    player_distance,
    remove,
    set_material,
    spawn,
)

ACTIVE_RANGE = 18
"""From this distance on, an entity stands still."""
SIGHT_RANGE = 8
SHOOTING_RANGE = 5
RETREAT_RANGE = 3
ZOMBIE_DAMAGE, ZOMBIE_DAMAGE_ASLEEP, ZOMBIE_COOLDOWN = 2, 7, 5
ARROW_DAMAGE, RELOAD_TIME = 2, 4


@rule
def update_entity(world: Record, rules: Record, entity: Record) -> None:
    if player_distance(world, entity.x, entity.y) >= ACTIVE_RANGE:
        return
    kind = entity.kind
    if kind in (COW, ZOMBIE, SKELETON) and entity.health == 0:
        remove(world, entity)  # as in `crafter`, it still has this last turn
    if kind == COW:
        _graze(world, rules, entity)
    elif kind == ZOMBIE:
        _hunt(world, rules, entity)
    elif kind == SKELETON:
        _skirmish(world, rules, entity)
    elif kind == ARROW:
        _fly(world, rules, entity)
    elif kind == PLANT:
        _grow(world, entity)


@rule
def _graze(world: Record, rules: Record, cow: Record) -> None:
    if chance(world, 0.5):
        _wander(world, rules, cow)


@rule
def _hunt(world: Record, rules: Record, zombie: Record) -> None:
    if player_distance(world, zombie.x, zombie.y) <= SIGHT_RANGE and chance(world, 0.9):
        _step(world, rules, zombie, _toward_player(world, zombie, chance(world, 0.8)), 1)
    else:
        _wander(world, rules, zombie)
    if player_distance(world, zombie.x, zombie.y) > 1:
        return
    if zombie.timer > 0:
        zombie.timer -= 1
    else:
        damage = ZOMBIE_DAMAGE_ASLEEP if world.sleeping else ZOMBIE_DAMAGE
        hurt(world, world.entities[PLAYER_SLOT], damage)
        zombie.timer = ZOMBIE_COOLDOWN


@rule
def _skirmish(world: Record, rules: Record, skeleton: Record) -> None:
    skeleton.timer = max(0, skeleton.timer - 1)
    distance = player_distance(world, skeleton.x, skeleton.y)
    if distance <= RETREAT_RANGE:
        threat = _toward_player(world, skeleton, chance(world, 0.6))
        if _step(world, rules, skeleton, threat, -1):
            return
    if distance <= SHOOTING_RANGE and chance(world, 0.5):
        _shoot(world, rules, skeleton)
    elif distance <= SIGHT_RANGE and chance(world, 0.3):
        _step(world, rules, skeleton, _toward_player(world, skeleton, chance(world, 0.6)), 1)
    elif chance(world, 0.2):
        _wander(world, rules, skeleton)


@rule
def _shoot(world: Record, rules: Record, skeleton: Record) -> None:
    dx, dy = _toward_player(world, skeleton, True)
    x, y = skeleton.x + dx, skeleton.y + dy
    clear = occupant_at(world, x, y) == NOBODY and _open_to_arrows(rules, material_at(world, x, y))
    if skeleton.timer == 0 and clear:
        facing = (LEFT if dx < 0 else RIGHT) if dx else (UP if dy < 0 else DOWN)
        spawn(world, ARROW, x, y).facing = facing
        skeleton.timer = RELOAD_TIME


@rule
def _fly(world: Record, rules: Record, arrow: Record) -> None:
    x, y = arrow.x + DX[arrow.facing], arrow.y + DY[arrow.facing]
    material, occupant = material_at(world, x, y), occupant_at(world, x, y)
    if occupant != NOBODY:
        hurt(world, world.entities[occupant], ARROW_DAMAGE)
    elif _open_to_arrows(rules, material):
        move(world, arrow, x, y)
        return
    elif material in (TABLE, FURNACE):
        set_material(world, x, y, PATH)
    remove(world, arrow)


@rule
def _grow(world: Record, plant: Record) -> None:
    plant.timer += 1
    trampled = False
    for direction in range(len(DX)):
        neighbour = occupant_at(world, plant.x + DX[direction], plant.y + DY[direction])
        trampled |= world.entities[neighbour].kind in (COW, ZOMBIE, SKELETON)
    if trampled:
        hurt(world, plant, 1)
    if plant.health == 0:
        remove(world, plant)


@rule
def _wander(world: Record, rules: Record, creature: Record) -> None:
    direction = below(world, len(DX))
    _step(world, rules, creature, (DX[direction], DY[direction]), 1)


@rule
def _step(
    world: Record, rules: Record, creature: Record, heading: tuple[int, int], sign: int
) -> bool:
    """Moves one cell along `heading` (against it, if `sign` is -1), if that cell is free."""
    x, y = creature.x + sign * heading[0], creature.y + sign * heading[1]
    free = rules.walkable[material_at(world, x, y)] and occupant_at(world, x, y) == NOBODY
    if free:
        move(world, creature, x, y)
    return free


@rule
def _toward_player(world: Record, creature: Record, long_axis: bool) -> tuple[int, int]:
    player = world.entities[PLAYER_SLOT]
    dx, dy = player.x - creature.x, player.y - creature.y
    if (abs(dx) > abs(dy)) == long_axis:
        return max(-1, min(dx, 1)), 0
    return 0, max(-1, min(dy, 1))


@rule
def _open_to_arrows(rules: Record, material: int) -> bool:
    return rules.walkable[material] or material in (WATER, LAVA)
