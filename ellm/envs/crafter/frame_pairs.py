"""Pairs of frames with synthetic labels, balanced over events, to train a captioner on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from actors.envs.batched import FIRST_UNSEEN
from ellm.envs.crafter.actions import PAPER_ACTIONS
from ellm.envs.crafter.captions import caption_states
from ellm.envs.crafter.fast import FastEngine
from ellm.envs.crafter.head_starts import give_head_start, hasten_plants
from ellm.envs.crafter.names import ACHIEVEMENTS, COW, SKELETON, WAKE_UP, ZOMBIE
from ellm.envs.crafter.observation import DAYLIGHT, FACED, FACING, INVENTORY, SLEEPING
from ellm.envs.crafter.renderer import draw_pictures
from ellm.envs.crafter.scripted import ScriptedPlayers
from ellm.envs.crafter.wordings import ACHIEVEMENT_GOALS, varied_deed, varied_state

EVENTS = tuple(ACHIEVEMENT_GOALS[name][0] for name in ACHIEVEMENTS)
"""The events that pixels can show, which leaves out actions that had no effect."""
MIN_PAIRS = 2 * len(EVENTS)
WORLDS_AT_ONCE, EPISODE_STEPS = 128, 40
NIGHT_BELOW = 2
"""It counts as night below this one of the observation's five levels of daylight."""

# Half of the pairs have no event. Most of those are of a kind that is easily taken for one.
_ASLEEP, _CREATURE_FACED, _ITEMS_CHANGED, _ORDINARY = range(len(EVENTS), len(EVENTS) + 4)
_SHARES = np.array([*[0.5 / len(EVENTS)] * len(EVENTS), 0.05, 0.1, 0.1, 0.25])
_GOALS = list(map(PAPER_ACTIONS.index, EVENTS))


class Pair(NamedTuple):
    frames: np.ndarray
    transition: str
    event: str
    state: str
    """The caption of the first frame."""
    night: bool
    world: int


def film(count: int, size: int, rules: str, seed: int, *, unseen: bool) -> Iterator[Pair]:
    """Yields `count` labelled pairs. `unseen` worlds use seeds that no data set has."""
    rng, engine = np.random.default_rng([seed, unseen]), FastEngine(WORLDS_AT_ONCE, rules)
    quotas = np.floor(_SHARES * count).astype(int)
    quotas[_ORDINARY] += count - quotas.sum()
    while quotas.any():
        first_seed = np.uint64(unseen * FIRST_UNSEEN)
        seeds = rng.integers(2**52, size=WORLDS_AT_ONCE, dtype=np.uint64) + first_seed
        yield from _play(engine, seeds, rules, size, quotas, rng)


def _play(
    engine: FastEngine,
    seeds: np.ndarray,
    rules: str,
    size: int,
    quotas: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[Pair]:
    """Yields at most one pair of each kind from each world, and deducts it from `quotas`."""
    everyone, players = np.arange(engine.count), ScriptedPlayers(rules, engine.count, rng)
    engine.reset(everyone, seeds)
    for world in engine.worlds:
        give_head_start(world, rng)
    engine.step(everyone, np.zeros_like(everyone))  # doing nothing brings the observations up
    unfilmed = np.ones((engine.count, len(quotas)), bool)
    wishes = np.zeros((engine.count, len(PAPER_ACTIONS)))
    wishes[:, _GOALS] = rng.random((engine.count, len(EVENTS))) * (quotas[: len(EVENTS)] + 0.1)
    for _ in range(EPISODE_STEPS):
        hasten_plants(engine.worlds)
        alive = ~engine.status["terminated"]
        worlds, before = engine.worlds.copy(), engine.observations.copy()
        engine.step(everyone[alive], players(before, wishes)[alive])
        kinds = _kinds(worlds, engine.worlds, before, engine.observations)
        sought = alive & unfilmed[everyone, kinds] & ((kinds < _ORDINARY) | (rng.random() < 0.1))
        for index in np.flatnonzero(sought):
            kind = kinds[index]
            unfilmed[index, kind] = False
            event = EVENTS[kind] if kind < len(EVENTS) else ""
            if event:
                wishes[index, _GOALS[kind]] = 0
            if quotas[kind]:
                quotas[kind] -= 1
                frames = [
                    draw_pictures(e, everyone[[index]], size) for e in (worlds, engine.worlds)
                ]
                yield Pair(
                    frames=np.concatenate(frames),
                    transition=varied_deed(event, rng) if event else "",
                    event=event,
                    state=varied_state(caption_states(before[[index]], all_needs=False)[0], rng),
                    night=bool(before[index, DAYLIGHT] < NIGHT_BELOW),
                    world=int(seeds[index]),
                )


def _kinds(old: np.ndarray, new: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    happened = new["achievements"] > old["achievements"]
    happened[:, WAKE_UP] = after[:, SLEEPING] > before[:, SLEEPING]  # the goal is to lie down
    items_changed = (before != after)[:, INVENTORY:FACING].any(1)
    # Under stock rules, drinking without thirst counts, but shows nothing.
    shows = (before != after)[:, [FACED, SLEEPING]].any(1) | items_changed
    creature_faced = np.isin(before[:, FACED], (COW, ZOMBIE, SKELETON))
    return np.select(
        [happened.any(1) & shows, before[:, SLEEPING] > 0, creature_faced, items_changed],
        [happened.argmax(1), _ASLEEP, _CREATURE_FACED, _ITEMS_CHANGED],
        _ORDINARY,
    )
