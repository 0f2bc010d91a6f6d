"""Every player rule, from states shared by the fast engine and the `crafter` package."""

import functools
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ellm.envs.crafter.actions import PAPER_ACTIONS, STOCK_EQUIVALENT
from ellm.envs.crafter.names import ACHIEVEMENTS, DIRECTIONS, ITEMS, MATERIALS, VITALS, Outcome
from tests.helpers.worlds import Pair

pair_for = functools.cache(Pair)
both_rules = pytest.mark.parametrize("rules", ["paper", "stock"])
RICH = {item: 4 for item in ITEMS if item not in VITALS} | {"drink": 5, "food": 2, "energy": 5}


def agreed(pair):
    fast, reference = pair.both()
    assert fast == reference
    return fast


def luckless(pair):
    """Whether the last step drew a sapling in either engine. Odds are tested apart."""
    return not any("collect_sapling" in each["achievements"] for each in pair.both())


def cage(pair, creature, **options):
    """A faced creature that cannot move, and so leaves nothing to chance."""
    for dx, dy in ((2, 0), (1, 1), (1, -1)):
        pair.put("stone", dx, dy)
    return pair.put(creature, **options)


@both_rules
def test_every_action_on_every_target_agrees_and_unlocks_all_achievements(rules):
    pair, unlocked = pair_for(rules), set()
    targets = [(material, {}) for material in MATERIALS[1:]]
    targets += [(name, {"health": 1, "timer": 3}) for name in ("cow", "zombie", "skeleton")]
    targets += [("plant", {"timer": 300}), ("plant", {"timer": 301}), ("arrow", {})]
    cases = itertools.product(pair.fast.action_names, targets, ({}, RICH))
    for seed, (action, (target, options), inventory) in enumerate(cases):
        pair.blank(**inventory).put("table", -1, 1).put("furnace", -1, -1)
        cage(pair, target, **options)
        if target in ("cow", "zombie", "skeleton") and action.startswith("move"):
            continue  # walking off opens the cage
        if luckless(pair.share(seed).step(action)):
            unlocked |= agreed(pair)["achievements"].keys()
    assert set(ACHIEVEMENTS) - unlocked == {"collect_sapling", "wake_up"}  # each has its own test


@both_rules
@settings(max_examples=250)
@given(data=st.data())
def test_random_states_and_action_sequences_agree(rules, data):
    pair = pair_for(rules)
    edge = st.sampled_from([0, 1, 32, 63])
    amounts = st.sampled_from([0, 1, 2, 4, 8, 9])
    inventory = data.draw(st.fixed_dictionaries(dict.fromkeys(ITEMS, amounts)))
    inventory["health"] = max(1, inventory["health"])
    facing = data.draw(st.sampled_from(DIRECTIONS))
    pair.blank(at=data.draw(st.tuples(edge, edge)), facing=facing, **inventory)
    near = st.integers(-2, 2)
    things = st.tuples(st.sampled_from([*MATERIALS[1:], "plant", "arrow"]), near, near)
    for name, dx, dy in data.draw(st.lists(things, max_size=20)):
        if dx or dy:
            timer = data.draw(st.integers(297, 302)) if name == "plant" else 0
            pair.put(name, dx, dy, timer=timer, facing=data.draw(st.sampled_from(DIRECTIONS)))
    pair.world["sleeping"] = data.draw(st.sampled_from([False, False, True]))
    for meter, low, high in (
        ("hunger", 0, 25),
        ("thirst", 0, 20),
        ("fatigue", -10, 30),
        ("recovery", -15, 25),
    ):
        pair.world[meter] = data.draw(st.sampled_from([low, low + 1, high - 1, high]))
    pair.share()
    useful = list(STOCK_EQUIVALENT) if rules == "paper" else pair.fast.action_names
    for action in data.draw(st.lists(st.sampled_from(useful), min_size=1, max_size=9)):
        if not luckless(pair.step(action)) or agreed(pair)["ended"][0]:
            break


@both_rules
def test_a_life_without_creatures_agrees_from_sleep_to_starvation(rules):
    pair = pair_for(rules).blank("sand").share()
    idle, sleep = pair.fast.action_names[0], "sleep"
    for time in range(400):
        state = agreed(pair.step(sleep if time % 70 == 69 else idle))
        if any(state["ended"]):
            break
    assert state["ended"] == (True, False)
    assert state["achievements"]["wake_up"] >= 2


