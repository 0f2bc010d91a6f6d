"""Real environments reuse their arrays, leave their spaces, and follow older interfaces."""

import os
import threading
from collections import deque
from dataclasses import dataclass
from types import MappingProxyType

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import ellm
from actors.envs.inputs import learner_inputs
from actors.envs.states import check_usable, kept_state
from ellm_common.errors import UserCodeError
from learner.checkpoint import load_checkpoint
from tests.helpers.runs import rows, serial

HERE = f"{__name__}:"
SPACE = Dict(
    body=Tuple([Box(0, 1, (2,)), Discrete(3, start=1)]), cells=MultiDiscrete([[2, 255]], np.uint8)
)


class Bag(gymnasium.Env):
    """Action 1 adds a coin to a list that it keeps. Two coins in three steps are a success."""

    observation_space, action_space = Box(0, 1), Discrete(2)

    def __init__(self):
        self.info = {"bag": {"coins": []}}
        self._note("made")

    def reset(self, *, seed=None, options=None):
        self.info["bag"]["coins"].clear()
        self.time = 0
        return np.zeros(1, np.float32), self.info

    def step(self, action):
        self.time += 1
        (coins := self.info["bag"]["coins"]).extend([1] * action)
        won = {"is_success": True} if len(coins) == 2 else {}
        return np.array([self.time]), 5.0 * bool(won), bool(won), self.time == 3, self.info | won

    def close(self):
        self._note("closed")

    def _note(self, event):
        with open(os.environ.get("BAG_LOG", os.devnull), "a") as log:
            log.write(f"{event}\n")


class Coins(ellm.Environment):
    deeds = MappingProxyType({"take coin": 1})
    env = Bag

    def make(self):
        return self.env()

    def caption_state(self, state):
        return "You see a coin."

    def caption_transition(self, before, action, after):
        return "take coin" * (before.info["bag"] != after.info["bag"])


class FourValues(Coins):
    class env(Bag):  # noqa: N801
        def step(self, action):
            return np.zeros(1), 0, False, {}


class NoInfo(Coins):
    class env(Bag):  # noqa: N801
        def reset(self, seed=None):
            return np.zeros(1)


class NoSeed(Coins):
    class env(Bag):  # noqa: N801
        def reset(self):
            return np.zeros(1)


class NotGymnasium(Coins):
    class env:  # noqa: N801
        step = reset = None


class NotANumber(Coins):
    class env(Bag):  # noqa: N801
        def step(self, action):
            return np.array([np.nan]), *super().step(action)[1:]


@dataclass
class Hero:
    items: list


def check(name):
    return ellm.check_environment(overrides={"env.name": HERE + name, "method": "rnd"}, steps=60)


def test_what_info_nests_is_copied_but_a_handle_stays_itself():
    lock, loop = threading.Lock(), []
    loop.append(loop)
    info = {"a": [np.zeros(1), {0}], "b": (deque([0]), lock), "c": Hero([0]), "d": loop}
    kept = kept_state(0, info).info
    info["a"][0][0] = info["b"][0][0] = info["c"].items[0] = 1
    info["a"][1].add(1)
    assert (kept["a"], kept["b"], kept["c"]) == ([0, {0}], (deque([0]), lock), Hero([0]))
    assert kept["d"][0] is kept["d"]


def test_a_reused_info_is_captioned_and_a_number_past_its_bounds_only_warns():
    found = check("Coins")
    assert found["transition_captions"]["take coin"] > 15
    assert found["warnings"] == [
        "an observation was outside its own space, in a way that does no harm"
    ]


