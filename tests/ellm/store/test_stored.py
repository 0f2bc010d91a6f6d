"""What users have stored must open in every later release. Never rewrite `stored/v1`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ellm
from ellm.store.locations import default_location
from learner.checkpoint import load_checkpoint
from tests.helpers.interface import interface
from tests.helpers.runs import check_logs, rows
from tests.helpers.servers import ROOT

CACHED_ONLY = {"cache.dir": "cache", "llm.backend": "none"}


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    """A run of 600 steps with a network 2 units wide, its goal cache, and an export of that."""
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "stored" / "v1", tmp_path / "v1"))


def test_a_run_folder_opens():
    assert (ellm.status("run")["state"], ellm.status("run")["steps"]) == ("finished", 600)
    assert ellm.score("run")["episodes"] == 2
    settings = ellm.load_settings("run/config.json")
    assert (settings.learner.width, settings.actors.envs) == (2, 2)


def test_a_run_goes_on_from_its_checkpoint_and_its_cache():
    before = load_checkpoint(Path("run/checkpoints")).arrays["replay"]
    logged = rows(Path("run/metrics.jsonl"))
    run = ellm.resume("run", steps=700, overrides=CACHED_ONLY, progress=False)
    assert [run.summary[key] for key in ("steps", "updates", "llm_queries")] == [700, 28, 5]
    after = load_checkpoint(Path("run/checkpoints")).arrays["replay"]
    for column in ("observations", "rewards"):
        np.testing.assert_equal(after[column][:500], before[column][:500])
    assert rows(Path("run/metrics.jsonl"))[: len(logged)] == logged
    check_logs(run.path)


def test_a_runs_agent_loads_and_acts():
    with ellm.load_agent("run", overrides=CACHED_ONLY) as agent, agent.make_env() as env:
        assert agent.act(*env.reset(seed=0)) in env.action_space
        assert {*agent.goals} & {*agent.known_goals}
    assert ellm.metrics("run").steps.iloc[-1] == 600


def test_a_cache_and_its_export_hold_the_same():
    assert ellm.cache_stats(overrides={"cache.dir": "cache"})["entries"] == 36
    assert ellm.import_cache("goals.jsonl", overrides={"cache.dir": "cache"})["added"] == 0
    assert ellm.import_cache("goals.jsonl", overrides={"cache.dir": "new"})["added"] == 36


def test_a_job_finds_the_folder_that_the_first_release_gave_it(monkeypatch):
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    assert default_location(ellm.load_settings(preset="cluster")).name == "ellm-seed0-fc95fc35"


def test_a_run_cannot_go_on_with_a_backend_of_the_users():
    with pytest.raises(ellm.InputError, match="is fixed for this run"):
        ellm.resume("run", steps=700, overrides={"llm.backend": "mine:Backend"})


@pytest.mark.parametrize(
    ("variable", "folder"), [("", ".cache/ellm"), ("elsewhere", "elsewhere/ellm")]
)
def test_the_first_releases_cache_folder_is_found(monkeypatch, tmp_path, variable, folder):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", variable and str(tmp_path / variable))
    shutil.copytree("cache", tmp_path / folder)
    assert ellm.cache_stats()["entries"] == 36


def test_every_released_name_argument_setting_and_flag_is_still_there():
    released = json.loads((ROOT / "tests" / "stored" / "interface-v1.json").read_text())
    assert len(released) > 300
    assert set(released) - interface() == set()
