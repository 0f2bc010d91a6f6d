import numpy as np
import pytest

from actors.envs.batched import Verdict
from ellm.envs.crafter.actions import PAPER_ACTIONS
from ellm.envs.crafter.captions import TransitionCaptioner, caption_states
from ellm.envs.crafter.observation import observe
from ellm.envs.crafter.oracle import Oracle
from tests.helpers.worlds import Pair


def observed(pair):
    observations = pair.fast.observations.copy()
    observe(pair.world, observations[0])
    return observations


def test_state_captions():
    pair = Pair("paper").blank(sapling=2, wood_pickaxe=1, health=8, food=3, energy=8)
    pair.put("table").put("cow", -4, 3).put("sand", 0, 1).put("arrow", 2, 2).put("water", 0, 4)
    seen = (
        "You see cow, crafting table and grass. You are facing crafting table. "
        "You have plant and wood pickaxe."
    )
    assert caption_states(observed(pair), all_needs=False) == [f"{seen} You feel sleepy."]
    assert caption_states(observed(pair), all_needs=True) == [
        f"{seen} You feel hurt, hungry and sleepy."
    ]


@pytest.mark.parametrize(
    ("rules", "faced", "held", "action", "strict", "loose"),
    [
        ("paper", "tree", {}, "chop tree", "chop tree", "chop tree"),
        ("paper", "grass", {}, "drink grass", "", "drink grass"),
        ("paper", "grass", {}, "chop tree", "", ""),
        ("paper", "stone", {}, "mine stone", "", "mine stone"),
        ("paper", "water", {"sapling": 1}, "eat plant", "", "eat plant"),
        ("paper", "sand", {"wood": 1}, "make wood sword", "", ""),
        ("paper", "sand", {"wood": 1}, "make crafting table", *["make crafting table"] * 2),
        ("paper", "sand", {}, "sleep", "", ""),
        ("paper", "sand", {"energy": 3}, "sleep", "sleep", "sleep"),
        ("paper", "sand", {}, "do nothing", "", ""),
        ("paper", "sand", {}, "move right", "move right", "move right"),
        ("paper", "stone", {}, "move right", "", ""),
        ("stock", "tree", {}, "do", "chop tree", "chop tree"),
        ("stock", "iron", {}, "do", "", "mine iron"),
        ("stock", "sand", {}, "do", "", ""),
        ("stock", "cow", {}, "do", "attack cow", "attack cow"),
        ("stock", "cow", {"iron_sword": 1}, "do", "eat cow", "eat cow"),
        ("stock", "sand", {"wood": 2}, "place_table", *["place crafting table"] * 2),
    ],
)
def test_transition_captions(rules, faced, held, action, strict, loose):
    pair = Pair(rules).blank(**held).put(faced).share()
    before, index = observed(pair), np.array([pair.fast.action_names.index(action)])
    outcomes = pair.step(action).fast.status["outcome"]
    captions = [
        TransitionCaptioner(rules, success)(before, index, outcomes)
        for success in ("strict", "loose")
    ]
    assert captions == [[strict], [loose]]


def test_a_sleeper_does_nothing_to_caption():
    pair = Pair("paper").blank(energy=2).put("tree").share().step("sleep")
    before, index = observed(pair), np.array([PAPER_ACTIONS.index("chop tree")])
    outcomes = pair.step("chop tree").fast.status["outcome"]
    assert TransitionCaptioner("paper", "loose")(before, index, outcomes) == [""]


@pytest.mark.parametrize(
    ("goal", "verdict"),
    [
        *[(goal, Verdict.GOOD) for goal in ("attack cow", "make crafting table", "move up")],
        *[(goal, Verdict.CONTEXT_INSENSITIVE) for goal in ("mine stone", "chop tree", "sleep")],
        *[(goal, Verdict.AGAINST_COMMON_SENSE) for goal in ("drink cow", "place wood sword")],
    ],
)
def test_verdicts(goal, verdict):
    pair = Pair("paper").blank("sand", wood=1).put("cow", 3, 0).put("stone", 3, 1)
    assert Oracle(pair.fast.rules).verdicts(observed(pair))[0, PAPER_ACTIONS.index(goal)] == verdict


@pytest.mark.parametrize(
    ("things", "held", "goals"),
    [
        (["stone", "cow"], {}, {"eat cow"}),
        (["stone", "iron"], {"wood_pickaxe": 1, "energy": 8}, {"mine stone", "sleep"}),
        (["plant"], {"wood": 1}, {"place crafting table"}),
        (["table"], {"wood": 1}, {"place crafting table", "make wood pickaxe", "make wood sword"}),
    ],
)
def test_the_oracle_suggests_what_is_within_reach(things, held, goals):
    pair = Pair("paper").blank("sand", **held)
    for dy, thing in enumerate(things):
        pair.put(thing, 3, dy)
    flags = Oracle(pair.fast.rules)(observed(pair))[0]
    assert {PAPER_ACTIONS[index] for index in np.flatnonzero(flags)} == goals
