"""What users have stored must open in every later release. Never rewrite `stored/v1`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ellm
from ellm.store.locations import default_location
from learner.checkpoint import load_checkpoint
from learner.settings import GRAD_CLIP, IMPORTANCE_EXPONENT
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


def test_a_jobs_folder_depends_on_its_settings_alone(monkeypatch):
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    first, again, other = (default_location(ellm.load_settings({"steps": e})) for e in (1, 1, 2))
    assert first == again != other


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


RELEASED = json.loads((ROOT / "tests/stored/v1/released-results.json").read_text())
"""What the release that made the runs `discovery` and `orders` gave for them."""


@pytest.mark.parametrize("run", RELEASED)
def test_a_released_run_evaluates_and_acts_as_it_did(run):
    given = {"cache.dir": "runs-cache"}
    scores = ellm.evaluate(run, episodes=60, overrides=given | {"eval.epsilon": 0.3})
    rates = {name: rate for name, rate in scores["success_rates"].items() if rate}
    assert rates == pytest.approx(RELEASED[run]["success_rates"])
    with ellm.load_agent(run, overrides=given) as agent, agent.make_env() as env:
        assert agent.known_goals == RELEASED[run]["known_goals"]
        _, values = agent.act(*env.reset(seed=0), goals=agent.known_goals[:1], q_values=True)
    assert values[:12] == pytest.approx(RELEASED[run]["first_q_values"], abs=1e-4)


def test_a_released_catalogue_keeps_its_goals():
    rows = ellm.discoveries("discovery")["captions"]
    goals = sorted(row["caption"] for row in rows if row["verdict"] == "goal")
    assert goals == RELEASED["discovery"]["goals"]


@pytest.mark.parametrize("run", RELEASED)
def test_a_released_run_resumes_with_its_own_settings(run):
    stored = json.loads(Path(run, "config.json").read_text())
    fixed = {"grad_clip": GRAD_CLIP, "importance_exponent": IMPORTANCE_EXPONENT}
    loaded = ellm.load_settings(f"{run}/config.json").public()["learner"]
    assert loaded | fixed == stored["learner"] | {"tile_grid": False}
    before = json.loads(Path(run, "summary.json").read_text())
    after = ellm.resume(run, steps=6300, overrides={"cache.dir": "runs-cache"}, progress=False)
    assert after.summary["steps"] == 6300
    assert after.summary["updates"] > before["updates"]
    check_logs(after.path)


def test_a_config_from_before_a_setting_gets_its_old_behaviour():
    settings = ellm.load_settings("run/config.json")
    learner, reward = settings.learner, settings.reward
    assert (learner.double, learner.grid, learner.blocks, learner.epsilon_goals) == (1, 0, 0, 0)
    assert (reward.rarity, reward.repeats, reward.once) == (0, 0, ())
