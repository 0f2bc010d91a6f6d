"""A setting that would have no effect is refused, unless nobody chose it for this run."""

import json
import logging
from importlib.metadata import PathDistribution

import pytest

import ellm
from actors.envs.settings import ENVIRONMENT, GAMES
from ellm.cli import main
from ellm.config.fields import FIELDS, owners
from ellm.config.loading import PRESETS
from ellm.sweeps.grid import STUDIES
from tests.helpers.servers import ROOT

OWN = "tests.helpers.households:Named"


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"env.name": "minihack", "env.rules": "stock"}, "env.rules: is for env.name=crafter, not"),
        ({"env.name": OWN, "env.success": "strict"}, "env.success: is for env.name=crafter"),
        ({"env.episode": 2}, "env.episode: is for env.name=housekeep, not crafter"),
        ({"env.variant": "Hard-v0"}, "env.variant: does not apply to env.name=crafter"),
        ({"goals.temperature": 1}, "is for goals.strategy=open, not factored"),
        ({"goals.budget": 500, "goals.strategy": "closed"}, "is for goals.strategy=discover"),
        ({"learner.orders": 4, "learner.network": "a:B"}, "is for learner.network=dueling"),
        ({"learner.orders": 4, "policy.goal_matches": False}, "only with policy.goal_matches"),
        ({"learner.epsilon_orders": 0.5}, "only with learner.orders above 0"),
        ({"learner.tile": 7}, "learner.tile: applies only with env.observation=colour"),
        ({"reward.once": "sleep", "reward.repeats": 0}, "only with reward.repeats above 0"),
        ({"reward.matcher": "judge", "goals.strategy": "discover"}, "other than discovered ones"),
        ({"bonus.weight": 2}, "bonus.weight: applies only with a bonus"),
        ({"captioner.use": "both"}, "only with captioner.model"),
        ({"llm.retries": 1}, "only with llm.url"),
        ({"llm.dtype": "float16", "llm.url": "http://localhost:1"}, "a model that is loaded here"),
        ({"transfer.mode": "guided"}, "transfer.mode: applies only with `ellm transfer`"),
        ({"learner.grad_clip": 5}, "is no longer a setting, and is always 10"),
    ],
)
def test_a_setting_without_an_effect_is_refused(given, problem, tmp_path):
    (path := tmp_path / "c.yaml").write_text(json.dumps(given))
    for source in ({"overrides": given}, {"config": path}):
        with pytest.raises(ellm.InputError, match=problem):
            ellm.load_settings(**source)


def test_an_option_of_the_strategy_that_an_environment_gets_by_default_applies(capsys):
    goals = ellm.load_settings({"env.name": OWN, "goals.budget": 500}).goals
    assert (goals.strategy, goals.budget) == ("discover", 500)
    assert main(["config", "--set", f"env.name={OWN}", "--set", "goals.budget=500"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert (shown["goals"]["strategy"], shown["goals"]["budget"]) == ("discover", 500)
    assert shown["env"].keys() == {
        "name",
        "description",
        "variant",
        "observation",
        "options",
        "survey",
    }
    assert "temperature" not in shown["goals"]


@pytest.mark.parametrize("preset", PRESETS)
def test_what_a_preset_or_a_whole_config_brings_is_no_mistake(preset):
    changes = {"env.name": OWN, "goals.strategy": "open", "learner.network": "a:B"}
    direct = ellm.load_settings(preset=preset, overrides=changes)
    whole = ellm.load_settings(ellm.load_settings(preset=preset).public(), overrides=changes)
    for key in filter(owners, FIELDS):
        section, name = key.split(".")
        is_open = ("goals.strategy", "open") in [(e.setting, part) for e, part in owners(key)]
        assert [hasattr(getattr(e, section), name) for e in (direct, whole)] == [is_open] * 2


def test_a_sweep_refuses_only_what_applies_to_none_of_its_runs():
    given = {"overrides": {"bonus.weight": 3}, "seeds": [0]}
    assert len(ellm.plan_sweep(methods=["ellm", "rnd"], **given)) == 2
    with pytest.raises(ellm.InputError, match=r"bonus\.weight: applies only with a bonus"):
        ellm.plan_sweep(methods=["ellm", "everything"], **given)
    assert all(ellm.plan_sweep(each, seeds=[0]) for each in STUDIES.keys() - {"housekeep"})


def test_the_prompts_of_a_discovery_run_cannot_be_changed_after_it(tmp_path):
    (tmp_path / "grade.txt").write_text("$event $answer")
    run = next((ROOT / "tests" / "stored").glob("**/discovery"))
    for given in ({"goals.templates": tmp_path}, {"goals.budget": 777}):
        with pytest.raises(ellm.InputError, match="has no effect now"):
            ellm.evaluate(run, overrides=given)


def test_a_stored_config_with_a_deleted_setting_opens_and_says_what_changes(caplog):
    stored = json.loads((ROOT / "tests/stored/v1/run/config.json").read_text())
    with caplog.at_level(logging.WARNING):
        unchanged = ellm.load_settings(stored)
        assert caplog.text == ""
        stored["learner"]["grad_clip"] = 5
        assert ellm.load_settings(stored) == unchanged
    assert "learner.grad_clip was 5, and is now always 10" in caplog.text


def test_each_game_is_registered_by_an_entry_point_into_its_own_folder():
    found = PathDistribution(GAMES).entry_points.select(group="ellm.environments")
    assert (
        found.names
        == ENVIRONMENT.built_in.keys()
        == {e.parent.name for e in GAMES.glob("*/env*.py")}
    )
    assert all(each.module.startswith(f"ellm.envs.{each.name}.") for each in found)


@pytest.mark.parametrize(
    ("given", "problem"),
    [({"learner.tile": 7}, "only to colour images"), ({"method": "oracle"}, "has no oracle")],
)
def test_a_setting_that_needs_more_of_an_environment_is_refused_before_a_run(
    given, problem, tmp_path, monkeypatch
):
    monkeypatch.chdir(ROOT / "examples")
    with pytest.raises(ellm.InputError, match=problem):
        ellm.pretrain(env="picnic:Picnic", overrides=given, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
