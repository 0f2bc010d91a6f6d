"""Each example runs, with real models."""

import ast
import importlib
import json

import pytest

import ellm
from ellm.cli import main
from ellm.shadowing import PACKAGES
from learner.checkpoint import load_checkpoint
from tests.ellm.wrapper.worlds import services
from tests.helpers.processes import Command, assignments
from tests.helpers.runs import download, rows
from tests.helpers.servers import ROOT

pytestmark = pytest.mark.xdist_group("examples")
EXAMPLES = ROOT / "examples"
PARTS = {
    "method": "own_method:RareDeeds",
    "goals.strategy": "own_strategy:PickAVerb",
    "reward.matcher": "own_matcher:SharedWords",
    "bonus.name": "own_bonus:HashedCounts",
    "learner.network": "own_network:Residual",
    "llm.backend": "own_backend:Seq2Seq",
}
OPTIONS = {
    "method_options.weight": "0.25",
    "goals.options.verbs": "chop eat",
    "bonus.options.bits": "5",
    "learner.options.blocks": "3",
    "llm.model": "google/flan-t5-small",
}


@pytest.fixture(autouse=True)
def _in_examples(monkeypatch):
    monkeypatch.chdir(EXAMPLES)


@pytest.mark.parametrize(
    "path",
    [EXAMPLES / "picnic.py", EXAMPLES / "chores.py", *sorted(EXAMPLES.glob("own_*.py"))],
    ids=lambda e: e.stem,
)
def test_an_example_is_short_and_needs_only_the_public_api(path):
    nodes = list(ast.walk(ast.parse(text := path.read_text())))
    imported = {e.module for e in nodes if isinstance(e, ast.ImportFrom)}
    imported |= {name.name for e in nodes if isinstance(e, ast.Import) for name in e.names}
    assert {name for name in imported if name.split(".")[0] in PACKAGES} <= {"ellm"}
    assert len(text.splitlines()) < 50


def test_check_tries_every_part(capsys):
    given = PARTS | OPTIONS | {"transfer.task": "own_task:WoodThenWater"}
    assert main(["check", "--steps", "300", "--json", *assignments(given)]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["parts"] == {key: name for key, name in given.items() if ":" in name}


def example(name, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module(name)


def test_a_users_strategy_can_do_as_discover_does(tmp_path):
    given = services(tmp_path) | {"env.name": "chores:Chores", "serial": True}
    given |= {"goals.strategy": "own_adaptive:Approval", "learner.learning_starts": 500}
    given |= {"reward.penalty": 0.25, "learner.n_step": 1, "learner.batch_size": 64}
    given |= {"actors.envs": 8}
    run = ellm.pretrain(given, steps=4000, out=tmp_path / "run", progress=False)
    assert run.summary["game_reward"] == pytest.approx(3, abs=0.1)
    assert ellm.evaluate(run)["game_reward"] == run.summary["game_reward"]
    assert ellm.resume(run, steps=4200, progress=False).summary["llm_queries"] == 8


@pytest.mark.parametrize(
    ("name", "steps"), [("wrap_sb3_ppo", 20_000), ("wrap_cleanrl_ppo", 20_000)]
)
def test_other_peoples_ppo_learns_the_chores(name, steps, tmp_path, monkeypatch):
    assert example(name, monkeypatch).train(steps, overrides=services(tmp_path)) > 2.7


def test_sac_trains_with_continuous_actions(tmp_path, monkeypatch):
    sac = example("wrap_sb3_sac", monkeypatch)
    assert -100 < sac.train(1000, overrides=services(tmp_path)) < 100
    assert "You climb a little way" in (tmp_path / "llm.log").read_text()


@pytest.mark.extended
def test_ppo_on_crafter_learns_from_a_real_llms_goals(tmp_path, monkeypatch):
    given = {"cache.dir": tmp_path, "llm.model": "HuggingFaceTB/SmolLM2-360M-Instruct"}
    assert example("wrap_crafter_ppo", monkeypatch).train(100_000, overrides=given) > 1.5


@pytest.mark.extended
def test_all_parts_together_train_on_ray_resume_and_transfer(tmp_path):
    download("google/flan-t5-small")
    given = PARTS | OPTIONS | {"cache.dir": tmp_path, "eval.episodes": 2, "steps": 1500}
    Command(
        "pretrain", "--preset", "smoke", "--out", tmp_path / "run", *assignments(given)
    ).finish()
    stored = json.loads((tmp_path / "run" / "config.json").read_text())
    assert (stored["method_options"], stored["reward"]["options"]) == (
        {"weight": 0.25},
        {"ignored": "a an the some"},
    )
    counted = load_checkpoint(tmp_path / "run/checkpoints").arrays["bonus"]["bonus.counts"]

    run = ellm.resume(tmp_path / "run", steps=1800, overrides={"serial": True}, progress=False)
    checkpoint = load_checkpoint(run.path / "checkpoints")
    arrays, goals = checkpoint.arrays, checkpoint.state["texts"]
    assert (counted.shape, counted.sum()) == ((32,), 32 + 7 * 3 * 256)  # 500 * 4 // 256 updates
    assert arrays["bonus"]["bonus.counts"].sum() == 32 + run.summary["updates"] * 3 * 256
    assert "online.blocks.2.2.weight" in arrays["learner"]
    assert 0.25 in arrays["replay"]["rewards"]
    assert arrays["replay"]["rewards"].max() > 1
    assert {goal.split()[0] for goal in goals} <= {"chop", "eat", "attack", "make", "place"}
    [model] = ellm.cache_stats(overrides={"cache.dir": tmp_path})["models"]
    assert "own_backend:Seq2Seq" in model

    task = {"serial": True, "transfer.options.trees": 1}
    tuned = ellm.transfer(
        run,
        task="own_task:WoodThenWater",
        mode="finetune",
        steps=1200,
        overrides=task,
        out=tmp_path / "task",
    )
    replay = load_checkpoint(tuned.path / "checkpoints")
    shown = {
        replay.state["texts"][each - 1] for each in replay.arrays["replay"]["goals"].flat if each
    }
    assert {"chop tree"} <= shown <= {"chop tree", "drink water"}
    assert 0 <= ellm.evaluate(tuned)["success_rate"] == tuned.summary["success_rate"]
    ellm.report(run, tuned, out=tmp_path / "report")
    assert "own_task:WoodThenWater" in (tmp_path / "report" / "downstream.csv").read_text()


@pytest.mark.extended
def test_the_picnic_agent_does_as_a_real_llm_says(tmp_path):
    given = {"cache.dir": tmp_path, "llm.model": "HuggingFaceTB/SmolLM2-360M-Instruct"}
    given |= {"learner.epsilon_final": 0, "learner.epsilon_fraction": 0.8, "learner.lr": 3e-3}
    given |= {"reward.rarity": 0}  # so that a goal pays exactly 1
    for name in ("picnic:Picnic", "own_vector_env:VectorPicnic"):
        out = tmp_path / name.partition(":")[0]
        ellm.pretrain("picnic.yaml", overrides=given | {"env.name": name}, out=out, progress=False)
        things = importlib.import_module("picnic").THINGS
        goals = [
            ellm.suggest_goals(f"You see {e}.", "picnic.yaml", overrides=given) for e in things
        ]
        most = sum(map(bool, goals)) / len(things)  # if it always does one, and nothing else
        assert rows(out / "metrics.jsonl")[-1]["reward_per_step"] == pytest.approx(most, abs=0.02)
        assert most > 0.5
