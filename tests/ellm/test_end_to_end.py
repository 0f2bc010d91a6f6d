"""The real thing: Ray, Redis, a language model, the sentence encoder and RLlib."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import ray

import ellm
from ellm.cli import main
from learner.checkpoint import load_checkpoint
from llm_service.cache.sqlite import SqliteCache
from tests.helpers.fakes import MIDDLE_MODEL
from tests.helpers.processes import Command, assignments, survivors
from tests.helpers.runs import check_default_rewards, check_logs, download, rows, serial, summary
from tests.helpers.wheels import CHECKOUT, install_wheel, package_files

uses_smoke = pytest.mark.xdist_group("smoke")


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    """A run from a wheel and a cold cache, as a user with an empty home folder would start it."""
    root = tmp_path_factory.mktemp("smoke")
    site = install_wheel(root)
    (root / "home").mkdir()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    env.setdefault("HF_HOME", str(cache / "huggingface"))
    env |= {"HOME": str(root / "home"), "XDG_CACHE_HOME": str(root / "cache")}
    env["PYTHONPATH"] = str(site)
    download(ellm.load_settings(preset="smoke").llm.model)
    arguments = ["pretrain", "--preset", "smoke", "--set", "actors.count=2", "--out", "run"]
    arguments += ["--steps", "30k", "--set", "learner.replay_size=40000"]  # its goals rarely work
    return root, Command(*arguments, program=[site / "bin/ellm"], env=env, cwd=root).finish()


@uses_smoke
def test_the_wheel_has_every_file(smoke):
    assert package_files(smoke[0] / "site") == package_files(CHECKOUT)


@uses_smoke
def test_a_run_uses_every_real_part(smoke):
    root, command = smoke
    for part in ("redis-server", "raylet", "ray::GoalRunner", "ray::LLMActor", "ray::RewardActor"):
        assert any(name.startswith(part[:15]) for name in command.names), command.names
    result = summary(root / "run")
    lookups = result["lookups_memo"] + result["lookups_cache"] + result["lookups_llm"]
    assert result["steps"] == 30_000 <= lookups <= 30_300  # some states are never acted on
    assert result["updates"] == (30_000 - 1000) * 4 // 256
    assert result["cache_hit_rate"] > 0.9
    cached = sum(map(len, SqliteCache(str(root / "cache/ellm/goals.sqlite")).pages()))
    assert result["llm_queries"] == cached > 5  # each prompt once, over both actors


@uses_smoke
def test_a_run_keeps_to_itself(smoke):
    root, command = smoke
    assert command.addresses
    assert command.outside_addresses == []
    assert list((root / "home").iterdir()) == []
    assert survivors(command.family) == []


@uses_smoke
def test_the_run_folder(smoke):
    folder = smoke[0] / "run"
    metrics = rows(folder / "metrics.jsonl")
    assert (metrics[-1]["steps"], metrics[-1]["loss"] > 0) == (30_000, True)
    assert any(row["reward_per_step"] > 0 for row in metrics)
    assert ellm.score(folder)["episodes"] == summary(folder)["training_episodes"] > 0
    assert b"cache_hit_rate" in next((folder / "tensorboard").iterdir()).read_bytes()
    assert json.loads((folder / "run.json").read_text())["packages"]["ray"] == ray.__version__
    assert len(ellm.load_settings(folder / "config.json").llm.revision) == 40
    check_logs(folder)
    check_default_rewards(folder)
    assert "steps/s" in smoke[1].stderr


@uses_smoke
def test_eval_repeats_the_final_evaluation_on_either_engine(smoke, capsys):
    root, _ = smoke
    arguments = ["eval", str(root / "run"), "--json", "--set", f"cache.dir={root}/cache/ellm"]
    assert main(arguments) == 0
    scores, final = json.loads(capsys.readouterr().out), summary(root / "run")
    assert scores.pop("engine") == "fast"
    assert scores == {key: final[key] for key in scores}
    assert main([*arguments, "--engine", "reference", "--episodes", "2"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["engine"], scores["episodes"]) == ("reference", 2)


@uses_smoke
def test_a_folder_in_use_and_a_changed_experiment_are_refused(smoke):
    folder = smoke[0] / "run"
    with pytest.raises(ellm.InputError, match=r"another run \(it differs in seed\)"):
        ellm.pretrain(folder / "config.json", seed=1, out=folder)
    with pytest.raises(ellm.InputError, match="this run, finished"):
        ellm.pretrain(folder / "config.json", out=folder)
    with pytest.raises(ellm.InputError, match="not an empty folder"):
        ellm.pretrain(out=folder / "prompts")
    with pytest.raises(ellm.InputError, match="taken 30,000 already"):
        ellm.resume(folder, steps=50)
    with pytest.raises(ellm.InputError, match=r"env\.rules: is fixed"):
        ellm.evaluate(folder, overrides={"env.rules": "stock"})


def test_a_serial_run_repeats_exactly_and_the_second_asks_the_llm_nothing(tmp_path):
    runs = [serial(tmp_path, "cold"), serial(tmp_path, "warm"), serial(tmp_path, "other", seed=1)]
    assert not ray.is_initialized()
    cold, warm, other = (load_checkpoint(run.path / "checkpoints").arrays for run in runs)
    np.testing.assert_equal(cold, warm)
    assert (cold["replay"]["actions"] != other["replay"]["actions"]).any()
    assert runs[0].summary["success_rates"] == runs[1].summary["success_rates"]
    assert runs[0].summary["llm_queries"] > 0
    assert (runs[1].summary["llm_queries"], runs[1].summary["cache_hit_rate"]) == (0, 1)


@pytest.mark.parametrize(
    "overrides",
    [
        {"goals.strategy": "open", "goals.max_tokens": 12, "eval.episodes": 1, "steps": 320},
        {"method": "oracle", "env.rules": "stock", "env.success": "strict"},
        {"method": "everything", "policy.goal_embeddings": True, "policy.state_caption": True},
        {"method": "random", "env.engine": "reference", "eval.episodes": 2},
    ],
    ids=["open", "oracle", "everything", "random"],
)
def test_every_method_and_strategy_runs(tmp_path, overrides):
    run = serial(tmp_path, "run", **overrides)
    checkpoint = load_checkpoint(run.path / "checkpoints")
    method = overrides.get("method", "ellm")
    assert run.summary["steps"] == overrides.get("steps", 3000)
    assert (run.summary["llm_queries"] > 0) == (method == "ellm")
    assert checkpoint.arrays["replay"]["goals"].any() == (method != "random")
    if method != "ellm":
        assert checkpoint.arrays["replay"]["rewards"].any() == (method != "random")


def test_goals_for_things_that_crafter_lacks(tmp_path, capsys):
    caption = "You see lemonade and a sandwich."
    given = assignments({"llm.model": MIDDLE_MODEL, "cache.dir": tmp_path})
    assert main(["goals", caption, "--json", *given]) == 0
    assert {"drink lemonade", "eat sandwich"} <= set(json.loads(capsys.readouterr().out)["goals"])


def test_a_model_that_cannot_load_ends_the_run_with_its_cause(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "config.json").write_text("{}")
    with pytest.raises(ellm.RunError, match=r"(?s)cannot load .*model.*ellm resume"):
        serial(tmp_path, "run", **{"llm.model": tmp_path / "model"})


def test_a_colleague_repeats_a_run_exactly_from_an_export_with_no_llm(tmp_path, llm_server):
    first = serial(tmp_path, "first", **llm_server.settings)
    ellm.export_cache(tmp_path / "goals.jsonl", overrides={"cache.dir": tmp_path / "cache"})
    theirs, asked = (
        {"cache.dir": tmp_path / "theirs", "llm.backend": "none"},
        len(llm_server.requests),
    )
    config = first.path / "config.json"
    with pytest.raises(ellm.RunError, match="not in the goal cache"):
        ellm.pretrain(config, overrides=theirs, out=tmp_path / "second", progress=False)
    ellm.import_cache(tmp_path / "goals.jsonl", overrides=theirs)
    second = ellm.pretrain(config, overrides=theirs, out=tmp_path / "second", progress=False)
    np.testing.assert_equal(
        *(load_checkpoint(run.path / "checkpoints").arrays for run in (first, second))
    )
    assert first.summary["success_rates"] == second.summary["success_rates"]
    assert (second.summary["llm_queries"], len(llm_server.requests)) == (0, asked)


def test_the_agent_learns_from_a_real_llms_goals(tmp_path):
    """Random play unlocks 0.6 achievements, and this model's goals lead to about 2."""
    overrides = {"llm.model": MIDDLE_MODEL, "cache.dir": tmp_path, "eval.episodes": 100}
    run = ellm.pretrain(preset="quick", overrides=overrides, out=tmp_path / "run", progress=False)
    assert run.summary["achievements_per_episode"] > 1.4
