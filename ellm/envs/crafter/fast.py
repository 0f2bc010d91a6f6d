"""The compiled engine: a step of the game, and a batch of them."""

import numpy as np

from actors.envs.jit import Record, kernel, rule
from ellm.envs.crafter.creatures import update_entity
from ellm.envs.crafter.engine import Engine
from ellm.envs.crafter.names import HEALTH
from ellm.envs.crafter.observation import observe
from ellm.envs.crafter.player import update_player
from ellm.envs.crafter.population import BALANCE_EVERY, balance_population
from ellm.envs.crafter.renderer import draw_frames, draw_pictures
from ellm.envs.crafter.rules import rule_table
from ellm.envs.crafter.state import CHUNKS, PLAYER_SLOT, WORLD, reclaim_slots
from ellm.envs.crafter.worldgen import WORKSPACE, generate


class FastEngine(Engine):
    def __init__(self, count: int, rules: str) -> None:
        super().__init__(count, rules)
        self.worlds = np.zeros(count, WORLD)
        self._table = rule_table(self.rules)
        self._workspace = np.zeros(1, WORKSPACE)

    def render(self, index: int, size: int = 64) -> np.ndarray:
        return draw_pictures(self.worlds, np.array([index]), size)[0]

    def pictures(self, indices: np.ndarray, size: int) -> np.ndarray:
        return draw_pictures(self.worlds, np.asarray(indices, np.int64), size)

    def frames(self, indices: np.ndarray, size: int) -> np.ndarray:
        return draw_frames(self.worlds, np.asarray(indices, np.int64), size)

    def _reset(self, indices: np.ndarray, seeds: np.ndarray) -> None:
        _reset_all(self.worlds, self._table, self._workspace, indices, seeds, self.observations)

    def _step(self, indices: np.ndarray, actions: np.ndarray) -> None:
        _step_all(self.worlds, self._table, indices, actions, self.observations, self.status)


@rule
def _advance(world: Record, rules: Record, action: int, status: Record, census: np.ndarray) -> None:
    health_before, slots_before = world.inventory[HEALTH], world.slots_used
    world.time += 1
    status.outcome = update_player(world, rules, action).value
    for slot in range(PLAYER_SLOT + 1, slots_before):
        update_entity(world, rules, world.entities[slot])
    if world.time % BALANCE_EVERY == 0:
        balance_population(world, census)
        reclaim_slots(world)

    unlocked = False
    for index in range(len(world.achievements)):
        unlocked |= world.achievements[index] > 0 and status.achievements[index] == 0
        status.achievements[index] = world.achievements[index]
    status.reward = unlocked + rules.health_reward * (world.inventory[HEALTH] - health_before)
    status.length = world.time
    status.terminated = world.inventory[HEALTH] == 0
    status.truncated = world.time >= rules.episode_cap and not status.terminated


@kernel
def _step_all(
    worlds: np.ndarray,
    table: np.ndarray,
    indices: np.ndarray,
    actions: np.ndarray,
    observations: np.ndarray,
    status: np.ndarray,
) -> None:
    census = np.empty((CHUNKS, CHUNKS), np.int64)
    for position, index in enumerate(indices):
        _advance(worlds[index], table[0], actions[position], status[index], census)
        observe(worlds[index], observations[index])


@kernel
def _reset_all(
    worlds: np.ndarray,
    table: np.ndarray,
    workspace: np.ndarray,
    indices: np.ndarray,
    seeds: np.ndarray,
    observations: np.ndarray,
) -> None:
    for position, index in enumerate(indices):
        generate(worlds[index], table[0], workspace[0], seeds[position])
        observe(worlds[index], observations[index])
