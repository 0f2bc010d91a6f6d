"""Real processes are killed, and real writes fail. `test_cluster` has nodes and jobs."""

import os
import shutil
import signal
import time
from copy import deepcopy

import numpy as np
import psutil
import pytest

import ellm
from learner.checkpoint import load_checkpoint
from learner.trainer import Trainer
from llm_service.cache.sqlite import SqliteCache
from tests.ellm.run.test_interruptions import updates_due
from tests.helpers.clusters import PLAIN_REWARDS
from tests.helpers.dawdling import PAUSE
from tests.helpers.fake_server import goals_for
from tests.helpers.processes import Command, assignments, survivors
from tests.helpers.runs import check_logs, check_rewards, rows, saved_steps, serial, status, summary


def start(tmp_path, name="run", **settings):
    settings = {"cache.dir": tmp_path / "cache", "steps": "9M", "dashboard.port": 0} | settings
    return Command(
        "pretrain", "--preset", "smoke", "--out", tmp_path / name, *assignments(settings)
    )


def finish(folder, more=1500):
    total = saved_steps(folder) + more
    run = ellm.resume(folder, steps=total, overrides={"serial": True}, progress=False)
    assert (run.summary["steps"], run.summary["updates"]) == (total, updates_due(folder, total))
    check_logs(folder)


@pytest.mark.extended
def test_a_run_outlives_each_part_and_ends_when_the_llm_stays_down(
    tmp_path, llm_server, record_property
):
    """Open-ended goals keep every part in demand all the time."""
    folder = tmp_path / "run"
    settings = {"cluster.patience_seconds": 40, "llm.retries": 0, "learner.replay_size": "1M"}
    settings |= {"learner.samples_per_insert": 0.2} | PLAIN_REWARDS
    with start(tmp_path, **llm_server.settings, **settings) as run:
        run.until(lambda: status(folder)["steps"] > 1000)
        for part, title in {
            "actors": "ray::GoalRunner",
            "llm": "ray::LLMActor",
            "reward": "ray::RewardActor",
            "cache": "redis-server",
        }.items():
            [process], killed = run.descendants(title), time.monotonic()
            process.kill()
            if part == "actors":
                run.until(lambda: status(folder)["down"] == ["actor 1"])
                record_property("seconds to show a killed actor", round(time.monotonic() - killed))
            run.until(lambda part=part: status(folder)["restarts"][part] == 1)
            steps, asked = status(folder)["steps"], len(llm_server.requests)
            run.until(
                lambda steps=steps, asked=asked: (
                    status(folder)["steps"] > steps + 300 and len(llm_server.requests) > asked
                )
            )
            record_property(
                f"seconds to recover from killing {title}", round(time.monotonic() - killed)
            )
        llm_server.down = True
        errors = run.finish(1).stderr
    assert "the LLM has been down" in errors
    assert f"step {saved_steps(folder):,} is saved" in errors
    assert saved_steps(folder) >= steps
    assert "Traceback" not in errors
    check_rewards(folder)
    [cached] = SqliteCache(str(tmp_path / "cache" / "goals.sqlite")).pages()
    assert [each for each in cached.values() if each.goals != goals_for(each.question)] == []


def test_ctrl_c_checkpoints_and_leaves_no_process(tmp_path):
    folder = tmp_path / "café 🌲"
    with start(tmp_path, folder.name, method="random") as run:
        run.until(lambda: status(folder)["steps"])
        assert [each.nice() for each in run.descendants("ray::GoalRunner")] == [os.nice(0)]
        for second_writer in (
            ellm.resume,
            lambda out: serial(tmp_path, out, method="random", steps="9M"),
        ):
            with pytest.raises(ellm.InputError, match="another process"):
                second_writer(folder)
        steps = status(folder)["steps"]
        os.killpg(run.process.pid, signal.SIGINT)  # as a terminal does
        run.finish(1)
        assert f"step {saved_steps(folder):,} is saved" in run.stderr
        assert survivors(run.family) == []
    assert saved_steps(folder) >= steps
    assert status(folder)["state"] == "stopped"


@pytest.mark.extended
def test_sigkill_leaves_no_process(tmp_path, llm_server):
    with start(tmp_path, **llm_server.settings) as run:
        run.until(lambda: status(tmp_path / "run")["steps"])
        run.process.kill()
        assert survivors(run.family) == []


