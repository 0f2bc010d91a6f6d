"""Whatever hangs or fails, a run ends, saves its progress, and gives the true cause."""

import os
import signal
import threading
import time
from functools import partial

import pytest
import ray

import ellm
from ellm.monitoring.watcher import Watcher
from ellm_common.signals import Terminated, interruptible, stop_requests, undisturbed
from learner.checkpoint import load_checkpoint
from learner.trainer import Trainer
from tests.ellm.run import troubles
from tests.helpers.processes import Command, assignments, survivors
from tests.helpers.runs import check_logs, rows, saved_steps, serial, status

TROUBLED = {"env.name": "tests.ellm.run.troubles:Troubled", "method": "rnd"}
TROUBLED |= {"actors.envs": 4, "dashboard.enabled": False}
HANG_SECONDS = 60
"""What hangs here does so for ten times as long."""


@pytest.fixture
def trouble(monkeypatch):
    monkeypatch.setattr(troubles._Troubled, "steps", 0)
    monkeypatch.setattr("ellm.run.supervisor.CLOSE_SECONDS", 0.3)
    return lambda name: monkeypatch.setenv("TROUBLE", name)


@pytest.fixture
def endings(monkeypatch):
    """The exceptions that the live page has been told of."""
    seen, leave = [], Watcher.__exit__

    def look_and_leave(watcher, kind, error, traceback):
        seen.append(error)
        leave(watcher, kind, error, traceback)

    monkeypatch.setattr(Watcher, "__exit__", look_and_leave)
    return seen


def check_saved(folder, least=1000):
    """Its checkpoint agrees with its logs, and it goes on from there."""
    progress = load_checkpoint(folder / "checkpoints").state["progress"]
    assert progress["steps"] >= least
    assert len(rows(folder / "stats.jsonl")) == progress["episodes"]
    total = progress["steps"] + 300
    run = ellm.resume(folder, steps=total, overrides={"serial": True}, progress=False)
    assert run.summary["steps"] == total
    check_logs(folder)


def stall(server, after):
    """Has it hang after so many requests, and returns the event that it sets then."""
    stalled, count = threading.Event(), iter(range(10**9))

    def answer(*_):
        if next(count) < after:
            return 0.0
        stalled.set()
        return 10.0 * HANG_SECONDS

    server.answer = answer
    return stalled


@pytest.mark.parametrize("number", ["SIGTERM", "SIGINT"])
def test_one_signal_ends_a_run_whose_env_hangs(tmp_path, trouble, monkeypatch, endings, number):
    trouble("hang")
    monkeypatch.setenv("TROUBLE_SIGNAL", number)
    with pytest.raises(ellm.RunError, match=r"stopped on request\nstep 1,\d+ is saved"):
        serial(tmp_path, "run", **TROUBLED)
    assert isinstance(endings[0].__cause__, KeyboardInterrupt)
    check_saved(tmp_path / "run")


@pytest.mark.parametrize("after", [0, 30], ids=["at the start", "in training"])
def test_one_signal_ends_a_run_whose_server_stalls(tmp_path, llm_server, after):
    stalled = stall(llm_server, after)
    terminate = partial(os.kill, os.getpid(), signal.SIGTERM)
    threading.Thread(target=lambda: stalled.wait() and terminate(), daemon=True).start()
    with pytest.raises(ellm.RunError if after else Terminated):
        serial(tmp_path, "run", **llm_server.settings, steps="9M", **{"actors.envs": 1})
    llm_server.answer = None
    if after:
        check_saved(tmp_path / "run", least=1)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("disconnect", r"ConnectionResetError: the simulator has gone \(in disconnect, .*troubles"),
        ("look_up", r"KeyError: 'room' \(in look_up, .*troubles.py, line \d+\)\n"),
        ("leave", "SystemExit: no licence"),
    ],
)
def test_an_envs_error_is_named_and_loses_nothing(tmp_path, trouble, endings, name, reason):
    trouble(name)
    with pytest.raises(ellm.RunError, match=rf"(?s)^{reason}.*step 1,\d+ is saved; go on with"):
        serial(tmp_path, "run", **TROUBLED)
    assert not isinstance(endings[0].__cause__, KeyboardInterrupt)
    assert f"in {name}" in (tmp_path / "run" / "traceback.txt").read_text()
    check_saved(tmp_path / "run")


def test_an_envs_error_in_evaluation_is_not_blamed_on_the_folder(tmp_path, trouble):
    trouble("disconnect")
    with pytest.raises(ellm.RunError, match=r"(?s)^ConnectionResetError.*step 1,496 is saved"):
        serial(tmp_path, "run", **TROUBLED, steps=troubles.STEPS - 4)


