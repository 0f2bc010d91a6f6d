"""The player's rules: what an action does, and how the body fares."""

from actors.envs.jit import Record, rule
from ellm.envs.crafter.names import (
    COW,
    DEFEAT_SKELETON,
    DEFEAT_ZOMBIE,
    DRINK,
    DX,
    DY,
    EAT_COW,
    EAT_PLANT,
    ENERGY,
    FOOD,
    HEALTH,
    LAVA,
    PLANT,
    SKELETON,
    WAKE_UP,
    WATER,
    ZOMBIE,
    Outcome,
)
from ellm.envs.crafter.rules import ANY, Verb
from ellm.envs.crafter.state import (
    GONE,
    NOBODY,
    PLAYER_SLOT,
    RIPE_AFTER,
    chance,
    hurt,
    material_at,
    move,
    occupant_at,
    set_material,
    spawn,
)

COW_FOOD = 6
PLANT_FOOD = 4

# A vital changes by one when its meter passes the limit.
HUNGER_LIMIT = 25
THIRST_LIMIT = 20
FATIGUE_LIMIT, RESTED_LIMIT = 30, -10
HEALING_LIMIT, WASTING_LIMIT = 25, -15


@rule
def update_player(world: Record, rules: Record, action: int) -> Outcome:
    if world.sleeping and world.inventory[ENERGY] >= rules.limit[ENERGY]:
        world.sleeping = False
        world.achievements[WAKE_UP] += 1
    outcome = Outcome.ASLEEP if world.sleeping else _act(world, rules, rules.actions[action])
    _grow_needs(world)
    _heal_or_waste(world)
    for item in range(len(world.inventory)):
        world.inventory[item] = max(0, min(world.inventory[item], rules.limit[item]))
    if world.inventory[HEALTH] < world.last_health:
        world.sleeping = False
    world.last_health = world.inventory[HEALTH]
    return outcome


@rule
def _act(world: Record, rules: Record, action: Record) -> Outcome:
    player = world.entities[PLAYER_SLOT]
    x, y = player.x + DX[player.facing], player.y + DY[player.facing]
    worked = False
    if action.verb == Verb.MOVE:
        worked = _walk(world, rules, action.argument)
    elif action.verb == Verb.SLEEP:
        worked = world.sleeping = world.inventory[ENERGY] < rules.limit[ENERGY]
    elif action.verb == Verb.PLACE:
        worked = _place(world, rules.recipes[action.argument], x, y)
    elif action.verb == Verb.MAKE:
        worked = _make(world, rules.recipes[action.argument])
    elif action.verb == Verb.DO:
        target, occupant = action.argument, world.entities[occupant_at(world, x, y)]
        if occupant.kind != GONE and _fits(target, occupant.kind):
            return _use_on_entity(world, rules, occupant)
        if _fits(target, material_at(world, x, y)):
            worked = _collect(world, rules, x, y)
    return Outcome.EFFECT if worked else Outcome.NOTHING


@rule
def _fits(target: int, symbol: int) -> bool:
    return True if target == ANY else target == symbol


@rule
def _walk(world: Record, rules: Record, direction: int) -> bool:
    player = world.entities[PLAYER_SLOT]
    turned = player.facing != direction
    player.facing = direction
    x, y = player.x + DX[direction], player.y + DY[direction]
    material = material_at(world, x, y)
    free = (rules.walkable[material] or material == LAVA) and occupant_at(world, x, y) == NOBODY
    if free:
        move(world, player, x, y)
    if world.material[player.x, player.y] == LAVA:
        world.inventory[HEALTH] = 0
    return turned or free


@rule
def _use_on_entity(world: Record, rules: Record, entity: Record) -> Outcome:
    if entity.kind in (COW, ZOMBIE, SKELETON):
        return _attack(world, rules, entity)
    if entity.kind == PLANT and entity.timer > RIPE_AFTER:
        entity.timer = 0
        world.inventory[FOOD] += PLANT_FOOD
        world.achievements[EAT_PLANT] += 1
        return Outcome.EFFECT
    return Outcome.NOTHING


