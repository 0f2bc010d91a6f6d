"""An environment that brings only a description, through the commands, with real models."""

import json

import pytest

import ellm
from ellm.cli import main
from ellm.config.loading import merge_settings
from learner.checkpoint import load_checkpoint
from tests.helpers.fakes import SMALL_MODEL

CHORES = {"env.name": "examples.chores:Chores"}
SMALL = CHORES | {
    "llm.model": SMALL_MODEL,
    "actors.envs": 16,
    "eval.episodes": 4,
    "learner.width": 16,
    "learner.learning_starts": 1000,
    "learner.replay_size": 2000,
}


@pytest.mark.parametrize(
    ("given", "strategy"),
    [
        (CHORES, "discover"),
        (CHORES | {"method": "everything"}, "discover"),
        ({"method": "shuffled"}, "discover"),
        (CHORES | {"method": "rnd"}, "discover"),
        (CHORES | {"goals.strategy": "factored"}, "factored"),
        ({"env.name": "examples.picnic:Picnic", "method": "everything"}, "factored"),
        ({"goals.strategy": " Discover"}, "discover"),
        ({}, "factored"),
    ],
)
def test_discover_is_for_an_environment_that_brings_nothing_else(given, strategy):
    for source in (given, ellm.load_settings(given), merge_settings(given)):
        settings = ellm.load_settings(source)
        assert settings.goals.strategy == strategy
        assert bool(settings.reward.penalty) == (strategy == "discover")


@pytest.mark.parametrize(
    ("world", "message"),
    [("Nameless", "a `description`"), ("Miscounted", "3 actions, but 1 action_names")],
)
def test_what_an_environment_lacks_is_named(world, message):
    with pytest.raises(ellm.InputError, match=message):
        ellm.check_environment({"env.name": f"tests.helpers.households:{world}"})


@pytest.mark.parametrize("serial", [True, pytest.param(False, marks=pytest.mark.extended)])
def test_a_run_keeps_its_catalogue_through_resume_and_transfer(serial, tmp_path, capsys, caplog):
    placed = {"serial": serial, "cache.dir": str(tmp_path / "cache")}
    assert ellm.check_environment(CHORES, steps=200)["strategies"] == ["discover"]
    denied = {"goals.deny": "*fork*, *frok*"}
    run = ellm.pretrain(SMALL | placed | denied, steps=3000, out=tmp_path / "run", progress=False)
    assert ["*frok*" in each for each in caplog.messages if "goals.deny" in each] == [True]
    first = ellm.discoveries(run)
    met = [each for each in first["captions"] if each["count"]]
    assert len(met) == 8
    assert {each["graded_by"] for each in met} == {"llm"}
    assert run.summary["llm_queries"] == first["questions"]

    cached = {"llm.backend": "none"}
    ellm.resume(run, steps=4000, overrides=cached, progress=False)
    assert main(["discoveries", str(run.path), "--json"]) == 0
    later = json.loads(capsys.readouterr().out)
    assert later["questions"] == first["questions"]
    assert sum(e["count"] for e in later["captions"]) > sum(e["count"] for e in met)
    assert main(["discoveries", str(run.path)]) == 0
    assert "'You wash the dishes.'" in capsys.readouterr().out

    how = {"steps": 1200, "overrides": placed | cached, "progress": False}
    ellm.transfer(run, task="game_score", out=tmp_path / "without-goals", **how)
    task = "tests.helpers.households:ScoreWithGoals"
    tuned = ellm.transfer(run, task=task, mode="finetune", out=tmp_path / "task", **how)
    before, after = (load_checkpoint(each.path / "checkpoints", []).state for each in (run, tuned))
    assert after["catalogue"] == before["catalogue"]
