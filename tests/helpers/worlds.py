"""Hand-built Crafter states, loaded into both engines."""

import numpy as np

from ellm.envs.crafter import names
from ellm.envs.crafter.fast import FastEngine
from ellm.envs.crafter.reference import Game, ReferenceEngine
from ellm.envs.crafter.state import CHUNK, PLAYER_SLOT
from tests.helpers.convert import load_world

ONE = np.array([0])
HEALTH = {"cow": 3, "zombie": 5, "skeleton": 3, "plant": 1, "arrow": 0}


class Pair:
    """The same single world in the fast and in the reference engine."""

    def __init__(self, rules):
        self.fast, self.reference = FastEngine(1, rules), ReferenceEngine(1, rules)
        self.fast.reset(ONE, ONE)
        self.reference._started[:] = True
        self.world = self.fast.worlds[0]
        self.game = self.reference.games[0]
        self._mirror = Game(self.fast.rules)

    def blank(self, material="grass", at=(32, 32), facing="right", **inventory):
        world, self.at = self.world, at
        self.fast.worlds[:] = np.zeros_like(self.fast.worlds)
        self.fast.status[:] = 0
        world["material"] = names.MATERIALS.index(material)
        world["slots_used"], world["last_health"] = PLAYER_SLOT, inventory.get("health", 9)
        full = dict.fromkeys(names.VITALS, 9) | inventory
        world["inventory"] = [full.get(item, 0) for item in names.ITEMS]
        return self.put("player", 0, 0, facing=facing, health=0)

    def put(self, name, dx=1, dy=0, *, facing="left", health=None, timer=0):
        """Places a material or an entity, relative to the player."""
        world, x, y = self.world, self.at[0] + dx, self.at[1] + dy
        if not (0 <= x < 64 and 0 <= y < 64):
            return self
        if name in names.MATERIALS:
            world["material"][x, y] = names.MATERIALS.index(name)
        elif not world["occupant"][x, y]:
            health = HEALTH[name] if health is None else health
            entity = names.SYMBOLS.index(name), x, y, names.DIRECTIONS.index(facing), health, timer
            world["entities"][world["slots_used"]] = entity
            world["occupant"][x, y] = world["slots_used"]
            world["slots_used"] += 1
            world["chunk_visited"][x // CHUNK, y // CHUNK] = 1
        return self

    def share(self, seed=0):
        world = self.world
        world["random_state"] = seed
        world["chunk_materials"] = 0
        chunk_x, chunk_y = np.indices((64, 64)) // CHUNK
        np.add.at(world["chunk_materials"], (chunk_x, chunk_y, world["material"]), 1)
        load_world(self.game, world)
        return self

    def step(self, action):
        index = np.array([self.fast.action_names.index(action)])
        self.fast.step(ONE, index)
        self.reference.step(ONE, index)
        return self

    def both(self):
        """Each engine's status and whole state, as plain data."""
        load_world(self._mirror, self.world)
        return describe(self._mirror, self.fast), describe(self.game, self.reference)


def describe(game, engine):
    player, status = game._player, engine.status[0]
    return {
        "materials": game._world._mat_map.tobytes(),
        "position": tuple(player.pos),
        "facing": tuple(player.facing),
        "sleeping": player.sleeping,
        "meters": (player._hunger, player._thirst, player._fatigue, player._recover),
        "inventory": dict(player.inventory),
        "achievements": {name: count for name, count in player.achievements.items() if count},
        "entities": [_describe_entity(obj) for obj in game._world.objects[1:]],
        "observation": engine.observations[0].tolist(),
        "outcome": names.Outcome(status["outcome"]),
        "reward": round(float(status["reward"]), 6),
        "ended": (bool(status["terminated"]), bool(status["truncated"])),
    }


def _describe_entity(obj):
    timer = sum(getattr(obj, name, 0) for name in ("cooldown", "reload", "grown"))
    facing = tuple(map(int, getattr(obj, "facing", ())))
    return type(obj).__name__, tuple(map(int, obj.pos)), obj.health, timer, facing
