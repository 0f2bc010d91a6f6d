"""Worlds, creatures and random play are distributed alike in both engines.

The seeds are fixed. With some hundred comparisons, each allows 4 standard errors.
"""

from collections import Counter

import numpy as np
import opensimplex
import pytest
from crafter import worldgen as crafter_worldgen
from scipy.stats import chi2_contingency

from ellm.envs.crafter import worldgen
from ellm.envs.crafter.engine import create_engine
from ellm.envs.crafter.names import MATERIALS, SYMBOLS
from ellm.envs.crafter.noise import add_noise
from ellm.envs.crafter.reference import Game
from tests.helpers.convert import load_world
from tests.helpers.worlds import Pair

CREATURES = ("Cow", "Zombie", "Skeleton")


def assert_same_means(first, second, labels):
    first, second = np.array(first, float), np.array(second, float)
    both = np.concatenate([first, second])
    error = both.std(0) * np.sqrt(1 / len(first) + 1 / len(second))
    gaps = np.abs(first.mean(0) - second.mean(0))
    assert [
        label for label, gap, limit in zip(labels, gaps, 4 * error, strict=True) if gap > limit
    ] == []


def census(game):
    counts = Counter(type(obj).__name__ for obj in game._world.objects)
    return [counts[name] for name in CREATURES]


@pytest.mark.parametrize("layer", worldgen._LAYERS)
def test_noise_is_opensimplex(layer):
    _, z, x_scale, y_scale, _ = layer
    simplex, grid = opensimplex.OpenSimplex(seed=7), np.zeros((64, 64))
    add_noise(grid, simplex._perm, z, x_scale, y_scale, 1.0)
    expected = [[simplex.noise3(x / x_scale, y / y_scale, z) for y in range(64)] for x in range(64)]
    np.testing.assert_allclose(grid, expected, atol=1e-3)  # the package omits some faint kernels


@pytest.mark.parametrize("seed", range(6))
def test_the_same_noise_gives_the_same_terrain(seed, monkeypatch):
    """Up to the cells that are left to chance: trees on grass, and ores in rock."""
    fast = create_engine("fast", 1, "stock")
    fast.reset([0], [seed])
    simplex = opensimplex.OpenSimplex(seed=0)
    simplex._perm = fast._workspace[0]["permutation"].copy()
    simplex._perm_grad_index3 = simplex._perm % 24 * 3
    monkeypatch.setattr(crafter_worldgen.opensimplex, "OpenSimplex", lambda seed: simplex)
    game = Game(fast.rules)
    game.start(seed)
    ground = {
        "tree": "grass",
        "coal": "stone",
        "iron": "stone",
        "diamond": "stone",
        "lava": "stone",
    }
    plain = np.array([ground.get(name, name) for name in MATERIALS])
    assert (plain[fast.worlds[0]["material"]] != plain[game._world._mat_map]).sum() <= 4


def test_fresh_worlds():
    def features(game):
        cells = game._world._mat_map
        near = cells[24:41, 24:41]
        counts = [np.bincount(part.ravel(), minlength=len(MATERIALS)) for part in (cells, near)]
        grain = [(cells[1:] == cells[:-1]).mean(), (cells[:, 1:] == cells[:, :-1]).mean()]
        return [*counts[0], *counts[1], *grain, *census(game)]

    fast = create_engine("fast", 1000, "stock")
    fast.reset(np.arange(1000), np.arange(1000))
    game, ours, theirs = Game(fast.rules), [], []
    for world in fast.worlds:
        load_world(game, world)
        ours.append(features(game))
    for seed in range(120):
        game.start(seed)
        theirs.append(features(game))
    labels = [*MATERIALS, *(f"near {name}" for name in MATERIALS), "x grain", "y grain", *CREATURES]
    assert_same_means(ours, theirs, labels)


@pytest.mark.parametrize("creature", ["cow", "zombie", "skeleton"])
@pytest.mark.parametrize("offset", [(1, 0), (2, -1), (-2, 2), (1, 4), (-5, 3), (9, 0), (9, 9)])
def test_one_turn_of_a_creature(creature, offset):
    pair, outcomes = Pair("stock"), [Counter(), Counter()]
    for seed in range(400):
        pair.blank("path").put("water", offset[0] + 1, offset[1]).put(creature, *offset)
        for counter, state in zip(outcomes, pair.share(seed).step("noop").both(), strict=True):
            counter[tuple(state["entities"]), state["inventory"]["health"]] += 1
    table = [[counter[key] for key in outcomes[0] | outcomes[1]] for counter in outcomes]
    assert chi2_contingency(table).pvalue > 1e-4


@pytest.mark.extended
def test_populations_through_a_day_and_a_night():
    fast = create_engine("fast", 60, "stock")
    worlds = np.arange(fast.count)
    fast.reset(worlds, worlds)
    games, mirror = [Game(fast.rules) for _ in worlds], Game(fast.rules)
    for game, world in zip(games, fast.worlds, strict=True):
        load_world(game, world)
    for _ in range(6):
        for _ in range(50):
            fast.step(worlds, np.zeros_like(worlds))
            for game in games:
                game.play(0)
        gaps = []
        for game, world in zip(games, fast.worlds, strict=True):
            load_world(mirror, world)
            gaps.append(np.subtract(census(mirror), census(game)))
        assert (np.abs(np.mean(gaps, 0)) <= 4 * np.std(gaps, 0) / np.sqrt(len(gaps))).all()


def random_episodes(name, rules, count):
    engine, rng = create_engine(name, count, rules), np.random.default_rng(0)
    playing = np.arange(count)
    engine.reset(playing, playing)
    seen = np.zeros((count, len(SYMBOLS)), bool)
    while len(playing):
        engine.step(playing, rng.integers(len(engine.action_names), size=len(playing)))
        seen[playing[:, None], engine.observations[playing, :63]] = True
        playing = playing[~(engine.status["terminated"] | engine.status["truncated"])[playing]]
    unlocked = engine.status["achievements"] > 0
    common = unlocked[:, [2, 4, 6, 18, 21]]
    return np.column_stack([engine.status["length"], unlocked.sum(1), common, seen[:, 13:18]])


@pytest.mark.parametrize("rules", ["paper", pytest.param("stock", marks=pytest.mark.extended)])
def test_random_play(rules):
    labels = [
        "length",
        "achievements",
        "drink",
        "sapling",
        "wood",
        "plant",
        "wake",
        *SYMBOLS[13:18],
    ]
    fast = random_episodes("fast", rules, 2000)
    assert_same_means(fast, random_episodes("reference", rules, 80), labels)
    if rules == "paper":  # as measured in the authors' environment: 165 steps, 0.59 ± 0.05
        assert fast[:, 0].mean() == pytest.approx(165, abs=8)
        assert fast[:, 1].mean() == pytest.approx(0.59, abs=0.1)