def test_sigterm_checkpoints_and_the_same_command_goes_on(tmp_path, monkeypatch):
    settings = {"method": "tests.helpers.dawdling:Dawdling", "serial": True, "steps": 60_000}
    folder = tmp_path / "run"
    with monkeypatch.context() as patch:
        patch.setenv(PAUSE, "0.1")  # or the run could be over before the signal comes
        command = start(tmp_path, **settings)
    with command as run:
        run.until(lambda: status(folder)["steps"])
        run.process.terminate()
        run.finish(1)
    before = rows(folder / "metrics.jsonl")
    assert 0 < saved_steps(folder) < 60_000
    assert serial(tmp_path, "run", **settings).summary["steps"] == 60_000
    assert rows(folder / "metrics.jsonl")[: len(before)] == before
    check_logs(folder)


@pytest.mark.extended
def test_sigkill_in_the_middle_of_a_checkpoint_loses_only_that_one(tmp_path, monkeypatch):
    folder = tmp_path / "run"
    partial = folder / "checkpoints" / "partial" / "learner.safetensors"
    with start(tmp_path, method="oracle", serial=True, **{"output.checkpoint_seconds": 1}) as run:
        run.until(lambda: saved_steps(folder) > 1500)
        while run.process.poll() is None:
            if partial.exists():
                run.process.suspend()
                time.sleep(0.1)
                (run.process.kill if partial.exists() else run.process.resume)()
    assert partial.exists()
    for name in ("stats.jsonl", "metrics.jsonl"):
        with (folder / name).open("a") as file:
            file.write('{"length": 1')

    restored, restore = [], Trainer.restore

    def restore_and_look(learner, checkpoint):
        restore(learner, checkpoint)
        restored.append(deepcopy(vars(learner.checkpoint())))

    monkeypatch.setattr(Trainer, "restore", restore_and_look)
    saved = load_checkpoint(folder / "checkpoints")
    del saved.state["monitor"]
    finish(folder)
    np.testing.assert_equal(restored, [vars(saved)])


@pytest.mark.extended
def test_a_full_disk_costs_one_interval_and_says_so(tmp_path):
    folder = tmp_path / "run"
    with start(tmp_path, method="random", serial=True, **{"output.checkpoint_seconds": 1}) as run:
        run.until(lambda: saved_steps(folder))
        run.process.rlimit(psutil.RLIMIT_FSIZE, (2**20, 2**20))
        errors = run.finish(1).stderr
    assert "cannot write" in errors
    assert "too large" in errors
    assert f"step {saved_steps(folder):,} is saved" in errors
    total = saved_steps(folder) + 500
    assert ellm.resume(folder, steps=total, progress=False).summary["steps"] == total
    check_logs(folder)


def test_a_damaged_checkpoint_costs_one_interval_and_says_so(tmp_path, caplog):
    folder = serial(tmp_path, "run", method="oracle", **{"output.checkpoint_seconds": 0.2}).path
    older, newest = sorted((folder / "checkpoints").iterdir())
    (newest / "replay.safetensors").write_bytes(b"\0" * 100)
    with caplog.at_level("INFO", "ellm"):
        finish(folder)
    assert f"damaged checkpoint {newest}" in caplog.text
    assert f"Resuming from step {int(older.name[5:]):,}" in caplog.text


def test_a_finished_run_without_checkpoints_keeps_its_results(tmp_path):
    folder = serial(tmp_path, "run", method="random").path
    shutil.rmtree(folder / "checkpoints")
    with pytest.raises(ellm.InputError, match="checkpoints are gone"):
        ellm.resume(folder, steps=4000, progress=False)
    check_logs(folder)


def test_a_run_that_died_while_making_its_folder_starts_again(tmp_path):
    (tmp_path / "run" / "prompts").mkdir(parents=True)
    with pytest.raises(ellm.InputError, match="not an empty folder"):
        serial(tmp_path, "run", method="random")
    (tmp_path / "run" / ".lock").touch()
    assert serial(tmp_path, "run", method="random").summary["steps"] == 3000


@pytest.mark.extended
def test_eight_actors_on_a_cold_cache_send_each_prompt_once(tmp_path, llm_server, record_property):
    llm_server.script = [0.3] * 500  # slow enough for the actors to want the same prompts at once
    with start(tmp_path, **llm_server.settings, **{"actors.count": 8, "steps": 40_000}) as run:
        run.until(lambda: status(tmp_path / "run")["steps"], patience=600)
        busy = set()
        run.until(
            lambda: (
                busy.update(
                    k for k, v in status(tmp_path / "run")["actor_steps_per_second"].items() if v
                )
                or run.process.poll() is not None
            ),
            patience=600,
        ).finish()
    prompts = [request["prompt"] for request in llm_server.requests]
    assert len(busy) == 8
    assert len(prompts) == len(set(prompts)) == summary(tmp_path / "run")["llm_queries"]
    record_property("prompts of eight actors, each sent once", len(prompts))