@given(st.floats(), st.integers(-2, 5), st.integers(-1, 300))
def test_exactly_what_the_learner_cannot_take_is_named(number, symbol, cell):
    observation = {"body": ([0.5, number], symbol), "cells": np.array([[0, cell]]), "more": "text"}
    faults = {
        r"observation\['body'\]\[0\]\[1\] is": not abs(number) <= float(np.finfo(np.float32).max),
        rf"observation\['body'\]\[1\] is {symbol}, which is not in": not 1 <= symbol <= 3,
        rf"observation\['cells'\]\[0, 1\] is {cell},": not 0 <= cell < 255,
    }
    if problem := next(filter(faults.get, faults), None):
        with pytest.raises(UserCodeError, match=problem):
            check_usable(SPACE, observation)
    else:
        check_usable(SPACE, observation)
        assert np.isfinite(learner_inputs(SPACE, "symbols")[1](observation)).all()


@pytest.mark.parametrize(
    ("observation", "problem"),
    [
        ({"body": ([0, 0], 1)}, r"lacks \['cells'\]"),
        ({"body": ([0], 1)}, r"\[0\] is .* shape \(2,\)"),
    ],
)
def test_a_missing_or_misshapen_field_is_named(observation, problem):
    with pytest.raises(UserCodeError, match=problem):
        check_usable(SPACE, observation)


def test_a_run_names_a_nan(tmp_path):
    with pytest.raises(ellm.RunError, match=r"observation\[0\] is nan"):
        serial(tmp_path, "run", method="random", **{"env.name": HERE + "NotANumber"})


@pytest.mark.parametrize("name", ["FourValues", "NoInfo", "NoSeed", "NotGymnasium"])
def test_the_old_gym_api_is_pointed_to_shimmy(name):
    with pytest.raises(ellm.InputError, match=r"old Gym API.*Shimmy"):
        check(name)


@pytest.mark.parametrize("in_one_process", [True, pytest.param(False, marks=pytest.mark.extended)])
def test_every_env_is_closed_and_a_video_says_why_it_has_no_picture(
    tmp_path, monkeypatch, caplog, in_one_process
):
    monkeypatch.setenv("BAG_LOG", str(log := tmp_path / "log"))
    check("Coins")
    given = {"env.name": HERE + "Coins", "serial": in_one_process, "steps": 300}
    run = serial(tmp_path, "run", method="random", **given)
    ellm.evaluate(run, video=tmp_path / "play.gif")
    ellm.report(run, out=tmp_path / "report")
    assert log.read_text().count("made") == log.read_text().count("closed") > 16
    assert "does not render" in caplog.text
    with Image.open(tmp_path / "play.gif") as video:
        assert np.asarray(video.convert("L"))[:, :400].max() > 100
    assert ellm.status(run)["agent"]["picture"] == ""


def test_the_games_reward_is_added_by_its_weight_and_a_report_says_so(tmp_path):
    paid = {}
    for weight in (0, 0.5):
        given = {"env.name": HERE + "Coins", "reward.game_weight": weight, "steps": 1500}
        given |= {"reward.rarity": 0, "reward.repeats": 0}
        run = serial(tmp_path, f"runs/{weight}", method="everything", **given)
        replay = load_checkpoint(run.path / "checkpoints").arrays["replay"]
        paid[weight] = set(replay["rewards"].astype(float).round(3))
        assert run.summary.get("game_weight", 0) == weight
        assert run.summary["game_reward"] == pytest.approx(5 * run.summary["success_rate"])
        assert {row.get("success", 0) for row in rows(run.path / "stats.jsonl")} == {0, 1}
    assert paid == {0: {0, 1}, 0.5: {0, 1, 2.5}}
    page = ellm.report(tmp_path / "runs", out=tmp_path / "report").read_text()
    assert page.count("(+0.5 game reward)") == 1


def test_every_summary_has_the_games_reward(tmp_path):
    assert serial(tmp_path, "crafter", method="random", steps=200).summary["game_reward"] > 0


def test_the_games_reward_alone_is_a_method(tmp_path):
    given = {"env.name": HERE + "Coins", "method": "game", "learner.learning_starts": 100}
    with pytest.raises(ellm.InputError, match="game_weight cannot be 0"):
        serial(tmp_path, "run", **given, **{"reward.game_weight": 0})
    assert serial(tmp_path, "run", **given).summary["success_rate"] == 1
