"""The `crafter` package as an engine. It is slow, and the fast engine is tested against it."""

from typing import Any

import crafter
import numpy as np
from crafter import constants, objects, worldgen

from ellm.envs.crafter import observation as layout
from ellm.envs.crafter.actions import action_names, as_stock
from ellm.envs.crafter.engine import Engine
from ellm.envs.crafter.names import ACHIEVEMENTS, DX, DY, ITEMS, SYMBOLS, Outcome
from ellm.envs.crafter.rules import RuleSet

HEADINGS = tuple(zip(DX, DY, strict=True))


class Player(objects.Player):
    """Crafter's player under a rule set, noting what came of each action."""

    def __init__(self, world: Any, position: tuple[int, int], rules: RuleSet) -> None:
        super().__init__(world, position)
        self.rules = rules
        self.aim: str | None = None
        self.outcome = Outcome.NOTHING

    def update(self) -> None:
        tired = self.inventory["energy"] < constants.items["energy"]["max"]
        asleep, before = self.sleeping and tired, self._progress()
        self.outcome = Outcome.NOTHING
        super().update()
        if asleep:
            self.outcome = Outcome.ASLEEP
        elif self._progress() != before or (self.action == "sleep" and tired):
            self.outcome = max(self.outcome, Outcome.EFFECT)

    def _progress(self) -> tuple[Any, ...]:
        deeds = sum(self.achievements.values()) - self.achievements["wake_up"]
        return tuple(self.pos), tuple(self.facing), deeds

    def _do_object(self, obj: Any) -> None:
        if self.aim not in (None, type(obj).__name__.lower()):
            self._do_material(tuple(obj.pos), self.world[obj.pos][0])
            return
        creature = isinstance(obj, objects.Cow | objects.Zombie | objects.Skeleton)
        if creature:
            obj.health -= self.rules.bare_damage - 1
        super()._do_object(obj)
        if creature:
            self.outcome = Outcome.EFFECT if obj.health else Outcome.KILL

    def _do_material(self, target: tuple[int, int], material: str | None) -> None:
        if self.aim not in (None, material):
            return
        full = {
            f"collect_{item}": self.achievements[f"collect_{item}"]
            for item in constants.collect.get(material, {}).get("receive", ())
            if self.inventory[item] >= constants.items[item]["max"]
        }
        super()._do_material(target, material)
        if not self.rules.credit_when_full:
            self.achievements.update(full)

    def _place(self, name: str, target: tuple[int, int], material: str | None) -> None:
        # The package's prices are global, so a cheaper table is paid for with lent wood.
        loan = constants.place["table"]["uses"]["wood"] - self.rules.table_wood
        tables = self.achievements["place_table"]
        self.inventory["wood"] += loan
        super()._place(name, target, material)
        if self.achievements["place_table"] == tables:
            self.inventory["wood"] -= loan


class Game(crafter.Env):
    """One world. Unlike in the package, a seed decides an episode, rendered or not."""

    def __init__(self, rules: RuleSet) -> None:
        super().__init__(length=rules.episode_cap, seed=0)
        self.rules = rules
        self._sem_view = lambda: None  # `step` would map the whole world for its `info`

    def clear(self, seed: int, position: tuple[int, int], time: int = 0) -> None:
        """Leaves an empty world with a new player in it."""
        self._world.reset(seed=divmod(seed, 2**32))
        self._step = time
        self._update_time()
        self._player = Player(self._world, position, self.rules)
        self._world.add(self._player)
        self._last_health = self._player.health
        self._unlocked: set[str] = set()

    def start(self, seed: int) -> None:
        self.clear(seed, (self._area[0] // 2, self._area[1] // 2))
        worldgen.generate_world(self._world, self._player)

    def play(self, action: int) -> tuple[Any, ...]:
        """Takes a step, and returns the fields of `STATUS`."""
        player = self._player
        stock_action, player.aim = as_stock(self.rules.name, action_names(self.rules.name)[action])
        health, unlocked = player.health, len(self._unlocked)
        _, _, done, _ = self.step(constants.actions.index(stock_action))
        has_unlocked = len(self._unlocked) > unlocked
        reward = has_unlocked + self.rules.health_reward * (player.health - health)
        dead, counts = player.health <= 0, [player.achievements[name] for name in ACHIEVEMENTS]
        return reward, player.outcome, dead, done and not dead, self._step, counts

    def observe(self) -> list[int]:
        player, levels = self._player, layout.DAYLIGHT_LEVELS
        left, top = player.pos - (layout.VIEW_WIDTH // 2, layout.VIEW_HEIGHT // 2)
        return [
            *(
                self._symbol((x, y))
                for y in range(top, top + layout.VIEW_HEIGHT)
                for x in range(left, left + layout.VIEW_WIDTH)
            ),
            *(player.inventory[item] for item in ITEMS),
            HEADINGS.index(tuple(player.facing)),
            self._symbol(player.pos + player.facing),
            player.sleeping,
            min(int(self._world.daylight * levels), levels - 1),
        ]

    def render(self, size: tuple[int, int] | None = None) -> np.ndarray:
        """Draws the world, with a separate generator for the night's noise so play is unchanged."""
        generator, self._world.random = self._world.random, np.random.RandomState(self._step)
        try:
            return super().render(size)
        finally:
            self._world.random = generator

    def _symbol(self, position: Any) -> int:
        material, occupant = self._world[position]
        if occupant is None:
            return SYMBOLS.index(material or "outside")
        ripe = isinstance(occupant, objects.Plant) and occupant.ripe
        return SYMBOLS.index("ripe_plant" if ripe else type(occupant).__name__.lower())

    def _obs(self) -> None:
        """Skips the picture that the package would draw at every step."""

    def _balance_chunk(self, chunk: Any, objs: Any) -> None:
        super()._balance_chunk(chunk, sorted(objs, key=lambda obj: tuple(obj.pos)))


class ReferenceEngine(Engine):
    def __init__(self, count: int, rules: str) -> None:
        super().__init__(count, rules)
        self.games = [Game(self.rules) for _ in range(count)]

    def render(self, index: int, size: int = 64) -> np.ndarray:
        return self.games[index].render((size, size))

    def _reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        for index, seed in zip(indices, seeds, strict=True):
            self.games[index].start(int(seed))
            self.observations[index] = self.games[index].observe()

    def _step(self, indices: np.ndarray, actions: np.ndarray) -> None:
        for index, action in zip(indices, actions, strict=True):
            self.status[index] = self.games[index].play(action)
            self.observations[index] = self.games[index].observe()
