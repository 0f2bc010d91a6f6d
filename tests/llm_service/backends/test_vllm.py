"""vLLM in a whole run. `test_backends` holds it to the backends' contract."""

import subprocess
import sys
import time

import psutil
import pytest

import ellm
from llm_service.backends.base import choose_backend
from llm_service.backends.vllm import engine_arguments
from llm_service.settings import LLMSettings
from tests.ellm.wrapper import worlds
from tests.helpers.fakes import MIDDLE_MODEL
from tests.helpers.processes import Command, assignments, survivors
from tests.helpers.runs import check_default_rewards, check_logs, serial, status, summary
from tests.helpers.servers import VLLM_KEY, vllm_server


@pytest.mark.parametrize(
    ("gpu", "installed", "url", "chosen"),
    [
        (True, True, None, "vllm"),
        (True, False, None, "transformers"),
        (False, True, None, "transformers"),
        (True, True, "http://localhost/v1", "http"),
    ],
)
def test_auto_takes_vllm_where_it_can_run(monkeypatch, gpu, installed, url, chosen):
    monkeypatch.setattr("torch.cuda.is_available", lambda: gpu)
    monkeypatch.setattr("llm_service.backends.base.find_spec", lambda _: installed or None)
    assert choose_backend(LLMSettings(url=url)) == chosen


@pytest.mark.parametrize(("gpus", "split", "memory"), [(0.5, 1, 0.45), (4, 4, 0.9)])
def test_the_engine_keeps_to_the_actors_gpus(gpus, split, memory):
    arguments = engine_arguments(LLMSettings(gpus=gpus, tensor_parallel=split), on_gpu=True)
    assert (arguments["gpu_memory_utilization"], arguments["tensor_parallel_size"]) == (
        memory,
        split,
    )


def test_the_reaper_ends_a_killed_parents_engine_and_nothing_else():
    script = """
import subprocess, time
from ellm_common.reaper import Reaper
before = subprocess.Popen(["sleep", "100"])
with (reaper := Reaper()).adopting():
    engine = subprocess.Popen(["sleep", "100"])
print(engine.pid, before.pid, subprocess.Popen(["sleep", "100"]).pid, flush=True)
time.sleep(100)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        engine, *others = (psutil.Process(int(pid)) for pid in parent.stdout.readline().split())
        parent.kill()
    assert survivors([engine]) == []
    assert survivors(others, patience=0.5) == others
    for process in others:
        process.kill()


def start(tmp_path, **settings):
    settings |= {"llm.backend": "vllm", "cache.dir": tmp_path}
    return Command(
        "pretrain", "--preset", "smoke", "--out", tmp_path / "run", *assignments(settings)
    )


@pytest.mark.vllm
def test_a_smoke_run_through_vllm_keeps_to_loopback_and_shuts_down(tmp_path):
    with start(tmp_path) as run:
        run.until(lambda: run.descendants("VLLM::"), 600).finish()
        assert (survivors(run.family), run.outside_addresses) == ([], [])
    assert summary(tmp_path / "run")["llm_queries"] > 5
    assert "Traceback" not in run.stderr
    check_logs(tmp_path / "run")
    check_default_rewards(tmp_path / "run")


@pytest.mark.vllm
@pytest.mark.parametrize("victim", ["ray::LLMActor", "VLLM::EngineCore"])
def test_open_goals_come_again_after_a_kill_which_orphans_no_engine(
    tmp_path, record_property, victim
):
    folder = tmp_path / "run"
    with start(
        tmp_path, **{"goals.strategy": "open", "goals.max_tokens": 12, "steps": "9M"}
    ) as run:
        run.until(lambda: status(folder)["steps"], 600)
        engine = run.descendants("VLLM::")
        run.descendants(victim)[0].kill()
        killed = time.monotonic()
        assert survivors(engine) == []
        time.sleep(2)  # for the status to catch up
        asked = status(folder)["llm_queries"]
        run.until(lambda: status(folder)["llm_queries"] > asked, 600)
        record_property(
            f"seconds to recover from killing {victim}", round(time.monotonic() - killed)
        )
        run.process.kill()
        assert survivors(run.family, patience=60) == []


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """As a chat, the small model often goes on with a prompt's examples, and answers nothing."""
    with vllm_server(MIDDLE_MODEL) as url:
        yield {"llm.url": url, "llm.model": MIDDLE_MODEL, "cache.dir": tmp_path_factory.mktemp("c")}


@pytest.mark.vllm
def test_a_run_against_vllm_serve(served, tmp_path, monkeypatch):
    with pytest.raises(ellm.RunError, match="401"):
        ellm.suggest_goals("You see milk.", overrides=served)
    monkeypatch.setenv("ELLM_API_KEY", VLLM_KEY)
    assert serial(tmp_path, "run", **served).summary["llm_queries"] > 5
    chat = {"llm.chat": True, "goals.strategy": "open", "goals.max_tokens": 20}
    assert "drink milk" in ellm.suggest_goals("You see milk.", overrides=served | chat)
    assert (
        f"{MIDDLE_MODEL}@{served['llm.url']}/chat" in ellm.cache_stats(overrides=served)["models"]
    )


@pytest.mark.vllm
def test_goals_are_discovered_through_vllm_serve(served, tmp_path, monkeypatch):
    monkeypatch.setenv("ELLM_API_KEY", VLLM_KEY)
    given = served | {"env.name": "examples.chores:Chores", "serial": True, "eval.episodes": 2}
    run = ellm.pretrain(given, steps=600, out=tmp_path / "run", progress=False)
    met = {each["caption"]: each for each in ellm.discoveries(run)["captions"] if each["count"]}
    assert {each["graded_by"] for each in met.values()} == {"llm"}
    [fork] = (each for caption, each in met.items() if "fork" in caption)
    assert met["You wash the dishes."]["grade"] > fork["grade"]


@pytest.mark.vllm
def test_the_wrapper_pays_by_the_grades_of_vllms_own_engine(tmp_path):
    given = {"llm.backend": "vllm", "llm.model": MIDDLE_MODEL, "cache.dir": str(tmp_path)}
    captions = {"caption_state": worlds.state, "caption_transition": worlds.event}
    with ellm.wrap(worlds.Sink(2), worlds.ABOUT, overrides=given, **captions) as env:
        for _ in range(3):
            env.reset()
            washing, flooding = (env.step(action)[1] for action in (1, 2))
        engine = [e for e in psutil.Process().children(recursive=True) if "VLLM::" in e.name()]
    assert washing > max(0, flooding)
    assert len(survivors(engine)) < len(engine)
