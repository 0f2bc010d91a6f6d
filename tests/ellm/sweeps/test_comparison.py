"""`ellm compare`, and the processes that carry out a serial sweep."""

import json
import os
import signal
import sys
import time

import pytest

import ellm
from ellm.sweeps.processes import ProcessPool
from tests.helpers.processes import Command, survivors
from tests.helpers.runs import saved_steps, status
from tests.helpers.servers import ROOT

CART = {"env.name": "tests.helpers.toys:Cart", "actors.envs": 4, "eval.episodes": 2}


def test_a_comparison_runs_every_control_without_ray_and_answers_first(tmp_path, llm_server):
    script = f"""
import sys, ellm
sys.path.insert(0, {str(ROOT)!r})
from tests.helpers.toys import Cart

class Own(Cart):
    pass

given = {llm_server.settings | {"cache.dir": str(tmp_path), "goals.strategy": "discover"}!r}
given |= {{"actors.envs": 4, "eval.episodes": 2, "learner.learning_starts": 300}}
out = {str(tmp_path / "c")!r}
found = ellm.compare(env=Own, description="You push.", steps=400, overrides=given, out=out)
print(found.answer, len(found.runs), "ray" in sys.modules, sep="\\n")
"""
    (tmp_path / "script.py").write_text(script)
    done = Command(tmp_path / "script.py", program=[sys.executable]).finish()
    answer, runs, has_ray = done.stdout.splitlines()
    assert ("LLM" in answer, runs, has_ray) == (True, "15", "False")
    assert f"<body><h1>{answer}</h1>" in (tmp_path / "c/report/index.html").read_text()
    folders = {each.name for each in (tmp_path / "c").iterdir()}
    assert folders == {"ellm", "everything", "shuffled", "random", "game", "report"}


def test_a_comparison_takes_no_method():
    with pytest.raises(ellm.InputError, match="chooses its own"):
        ellm.compare(overrides={"method": "rnd"})


def test_a_killed_run_starts_again_and_a_killed_sweep_leaves_a_checkpoint(tmp_path):
    grid = {"methods": ["random"], "settings": CART | {"steps": "90M"}}
    (tmp_path / "grid.yaml").write_text(json.dumps(grid))
    run = tmp_path / "runs/random/seed-0"
    with Command("sweep", tmp_path / "grid.yaml", "--out", tmp_path / "runs") as sweep:
        sweep.until(lambda: status(run)["steps"])
        [first] = sweep.descendants("ellm.sweeps.processes")
        first.kill()
        sweep.until(lambda: "random/seed-0: The run has no checkpoint" in sweep.stderr)
        restarted = time.time()
        sweep.until(lambda: (run / "status.json").stat().st_mtime > restarted)
        sweep.until(lambda: status(run)["steps"])
        sweep.process.send_signal(signal.SIGKILL)
        assert survivors(sweep.family, patience=30) == []
    assert saved_steps(run) > 0


def test_a_stopped_process_ends_by_itself_once_its_run_is_saved(tmp_path):
    [trial] = ellm.plan_sweep({"methods": ["random"], "settings": CART | {"steps": "90M"}})
    pool = ProcessPool(tmp_path, 1, os.environ)
    try:
        pool.submit(trial)
        [process] = pool._processes.values()
        while not status(tmp_path / trial.path)["steps"]:
            assert pool.collect() == []
    finally:
        pool.stop()
    assert (process.returncode, saved_steps(tmp_path / trial.path) > 0) == (0, True)