@rule
def _attack(world: Record, rules: Record, creature: Record) -> Outcome:
    damage = rules.bare_damage
    for item in range(len(world.inventory)):
        if world.inventory[item] > 0:
            damage = max(damage, rules.damage[item])
    hurt(world, creature, damage)
    if creature.health > 0:
        return Outcome.EFFECT
    if creature.kind == COW:
        world.inventory[FOOD] += COW_FOOD
        world.hunger = 0
        world.achievements[EAT_COW] += 1
    else:
        world.achievements[DEFEAT_ZOMBIE if creature.kind == ZOMBIE else DEFEAT_SKELETON] += 1
    return Outcome.KILL


@rule
def _collect(world: Record, rules: Record, x: int, y: int) -> bool:
    material = material_at(world, x, y)
    source = rules.collect[material]
    if material == WATER:
        world.thirst = 0
    if source.item == ANY or not _holds(world, source.requires):
        return False
    set_material(world, x, y, source.leaves)
    full = world.inventory[source.item] >= rules.limit[source.item]
    if not chance(world, source.probability) or (full and not rules.credit_when_full):
        return False
    world.inventory[source.item] += source.amount
    world.achievements[source.achievement] += 1
    return True


@rule
def _place(world: Record, recipe: Record, x: int, y: int) -> bool:
    fits = recipe.materials[material_at(world, x, y)] and occupant_at(world, x, y) == NOBODY
    if not (fits and _pay(world, recipe)):
        return False
    if recipe.product == PLANT:
        spawn(world, PLANT, x, y)
    else:
        set_material(world, x, y, recipe.product)
    return True


@rule
def _make(world: Record, recipe: Record) -> bool:
    for material in range(len(recipe.materials)):
        if recipe.materials[material] and not _is_near(world, material):
            return False
    if not _pay(world, recipe):
        return False
    world.inventory[recipe.product] += recipe.amount
    return True


@rule
def _is_near(world: Record, material: int) -> bool:
    player = world.entities[PLAYER_SLOT]
    if player.x == 0 or player.y == 0:
        return False  # as in `crafter`, whose search comes up empty on these two edges
    for x in range(player.x - 1, player.x + 2):
        for y in range(player.y - 1, player.y + 2):
            if material_at(world, x, y) == material:
                return True
    return False


@rule
def _holds(world: Record, amounts: Record) -> bool:
    enough = True
    for item in range(len(amounts)):
        enough &= world.inventory[item] >= amounts[item]
    return enough


@rule
def _pay(world: Record, recipe: Record) -> bool:
    """Takes the recipe's cost and credits its achievement, if the player can afford it."""
    if not _holds(world, recipe.uses):
        return False
    for item in range(len(recipe.uses)):
        world.inventory[item] -= recipe.uses[item]
    world.achievements[recipe.achievement] += 1
    return True


@rule
def _grow_needs(world: Record) -> None:
    pace = 0.5 if world.sleeping else 1.0
    world.hunger += pace
    world.thirst += pace
    world.fatigue = min(world.fatigue - 1, 0) if world.sleeping else world.fatigue + 1
    if world.hunger > HUNGER_LIMIT:
        world.hunger = 0
        world.inventory[FOOD] -= 1
    if world.thirst > THIRST_LIMIT:
        world.thirst = 0
        world.inventory[DRINK] -= 1
    if not RESTED_LIMIT <= world.fatigue <= FATIGUE_LIMIT:
        world.inventory[ENERGY] += 1 if world.fatigue < 0 else -1
        world.fatigue = 0


@rule
def _heal_or_waste(world: Record) -> None:
    inventory = world.inventory
    if inventory[FOOD] > 0 and inventory[DRINK] > 0 and (inventory[ENERGY] > 0 or world.sleeping):
        world.recovery += 2 if world.sleeping else 1
    else:
        world.recovery -= 0.5 if world.sleeping else 1
    if not WASTING_LIMIT <= world.recovery <= HEALING_LIMIT:
        inventory[HEALTH] += 1 if world.recovery > 0 else -1
        world.recovery = 0
