"""No stop, crash or damaged file loses finished work, or leaves files that disagree."""

import csv
import json
import multiprocessing
import os
import random
import shutil
import signal
import time

import pytest

import ellm
from ellm.agent.agent import Agent
from ellm.analysis.reports.sources import read_groups
from ellm.cli import main
from ellm.run.supervisor import Supervisor
from learner.checkpoint import load_checkpoint, save_checkpoint
from tests.helpers.runs import check_logs, rows, saved_steps, serial, summary

pytestmark = pytest.mark.xdist_group("interruptions")
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    given = {"output.checkpoint_seconds": 0.05, "dashboard.enabled": False, "steps": 6000}
    return serial(tmp_path_factory.mktemp("finished"), "run", method="rnd", **given).path


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def resume(folder, **options):
    return ellm.resume(folder, progress=False, **options)


def updates_due(folder, steps):
    learner = ellm.load_settings(folder / "config.json").learner
    return (steps - learner.learning_starts) * learner.samples_per_insert // learner.batch_size


def resume_by_command(folder, steps, started):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    started.set()
    raise SystemExit(main(["resume", str(folder), "--steps", str(steps)]))


def check_agreement(folder):
    """Of a folder that no process is writing to."""
    if (folder / "summary.json").exists():
        total = json.loads((folder / "config.json").read_text())["steps"]
        assert summary(folder)["steps"] == total == saved_steps(folder)
        assert ellm.status(folder)["state"] == "finished"
        check_logs(folder)


@pytest.mark.extended
def test_signals_at_random_moments_lose_no_finished_work(run):
    processes, rng = multiprocessing.get_context("forkserver"), random.Random(0)
    processes.set_forkserver_preload(["ellm.run.training", "torch._dynamo", __name__])
    first, total = summary(run), 6000
    for number in 3 * SIGNALS:
        total += 4000 * (run / "summary.json").exists()
        saved = load_checkpoint(run / "checkpoints").state
        kept = {e: (run / e).read_bytes()[:n] for e, n in saved["monitor"]["log_sizes"].items()}
        started = processes.Event()
        (process := processes.Process(target=resume_by_command, args=(run, total, started))).start()
        assert started.wait(120)
        time.sleep(rng.uniform(0, 3))
        if process.is_alive():
            os.kill(process.pid, number)
        process.join(120)
        assert process.exitcode in (0, 1, -number)
        now = load_checkpoint(run / "checkpoints").state
        assert now["progress"]["steps"] >= saved["progress"]["steps"]
        assert all((run / name).read_bytes().startswith(kept[name]) for name in kept)
        assert first in [json.loads(path.read_text()) for path in run.glob("summary*.json")]
        check_agreement(run)
    assert resume(run, steps=total).summary["updates"] == updates_due(run, total)
    check_agreement(run)
    assert not (run / "set-aside").exists()


@pytest.mark.parametrize("steps", [None, 7000])
@pytest.mark.parametrize("number", SIGNALS[:2])
def test_a_stop_at_the_start_leaves_a_finished_run_as_it_was(run, monkeypatch, steps, number):
    before = contents(run)
    monkeypatch.setattr(Supervisor, "_create_learner", lambda _: signal.raise_signal(number))
    with pytest.raises((KeyboardInterrupt, ellm.RunError)):
        resume(run, steps=steps)
    assert contents(run) == before


def test_sigterm_in_the_final_evaluation_leaves_a_run_that_resume_finishes(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Agent, "evaluate", lambda _: signal.raise_signal(signal.SIGTERM))
        with pytest.raises(ellm.RunError, match="step 6,500 is saved; go on with: ellm resume"):
            resume(run, steps=6500)
    assert ellm.status(run)["state"] == "stopped"
    assert resume(run).summary["steps"] == 6500
    check_agreement(run)


def test_checkpoints_that_cannot_be_read_are_refused_and_left_alone(run):
    for path in (run / "summary.json", *run.glob("checkpoints/*/manifest.json")):
        path.unlink()
    before = contents(run)
    with pytest.raises(ellm.InputError, match=r"(?s)no intact checkpoint.*nothing was changed"):
        resume(run)
    assert contents(run) == before


def test_an_unreadable_checkpoint_and_its_logs_are_set_aside(run):
    newest = max((run / "checkpoints").iterdir())
    (newest / "manifest.json").unlink()
    before = [(each).read_bytes() for each in (newest / "learner.safetensors", run / "stats.jsonl")]
    resume(run)
    [aside] = (run / "set-aside").iterdir()
    kept = aside / newest.name / "learner.safetensors", aside / "stats.jsonl"
    assert [each.read_bytes() for each in kept] == before
    check_agreement(run)


@pytest.mark.parametrize(
    "name",
    [
        *("best", "best/*/learner.safetensors", "best/*/state.json", "best/*/manifest.json"),
        *("summary.json", "tensorboard", "checkpoints/partial"),
    ],
)
def test_a_damaged_file_that_a_run_can_do_without_is_set_aside(run, name):
    weights = load_checkpoint(run / "checkpoints", ["learner"])
    weights.state["score"] = 1e9
    save_checkpoint(run / "best", 6000, weights)
    path = next(run.glob(name), run / name)
    shutil.rmtree(path, ignore_errors=True)
    path.write_bytes(b"\xff damaged")
    assert resume(run, steps=6200, overrides={"eval.every": 6100}).summary["steps"] == 6200
    assert b"\xff damaged" in contents(run / "set-aside").values()
    assert load_checkpoint(run / "best").state["progress"]["steps"] > 6000 or "best" not in name
    assert name == "summary.json" or (run / "summary-6000.json").exists()
    check_agreement(run)


@pytest.mark.parametrize("name", ["stats.jsonl", "metrics.jsonl"])
def test_a_torn_last_line_is_mended(run, name, caplog):
    whole = rows(run / name)
    os.truncate(run / name, (run / name).stat().st_size - 9)
    resume(run, steps=8000)
    assert rows(run / name)[: len(whole) - 1] == whole[:-1]
    assert f"{name} has lost rows" in caplog.text


def test_a_copy_is_no_second_seed_and_a_report_counts_every_step(run, finished, tmp_path):
    assert ellm.score(run, finished, run / "stats.jsonl")["seeds"] == 1
    [group, _] = read_groups([run / "stats.jsonl", finished])
    assert (len(group.seeds), group.steps) == (1, 6000)
    [seed] = group.seeds
    assert seed.recording.ends[-1] < seed.ends[-1] == 6000
    page = ellm.report(run, out=tmp_path / "report").read_text()
    with (tmp_path / "report" / "scores.csv").open() as file:
        row = next(csv.DictReader(file))
    for name, scores in {"training": ellm.score(run), "evaluation": summary(run)}.items():
        key = f"{name}_crafter_score"
        assert float(row[f"{key}_percent"]) == pytest.approx(scores[key], rel=1e-4)
        assert f"{name.capitalize()} Crafter score" in page
    assert ">Crafter score" not in page