@pytest.mark.parametrize("poisons", [False, True])
def test_an_error_in_an_update_saves_the_run_unless_it_left_nan(tmp_path, monkeypatch, poisons):
    def fail(trainer, count, update=Trainer._update):
        if trainer.progress.steps < 1500:
            return update(trainer, count)
        if poisons:
            next(trainer.learner._q.online.parameters()).data.fill_(float("nan"))
        raise FloatingPointError("overflow")

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_update", fail)
        with pytest.raises(ellm.RunError, match=r"^FloatingPointError: overflow"):
            serial(tmp_path, "run", **TROUBLED)
    if poisons:
        assert saved_steps(tmp_path / "run") == 0
    else:
        check_saved(tmp_path / "run", least=1500)


def test_a_signal_to_an_envs_own_process_does_not_stop_the_run(tmp_path, trouble):
    trouble("end_a_child")
    assert serial(tmp_path, "run", **TROUBLED).summary["steps"] == 3000


def test_a_stop_waits_for_what_must_be_whole_and_is_never_lost():
    done = []

    def work():
        with stop_requests(), interruptible(after=0.05), undisturbed():
            signal.raise_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGTERM)  # an echo, as from a closing terminal
            time.sleep(0.4)
            done.append(True)

    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(Terminated):
        work()
    assert done
    assert signal.getsignal(signal.SIGTERM) == before


def test_a_ray_that_times_out_as_it_starts_is_explained(tmp_path, monkeypatch):
    def time_out(**_):
        raise Exception("The current node timed out during startup.")

    monkeypatch.setattr(ray, "init", time_out)
    with pytest.raises(ellm.RunError, match=r"(?s)Ray did not start: .*timed out.*serial=true"):
        serial(tmp_path, "run", method="random", serial=False)
    assert not (tmp_path / "run").exists()


def start(tmp_path, settings, trouble=""):
    settings = {"cache.dir": tmp_path / "cache", "steps": "9M", "dashboard.port": 0} | settings
    arguments = ["--preset", "smoke", "--out", tmp_path / "run", *assignments(settings)]
    variables = {"TROUBLE": trouble, "TROUBLE_MARK": str(tmp_path / "mark")}
    return Command("pretrain", *arguments, env=os.environ | variables)


def check_end(run):
    run.until(lambda: run.process.poll() is not None, HANG_SECONDS).finish(1)
    assert "Traceback" not in run.stderr
    assert survivors(run.family) == []


@pytest.mark.extended
@pytest.mark.parametrize(
    ("name", "in_one_process", "number"),
    [
        ("hang_in_c", True, signal.SIGTERM),
        ("hang_through_anything", True, signal.SIGHUP),
        ("hang", False, signal.SIGTERM),
    ],
)
def test_one_signal_ends_a_command_whose_env_hangs(
    tmp_path, record_property, name, in_one_process, number
):
    folder = tmp_path / "run"
    with start(tmp_path, TROUBLED | {"serial": in_one_process}, name) as run:
        run.until((tmp_path / "mark").exists).process.send_signal(number)
        sent = time.monotonic()
        check_end(run)
        record_property(f"seconds to stop an env that does {name}", round(time.monotonic() - sent))
        assert f"step {saved_steps(folder):,} is saved" in run.stderr
    assert status(folder)["state"] == "stopped"
    check_saved(folder)


@pytest.mark.extended
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_one_signal_to_all_of_a_runs_processes_ends_it_while_its_server_stalls(
    tmp_path, llm_server, record_property, number
):
    folder = tmp_path / "run"
    with start(tmp_path, llm_server.settings) as run:
        run.until(lambda: status(folder)["steps"] > 200)
        run.until(stall(llm_server, 0).is_set)
        os.killpg(run.process.pid, number)  # as a closed terminal does, or Slurm
        sent = time.monotonic()
        check_end(run)
        record_property(f"seconds to stop on {number.name}", round(time.monotonic() - sent))
        assert f"stopped on request\nerror: step {saved_steps(folder):,} is saved" in run.stderr
    llm_server.answer = None
    check_saved(folder, least=200)


@pytest.mark.extended
def test_one_signal_ends_a_serial_command_whose_server_stalls(tmp_path, llm_server):
    stalled = stall(llm_server, 30)
    with start(tmp_path, llm_server.settings | {"serial": True}) as run:
        run.until(stalled.is_set).process.terminate()
        check_end(run)
        assert run.stderr.endswith(f"go on with: ellm resume {tmp_path / 'run'}\n")


@pytest.mark.extended
def test_sigterm_while_ray_starts_leaves_no_process(tmp_path):
    with start(tmp_path, {"method": "random"}) as run:
        run.until(lambda: run.descendants("gcs_server")).process.terminate()
        check_end(run)


@pytest.mark.extended
def test_an_error_in_an_actors_env_is_named_and_loses_nothing(tmp_path):
    with start(tmp_path, TROUBLED, "disconnect") as run:
        check_end(run.until((tmp_path / "mark").exists))
        assert "error: ConnectionResetError: the simulator has gone (in disconnect" in run.stderr
    check_saved(tmp_path / "run")
