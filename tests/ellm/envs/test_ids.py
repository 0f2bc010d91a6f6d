"""Environments from their Gymnasium id, on the real packages."""

import json
import logging
import subprocess
import sys

import gymnasium
import highway_env
import numpy as np
import pytest
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation
from minigrid.core import constants
from minigrid.utils.baby_ai_bot import BabyAIBot
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper

import ellm
from actors.envs.ids import make_env
from actors.envs.inputs import learner_inputs
from ellm.agent import evaluation
from ellm.cli import main
from ellm.envs.minigrid import family
from tests.helpers.servers import ROOT

ABOUT = "You find your way."
CONTROL = {"method": "everything"}


@pytest.mark.parametrize("name", ["BabyAI-GoToLocal-v0", "highway-fast-v0"])
def test_a_new_process_finds_an_id_by_itself_and_prints_only_json(name):
    arguments = ["check", "--env", name, "--description", ABOUT, "--set", "method=game"]
    command = [sys.executable, "-m", "ellm", *arguments, "--steps", "20", "--json"]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert found["environment"] == name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--env", "Nowhere-v0", "--description", ABOUT], "write PACKAGE:Nowhere-v0"),
        (["--env", "nowhere:Place-v0", "--description", ABOUT], "cannot import nowhere"),
        (["--env", "MiniGrid-Empty-5x5-v0"], 'with --description "You'),
        (["--env", "Pendulum-v1", "--description", ABOUT], "ellm.wrap takes any actions"),
        (["--env", "Taxi-v3", "--set", "env.name=crafter"], "env.name: given twice"),
        (["--env", "Taxi-v3", "--set", "env.options.colour=red"], "colour"),
    ],
)
def test_mistakes_are_named(arguments, message, capsys):
    assert main(["check", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_highways_captions_have_its_speed_and_crashes_but_not_its_rewards():
    with ellm.wrap(gymnasium.make("highway-fast-v0"), ABOUT, overrides=CONTROL) as env:
        env.reset(seed=0)
        captions = set()
        for action in np.random.default_rng(0).integers(5, size=100).tolist():
            *_, crashed, over, info = env.step(action)
            captions.add(info["ellm"]["caption"])
            if crashed or over:
                env.reset()
    assert {"Crashed.", "Speed goes down to low."} < captions
    assert all(each.startswith(("Crashed", "Speed")) for each in captions - {""})


def test_minigrids_numbers_are_the_packages():
    assert dict(enumerate(family.KINDS)) == constants.IDX_TO_OBJECT
    assert dict(enumerate(family.COLOURS)) == constants.IDX_TO_COLOR
    assert [constants.STATE_TO_IDX[each] for each in family.DOOR_STATES] == [0, 1, 2]
    assert np.array_equal(family.HEADINGS, constants.DIR_TO_VEC)


@pytest.mark.parametrize("view", [gymnasium.Wrapper, ImgObsWrapper, FullyObsWrapper])
def test_a_solved_babyai_level_is_told_as_it_was_played(view):
    with ellm.wrap(view(gymnasium.make("BabyAI-UnlockPickup-v0")), ABOUT, overrides=CONTROL) as env:
        env.reset(seed=0)
        bot, captions, ended = BabyAIBot(env), [], False
        while not ended:
            *_, ended, _, info = env.step(bot.replan())
            captions.append(info["ellm"]["caption"].split())
    deeds = [(words[1], words[-1]) for words in captions if words and words[1] != "go"]
    assert deeds == [("pick", "key."), ("unlock", "door."), ("pick", "box.")]


def test_putting_a_thing_next_to_another_is_told_in_the_missions_words():
    with ellm.wrap(gymnasium.make("BabyAI-PutNextLocalS5N3-v0"), ABOUT, overrides=CONTROL) as env:
        mission = env.reset(seed=0)[0]["mission"]
        bot, ended = BabyAIBot(env), False
        while not ended:
            *_, ended, _, info = env.step(bot.replan())
    assert info["ellm"]["caption"] == f"You {mission}."


def test_untuned_defaults_follow_the_run_and_the_family_but_never_what_was_named():
    def learner(name, steps, **named):
        return ellm.load_settings(named, overrides={"env.name": name, "steps": steps}).learner

    assert learner("Taxi-v3", "1M") == ellm.Settings().learner
    short = learner("Taxi-v3", "10k")
    assert (short.samples_per_insert, short.learning_starts) == (32, 500)
    assert learner("Taxi-v3", "10k", learner={"samples_per_insert": 2}).samples_per_insert == 2
    assert learner("MiniGrid-Empty-5x5-v0", "1M").double
    assert not learner("MiniGrid-Empty-5x5-v0", "1M", learner={"double": False}).double


def test_the_learner_sees_babyais_mission():
    env = make_env("BabyAI-GoToLocal-v0", {})
    space, convert = learner_inputs(env.observation_space, "symbols")
    seen = env.reset(seed=0)[0]
    symbols = [convert(seen | {"mission": f"go to the {e} ball"}) for e in ("red", "grey")]
    assert all(each in space for each in symbols)
    assert not np.array_equal(*symbols)


class Montezuma(ellm.Environment):
    gymnasium_id, description = "ALE/MontezumaRevenge-v5", ABOUT

    def facts(self, state):
        return {"lives": state.info["ram"][58]}


class Preprocessed(ellm.Environment):
    description = ABOUT

    def make(self):
        import ale_py  # noqa: F401

        return FrameStackObservation(
            AtariPreprocessing(gymnasium.make("ALE/Breakout-v5", frameskip=1)), 4
        )

    def facts(self, state):
        return {"lives": state.info["lives"]}


@pytest.mark.parametrize("env", [Montezuma, Preprocessed])
def test_atari_is_captioned_by_a_few_facts(env):
    found = ellm.check_environment(env=env, steps=800)
    assert found["observation"] == "4 grey frames of 84 by 84"
    assert [*found["transition_captions"]] == ["Less lives."]


def test_a_run_records_the_versions_of_the_envs_packages(tmp_path):
    overrides = {"method": "random", "serial": True, "eval.episodes": 1, "actors.envs": 1}
    run = ellm.pretrain(env="highway-fast-v0", steps=4, overrides=overrides, out=tmp_path / "run")
    packages = json.loads((run.path / "run.json").read_text())["packages"]
    assert packages["highway-env"] == highway_env.__version__
    assert packages["gymnasium"] == gymnasium.__version__


def test_long_episodes_make_a_default_evaluation_of_few_and_it_shows_progress(
    tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(evaluation, "NOTICE_SECONDS", 0)
    overrides = {"method": "random", "serial": True, "env.options.length": 300}
    env = "tests.helpers.fields:TestKitchen-v0"
    run = ellm.pretrain(
        env=env, steps=500, overrides=overrides, out=tmp_path / "run", progress=False
    )
    assert run.summary["episodes"] == evaluation.LEAST_STEPS // 300
    with caplog.at_level(logging.INFO, "ellm"):
        assert ellm.evaluate(run.path, episodes=8)["episodes"] == 8
    assert "Evaluating: 0 of 8 episodes, 800 steps" in caplog.text


SCRIPT = """
import sys, gymnasium, ellm
from tests.helpers.fields import Kitchen

class Own(Kitchen):
    pass

gymnasium.register("Own-v0", Own)
ellm.pretrain(env="Own-v0", steps=2000, overrides={"method": "everything"}, out=sys.argv[1])
"""


@pytest.mark.extended
def test_an_id_that_a_script_registers_reaches_the_actors(tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / "run"], check=True, cwd=ROOT)
    assert "Flooded." in [
        each["caption"] for each in ellm.discoveries(tmp_path / "run")["captions"]
    ]
