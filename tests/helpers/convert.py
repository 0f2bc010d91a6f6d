"""Copies a world of the fast engine into the `crafter` package, to compare the two."""

from typing import Any

from crafter import objects

from actors.envs.jit import Record
from ellm.envs.crafter.names import ACHIEVEMENTS, ARROW, COW, ITEMS, PLANT, ZOMBIE
from ellm.envs.crafter.reference import HEADINGS, Game
from ellm.envs.crafter.state import GONE, PLAYER_SLOT


def load_world(game: Game, world: Record) -> None:
    avatar, *others = world["entities"][PLAYER_SLOT : world["slots_used"]]
    game.clear(int(world["random_state"]), _position(avatar), int(world["time"]))
    game._world._mat_map[:] = world["material"]

    player = game._player
    player.facing, player.sleeping = HEADINGS[avatar["facing"]], bool(world["sleeping"])
    player.inventory = dict(zip(ITEMS, world["inventory"].tolist(), strict=True))
    player.achievements = dict(zip(ACHIEVEMENTS, world["achievements"].tolist(), strict=True))
    player._hunger, player._thirst = float(world["hunger"]), float(world["thirst"])
    player._fatigue, player._recover = float(world["fatigue"]), float(world["recovery"])
    player._last_health = int(world["last_health"])
    game._unlocked = {name for name, count in player.achievements.items() if count}

    for entity in others:
        if entity["kind"] != GONE:
            game._world.add(_as_object(game, entity))


def _as_object(game: Game, entity: Record) -> Any:
    where, timer = (game._world, _position(entity)), int(entity["timer"])
    if entity["kind"] == ARROW:
        obj = objects.Arrow(*where, HEADINGS[entity["facing"]])
    elif entity["kind"] == COW:
        obj = objects.Cow(*where)
    elif entity["kind"] == PLANT:
        obj = objects.Plant(*where)
        obj.grown = timer
    elif entity["kind"] == ZOMBIE:
        obj = objects.Zombie(*where, game._player)
        obj.cooldown = timer
    else:
        obj = objects.Skeleton(*where, game._player)
        obj.reload = timer
    obj.health = int(entity["health"])
    return obj


def _position(entity: Record) -> tuple[int, int]:
    return int(entity["x"]), int(entity["y"])