@both_rules
def test_a_sapling_comes_one_time_in_ten(rules):
    pair, found = pair_for(rules), [0, 0]
    for seed in range(1000):
        pair.blank().share(seed).step("chop grass" if rules == "paper" else "do")
        for index, state in enumerate(pair.both()):
            got = state["inventory"]["sapling"]
            assert state["achievements"] == ({"collect_sapling": 1} if got else {})
            assert state["outcome"] == (Outcome.EFFECT if got else Outcome.NOTHING)
            found[index] += got
    assert all(70 < count < 130 for count in found)


def test_the_paper_has_139_actions_in_its_order():
    assert len(set(PAPER_ACTIONS)) == 139
    assert PAPER_ACTIONS[5:8] == ("sleep", "mine zombie", "mine skeleton")
    assert PAPER_ACTIONS[-1] == "make iron sword"


@pytest.mark.parametrize(
    ("rules", "action", "sword", "left"),
    [
        ("stock", "do", {}, 4),
        ("stock", "do", {"wood_sword": 1}, 3),
        ("stock", "do", {"wood_sword": 1, "stone_sword": 1}, 2),
        ("stock", "do", {"iron_sword": 1}, 0),
        ("paper", "attack zombie", {}, 0),
        ("paper", "attack cow", {}, 5),
        ("paper", "eat zombie", {}, 5),
    ],
)
def test_attack_damage(rules, action, sword, left):
    pair = cage(pair_for(rules).blank(**sword), "zombie")
    state = agreed(pair.share().step(action))
    assert [entity[2] for entity in state["entities"]] == ([left] if left else [])
    assert state["inventory"]["health"] == 7  # even a dying zombie strikes back


@pytest.mark.parametrize(
    ("rules", "action", "wood", "left"),
    [
        ("paper", "place crafting table", 1, 0),
        ("paper", "make crafting table", 9, 8),
        ("paper", "place crafting table", 0, None),
        ("stock", "place_table", 1, None),
        ("stock", "place_table", 2, 0),
    ],
)
def test_table_price(rules, action, wood, left):
    state = agreed(pair_for(rules).blank(wood=wood).share().step(action))
    assert state["inventory"]["wood"] == (wood if left is None else left)
    assert ("place_table" in state["achievements"]) == (left is not None)


@pytest.mark.parametrize(
    ("rules", "action", "drink", "counts"),
    [
        ("paper", "drink water", 9, False),
        ("paper", "drink water", 8, True),
        ("stock", "do", 9, True),
    ],
)
def test_collecting_at_the_limit(rules, action, drink, counts):
    state = agreed(pair_for(rules).blank(drink=drink).put("water").share().step(action))
    assert (state["inventory"]["drink"], state["reward"]) == (9, float(counts))


@pytest.mark.parametrize(
    ("rules", "action", "possible"), [("paper", "chop grass", True), ("stock", "do", False)]
)
def test_grass_under_a_plant(rules, action, possible):
    pair = pair_for(rules)
    tries = [pair.blank().put("plant").share(seed).step(action).both() for seed in range(80)]
    for engine in zip(*tries, strict=True):
        assert any(state["inventory"]["sapling"] for state in engine) == possible


@pytest.mark.parametrize(("rules", "cap", "reward"), [("paper", 400, 0), ("stock", 10_000, -0.2)])
def test_episode_cap_and_health_reward(rules, cap, reward):
    pair = pair_for(rules).blank("sand").put("arrow")
    pair.world["time"] = cap - 2
    state = agreed(pair.share().step(pair.fast.action_names[0]))
    assert (state["reward"], state["ended"]) == (reward, (False, False))
    assert agreed(pair.step("sleep"))["ended"] == (False, True)


def test_a_zombie_hurts_and_wakes_a_sleeper():
    pair = cage(pair_for("stock").blank(energy=2), "zombie").share()
    assert agreed(pair.step("sleep"))["inventory"]["health"] == 2
    assert not agreed(pair.step("noop"))["sleeping"]
